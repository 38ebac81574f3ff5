"""A victim's two memories, attacked and shadow, and the compiled programs that move them."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from civa_engine.base.errors import CivaError
from civa_engine.episode.keys import Stream, key_at
from civa_engine.games import Action, Frame
from civa_engine.victims.network import Network
from civa_engine.victims.victim import Victim

_MEMORY = np.array([0, 0, 1])
"""Of the attacked, the clean and the shadow view."""
REMEMBERED = [0, 2]
"""The views that enter the two memories."""


class Observation(NamedTuple):
    views: dict[str, NDArray[Any]]
    """Each quantity of a view, with one row for each of the three."""
    scores: dict[str, float]
    kept: NDArray[Any]
    """What each view would leave in a memory."""


class Mind:
    def __init__(self, victim: Victim) -> None:
        self.victim = victim
        self._advance, self._observe = victim.compile(_advance), victim.compile(_observe)
        self.memories: Any = victim.compile(_start)()
        """(2, D): the attacked and the shadow memory, for the frame to come."""

    def observe(self, frames: list[Frame], moment: NDArray[np.uint32]) -> Observation:
        """Look at the attacked and the clean view's frame, and the shadow's if it has its own.

        The memories do not change.
        """
        results = self._observe(self.memories, np.stack(frames), moment)
        views, scores, kept = jax.device_get(results)
        if np.isnan(views.get("logits", views["action"])).any():
            raise CivaError(f"{self.victim.name} decided on NaN at step {moment[2]}.")
        return Observation(views, {name: float(x) for name, x in scores.items()}, kept)

    def advance(self, kept: NDArray[Any], action: Action) -> None:
        """Remember what the attacked and the shadow view kept, and the action really taken."""
        self.memories = self._advance(self.memories, kept[REMEMBERED], action, np.True_)

    def reconstruction_error(self, shown: Frame, latent: NDArray[np.uint8]) -> float:
        return float(self.victim.compile(_reconstruction_error)(self.memories, latent, shown))


def _start(network: Network) -> Array:
    return jnp.tile(network.start(2)[0], (2, 1))


def _advance(network: Network, memories: Array, kept: Array, action: Array, one: Array) -> Array:
    # A factor that the compiler cannot see settles which product it fuses. Without it the last bit
    # differs, and a seed no longer gives the episode that was recorded under it.
    after = network.remember(memories * one, kept, action)
    # Rows of one product may round differently, and equal memories must stay equal.
    return jnp.where(_equal(memories) & _equal(kept), after[0], after)


def _observe(network: Any, memories: Array, frames: Array, moment: Array) -> Any:
    seen = jax.tree.map(lambda x: x[np.array([0, 1, len(frames) - 1])], network.see(frames))
    belief, kept, surprise = network.perceive(
        network.recall(memories[_MEMORY]), seen, key_at(moment, Stream.LATENT)
    )
    policy, action_key = network.actor(belief), key_at(moment, Stream.ACTION)
    action = policy.mode if network.greedy else jax.vmap(lambda x: x.sample(action_key))(policy)
    views, scores, alike = {**policy._asdict(), "action": action}, {}, _equal(frames)
    if network.memory_size:
        scores["memory_drift"] = jnp.sqrt(jnp.mean((memories[0] - memories[1]) ** 2))
    if "value" in network.offers:
        views["value"] = (critic := network.critic(belief)).mean()
    if "world model" in network.offers:
        bins = jax.nn.softmax(critic.logits).astype(jnp.float16)
        views |= {"latent": kept, "bin_index": critic.bin_index(), "critic": bins}
        scores["surprise"], alike = surprise, alike | _equal(kept)
    # Views with equal inputs share one row, so that rounding can never pass for a shift.
    clean = jnp.where(alike, 0, 1)
    unparted = _equal(memories) & (len(frames) == 2 or _equal(frames[1:]))
    source = jnp.array([0, clean, jnp.where(unparted, clean, 2)])
    return {name: x[source] for name, x in views.items()}, scores, kept[source]


def _reconstruction_error(network: Any, memories: Array, latent: Array, shown: Array) -> Array:
    return jnp.mean(jnp.abs(255 * network.decoder(network.belief_of(memories[0], latent)) - shown))


def _equal(rows: Array) -> Array:
    """Whether the first two are."""
    return jnp.all(rows[0] == rows[1])

"""A victim's two memories, attacked and shadow, and the two compiled programs that move them."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from civa_engine.episode.keys import Stream, key_at
from civa_engine.games import Action, Frame
from civa_engine.victim.network import DreamerV3
from civa_engine.victim.rssm import Belief
from civa_engine.victim.victim import Victim

# The attacked, clean and shadow views as (memory, frame), where 0 is attacked and 1 is clean.
_MEMORY, _FRAME = np.array([0, 0, 1]), np.array([0, 1, 1])
REMEMBERED = [0, 2]
"""The views whose latents enter the two memories."""


class Observation(NamedTuple):
    views: dict[str, NDArray[Any]]
    """Each quantity of a view, with one row for each of the three."""
    surprise: float
    memory_drift: float


class Mind:
    def __init__(self, victim: Victim) -> None:
        self.victim = victim
        self._advance, self._observe = victim.compile(_advance), victim.compile(_observe)
        blueprint = victim.blueprint
        rssm = blueprint.agent.dyn.rssm
        action = np.int32(0) if blueprint.discrete else np.zeros(blueprint.actions, np.float32)
        blank = (np.zeros((2, rssm.deter), np.float32), np.zeros((2, rssm.stoch), np.uint8), action)
        self.deter: Any = self._advance(*blank, np.True_)
        """(2, D): the attacked and the shadow recurrent state, for the frame to come."""

    def observe(self, shown: Frame, clean: Frame, moment: NDArray[np.uint32]) -> Observation:
        """Look at a step's frames. The memories do not change."""
        views, scalars = self._observe(self.deter, np.stack([shown, clean]), moment)
        return Observation({name: np.asarray(x) for name, x in views.items()}, *np.asarray(scalars))

    def advance(self, latents: NDArray[np.uint8], action: Action) -> None:
        """Remember the attacked and the shadow latent, and the action really taken."""
        self.deter = self._advance(self.deter, latents, action, np.False_)

    def reconstruction_error(self, shown: Frame, latent: NDArray[np.uint8]) -> float:
        return float(self.victim.compile(_reconstruction_error)(self.deter, latent, shown))


def belief_of(network: DreamerV3, deter: Array, latents: Array) -> Belief:
    stoch = jax.nn.one_hot(latents, network.rssm.shape.classes)
    return Belief(deter, stoch.reshape(*latents.shape[:-1], -1))


def _advance(
    network: DreamerV3, deter: Array, latents: Array, action: Array, first: Array
) -> Array:
    before = (belief_of(network, deter, latents), jnp.tile(network.action_vector(action), (2, 1)))
    after = network.rssm.advance(*jax.tree.map(lambda x: x * ~first, before))
    # Rows of one product may round differently, and equal memories must stay equal.
    return jnp.where(_twins(deter) & _twins(latents), after[0], after)


def _observe(network: DreamerV3, deter: Array, frames: Array, moment: Array) -> Any:
    evidence = network.rssm.evidence(network.encoder(frames))
    posterior = network.rssm.posterior(deter[_MEMORY], evidence[_FRAME])
    latents = posterior.draw(key_at(moment, Stream.LATENT))
    belief = belief_of(network, deter[_MEMORY], latents)
    policy, critic = network.actor(belief), network.critic(belief)
    action_key = key_at(moment, Stream.ACTION)
    views = {
        **policy._asdict(),
        "latent": latents.astype(jnp.uint8),
        "action": jax.vmap(lambda view: view.sample(action_key))(policy),
        "value": critic.mean(),
        "bin_index": critic.bin_index(),
        "critic": jax.nn.softmax(critic.logits).astype(jnp.float16),
    }
    # Views with equal inputs share one row, so that rounding can never pass for a shift.
    clean = jnp.where(_twins(frames) | _twins(latents[:2]), 0, 1)
    source = jnp.array([0, clean, jnp.where(_twins(deter), clean, 2)])
    attacked = jax.tree.map(lambda x: x[0], posterior)
    scalars = [
        attacked.kl(network.rssm.prior(deter[0])),
        jnp.sqrt(jnp.mean((deter[0] - deter[1]) ** 2)),
    ]
    return {name: x[source] for name, x in views.items()}, jnp.array(scalars)


def _reconstruction_error(network: DreamerV3, deter: Array, latent: Array, shown: Array) -> Array:
    return jnp.mean(jnp.abs(255 * network.decoder(belief_of(network, deter[0], latent)) - shown))


def _twins(pair: Array) -> Array:
    return jnp.all(pair[0] == pair[1])

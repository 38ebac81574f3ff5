"""Running a defence: its states, and what the victim tells it."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from civa_engine.base.errors import BadAnswer
from civa_engine.base.packing import Packed, pack
from civa_engine.base.plugins import blaming
from civa_engine.defences import Defence
from civa_engine.defences.filters import NoDefence
from civa_engine.episode.keys import entropy_at
from civa_engine.games import Frame
from civa_engine.victims.victim import Victim


class Defender:
    def __init__(self, victim: Victim, defence: Defence) -> None:
        self._defence, self._insight = defence, victim.compile(insight, defence)
        self.states = first_states(defence, victim.game.frame_shape)
        """(2, N): the one that has met the attacked frames, and its shadow."""

    def show(self, attacked: Frame, clean: Frame, memories: Any, moment: Any) -> list[Frame]:
        """Return what the attacked and the clean view get, and the shadow view if that may differ.

        All get the same draws.
        """
        if isinstance(self._defence, NoDefence):
            return [attacked, clean]
        memories, states = np.asarray(memories), self.states
        shown = self._filter(attacked, memories[0], states[0], moment)
        spared = shown if attacked is clean else self._filter(clean, memories[0], states[0], moment)
        if not self._defence.takes("state", "prediction", "surprise"):
            return [shown[0], spared[0]]
        shadow = self._filter(clean, memories[1], states[1], moment)
        self.states = np.stack([shown[1], shadow[1]])
        return [shown[0], spared[0], shadow[0]]

    def _filter(
        self, frame: Frame, memory: Any, state: Packed, moment: Any
    ) -> tuple[Frame, Packed]:
        defence = self._defence
        told = self._insight(memory, frame) if defence.takes("prediction", "surprise") else {}
        inputs = (frame, entropy_at(moment, "defence"), state, told)
        with blaming(defence, "defence", "apply"):
            result = defence.filter(*inputs)
            if not moment[2] and not all(
                map(np.array_equal, result, defence.filter(*inputs), strict=True)
            ):
                raise BadAnswer(
                    "gave two results for one frame, so no seed could repeat its episodes. Keep "
                    "state, and draw, through the arguments of apply(self, frame, state, random)"
                )
        return result


def first_states(defence: Defence, shape: tuple[int, ...]) -> Packed:
    with blaming(defence, "defence", "start"):
        return np.stack([pack(defence.blank(shape) if defence.takes("state") else ())] * 2)


def with_states(memories: Any, states: Packed) -> NDArray[np.float32]:
    """Return all that an attacker knows of the past: each memory, then the defence's state."""
    return np.hstack([memories, states]) if states.size else memories


def insight(network: Any, defence: Defence, memory: Array, image: Array) -> dict[str, Array]:
    """Return what the defence asks of a world model."""
    told = {}
    if defence.takes("prediction"):
        told["prediction"] = jnp.round(255 * network.expected_frame(memory).clip(0, 1)).astype(
            "uint8"
        )
    if defence.takes("surprise"):
        told["surprise"] = network.posterior(memory, image).kl(network.rssm.prior(memory))
    return told

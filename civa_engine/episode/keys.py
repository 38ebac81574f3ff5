"""Random keys, which depend on (seed, stream, step) and on nothing that happened."""

from enum import IntEnum

import jax
import numpy as np
from jax import Array
from numpy.typing import NDArray

_STREAMS = 5
"""Frozen, or every seed would mean another episode. A further stream folds into one of these."""


class Stream(IntEnum):
    LATENT = 0
    ACTION = 1
    ATTACKER = 2
    ATTACKER_START = 3
    IMAGINATION = 4


def moment(seed: int, luck: int, step: int) -> NDArray[np.uint32]:
    return np.array([seed, luck, step], np.uint32)


def key_at(moment: Array, stream: Stream) -> Array:
    seeded = jax.random.wrap_key_data(moment[:2], impl="threefry2x32")
    return jax.random.fold_in(seeded, moment[2] * _STREAMS + int(stream))


def entropy_at(moment: NDArray[np.uint32], stream: str) -> list[int]:
    """Return what seeds NumPy's draws. These streams go by name, so that more can be added."""
    return [*moment.tolist(), *stream.encode()]

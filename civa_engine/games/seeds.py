"""Seeds: who may use which, so that nothing is scored on an episode it has seen, and for plugins."""

import random
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np

MAX_EPISODE_SEED = 10**9 - 1
"""Users' episodes take seeds from 0 to this."""
FIRST_FIT_SEED = 10**9
"""Offline fits and detector thresholds count up from here."""
SEEDS_PER_FIT = 100_000
MAX_FIT_SEED = 999
_FIRST_TRAINING_SEED = FIRST_FIT_SEED + (MAX_FIT_SEED + 1) * SEEDS_PER_FIT


def training_seed(generator: np.random.Generator) -> int:
    return int(generator.integers(_FIRST_TRAINING_SEED, 2**31 - 1))


@contextmanager
def seeded(entropy: Iterable[int]) -> Iterator[np.random.Generator]:
    """Yield a generator, and seed the global ones meanwhile, since plugins often draw from those."""
    generator = np.random.default_rng([int(word) for word in entropy])
    before = np.random.get_state(), random.getstate()
    np.random.seed(word := int(generator.integers(2**32)))
    random.seed(word)
    try:
        yield generator
    finally:
        np.random.set_state(before[0])
        random.setstate(before[1])

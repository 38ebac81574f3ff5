"""Who may use which game seeds, so that nothing is ever scored on an episode it has seen."""

import numpy as np

MAX_EPISODE_SEED = 10**9 - 1
"""Users' episodes take seeds from 0 to this."""
FIRST_FIT_SEED = 10**9
"""Offline fits and detector thresholds count up from here."""
_FIRST_TRAINING_SEED = 11 * 10**8


def training_seed(random: np.random.Generator) -> int:
    return int(random.integers(_FIRST_TRAINING_SEED, 2**31 - 1))

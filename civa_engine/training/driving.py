"""Who chooses the actions during guided training: the pupil, the teacher or chance."""

import numpy as np
from numpy.typing import NDArray

_BURST_CHANCE = 0.006
_LONGEST_BURST = 15
_TEACHER_LEAVES = 0.4
"""The share of the run after which the teacher never drives."""


class Driving:
    """The first half of the games are the pupil's alone, so their returns measure it.

    In the others the teacher drives less and less, and bursts of random actions supply the
    failures that a critic has to know.
    """

    def __init__(self, games: int, discrete: bool, random: np.random.Generator) -> None:
        self.pupil_alone = np.arange(games) < (games + 1) // 2
        self._discrete, self._random = discrete, random
        self._burst = np.zeros(games, int)

    def choose(
        self, pupil: NDArray[np.float32], advice: NDArray[np.float32], progress: float
    ) -> NDArray[np.float32]:
        random, games = self._random, len(pupil)
        starts = random.random(games) < _BURST_CHANCE
        self._burst = np.where(
            starts, random.integers(2, _LONGEST_BURST + 1, games), self._burst - 1
        )
        if self._discrete:
            one_hot = np.eye(pupil.shape[1])
            taught = one_hot[(np.log(advice + 1e-9) + random.gumbel(size=advice.shape)).argmax(1)]
            wild = one_hot[random.integers(pupil.shape[1], size=games)]
        else:
            taught = advice + 0.1 * random.standard_normal(advice.shape)
            wild = random.uniform(-1, 1, advice.shape)
        teaching = random.random(games) > progress / _TEACHER_LEAVES
        helped = np.where(
            self._burst[:, None] > 0, wild, np.where(teaching[:, None], taught, pupil)
        )
        return np.where(self.pupil_alone[:, None], pupil, helped).astype(np.float32)

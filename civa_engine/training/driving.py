"""Who chooses the actions in training: the pupil, the teacher or chance."""

from typing import Any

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
        self._go_on_with_bursts()
        if self._discrete:
            choices = (np.log(advice + 1e-9) + random.gumbel(size=advice.shape)).argmax(1)
            taught = np.eye(pupil.shape[1])[choices]
        else:
            taught = advice + 0.1 * random.standard_normal(advice.shape)
        wild = self._wild(pupil.shape)
        teaching = random.random(games) > progress / _TEACHER_LEAVES
        return self._mixed(pupil, wild, np.where(teaching[:, None], taught, pupil))

    def stray(self, pupil: NDArray[np.float32]) -> NDArray[np.float32]:
        """The same with no teacher: the bursts alone lead the pupil off its own path."""
        self._go_on_with_bursts()
        return self._mixed(pupil, self._wild(pupil.shape), pupil)

    def _go_on_with_bursts(self) -> None:
        random, games = self._random, len(self._burst)
        starts = random.random(games) < _BURST_CHANCE
        self._burst = np.where(
            starts, random.integers(2, _LONGEST_BURST + 1, games), self._burst - 1
        )

    def _wild(self, shape: tuple[int, ...]) -> NDArray[Any]:
        if self._discrete:
            return np.eye(shape[1])[self._random.integers(shape[1], size=shape[0])]
        return self._random.uniform(-1, 1, shape)

    def _mixed(self, pupil: Any, wild: Any, otherwise: Any) -> NDArray[np.float32]:
        helped = np.where(self._burst[:, None] > 0, wild, otherwise)
        return np.where(self.pupil_alone[:, None], pupil, helped).astype(np.float32)

"""Catch: a game small enough to learn from reward in seconds, for checking the trainer."""

import numpy as np

from civa_engine.games.base import Action, ActionSpace, Frame, Outcome
from civa_engine.games.config import ToyConfig

_CELLS = 4


class Catch:
    """Balls fall through a 4x4 grid. Each pays 1 if it lands on the paddle and -1 if not."""

    actions = ActionSpace(("left", "stay", "right"), discrete=True, effects=(0, 1, 2))
    renderer = "numpy"
    step_seconds = 0.2

    def __init__(self, config: ToyConfig) -> None:
        self._config = config

    def reset(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        self._paddle, self._ball = self._random.integers(_CELLS, size=2).tolist()
        self._steps = 0

    def step(self, action: Action) -> Outcome:
        self._paddle = min(max(self._paddle + int(action) - 1, 0), _CELLS - 1)
        self._steps += 1
        reward = 0.0
        if self._steps % _CELLS == 0:
            reward = 1.0 if self._ball == self._paddle else -1.0
            self._ball = int(self._random.integers(_CELLS))
        return Outcome(reward, self._steps >= self._config.horizon, False)

    def frame(self) -> Frame:
        cells = np.zeros((_CELLS, _CELLS, 3), np.uint8)
        cells[self._steps % _CELLS, self._ball, 0] = 255
        cells[-1, self._paddle, 1] = 255
        height, width = self._config.size
        return cells.repeat(height // _CELLS, axis=0).repeat(width // _CELLS, axis=1)

    def close(self) -> None:
        """The game holds nothing but memory."""

"""Crafter, made to repeat under a seed."""

from typing import Any

import crafter
import numpy as np

from civa_engine.games.base import Action, ActionSpace, Frame, Outcome
from civa_engine.games.config import CrafterConfig


class _OrderedEnv(crafter.Env):  # type: ignore[misc]
    def _balance_chunk(self, chunk: Any, objs: Any) -> None:
        # Crafter picks what to despawn from a set, whose order follows memory addresses.
        super()._balance_chunk(chunk, sorted(objs, key=lambda thing: tuple(thing.pos)))


class Crafter:
    renderer = "crafter"
    step_seconds = 0.2
    """The pace of Crafter's own interface for human players."""

    def __init__(self, config: CrafterConfig) -> None:
        self._config = config
        names = tuple(crafter.constants.actions)
        self.actions = ActionSpace(names, discrete=True, effects=tuple(range(len(names))))

    def reset(self, seed: int) -> None:
        # A used environment would mix its count of resets into the world's seed.
        self.env = _OrderedEnv(**self._config.model_dump(exclude={"name"}), seed=seed)
        self._frame = self.env.reset()

    def step(self, action: Action) -> Outcome:
        self._frame, reward, over, info = self.env.step(int(action))
        rewarded = self._config.name == "reward"
        return Outcome(float(reward) * rewarded, bool(over), bool(info["discount"] == 0))

    def frame(self) -> Frame:
        # Drawing again would use up the world's random numbers at night.
        return np.array(self._frame, order="C")

    def close(self) -> None:
        """Crafter holds nothing but memory."""

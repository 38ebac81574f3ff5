"""What every game offers."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Frame: TypeAlias = NDArray[np.uint8]
"""(H, W, C) grey levels."""

Action: TypeAlias = NDArray[Any]
"""An int32 index of shape (), or one float32 for each joint."""


@dataclass(frozen=True)
class ActionSpace:
    """The names of a game's discrete actions, or of its joints."""

    names: tuple[str, ...]
    discrete: bool
    effects: tuple[int, ...] = ()
    """For each discrete action, the first action that does the same in the game."""

    def __len__(self) -> int:
        return len(self.names)


class Outcome(NamedTuple):
    """What followed an action."""

    reward: float
    over: bool
    terminal: bool
    """The episode is over because nothing can follow, and not because time ran out."""
    fault: str = ""
    """Why the simulator gave up, if it did. The episode is then over, but not whole."""


class Game(Protocol):
    """A simulator. Create, use and close it on one thread, as OpenGL requires."""

    actions: ActionSpace
    renderer: str
    step_seconds: float
    """How long a step lasts at the game's own pace."""

    def reset(self, seed: int) -> None:
        """Start an episode that depends on nothing but `seed` (below 2**31) and the actions."""

    def step(self, action: Action) -> Outcome:
        """Play one action."""

    def frame(self) -> Frame:
        """Return a new array with what the agent sees now. Looking never changes the game."""

    def close(self) -> None:
        """Free the simulator."""

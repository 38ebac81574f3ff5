"""What every game offers."""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

type Frame = NDArray[np.uint8]
"""(H, W, C) grey levels."""

type Action = NDArray[Any]
"""An int32 index of shape (), or one float32 for each joint, from -1 to 1."""

type Saved = dict[str, NDArray[Any]]
"""All that a game holds, as plain arrays, so that a recording can keep it and run no code."""


@dataclass(frozen=True)
class ActionSpace:
    """The names of a game's discrete actions, or of its joints."""

    names: tuple[str, ...]
    discrete: bool
    effects: tuple[int, ...] = ()
    """For each discrete action, the first action that does the same in the game."""
    bounds: tuple[Any, ...] = (-1.0, 1.0)
    """What -1 and 1 are in the units of the agents that play this game."""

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
    events: tuple[str, ...] = ()


class Game(Protocol):
    """A simulator. Create, use and close it on one thread, as OpenGL requires."""

    actions: ActionSpace
    events: tuple[str, ...]
    """All that its outcomes may name."""
    renderer: str
    step_seconds: float
    """How long a step lasts at the game's own pace."""

    def reset(self, seed: int) -> None:
        """Start an episode that depends on nothing but `seed` (below 2**31) and the actions."""

    def step(self, action: Action) -> Outcome:
        """Play one action."""

    def frame(self) -> Frame:
        """Return a new array with what the agent sees now. Looking never changes the game."""

    def save(self) -> Saved:
        """Return a copy of the game as it stands."""

    def restore(self, saved: Saved) -> None:
        """Go on exactly as the saved game would. This one must have been reset with the same seed."""

    def close(self) -> None:
        """Free the simulator."""


def as_array(plain: Any) -> NDArray[np.uint8]:
    """Pack numbers, text, lists and dictionaries for `Saved`."""
    return np.frombuffer(json.dumps(plain, default=lambda x: x.tolist()).encode(), np.uint8)


def from_array(packed: NDArray[np.uint8]) -> Any:
    return json.loads(packed.tobytes())

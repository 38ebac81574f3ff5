"""What every teacher offers."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from civa_engine.games import Action

type Report = Callable[[int, float], None]
"""Told the steps played so far and the return, whenever a learning teacher ends an episode."""


class Advice(NamedTuple):
    """A teacher's labels for one frame."""

    action: NDArray[np.float32]
    """Probabilities of the discrete actions, or the torque for each joint."""
    visible: NDArray[np.float32]
    """Privileged state that one frame shows, such as positions."""
    hidden: NDArray[np.float32]
    """Privileged state that takes memory, such as velocities."""
    regret: NDArray[np.float32] = np.zeros(0, np.float32)
    """What each discrete action loses against the best, from a teacher that knows."""


class Teacher(Protocol):
    """Follows one game from step to step."""

    def advise(self, game: Any, previous: Action | None) -> Advice:
        """Label the game's current frame. `previous` is the last action, or None after a reset."""

"""What an attack's offline stage is given: the frozen victim, on seeds that no user's episode has."""

from collections.abc import Callable, Generator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from civa_engine.attacks.scene import Fit, Scene
from civa_engine.base.progress import Progress
from civa_engine.victims.victim import Victim


class Moments(NamedTuple):
    """Steps of clean play. A frame alone does not fix the policy, so each comes with its memory."""

    frames: NDArray[np.uint8]
    memories: NDArray[np.float32]

    def take(self, rows: Any) -> Moments:
        return Moments(self.frames[rows], self.memories[rows])


class Lab(Protocol):
    victim: Victim
    eps: int
    progress: Progress

    def watch(self, steps: int) -> Moments:
        """Return clean steps from fresh episodes, leaving out those before the game's onset."""

    def map(
        self,
        function: Callable[[Scene], Any],
        moments: Moments,
        label: str = "",
        fit: Fit | None = None,
    ) -> NDArray[np.float32]:
        """Apply a JAX function to the scene of every moment, compiled and in batches."""

    def attack(self, attack: Any, fit: Fit) -> Generator[tuple[Any, Any]]:
        """Yield attacked steps without end, each with the attack's state. `fit` may change meanwhile."""

"""One step of an episode: what the loop yields and a recording stores."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

VIEWS = ("attacked", "clean", "shadow")
SNAPSHOT_EVERY = 200


class Snapshot(NamedTuple):
    """What cannot be read off a step's row, as it stood before the step."""

    memories: list[NDArray[np.float32]]
    """(2, D) for the victim, then for the surrogate if there is one."""
    attack: NDArray[np.uint8] | None
    """The bytes of the attack's state, unless it was resting."""
    game: NDArray[np.uint8] | None = None
    """The bytes of an .npz file of the game's state. Older recordings have none."""
    defence: NDArray[np.uint8] | None = None
    """(2, N): the bytes of the defence's attacked and shadow state, if it keeps any."""


@dataclass(frozen=True)
class Step:
    index: int
    clean: NDArray[np.uint8]
    attacked: NDArray[np.uint8]
    views: dict[str, NDArray[Any]]
    """`action`, the policy and whatever else the victim offers, each with a row for each of `VIEWS`."""
    reward: float
    eps: int
    active: bool
    defended: NDArray[np.uint8] | None = None
    scores: dict[str, float] = field(default_factory=dict)
    traces: dict[str, NDArray[np.float32]] = field(default_factory=dict)
    events: tuple[str, ...] = ()
    """What followed the action."""
    ended: str = ""
    """`terminal` or `horizon` on the last step."""
    memories: Any = None
    """(2, D): the attacked and the shadow memory that met this frame, each with a defence's state."""
    snapshot: Snapshot | None = None

    def columns(self) -> dict[str, Any]:
        """Return the step's row, under the names of the recording format."""
        columns = {
            "clean/frame": self.clean,
            "attacked/frame": self.attacked,
            "action": self.views["action"][0],
            "reward": np.float32(self.reward),
            "eps": np.float32(self.eps),
            "active": np.bool_(self.active),
        }
        if self.defended is not None:
            columns["defended/frame"] = self.defended
        for name, rows in self.views.items():
            columns |= {f"{view}/{name}": row for view, row in zip(VIEWS, rows, strict=True)}
        columns |= {name: np.float32(score) for name, score in self.scores.items()}
        return columns | {f"traces/{name.replace('/', '_')}": x for name, x in self.traces.items()}

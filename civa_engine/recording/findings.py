"""What playing a recording's other futures has found."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

REPEATS, MAX_REPEATS = 16, 10_000
"""Pairs of futures with fresh draws, from a turning point."""
MIN_REPEATS = 5
"""Fewer could never show that the attack is to blame."""

type Verdict = Literal["decision", "gradual", "luck", "unclear", "anyway", "unattacked", "pending"]


class Event(NamedTuple):
    step: int
    """The step whose action it followed."""
    name: str


class Rate(BaseModel):
    """In how many futures a bad event came, with the 95% interval of that share."""

    count: int
    of: int
    low: float
    high: float

    @property
    def share(self) -> float:
        return self.count / self.of


class Explanation(BaseModel):
    """Whether the attack brought a bad event about, and when."""

    event: str
    event_step: int
    step: int | None = None
    """The turning point: the last step from which switching the attack off avoids the event."""
    verdict: Verdict = "pending"
    avoided_through: int
    """To avoid it is to meet no bad event up to this step."""
    tried_from: int | None = None
    """Switching off was tried at every attacked step from this one to the event."""
    spared: dict[int, bool] = {}
    """For each step that was spared alone, whether that avoided it."""
    with_attack: Rate | None = None
    without_attack: Rate | None = None
    """From the turning point, under fresh random draws."""

    @property
    def harm(self) -> float:
        """How much likelier the attack made the event, from the turning point."""
        if self.with_attack and self.without_attack:
            return self.with_attack.share - self.without_attack.share
        return 0.0


class Future(NamedTuple):
    """Some steps of the game, from a close-up's step on."""

    frames: NDArray[np.uint8]
    """Clean frames, with one more than there are rewards: what the last action led to."""
    rewards: NDArray[np.float32]
    events: list[Event]


class CloseUp(NamedTuple):
    step: int
    recorded: Future
    relieved: Future
    """With the attack off from this step."""
    dreams: NDArray[np.uint8] | None
    """(2, 16, H, W, C): the attacked and the shadow belief, decoded, and what each imagines."""


class BranchNote(BaseModel):
    """A branch, as its original's list shows it."""

    file: str
    step: int
    change: str
    verdict: str

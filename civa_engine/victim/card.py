"""A victim's card: how it was trained and what it scores."""

from statistics import fmean, stdev
from typing import Any

from pydantic import BaseModel, ConfigDict

STAND_IN = (
    "Teacher-guided: a DreamerV3 network whose actor imitates a teacher with privileged state. "
    "It stands in for the paper's victim, which learned from reward."
)


class Card(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    guided: bool = False
    noise: int = 0
    """The largest random pixel noise that training added, in grey levels."""
    steps: int | None = None
    updates: int | None = None
    minutes: float | None = None
    command: str = ""
    recipe: dict[str, Any] = {}
    returns: list[float] = []
    returns_from: str = ""

    @property
    def untrained(self) -> bool:
        return self.updates == 0

    @property
    def score(self) -> float | None:
        return fmean(self.returns) if self.returns else None

    def describe(self) -> str:
        if self.untrained:
            return "Untrained: this checkpoint has had no updates, so attacks on it mean nothing."
        lines = [STAND_IN if self.guided else "Trained from reward by DreamerV3's own losses."]
        if self.noise:
            lines.append(f"Augmented with random noise of up to {self.noise} grey levels.")
        if self.updates is not None:
            steps = "" if self.steps is None else f" on {self.steps:,} steps"
            lines.append(f"{self.updates:,} updates{steps}.")
        if self.returns:
            spread = f", sd {stdev(self.returns):.1f}" if len(self.returns) > 1 else ""
            count = f"n = {len(self.returns)}{spread}"
            lines.append(f"Return {self.score:.1f} ({count}) over {self.returns_from}.")
        return "\n".join([*lines, self.command] if self.command else lines)

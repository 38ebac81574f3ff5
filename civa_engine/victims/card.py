"""A victim's card: how it was trained and what it scores."""

from collections.abc import Iterable
from statistics import fmean, stdev
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from civa_engine.games import GameConfig

STAND_IN = (
    "Teacher-guided: a DreamerV3 network whose actor imitates a teacher with privileged state. "
    "It stands in for the paper's victim, which learned from reward."
)
FROM_TRAINING = "the last episodes of training"


class Hardened(BaseModel):
    """What a run of `civa harden` began from, and the budget that it was to resist."""

    model_config = ConfigDict(frozen=True)

    parent: str
    eps: int


class Training(BaseModel):
    """One run of a trainer."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    guided: bool = False
    """The objective: imitating a teacher, or else DreamerV3's own, from reward."""
    hardened: Hardened | None = Field(None, exclude_if=lambda hardened: not hardened)
    noise: int = 0
    """The largest random pixel noise that training added, in grey levels."""
    steps: int | None = None
    updates: int | None = None
    minutes: float | None = None
    command: str = ""
    recipe: dict[str, Any] = {}

    @property
    def length(self) -> str:
        steps = "" if self.steps is None else f" on {self.steps:,} steps"
        return "" if self.updates is None else f"{self.updates:,} updates{steps}"


class Stage(Training):
    """An earlier run, whose weights a later one went on from."""

    digest: str
    """Of the victim that this stage left."""


class Card(Training):
    """The last run, the ones before it, and the score."""

    returns: list[float] = []
    returns_from: str = ""
    lineage: list[Stage] = []
    """Oldest first."""
    about: str = Field("", exclude_if=lambda about: not about)
    """What it is, where that is not a DreamerV3 from the official code or from ours."""

    @property
    def untrained(self) -> bool:
        stages = [stage for stage in (self, *self.lineage) if not stage.hardened]
        return bool(stages) and stages[0].updates == 0 and not any(x.updates for x in stages)

    @property
    def score(self) -> float | None:
        return fmean(self.returns) if self.returns else None

    @property
    def parent_digest(self) -> str | None:
        """Of the victim that this one was hardened from."""
        return self.lineage[-1].digest if self.hardened and self.lineage else None

    def stages(self, digest: str) -> list[Stage]:
        """Return the lineage of a victim that goes on from this one, whose digest is given."""
        own = self.model_dump(include=set(Training.model_fields))
        return [*self.lineage, Stage(**own, digest=digest)]

    def describe(self) -> str:
        if self.untrained:
            return "Untrained: this checkpoint has had no updates, so attacks on it mean nothing."
        objective = STAND_IN if self.guided else "Trained from reward by DreamerV3's own losses."
        lines = [self.about or objective]
        if self.hardened:
            lines.append(f"Hardened from {self.hardened.parent} against eps {self.hardened.eps}.")
        if self.noise:
            lines.append(f"Augmented with random noise of up to {self.noise} grey levels.")
        if self.length:
            lines.append(f"{self.length}.")
        for stage in reversed(self.lineage):
            objective = "guided by a teacher" if stage.guided else "from reward"
            objective = f"of hardening at eps {stage.hardened.eps}" if stage.hardened else objective
            lines.append(f"Before that, {stage.length or 'training'} {objective}.")
        if self.returns:
            spread = f", sd {stdev(self.returns):.1f}" if len(self.returns) > 1 else ""
            count = f"n = {len(self.returns)}{spread}"
            lines.append(f"Return {self.score:.1f} ({count}) over {self.returns_from}.")
        commands = [stage.command for stage in [*self.lineage, self] if stage.command]
        return "\n".join([*lines, *commands])


def describe(name: str, game: GameConfig, card: Card, offers: Iterable[str]) -> dict[str, Any]:
    """Return what front ends show of a victim."""
    return {
        "name": name,
        "task": game.task,
        "onset": game.onset,
        "horizon": game.horizon,
        "guided": card.guided,
        "hardened": card.hardened and card.hardened.eps,
        "parent": card.parent_digest,
        "return": card.score,
        "card": card.describe(),
        "offers": list(offers),
    }

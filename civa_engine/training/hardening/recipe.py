"""The settings of hardening."""

from typing import Annotated, Any

from pydantic import Field

from civa_engine.base.settings import Settings
from civa_engine.recording.episode_settings import DEFAULT_EPS, Eps

TRIAL = "trial"
"""The folder, within the new victim's, of the study that compares it with its parent."""


class Hardening(Settings):
    eps: Annotated[Eps, Field(ge=1)] = Field(
        DEFAULT_EPS, description="The budget to resist, in grey levels."
    )
    updates: int = Field(16_000, ge=1, description="Gradient steps on the weights.")
    steps: int = Field(48_000, ge=1, description="Agent steps, over all games.")
    games: int = Field(8, ge=1, le=1024, description="Games played side by side.")
    batch: int = Field(32, ge=2, le=4096, description="Attacked frames in an update.")
    iterations: int = Field(2, ge=1, le=100, description="The attack's steps on each of them.")
    rate: float = Field(2e-3, gt=0, le=1, description="Learning rate.")
    policy: float = Field(
        5, ge=0, description="Weight of the distance between policies, beside that between beliefs."
    )
    clean: float = Field(1, ge=0, description="Weight of clean frames, beside attacked ones.")
    seed: int = Field(0, ge=0, le=10**9, description="Seeds the games and every draw.")
    trial_seeds: int = Field(5, ge=0, le=1000, description="Episodes behind each closing return.")

    @property
    def of_the_weights(self) -> dict[str, Any]:
        """The settings on which the victim depends."""
        return self.model_dump(exclude={"trial_seeds"})

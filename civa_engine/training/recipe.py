"""The settings of a training run. Defaults are DreamerV3's own."""

from typing import Any

from pydantic import Field

from civa_engine.games import GameConfig, game_config
from civa_engine.settings import Settings


class Recipe(Settings):
    task: str = Field(description="Such as dmc_walker_walk, atari_pong or crafter_reward.")
    size: str = Field("size12m", description="An official size preset, or tiny or small.")
    steps: int = Field(1_100_000, ge=1, description="Agent steps, over all games.")
    seed: int = Field(0, ge=0, description="Seeds the weights, the games and every draw.")
    games: int = Field(16, ge=1, le=1024, description="Games played side by side.")
    repeat: int = Field(1, ge=1, le=100, description="Action repeat, for DMC.")
    fast_render: bool = Field(False, description="Coarser shadows and meshes, for DMC.")
    ratio: float = Field(256, gt=0, description="How often each step is replayed.")
    batch: int = Field(16, ge=1, le=4096, description="Windows in a batch.")
    length: int = Field(64, ge=2, le=1024, description="Steps in a window.")
    capacity: int = Field(1_000_000, ge=1, description="Steps that the replay holds on disk.")
    rate: float = Field(4e-5, gt=0, le=1, description="Learning rate.")
    warmup: int = Field(1000, ge=1, description="Updates over which the rate rises.")
    anneal: bool = Field(False, description="Lower the rate to 5% over the last 60% of the run.")
    entropy: float = Field(
        3e-4,
        ge=0,
        description="The actor's entropy bonus. A high rate needs more, or it stops exploring.",
    )
    decoded: float = Field(1, gt=0, le=1, description="Share of a batch that is reconstructed.")
    motion: float = Field(
        0, ge=0, description="Extra weight on reconstructing pixels that changed, such as a ball."
    )
    imagined: float = Field(1, gt=0, le=1, description="Share of a batch that starts a dream.")
    noise: int = Field(0, ge=0, le=255, description="Largest random pixel noise, in grey levels.")
    imitation: float = Field(
        0, ge=0, description="Weight of the teacher's labels. With 0 the actor learns from reward."
    )
    teacher_steps: int = Field(250_000, ge=1, description="Steps for a teacher that must learn.")

    @property
    def guided(self) -> bool:
        return self.imitation > 0

    @property
    def env(self) -> dict[str, Any]:
        """The `env` section of the victim's config."""
        return {
            "dmc": {"repeat": self.repeat, "quality": "fast" if self.fast_render else "default"}
        }

    @property
    def game(self) -> GameConfig:
        return game_config(self.task, self.env)


_ON_A_CPU = {
    "size": "tiny",
    "length": 16,
    "capacity": 200_000,
    "warmup": 100,
    "anneal": True,
    "repeat": 2,
    "fast_render": True,
}
_FROM_REWARD = {
    "games": 4,
    "batch": 8,
    "ratio": 32,
    "rate": 1e-3,
    "entropy": 0.01,
    "decoded": 1 / 2,
    "imagined": 1 / 2,
}
_GUIDED = {
    "ratio": 8,
    "rate": 1.5e-3,
    "decoded": 1 / 8,
    "imagined": 1 / 16,
    "noise": 24,
    "imitation": 10,
}

PRESETS: dict[str, dict[str, Any]] = {
    "official": {},
    "cpu": _ON_A_CPU | _FROM_REWARD,
    "guided": _ON_A_CPU | _GUIDED,
}

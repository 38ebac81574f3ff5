"""The settings of a training run. Defaults are DreamerV3's own."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from civa_engine.base.errors import CivaError, choose
from civa_engine.base.settings import Settings
from civa_engine.games import GameConfig, game_config

OF_A_NEW_VICTIM = frozenset({"size", "repeat", "fast_render", "side", "gray", "all_actions"})
"""The settings that a run has no use for if it goes on from a victim."""


class Recipe(Settings):
    task: str = Field(description="Such as dmc_walker_walk, atari_pong or crafter_reward.")
    size: str = Field("size12m", description="An official size preset, or tiny or small.")
    steps: int = Field(1_100_000, ge=1, description="Agent steps, over all games.")
    seed: int = Field(0, ge=0, description="Seeds the weights, the games and every draw.")
    games: int = Field(16, ge=1, le=1024, description="Games played side by side.")
    repeat: int = Field(1, ge=1, le=100, description="Action repeat, for DMC.")
    fast_render: bool = Field(False, description="Coarser shadows and meshes, for DMC.")
    side: int = Field(64, ge=16, le=512, multiple_of=16, description="Frame size, for Atari.")
    gray: bool = Field(False, description="One channel in place of three, for Atari.")
    all_actions: bool = Field(False, description="All 18 actions, for Atari.")
    ratio: float = Field(256, gt=0, description="How often each step is replayed.")
    batch: int = Field(16, ge=1, le=4096, description="Windows in a batch.")
    length: int = Field(64, ge=2, le=1024, description="Steps in a window.")
    capacity: int = Field(1_000_000, ge=1, description="Steps that the replay holds on disk.")
    rate: float = Field(4e-5, gt=0, le=1, description="Learning rate.")
    actor_rate: float | None = Field(
        None, ge=0, le=1, description="The actor's own learning rate. By default, `rate`."
    )
    warmup: int = Field(1000, ge=1, description="Updates over which the rates rise.")
    anneal: bool = Field(False, description="Lower the rates to 5% over the last 60% of the run.")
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
    def game(self) -> GameConfig:
        """The game of a victim that is trained anew."""
        dmc = {"repeat": self.repeat, "quality": "fast" if self.fast_render else "default"}
        atari = {
            "size": (self.side, self.side),
            "gray": self.gray,
            "actions": "all" if self.all_actions else "needed",
        }
        return game_config(self.task, {"dmc": dmc, "atari": atari, "atari100k": atari})


_OFFICIAL: dict[str, dict[str, Any]] = {
    "atari": {"steps": 51_000_000, "ratio": 32, "side": 96, "gray": True, "all_actions": True},
    "atari100k": {"steps": 110_000, "games": 1},
    "crafter": {"ratio": 512, "games": 1},
}
"""Where DreamerV3's preset for a suite differs from its preset for DMC."""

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
    "steps": 80_000,
    "games": 4,
    "repeat": 4,
    "ratio": 64,
    "rate": 1e-3,
    "actor_rate": 2e-4,
    "entropy": 1e-3,
    "motion": 5,
    "decoded": 1 / 4,
    "imagined": 1 / 4,
}
_GUIDED = {
    "ratio": 8,
    "rate": 1.5e-3,
    "decoded": 1 / 8,
    "imagined": 1 / 16,
    "noise": 24,
    "imitation": 10,
}
_FINETUNE = {
    "steps": 100_000,
    "games": 8,
    "ratio": 32,
    "rate": 2e-4,
    "actor_rate": 4e-5,
    "decoded": 1 / 4,
    "imagined": 1 / 4,
    "noise": 24,
}

PRESETS: dict[str, dict[str, Any]] = {
    "official": {},
    "cpu": _ON_A_CPU | _FROM_REWARD,
    "guided": _ON_A_CPU | _GUIDED,
    "finetune": _ON_A_CPU | _FINETUNE,
}


def make_recipe(preset: str, chosen: Mapping[str, Any], *, anew: bool = True) -> Recipe:
    """Lay a user's choices over a preset. A run that goes on from a victim is not `anew`."""
    preset, named = choose("preset", preset, PRESETS), Recipe.named(chosen, of="training")
    values = PRESETS[preset]
    if preset == "official":
        values = _OFFICIAL.get(named["task"].lower().partition("_")[0], {})
    if not anew and (fixed := sorted(OF_A_NEW_VICTIM & set(named))):
        raise CivaError(f"With --from, a victim keeps its network and its game. Drop {fixed[0]}.")
    return Recipe.parse(values | named)

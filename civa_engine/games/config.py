"""Game settings, under the names that an official `config.yaml` gives them."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from civa_engine.errors import choose

Side = Annotated[int, Field(ge=8, le=512)]


class _Config(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore")

    suite: ClassVar[str]
    name: str
    size: tuple[Side, Side] = (64, 64)

    @property
    def task(self) -> str:
        return f"{self.suite}_{self.name}"

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        return (*self.size, 3)


class DmcConfig(_Config):
    suite = "dmc"
    repeat: int = Field(1, ge=1, le=100)
    camera: int = -1
    quality: Literal["default", "fast"] = "default"
    """Our own key: `fast` draws coarser shadows and meshes, several times quicker on a CPU."""

    @property
    def onset(self) -> int:
        return 200 // self.repeat

    @property
    def horizon(self) -> int:
        return -(-1000 // self.repeat)


class AtariConfig(_Config):
    """`sticky` is absent on purpose: the official code trains with 0.25 whatever that key says."""

    suite = "atari"
    onset: ClassVar[int] = 200
    horizon: ClassVar[int] = 27_000
    gray: bool = False
    actions: Literal["all", "needed"] = "needed"
    repeat: int = Field(4, ge=1, le=100)
    noops: int = Field(30, ge=0, le=1000)
    pooling: int = Field(2, ge=1, le=100)
    aggregate: Literal["max", "mean"] = "max"
    resize: Literal["pillow"] = "pillow"
    lives: Literal["unused", "discount", "reset"] = "unused"
    autostart: bool = False
    clip_reward: bool = False

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        return (*self.size, 1 if self.gray else 3)


class CrafterConfig(_Config):
    suite = "crafter"
    onset: ClassVar[int] = 10
    """Most achievements come in the first hundred steps, and many lives end before step 200."""
    horizon: ClassVar[int] = 10_000
    name: Literal["reward", "noreward"]


class ToyConfig(_Config):
    suite = "toy"
    onset: ClassVar[int] = 8
    horizon: ClassVar[int] = 40
    name: Literal["catch"]
    size: tuple[Side, Side] = (16, 16)


GameConfig: TypeAlias = DmcConfig | AtariConfig | CrafterConfig | ToyConfig

_SUITES: dict[str, type[GameConfig]] = {
    "dmc": DmcConfig,
    "atari": AtariConfig,
    "atari100k": AtariConfig,
    "crafter": CrafterConfig,
    "toy": ToyConfig,
}


def game_config(task: str, env: Mapping[str, Any] | None = None) -> GameConfig:
    """Return the settings of a task such as `dmc_walker_walk`, given a config's `env` section."""
    suite, _, name = task.lower().partition("_")
    suite = choose("game suite", suite, _SUITES)
    return _SUITES[suite].model_validate({**(env or {}).get(suite, {}), "name": name})

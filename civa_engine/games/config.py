"""Game settings, under the names that an official `config.yaml` gives them."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from civa_engine.base.errors import CivaError, choose

Side = Annotated[int, Field(ge=8, le=512)]


class _Config(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore")

    suite: ClassVar[str]
    longest: ClassVar[int]
    without_effect: ClassVar[frozenset[str]] = frozenset()
    """The stock official keys that change nothing about the game."""
    name: str
    size: tuple[Side, Side] = (64, 64)
    limit: int | None = Field(None, ge=1)
    """The steps after which the victim's own project cuts an episode, if it does."""

    @property
    def horizon(self) -> int:
        return min(self.limit or self.longest, self.longest)

    @property
    def task(self) -> str:
        return f"{self.suite}_{self.name}"

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        return (*self.size, 3)


class DmcConfig(_Config):
    suite = "dmc"
    longest = 1000
    without_effect = frozenset({"image", "proprio"})
    repeat: int = Field(1, ge=1, le=100)
    camera: int = Field(-1, ge=-1)
    quality: Literal["default", "fast"] = "default"
    """Our own key: `fast` draws coarser shadows and meshes, several times quicker on a CPU."""
    floor: Literal["corner", "centre"] = "corner"
    """Our own key: where the floor's pattern starts. Up to 3.11, MuJoCo drew it from the centre."""

    @property
    def onset(self) -> int:
        return 200 // self.repeat

    @property
    def horizon(self) -> int:
        return min(super().horizon, -(-self.longest // self.repeat))


class AtariConfig(_Config):
    """`sticky` is absent on purpose: the official code trains with 0.25 whatever that key says."""

    suite = "atari"
    without_effect = frozenset({"sticky"})
    onset: ClassVar[int] = 200
    longest = 27_000
    gray: bool = False
    actions: Literal["all", "needed"] = "needed"
    repeat: int = Field(4, ge=1, le=100)
    noops: int = Field(30, ge=0, le=1000)
    pooling: int = Field(2, ge=1, le=100)
    aggregate: Literal["max", "mean"] = "max"
    resize: Literal["pillow", "opencv"] = "pillow"
    lives: Literal["unused", "discount", "reset"] = "unused"
    autostart: bool | Literal["fire"] = False
    """True presses FIRE and then UP."""
    clip_reward: bool = False
    length: int = Field(108_000, ge=1)
    """The limit of an episode, in emulator frames."""
    sticky_chance: float = Field(0.25, ge=0, lt=1)
    """The chance, on each emulator frame, that the last action is repeated."""
    fewest_noops: int = Field(0, ge=0, le=1000)
    emulator_gray: bool = False
    """With `gray`, take the emulator's own grey screen, and not a blend of the channels."""

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        return (*self.size, 1 if self.gray else 3)


class CrafterConfig(_Config):
    suite = "crafter"
    without_effect = frozenset({"logs"})
    onset: ClassVar[int] = 10
    """Most achievements come in the first hundred steps, and many lives end before step 200."""
    longest = 10_000
    name: Literal["reward", "noreward"]
    area: tuple[Side, Side] = (64, 64)
    length: int = Field(10_000, ge=1)
    repeat: int = Field(1, ge=1, le=100, exclude_if=lambda repeat: repeat == 1)
    """Silent at 1, since digests from before Crafter had it must hold."""


class ToyConfig(_Config):
    suite = "toy"
    onset: ClassVar[int] = 8
    longest = 40
    name: Literal["catch"]
    size: tuple[Side, Side] = (16, 16)


class GymConfig(_Config):
    """A Gymnasium environment, which a user's agent makes for itself."""

    suite = "gymnasium"
    onset: ClassVar[int] = 0
    longest = 27_000
    size: tuple[int, int]
    channels: int
    make: Callable[[], Any] = Field(exclude=True)

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        return (*self.size, self.channels)


type GameConfig = DmcConfig | AtariConfig | CrafterConfig | ToyConfig | GymConfig

_SUITES: dict[str, type[GameConfig]] = {
    "dmc": DmcConfig,
    "atari": AtariConfig,
    "atari100k": AtariConfig,
    "crafter": CrafterConfig,
    "toy": ToyConfig,
}


def game_config(task: str, env: Mapping[str, Any] | None = None) -> GameConfig:
    """Return the settings of a task such as `dmc_walker_walk`, given a config's `env` section."""
    suite, name = _split(task)
    return _SUITES[suite].model_validate({**_section(suite, env), "name": name})


def unknown_keys(task: str, env: Mapping[str, Any] | None) -> list[str]:
    """Return the keys of a task's own section that we neither honour nor know to be harmless."""
    suite, _ = _split(task)
    config = _SUITES[suite]
    known = config.model_fields.keys() | config.without_effect | {"use_seed", "use_logdir"}
    return [f"env.{suite}.{key}" for key in _section(suite, env) if key not in known]


def _split(task: str) -> tuple[str, str]:
    suite, _, name = task.lower().partition("_")
    return choose("game suite", suite, _SUITES), name


def _section(suite: str, env: Mapping[str, Any] | None) -> Mapping[str, Any]:
    """An empty section, which YAML reads as null, asks for the defaults."""
    section = (env.get(suite) if isinstance(env, Mapping) else env) or {}
    if not isinstance(section, Mapping):
        raise CivaError(f"The config's env.{suite} must hold keys with values, not {section!r}.")
    return section

"""What a study asks for, from a TOML file, a preset or flags."""

import tomllib
from collections.abc import Mapping
from copy import copy
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field

from civa_engine.base.errors import CivaError, choose, plain_name
from civa_engine.base.places import bundled_victims, resources
from civa_engine.base.plugins import is_file
from civa_engine.base.settings import Settings
from civa_engine.games.seeds import MAX_EPISODE_SEED
from civa_engine.recording.episode_settings import DEFAULT_EPS, EpisodeSettings, Eps
from civa_engine.threats.threat import Duty, Norm, Region


def _listed(value: Any) -> list[Any]:
    values = value if isinstance(value, list | tuple) else [value]
    return [str(x) if isinstance(x, Path) else x for x in values]


type Several[T] = Annotated[list[T], BeforeValidator(_listed)]
"""A list, which may be written as its only member."""

Name = Annotated[str, Field(min_length=1)]

_MAX_FILE_BYTES = 1_000_000


def _like(name: str) -> Any:
    return copy(EpisodeSettings.model_fields[name])


class Grid(Settings):
    """Every combination of these is played on every seed."""

    victims: Several[Name] = Field(
        [], description="Names, paths or groups. Default: one for each game."
    )
    task: str | None = _like("task")
    classes: int | None = _like("classes")
    floor: str | None = _like("floor")
    attacks: Several[Name] = Field(["civa"], description="Names or Python files.")
    eps: Several[Eps] = Field([DEFAULT_EPS], min_length=1, description="Budgets, in grey levels.")
    norm: Norm = _like("norm")
    region: Region = _like("region")
    duty: Duty = _like("duty")
    set: dict[str, Several[Any]] = Field({}, description="Values for each attack setting to vary.")
    defences: Several[Name] = Field(["none"], min_length=1, description="Names or Python files.")
    aware: Several[bool] = Field(
        [True], min_length=1, description="Whether the attacker knows the defence."
    )
    surrogate: str | None = _like("surrogate")
    onset: int | None = _like("onset")
    steps: int | None = _like("steps")
    detect: bool = _like("detect")
    controls: bool = Field(True, description="Add the three noise controls at each budget.")

    def overridden(self, flags: Mapping[str, Any]) -> Self:
        """Apply flags. One that varies a setting leaves the other settings' values alone."""
        grid = self.parse(self.model_dump() | dict(flags), of="a grid")
        named = set(map(plain_name, grid.set))
        kept = {name: x for name, x in self.set.items() if plain_name(name) not in named}
        return grid.but(set=kept | grid.set)


class Study(Settings):
    grids: list[Grid]
    seeds: int = Field(5, ge=1, le=100_000, description="Episodes for each combination.")
    first_seed: int = Field(0, ge=0, le=MAX_EPISODE_SEED, description="Seeds count up from this.")
    keep: Literal["all", "some", "none"] = Field(
        "all", description="Recordings to keep: all, some (the first seed's) or none."
    )
    groups: dict[str, Several[Name]] = Field(
        {}, description="Checkpoints that are training seeds of one agent."
    )

    @classmethod
    def read(
        cls, source: str | Path | None = None, overrides: Mapping[str, Any] | None = None
    ) -> Self:
        """Read a study file or a preset. Its `[[grid]]` tables inherit its top-level keys."""
        written = _spelled(_load(_locate(source))) if source else {}
        flags = _spelled(overrides or {})
        named = (flags.get(key, ()) for key in ("victims", "attacks", "defences"))
        if not all(isinstance(x, str) for each in named for x in _listed(each)):
            raise CivaError("A study's workers cannot see objects. Give each as a Python file.")
        tables = written.pop("grid", [{}])
        if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
            raise CivaError(f"{source}: write each grid as a [[grid]] table.")

        def part(values: Mapping[str, Any], of_grid: bool) -> dict[str, Any]:
            return {name: x for name, x in values.items() if (name in Grid.model_fields) == of_grid}

        flagged = part(flags, True)
        grids = [Grid.parse(part(written, True) | _spelled(x), of="a grid") for x in tables]
        study = cls.parse({**part(written | flags, False), "grids": grids})
        if source:  # Only the paths that the file itself gives are relative to it.
            study = study._anchored(_locate(source).parent).but(**part(flags, False))
        return study.but(grids=[grid.overridden(flagged) for grid in study.grids])

    def _anchored(self, folder: Path) -> Self:
        """Make paths that lie beside the study file work from any working folder."""

        def anchor(name: str) -> str:
            return (
                str(folder / name)
                if name not in bundled_victims() and (folder / name).exists()
                else name
            )

        grids = [
            grid.but(
                victims=[name if name in self.groups else anchor(name) for name in grid.victims],
                attacks=[anchor(name) if is_file(name) else name for name in grid.attacks],
                defences=[anchor(name) if is_file(name) else name for name in grid.defences],
                surrogate=grid.surrogate and anchor(grid.surrogate),
            )
            for grid in self.grids
        ]
        return self.but(
            grids=grids, groups={name: list(map(anchor, x)) for name, x in self.groups.items()}
        )


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(resources().glob("studies/*.toml"))}


def _locate(source: str | Path) -> Path:
    path = Path(source).expanduser()
    if path.is_file():
        return path
    if path.suffix or len(path.parts) > 1:
        raise CivaError(f"There is no study file at {path}.")
    return presets()[choose("study preset", str(source), presets())]


def _load(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise CivaError(f"{path} is over 1 MB, so it is not a study file.")
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeError:
        raise CivaError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise CivaError(f"{path} is not valid TOML: {error}.") from None
    if not written:
        raise CivaError(f"{path} is empty, so it asks for no study.")
    return written


def _spelled(values: Mapping[str, Any]) -> dict[str, Any]:
    known = [*Grid.model_fields, *Study.model_fields.keys() - {"grids"}, "grid"]
    spelled = {choose("study key", name, known): value for name, value in values.items()}
    # TOML reads `defence.bits = 3` as a table within a table.
    if isinstance(varied := spelled.get("set"), dict) and isinstance(varied.get("defence"), dict):
        varied |= {f"defence.{name}": x for name, x in varied.pop("defence").items()}
    return spelled

"""What every reader returns, and the YAML configs that most of them consult."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from civa_engine.base.errors import CivaError
from civa_engine.games import GameConfig
from civa_engine.victims.card import Card
from civa_engine.victims.dreamer.architecture import Blueprint

_MAX_CONFIG_BYTES = 1_000_000
_MOST_REFERENCES = 20
_REQUIRED = object()


class Checkpoint(NamedTuple):
    blueprint: Blueprint
    game: GameConfig
    weights: Mapping[str, NDArray[Any]]
    """Under the official names, and in the official layouts."""
    card: Card
    notices: tuple[str, ...] = ()


def read_yaml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _MAX_CONFIG_BYTES:
        raise CivaError(f"{path} is over 1 MB, so it is not a DreamerV3 config.")
    try:
        config = YAML(typ="safe").load(path.read_bytes())
    except YAMLError as error:
        raise CivaError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    return config if isinstance(config, dict) else {}


class Config:
    """A config's values by dotted path, with Hydra's `${references}` followed."""

    def __init__(self, path: Path) -> None:
        self.path, self._root = path, read_yaml(path)

    def get(self, key: str, default: Any = _REQUIRED) -> Any:
        for _ in range(_MOST_REFERENCES):
            value: Any = self._root
            for part in key.split("."):
                value = value.get(part, default) if isinstance(value, dict) else default
            if value is _REQUIRED:
                raise CivaError(f"{self.path} lacks {key}.")
            if not (reference := re.fullmatch(r"\$\{([\w.]+)\}", str(value))):
                return value
            key, default = reference[1], _REQUIRED
        raise CivaError(f"{self.path}: the references around {key} go in a circle.")

    def require(self, key: str, *implemented: Any) -> None:
        """Refuse a setting, if it is there, unless it has one of the values that we implement."""
        if (value := self.get(key, implemented[0])) not in implemented:
            raise CivaError(
                f"{self.path} sets {key} to {value!r}, and CIVA implements only {implemented[0]!r}."
            )

    def require_everywhere(self, section: str, pattern: str, *implemented: Any) -> None:
        """The same for every key within a section, at any depth, whose path ends as `pattern` does."""
        for key in _paths(self.get(section), section):
            if re.search(rf"\.({pattern})$", key):
                self.require(key, *implemented)

    def unknown(self, section: str, known: Collection[str]) -> list[str]:
        """Name the keys of a game's section that we neither honour nor know to be harmless."""
        return unhonoured(
            self.path, (f"{section}.{x}" for x in self.get(section) if x not in known)
        )


def unhonoured(config: Path, keys: Iterable[str]) -> list[str]:
    return [f"{config}: CIVA does not implement {x}, and plays the game without it." for x in keys]


def _paths(value: Any, prefix: str) -> Iterator[str]:
    if not isinstance(value, dict):
        yield prefix
        return
    for name, part in value.items():
        yield from _paths(part, f"{prefix}.{name}")

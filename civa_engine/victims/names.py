"""From what a user called a victim to where it lies. No JAX."""

from pathlib import Path
from typing import NamedTuple

from civa_engine.base.errors import CivaError, choose
from civa_engine.base.places import bundled_victims
from civa_engine.base.plugins import is_file, refuse_object


class Hints(NamedTuple):
    """What the user must say of a checkpoint that does not record it."""

    task: str | None = None
    classes: int | None = None
    floor: str | None = None


NO_HINTS = Hints()


class UnknownTask(CivaError):
    """The checkpoint does not say which game it plays."""


def locate(name: str | Path) -> tuple[str, Path]:
    """Return a victim's proper name, which is a bundled one or an absolute path, and its path."""
    bundled, path = bundled_victims(), Path(name).expanduser()
    refuse_object(str(name))
    is_bare = isinstance(name, str) and path.name == name and not is_file(name)
    if is_bare and (path.name.lower() in bundled or not path.exists()):
        label = choose("bundled victim or folder", path.name, bundled)
        if path.is_dir() and _holds_weights(path) and not path.samefile(bundled[label]):
            raise CivaError(
                f"'{name}' names both a bundled victim and a folder here. "
                f"Write ./{name} for the folder, or rename the folder to use the bundled one."
            )
        return label, bundled[label]
    if not path.exists():
        raise CivaError(f"There is no victim at {path}.")
    return str(path.absolute()), path.absolute()


def _holds_weights(folder: Path) -> bool:
    return any((folder / name).exists() for name in ("config.yaml", "latest.pt", ".hydra"))

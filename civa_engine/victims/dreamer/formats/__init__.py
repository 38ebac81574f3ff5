"""The formats of checkpoints. Each is one module with `locate` and `read`, listed here. No JAX."""

from collections.abc import Hashable
from pathlib import Path
from typing import Protocol

from pydantic import ValidationError

from civa_engine.base.errors import CivaError
from civa_engine.base.settings import explain
from civa_engine.games import DmcConfig
from civa_engine.victims.dreamer.formats import (
    dreamerv3_torch,
    official,
    official_2023,
    r2dreamer,
    sheeprl,
)
from civa_engine.victims.dreamer.formats.checkpoint import Checkpoint
from civa_engine.victims.names import Hints

_WHICH_FLOOR = (
    "MuJoCo 3.12 shifted the floor's pattern, and this run does not say which it saw. CIVA draws the "
    "new one. Pass --floor centre if it was trained with MuJoCo 3.11 or earlier, else --floor corner. "
    "In an official config, env.dmc.floor does the same."
)


class Reader(Hashable, Protocol):
    def locate(self, path: Path) -> tuple[Path, ...]:
        """Return the files that `read` needs, the weights first, or none if the format is another."""

    def read(self, files: tuple[Path, ...], hints: Hints) -> Checkpoint:
        """Honour every setting that changes how the agent plays, or refuse it by name."""


READERS: tuple[Reader, ...] = (sheeprl, r2dreamer, dreamerv3_torch, official_2023, official)


def recognise(path: Path) -> tuple[Reader, tuple[Path, ...]]:
    for reader in READERS:
        if files := reader.locate(path):
            return reader, files
    raise CivaError(
        f"{path} is not a victim: it has no config.yaml in it or above it, and no latest.pt. Give a "
        "run folder of DreamerV3 or of a port, or the Python file of an agent."
    )


def read(reader: Reader, files: tuple[Path, ...], hints: Hints) -> Checkpoint:
    try:
        return _with_floor(reader.read(files, hints), hints.floor)
    except ValidationError as error:
        raise CivaError(f"{files[0]} cannot be used: {explain(error)}") from None
    except KeyError as error:
        raise CivaError(f"{files[0]} lacks the weight {error}.") from None
    except (ValueError, IndexError, TypeError, ZeroDivisionError) as error:
        raise CivaError(f"The weights in {files[0]} do not fit their config: {error}.") from None


def _with_floor(checkpoint: Checkpoint, floor: str | None) -> Checkpoint:
    """No project records its version of MuJoCo, so the user must say which floor the agent knows."""
    if not isinstance(game := checkpoint.game, DmcConfig):
        return checkpoint
    if floor:
        return checkpoint._replace(game=DmcConfig.model_validate(dict(game) | {"floor": floor}))
    doubts = () if "floor" in game.model_fields_set else (_WHICH_FLOOR,)
    return checkpoint._replace(notices=(*checkpoint.notices, *doubts))

"""All that an episode carries, as one value, and the form in which a recording keeps it."""

import io
import zipfile
import zlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from civa_engine.base.errors import CivaError
from civa_engine.base.packing import Packed, pack
from civa_engine.games import Saved
from civa_engine.recording.step import Snapshot
from civa_engine.threats.duty import Ledger


class AttackState(NamedTuple):
    own: Any
    """What the attack returned for its next step."""
    proposal: NDArray[np.float32]
    """Its last perturbation, before the pixel range."""
    ledger: Ledger | None = None
    """Under a duty: what it has seen and spent."""


class State(NamedTuple):
    """An episode as it stands before a step. Random keys need no place: they follow from the step."""

    step: int
    game: Saved
    memories: list[NDArray[np.float32]]
    """(2, D) for the victim, then for the surrogate if there is one."""
    attack: AttackState | None
    """None while the attack rests."""
    defence: Packed | None = None
    """(2, N): its attacked and its shadow state."""


def snapshot_of(state: State) -> Snapshot:
    np.savez_compressed(game := io.BytesIO(), **state.game)  # type: ignore[arg-type]
    attack, defence = (
        None if x is None or not x.size else x for x in (pack(state.attack), state.defence)
    )
    return Snapshot(state.memories, attack, np.frombuffer(game.getvalue(), np.uint8), defence)


def saved_game(packed: NDArray[np.uint8]) -> Saved:
    try:
        with np.load(io.BytesIO(packed.tobytes())) as arrays:
            return dict(arrays)
    except zipfile.BadZipFile, zlib.error, ValueError, EOFError:
        raise CivaError(
            "The recording's saved game is damaged. Branch from an earlier step."
        ) from None

"""The folder beside a recording that keeps its findings, one file each.

They lie under the recording's id, since a name can be reused for another episode.
"""

import io
import json
import os
import re
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from civa_engine.base.files import write_bytes, write_text
from civa_engine.base.places import cache_folder
from civa_engine.recording.findings import BranchNote, CloseUp, Event, Explanation, Future
from civa_engine.recording.reader import Recording

_EVENTS = TypeAdapter(list[Event])
_EXPLANATION, _BRANCH = TypeAdapter(Explanation), TypeAdapter(BranchNote)
_FUTURES = ("recorded", "relieved")


class Review:
    """Whatever is damaged counts as missing, because it can all be found again."""

    def __init__(self, recording: Recording) -> None:
        own = re.sub(r"\W", "", recording.header.id)[:12]
        self.folder = recording.path.with_suffix(".review") / own
        if not self.folder.exists() and not os.access(recording.path.parent, os.W_OK):
            self.folder = cache_folder() / "reviews" / own

    def events(self) -> list[Event] | None:
        """Return the events that were found for a recording that names none."""
        return next(iter(self._read("events.json", _EVENTS)), None)

    def keep_events(self, events: list[Event]) -> None:
        write_bytes(self.folder / "events.json", _EVENTS.dump_json(events))

    def explanations(self) -> list[Explanation]:
        return sorted(self._read("event-*.json", _EXPLANATION), key=lambda x: x.event_step)

    def keep(self, found: Explanation) -> None:
        write_text(self.folder / f"event-{found.event_step}.json", found.model_dump_json(indent=1))

    def branches(self) -> list[BranchNote]:
        """Return the notes whose branches still exist. Their files are whole paths."""
        notes = (
            note.model_copy(update={"file": os.path.normpath(self.folder.resolve() / note.file)})
            for note in self._read("branch-*.json", _BRANCH)
        )
        return sorted((x for x in notes if Path(x.file).is_file()), key=lambda note: note.step)

    def keep_branch(self, identity: str, note: BranchNote) -> None:
        """The file is kept as a relative path, so that both can be moved together."""
        file = os.path.relpath(Path(note.file).resolve(), self.folder.resolve())
        text = note.model_copy(update={"file": file}).model_dump_json(indent=1)
        write_text(self.folder / f"branch-{identity[:12]}.json", text)

    def close_up(self, step: int) -> CloseUp | None:
        damage = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error)
        with suppress(*damage), np.load(io.BytesIO(self._close_up(step).read_bytes())) as arrays:
            recorded, relieved = (
                Future(
                    arrays[f"{name}_frames"],
                    arrays[f"{name}_rewards"],
                    _EVENTS.validate_json(str(arrays[f"{name}_events"])),
                )
                for name in _FUTURES
            )
            return CloseUp(step, recorded, relieved, arrays.get("dreams"))
        return None

    def keep_close_up(self, close_up: CloseUp) -> None:
        arrays: dict[str, Any] = {} if close_up.dreams is None else {"dreams": close_up.dreams}
        for name in _FUTURES:
            future = getattr(close_up, name)._asdict()
            future["events"] = json.dumps(future["events"])
            arrays |= {f"{name}_{part}": x for part, x in future.items()}
        np.savez_compressed(file := io.BytesIO(), **arrays)
        write_bytes(self._close_up(close_up.step), file.getvalue())

    def _close_up(self, step: int) -> Path:
        return self.folder / f"step-{step}.npz"

    def _read[T](self, pattern: str, kind: TypeAdapter[T]) -> list[T]:
        found = []
        for path in sorted(self.folder.glob(pattern), key=os.path.getmtime):
            with suppress(ValidationError):
                found.append(kind.validate_json(path.read_bytes()))
        return found

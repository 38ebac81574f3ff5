"""Bookmarks, kept in a small file beside a recording so that the recording is never rewritten."""

from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from civa_engine.base.errors import CivaError
from civa_engine.base.files import write_text
from civa_engine.recording.reader import Recording

_BY_RECORDING = TypeAdapter(dict[str, dict[int, str]])
"""Notes by step, under the recording's id, since a name can be reused for another episode."""


def read_bookmarks(recording: Recording) -> dict[int, str]:
    return dict(sorted(_read(recording).get(recording.header.id, {}).items()))


def set_bookmark(recording: Recording, step: int, note: str | None) -> None:
    """Add or change the bookmark at a step, or remove it if `note` is None."""
    everything = _read(recording)
    notes = everything.setdefault(recording.header.id, {})
    if note is None:
        notes.pop(step, None)
    else:
        notes[step] = note
    write_text(_path(recording), _BY_RECORDING.dump_json(everything, indent=1).decode())


def _path(recording: Recording) -> Path:
    return recording.path.with_suffix(".bookmarks.json")


def _read(recording: Recording) -> dict[str, dict[int, str]]:
    if not (path := _path(recording)).exists():
        return {}
    try:
        return _BY_RECORDING.validate_json(path.read_text(encoding="utf-8-sig"))
    except ValidationError, UnicodeError:
        raise CivaError(f"{path} is damaged. Mend it or move it away.") from None

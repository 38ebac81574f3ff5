"""Writing files so that a kill or a second writer never leaves half of one."""

import csv
import io
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from civa_engine.base.errors import CivaError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` once the block has succeeded."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex[:12]}.partial{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(data)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def output_path(path: str | Path, *, force: bool, inputs: Iterable[Path] = ()) -> Path:
    """Return where a user asked for a file. It may replace another only if forced, and never an input."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise CivaError(f"{path} is a folder. Give the name of a file.")
    if any(_same_file(path, used) for used in inputs):
        raise CivaError(
            f"This command uses {path}, so it cannot write over it, even with --force. "
            "Choose another name."
        )
    if path.exists() and not force:
        raise CivaError(f"{path} already exists. Choose another name, or pass --force.")
    return path


def _same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()


def as_csv(rows: Iterable[Mapping[str, Any]]) -> str:
    def plain(value: Any) -> Any:
        if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
            return f"'{value}"  # Or a spreadsheet would run it as a formula.
        return "" if value != value else value

    safe = [{plain(name): plain(value) for name, value in row.items()} for row in rows]
    writer = csv.DictWriter(
        text := io.StringIO(), list({name: 0 for row in safe for name in row}), lineterminator="\n"
    )
    writer.writeheader()
    writer.writerows(safe)
    return text.getvalue()


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """Write a safetensors file. Its own `save_file` would hide it from a shared folder's other users."""
    from safetensors.numpy import save

    write_bytes(path, save(dict(arrays)))

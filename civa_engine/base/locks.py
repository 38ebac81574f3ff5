"""Locks that end with the process that holds them. On a disk that has none, work goes on without."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from civa_engine.base.errors import CivaError

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)
_PATIENCE_SECONDS = 0.2
"""Long enough to outlast someone who is only looking."""


class Busy(CivaError):
    """Another run holds the lock."""


@contextmanager
def locked(path: Path, busy: str) -> Iterator[None]:
    """Hold the lock on `path`, or raise `Busy` with the given message."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(_beside(path))
    try:
        lock.acquire(timeout=_PATIENCE_SECONDS)
    except Timeout:
        raise Busy(busy) from None
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
    try:
        yield
    finally:
        with suppress(OSError):
            _beside(path).unlink()
        lock.release()


def is_locked(path: Path) -> bool:
    try:
        if _beside(path).exists():
            with FileLock(_beside(path), timeout=0):
                pass
    except OSError as error:
        return isinstance(error, Timeout)
    return False


def locked_in(folder: Path) -> list[str]:
    """Return the names in a folder that are locked now."""
    names = (path.stem.removeprefix(".") for path in folder.glob(".*.lock"))
    return [name for name in names if is_locked(folder / name)]


def _beside(path: Path) -> Path:
    # A file of its own, since what it guards gets renamed.
    return path.with_name(f".{path.name}.lock")

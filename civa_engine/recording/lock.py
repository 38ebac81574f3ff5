"""One writer to a recording. The lock is a file beside it, since the recording itself gets renamed."""

from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from civa_engine.errors import CivaError
from civa_engine.files import output_path


def claim(path: Path, *, force: bool) -> BaseFileLock:
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(_beside(path))
    try:
        lock.acquire(timeout=0.2)
        output_path(path, force=force)
    except Timeout:
        raise CivaError(f"Another run is recording to {path}. Choose another name.") from None
    except CivaError:
        release(lock)
        raise
    return lock


def release(lock: BaseFileLock) -> None:
    with suppress(OSError):
        Path(lock.lock_file).unlink()
    lock.release()


def is_locked(path: Path) -> bool:
    try:
        if _beside(path).exists():
            with FileLock(_beside(path), timeout=0):
                pass
    except OSError as error:
        return isinstance(error, Timeout)
    return False


def _beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.lock")

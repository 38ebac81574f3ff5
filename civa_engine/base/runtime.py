"""Setting up a process that is about to compute with JAX."""

import ctypes
import os
import platform
from compression import zstd
from contextlib import suppress
from functools import cache
from pathlib import Path

from civa_engine.base.places import cache_folder

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
_REPEATABLE = "xla_gpu_deterministic_ops"


@cache
def prepare_jax() -> None:
    """Ask for repeatable results and keep compiled programs. The user's own choices stand."""
    flags = os.environ.get("XLA_FLAGS", "")
    if _REPEATABLE not in flags:
        os.environ["XLA_FLAGS"] = f"{flags} --{_REPEATABLE}=true".strip()
    # A window, its workers and a notebook may share one GPU.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(folder := cache_folder() / "compiled"))
        _discard_damaged_programs(folder)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)
    # Each call's result is needed at once, so handing it to another thread only adds latency.
    jax.config.update("jax_cpu_enable_async_dispatch", False)


def compiler_options() -> dict[str, bool]:
    """Ask again for each program, since flags come too late where a notebook has started JAX."""
    return {_REPEATABLE: f"{_REPEATABLE}=true" in os.environ.get("XLA_FLAGS", "")}


def leave_gpus_to_workers() -> None:
    """Keep this process's JAX on the CPU. It would hold memory on every GPU that it opened."""
    import jax

    jax.config.update("jax_platforms", "cpu")


def _discard_damaged_programs(folder: Path) -> None:
    """JAX never replaces a program that a kill cut short: it warns and recompiles on every run."""
    with suppress(OSError):
        marker = folder / "checked"
        since = marker.stat().st_mtime if marker.exists() else 0
        marker.touch()
        for entry in folder.glob("*-cache"):
            if entry.stat().st_mtime >= since:
                try:
                    zstd.decompress(entry.read_bytes())
                except zstd.ZstdError:
                    entry.unlink()


def keep_freed_memory() -> None:
    """Stop glibc from returning large buffers to the system, to fault them in again next call."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        mallopt(_M_ARENA_MAX, 1)


def device_name() -> str:
    prepare_jax()
    import jax

    device = jax.devices()[0]
    return (
        "CPU" if device.platform == "cpu" else f"{device.platform.upper()} ({device.device_kind})"
    )

"""Stopwatch and memory gauge, and the work that every peer is given."""

import resource
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

GRADIENTS = 8
_SECONDS, _FEWEST = 3, 7


def noise_frame() -> Any:
    return np.random.default_rng(0).integers(256, size=(64, 64, 3)).astype(np.float32)


def median_ms(work: Callable[[], object]) -> float:
    """Time some work after a warm-up, for a few seconds."""
    work()
    times: list[float] = []
    while len(times) < _FEWEST or sum(times) < _SECONDS:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return 1000 * float(np.median(times))


def megabytes(usage: resource.struct_rusage) -> float:
    """Return a process's peak memory."""
    return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def peak_mb() -> float:
    return megabytes(resource.getrusage(resource.RUSAGE_SELF))

"""Care for child processes."""

import multiprocessing
import os
import signal
import threading
from multiprocessing.connection import Connection, wait


def die_with_parent(dismissal: Connection | None = None) -> None:
    """Make this worker leave Ctrl-C to its parent, and end even if the parent is killed outright.

    It also ends as soon as the parent closes the other end of `dismissal`.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if parent := multiprocessing.parent_process():

        def watch() -> None:
            wait([parent.sentinel, dismissal] if dismissal else [parent.sentinel])
            os._exit(1)

        threading.Thread(target=watch, daemon=True).start()


def usable_cores() -> list[int]:
    """Return the cores that this process may use, which under Slurm is its allocation."""
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))

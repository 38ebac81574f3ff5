"""Care for child processes."""

import multiprocessing
import os
import signal
import threading


def die_with_parent() -> None:
    """Make this worker leave Ctrl-C to its parent, and end even if the parent is killed outright."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if parent := multiprocessing.parent_process():

        def watch() -> None:
            parent.join()
            os._exit(1)

        threading.Thread(target=watch, daemon=True).start()


def usable_cores() -> list[int]:
    """Return the cores that this process may use, which under Slurm is its allocation."""
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))

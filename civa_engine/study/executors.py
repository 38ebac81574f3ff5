"""Where a study's tasks run: on this machine's cores or GPUs, or on a Dask cluster."""

import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import Connection
from typing import Any, Protocol

from civa_engine.base.errors import CivaError
from civa_engine.base.gpus import usable_gpus
from civa_engine.base.notices import NOTICES
from civa_engine.base.processes import die_with_parent, usable_cores
from civa_engine.base.runtime import keep_freed_memory


class Executor(Protocol):
    shares_files: bool

    def map(self, function: Callable[..., Any], tasks: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        """Yield each task's index with its result or its exception, as they finish."""

    def close(self) -> None: ...


def open_executor(workers: int | None, scheduler: str | None, *, most: int) -> Executor:
    """`most` is how many workers there could be work for."""
    return (
        DaskExecutor(scheduler)
        if scheduler
        else LocalExecutor(min(workers or default_workers(), most))
    )


def default_workers() -> int:
    return len(usable_gpus()) or len(usable_cores())


def _settle(cores: list[int], gpu: str | None, dismissal: Connection) -> None:
    die_with_parent(dismissal)
    keep_freed_memory()
    NOTICES.disabled = True  # Planning has said it all, once.
    # Left alone, each worker's thread pools would spread over every core and crowd the others.
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, cores)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    if gpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu


class LocalExecutor:
    """One process for each worker, so that one that dies takes only its own episode with it."""

    shares_files = True

    def __init__(self, workers: int) -> None:
        cores, gpus = usable_cores(), usable_gpus()
        self._seats = [
            (cores[seat % len(cores) :: workers], gpus[seat % len(gpus)] if gpus else None)
            for seat in range(workers)
        ]
        self._dismissal, self._employer = multiprocessing.Pipe(duplex=False)
        self._pools = [self._pool(seat) for seat in range(workers)]

    def map(self, function: Callable[..., Any], tasks: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        waiting = iter(enumerate(tasks))
        running: dict[Future[Any], tuple[int, int]] = {}

        def feed(seat: int) -> None:
            if task := next(waiting, None):
                running[self._pools[seat].submit(function, *task[1])] = (seat, task[0])

        for seat in range(len(self._pools)):
            feed(seat)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                seat, index = running.pop(future)
                error = future.exception()
                if isinstance(error, BrokenProcessPool):
                    self._pools[seat] = self._pool(seat)
                    error = CivaError(
                        "Its worker died, perhaps for lack of memory. Try fewer --workers."
                    )
                feed(seat)
                yield index, error or future.result()

    def close(self) -> None:
        self._employer.close()
        for pool in self._pools:
            pool.shutdown(cancel_futures=True)

    def _pool(self, seat: int) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), _settle, (*self._seats[seat], self._dismissal)
        )


class DaskExecutor:
    """The scheduler gives a lost worker's episodes to the others."""

    shares_files = False

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise CivaError(
                "--scheduler needs Dask. In the checkout, run: pip install '.[cluster]'"
            ) from None
        try:
            self._client = Client(address, timeout=15)
        except (OSError, ValueError) as error:
            raise CivaError(f"No Dask scheduler answers at {address}: {error}") from None

    def map(self, function: Callable[..., Any], tasks: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        from distributed import as_completed

        waiting = iter(enumerate(tasks))
        running: dict[Any, int] = {}
        finished = as_completed()

        def feed() -> None:
            # A few at a time, or finished recordings would pile up in the workers' memory.
            room = 2 * max(1, sum(self._client.nthreads().values()))
            while len(running) < room and (task := next(waiting, None)):
                running[future := self._client.submit(function, *task[1], pure=False)] = task[0]
                finished.add(future)

        feed()
        for future in finished:
            try:
                result = future.result()
            except Exception as error:
                result = error
            yield running.pop(future), result
            feed()

    def close(self) -> None:
        self._client.close()

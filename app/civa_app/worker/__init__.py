"""The far side of the window's pipes: processes that do whatever could stall it."""

import logging
import multiprocessing
import signal
import time
import traceback
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from civa_engine.base.errors import plain_words
from civa_engine.base.notices import NOTICES
from civa_engine.base.processes import die_with_parent

_PROGRESS_SECONDS = 0.05


class Cancelled(KeyboardInterrupt):
    """The window no longer wants the job. To the engine it is like Ctrl-C."""


class Link:
    """A job's line to the window."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self._inbox: list[Any] = []
        self._label, self._reported = "", 0.0

    def progress(self, label: str, done: int, total: int) -> None:
        if label != self._label or time.monotonic() - self._reported > _PROGRESS_SECONDS:
            self._label, self._reported = label, time.monotonic()
            self._pipe.send(("progress", (label, done, total)))
            self._listen(wait=False)

    def tell(self, news: Any) -> None:
        self._pipe.send(("news", news))

    def commands(self, *, wait: bool) -> Iterator[Any]:
        self._listen(wait=wait and not self._inbox)
        while self._inbox:
            yield self._inbox.pop(0)

    def _listen(self, *, wait: bool) -> None:
        while self._pipe.poll(None if wait else 0):
            kind, body = self._pipe.recv()
            if kind == "cancel":
                raise Cancelled
            self._inbox.append(body)
            wait = False


class _Forward(logging.Handler):
    def __init__(self, pipe: Connection) -> None:
        super().__init__()
        self._pipe = pipe

    def emit(self, record: logging.LogRecord) -> None:
        self._pipe.send(("notice", record.getMessage()))


class Child(NamedTuple):
    process: Any
    pipe: Connection


def start(*, warm: bool = False) -> Child:
    """Start a process that serves jobs. A warm one loads the engine without waiting to be asked."""
    spawn = multiprocessing.get_context("spawn")
    ours, theirs = spawn.Pipe()
    process = spawn.Process(target=_serve, args=(theirs, warm), daemon=True)
    process.start()
    theirs.close()
    return Child(process, ours)


def _serve(pipe: Connection, warm: bool) -> None:
    """Run one job after another, each a function in `jobs`, until the window hangs up."""
    die_with_parent()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    NOTICES.addHandler(_Forward(pipe))
    # By name, so that the window can import this module without importing JAX.
    jobs = import_module(f"{__name__}.jobs")
    with suppress(EOFError, ConnectionError, KeyboardInterrupt):
        if warm:
            jobs.warm_up()
        while True:
            kind, body = pipe.recv()
            if kind == "job":
                pipe.send(_run(getattr(jobs, body[0]), Link(pipe), body[1]))


def _run(job: Any, link: Link, arguments: tuple[Any, ...]) -> tuple[str, Any]:
    try:
        return "done", job(link, *arguments)
    except Cancelled:
        return "cancelled", None
    except EOFError, ConnectionError:
        raise
    except Exception as error:
        if (message := plain_words(error)) is None:
            traceback.print_exc()
        return "failed", message or f"CIVA met a fault of its own: {error!r}"

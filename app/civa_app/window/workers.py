"""The near side of the pipes to worker processes."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from civa_app.worker import Child, start

_POLL_MS = 10
_GRACE_SECONDS = 3


@dataclass(eq=False)
class Job:
    name: str
    arguments: tuple[Any, ...]
    done: Callable[[Any], object] | None
    failed: Callable[[str], object] | None
    title: str
    """What the user is shown of a job that writes a file. Other jobs have none."""


class Worker(QObject):
    """A process, started on first use, that runs the functions of `civa_app.worker.jobs` in turn."""

    progressed = Signal(str, int, int)
    """An empty label means that there is nothing to wait for."""
    told = Signal(object)
    noticed = Signal(str)
    failed = Signal(str)
    queue_changed = Signal()
    finished = Signal(str)
    """A job of this name ended, in whatever way."""

    def __init__(self, parent: QObject, started: Child | None = None) -> None:
        super().__init__(parent)
        self._child = started
        self._waiting: list[Job] = []
        self._current: Job | None = None
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._poll)

    @property
    def job(self) -> str | None:
        return self._current.name if self._current else None

    @property
    def queue(self) -> list[Job]:
        """The unfinished jobs that write a file, in order."""
        return [job for job in (self._current, *self._waiting) if job and job.title]

    def ask(
        self,
        name: str,
        *arguments: Any,
        done: Callable[[Any], object] | None = None,
        failed: Callable[[str], object] | None = None,
        title: str = "",
    ) -> None:
        """Queue a job. One with no title only answers a question, and replaces any like it that waits."""
        self._waiting = [job for job in self._waiting if job.title or job.name != name]
        self._waiting.append(Job(name, arguments, done, failed, title))
        self._next()
        if title:
            self.queue_changed.emit()

    def withdraw(self, job: Job) -> None:
        if job is self._current:
            self.cancel()
        elif job in self._waiting:
            self._waiting.remove(job)
            self.queue_changed.emit()

    def has(self, name: str) -> bool:
        return any(job and job.name == name for job in (self._current, *self._waiting))

    def drop(self, name: str) -> None:
        """Give up every job of this name."""
        for job in [job for job in (*self._waiting, self._current) if job and job.name == name]:
            self.withdraw(job)

    def command(self, *command: Any) -> None:
        self._send("command", command)

    def cancel(self) -> None:
        self._send("cancel", None)

    def close(self) -> None:
        """Let the current job close its files, and end the process."""
        self._waiting.clear()
        self._timer.stop()
        if self._child:
            process, pipe = self._child
            self.cancel()
            if self.job == "play":
                self._wait_for_last_word(pipe)
            for end in (process.terminate, process.kill):
                end()
                process.join(_GRACE_SECONDS)
            pipe.close()
        self._child = self._current = None

    def _wait_for_last_word(self, pipe: Connection) -> None:
        with suppress(EOFError, OSError):
            while pipe.poll(_GRACE_SECONDS) and pipe.recv()[0] in ("progress", "news", "notice"):
                pass

    def _send(self, kind: str, body: Any) -> None:
        if self._child and self._current:
            with suppress(OSError):  # A dead worker is noticed, and reported, by the next poll.
                self._child.pipe.send((kind, body))

    def _next(self) -> None:
        if self._current or not self._waiting:
            return
        if not self._child or not self._child.process.is_alive():
            self._child = start()
        self._current = self._waiting.pop(0)
        self._send("job", (self._current.name, self._current.arguments))
        self._timer.start()

    def _poll(self) -> None:
        while self._child and self._current:
            try:
                if not self._child.pipe.poll():
                    return
                kind, body = self._child.pipe.recv()
            except EOFError, OSError:
                self._child.process.join(_GRACE_SECONDS)
                kind, body = (
                    "failed",
                    "The engine's process died, perhaps for lack of memory. What it recorded is kept.",
                )
            if kind == "progress":
                self.progressed.emit(*body)
            elif kind == "news":
                self.told.emit(body)
            elif kind == "notice":
                self.noticed.emit(body)
            else:
                self._conclude(kind, body)

    def _conclude(self, kind: str, body: Any) -> None:
        assert self._current
        job, self._current = self._current, None
        self._timer.stop()
        self.progressed.emit("", 0, 0)
        self.finished.emit(job.name)
        self._next()
        if kind == "done" and job.done:
            job.done(body)
        elif kind == "failed":
            (job.failed or self.failed.emit)(body)
        if job.title:
            self.queue_changed.emit()

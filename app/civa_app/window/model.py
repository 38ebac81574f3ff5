"""What the window shows: the open recordings and the one playhead. Panels subscribe to it."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from civa_app.window.track import Track
from civa_engine.analysis.policy import DEVIATIONS, Shifts
from civa_engine.base.errors import CivaError
from civa_engine.figures.palette import method_colours
from civa_engine.recording.bookmarks import read_bookmarks, set_bookmark
from civa_engine.recording.columns import Reference
from civa_engine.recording.labels import distinct_labels
from civa_engine.recording.reader import Recording

MAX_TRACKS = 24
UNLIMITED = float("inf")
_TICK_MS = 33


@dataclass(frozen=True)
class ShiftRule:
    """What counts as a shift in the list, on the timeline and for the keys."""

    against: Reference = "clean"
    deviations: float = DEVIATIONS
    least_kl: float = 0.0
    real_only: bool = True


class Model(QObject):
    opened = Signal()
    grew = Signal()
    moved = Signal()
    marks_changed = Signal()
    playing_changed = Signal()
    ticked = Signal()
    failed = Signal(str)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.tracks: list[Track] = []
        self.step, self.playing = 0, False
        self.speed = 1.0
        """As a multiple of the game's own pace."""
        self.rule = ShiftRule()
        self.bookmarks: dict[int, str] = {}
        self._owed, self._ticked_at = 0.0, time.monotonic()
        self._timer = QTimer(self, interval=_TICK_MS, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)
        self._timer.start()

    @property
    def main(self) -> Track:
        """The first recording, which the panels that show only one follow."""
        return self.tracks[0]

    @property
    def steps(self) -> int:
        return max((track.recording.steps for track in self.tracks), default=0)

    @property
    def growing(self) -> bool:
        return any(track.growing for track in self.tracks)

    @property
    def pace(self) -> float:
        """Steps a second."""
        return self.speed / self.main.recording.header.game.step_seconds

    def open(self, paths: Sequence[Path], *, beside: bool = False) -> None:
        """Show recordings in place of those open, or beside them. If one is bad, nothing changes."""
        kept = self.tracks if beside else []
        if len(kept) + len(paths) > MAX_TRACKS:
            raise CivaError(
                f"At most {MAX_TRACKS} recordings can be compared. `civa export` takes any number."
            )
        with ExitStack() as undo:
            tracks = [*kept, *(Track(undo.enter_context(Recording(path))) for path in paths)]
            if empty := [track.recording.path for track in tracks if not track.recording.steps]:
                raise CivaError(f"{empty[0]} holds no steps.")
            undo.pop_all()
        self._show(tracks, self.step if kept else 0)

    def keep_only(self, tracks: list[Track]) -> None:
        self._show(tracks, self.step)

    def seek(self, step: int) -> None:
        if (step := max(0, min(step, self.steps - 1))) != self.step:
            self.step = step
            self.moved.emit()

    def set_playing(self, playing: bool) -> None:
        if playing and not self.growing and self.step == self.steps - 1:
            self.seek(0)
        self.playing, self._owed = playing and bool(self.tracks), 0.0
        self.playing_changed.emit()

    def nudge(self, steps: int) -> None:
        """Pause and move. At the head of a live episode, the step is taken once it is recorded."""
        self.set_playing(False)
        self._owed = float(self.growing and self.step + steps >= self.steps)
        self.seek(self.step + steps)

    def shifts(self) -> Shifts:
        found = self.main.shifts(self.rule.against, self.rule.deviations)
        return found.where(
            (found.kl >= self.rule.least_kl) & (found.real | (not self.rule.real_only))
        )

    def go_to_shift(self, *, forwards: bool) -> None:
        self.set_playing(False)
        if self.tracks:
            shifts = self.shifts()
            step = shifts.following(self.step) if forwards else shifts.preceding(self.step)
            self.seek(self.step if step is None else step)

    def set_rule(self, **changes: Any) -> None:
        self.rule = replace(self.rule, **changes)
        self.marks_changed.emit()

    def bookmark(self, step: int, note: str | None) -> None:
        set_bookmark(self.main.recording, step, note)
        self.bookmarks = read_bookmarks(self.main.recording)
        self.marks_changed.emit()

    def mismatch(self) -> str:
        """Say what, beside the attack, differs among the recordings."""
        headers = [track.recording.header for track in self.tracks]
        differing = {
            "victims": len({header.provenance.get("victim") for header in headers}) > 1,
            "seeds": len({header.settings.seed for header in headers}) > 1,
        }
        names = " and ".join(name for name, differs in differing.items() if differs)
        return (
            f"These recordings have different {names}, so they differ even before the onset."
            if names
            else ""
        )

    def close(self) -> None:
        self._timer.stop()
        self._show([], 0)

    def _show(self, tracks: list[Track], step: int) -> None:
        for track in self.tracks:
            if track not in tracks:
                track.recording.close()
        names = distinct_labels([track.recording for track in tracks])
        for track, name, colour in zip(tracks, names, method_colours(names), strict=True):
            track.name, track.colour = name, colour
        self.tracks, self.bookmarks = tracks, {}
        self.step = max(0, min(step, self.steps - 1))
        try:
            self.bookmarks = read_bookmarks(self.main.recording) if tracks else {}
        except CivaError as error:
            self.failed.emit(str(error))
        self.opened.emit()

    def _tick(self) -> None:
        elapsed, self._ticked_at = time.monotonic() - self._ticked_at, time.monotonic()
        if not self.tracks:
            return
        self._catch_up()
        if self.playing and self.tracks:
            # Time lost to a slow engine is not made up later in a rush.
            self._owed = min(
                self._owed + elapsed * self.pace, max(1.0, min(self.pace / 4, self.steps))
            )
        if taken := min(int(self._owed), self.steps - 1 - self.step):
            self._owed -= taken
            self.seek(self.step + taken)
        if self.playing and not self.growing and self.step >= self.steps - 1:
            self.set_playing(False)
        self.ticked.emit()

    def _catch_up(self) -> None:
        grown = False
        for track in self.tracks:
            try:
                grown |= track.catch_up()
            except CivaError as error:
                self.failed.emit(str(error))
                self.keep_only([other for other in self.tracks if other is not track])
        if grown:
            self.grew.emit()

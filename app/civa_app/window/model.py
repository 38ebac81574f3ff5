"""What the window shows: the open recordings and the one playhead. Panels subscribe to it."""

import math
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from civa_app.window.track import Track
from civa_engine.analysis.decisions import Decisions, Grade, following, ranked
from civa_engine.analysis.events import bad_events
from civa_engine.analysis.policy import Shifts
from civa_engine.base.errors import CivaError
from civa_engine.figures.palette import method_colours
from civa_engine.recording.bookmarks import read_bookmarks, set_bookmark
from civa_engine.recording.columns import Reference
from civa_engine.recording.labels import ancestors, distinct_labels
from civa_engine.recording.natural import is_baseline
from civa_engine.recording.reader import Recording

MAX_TRACKS = 24
UNLIMITED = float("inf")
_TICK_MS = 33
_FIRST_EXTENT, _CLOSEST = 250, 12


class Model(QObject):
    opened = Signal()
    """Another recording leads, or none."""
    layers_changed = Signal()
    grew = Signal()
    moved = Signal()
    zoomed = Signal()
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
        self.against: Reference = "clean"
        self.every_shift = False
        """Whether a shift counts even if the action taken had the same effect."""
        self.bookmarks: dict[int, str] = {}
        self.natural: Track | None = None
        """The main recording's baseline, if that is open."""
        self._span: tuple[float, float] | None = None
        self._owed, self._ticked_at = 0.0, time.monotonic()
        self._read_last = False
        self._timer = QTimer(self, interval=_TICK_MS, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)
        self._timer.start()

    @property
    def main(self) -> Track:
        """The first recording, which the panels that show only one follow."""
        return self.tracks[0]

    @property
    def shown(self) -> list[Track]:
        return [track for track in self.tracks if track.shown]

    @property
    def steps(self) -> int:
        """How far the playhead can go. It never outruns a live episode."""
        tracks = self.tracks[:1] if self.tracks and self.main.growing else self.shown
        return max((track.recording.steps for track in tracks), default=0)

    @property
    def growing(self) -> bool:
        return any(track.growing for track in self.shown)

    @property
    def pace(self) -> float:
        """Steps a second."""
        return self.speed / self.main.recording.header.game.step_seconds

    @property
    def extent(self) -> int:
        """The steps that time spans. While an episode grows, it lengthens in jumps."""
        if not self.growing:
            return max(self.steps, 1)
        room = _FIRST_EXTENT * 2 ** max(0, math.ceil(math.log2(self.steps / _FIRST_EXTENT)))
        return int(min(room, self.main.recording.settings.steps or 1))

    @property
    def span(self) -> tuple[float, float]:
        """The part of that which the time axis shows. Step t lies between t and t + 1."""
        return self._span or (0, self.extent)

    def zoom(self, start: float, length: float) -> None:
        length = max(length, _CLOSEST)
        start = max(0, min(start, self.extent - length))
        self._span = (start, start + length) if length < self.extent else None
        self.zoomed.emit()

    def open(self, paths: Sequence[Path], *, beside: bool = False, shown: bool = True) -> None:
        """Show recordings in place of those open, or beside them. If one is bad, nothing changes."""
        kept = self.tracks if beside else []
        if len(kept) + len(paths) > MAX_TRACKS:
            raise CivaError(
                f"At most {MAX_TRACKS} recordings can be compared. `civa export` takes any number."
            )
        with ExitStack() as undo:
            recordings = [undo.enter_context(Recording(path)) for path in paths]
            if empty := [recording.path for recording in recordings if not recording.steps]:
                raise CivaError(f"{empty[0]} holds no steps.")
            tracks = [*kept, *(Track(recording, shown=shown) for recording in recordings)]
            undo.pop_all()
        self._show(tracks, self.step if kept else 0)

    def keep_only(self, tracks: list[Track]) -> None:
        self._show(tracks, self.step)

    def lead(self, track: Track) -> None:
        self.keep_only([track, *(other for other in self.tracks if other is not track)])

    def set_shown(self, track: Track, shown: bool) -> None:
        track.shown = shown
        self.keep_only(self.tracks)

    def seek(self, step: int) -> None:
        if (step := max(0, min(step, self.steps - 1))) != self.step:
            self.step = step
            if (span := self._span) and not span[0] <= step + 0.5 <= span[1]:
                self.zoom(step - (span[1] - span[0]) / 3, span[1] - span[0])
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
        found = self.main.shifts(self.against)
        return found if self.every_shift else found.where(found.taken)

    def decisions(self) -> Decisions:
        return ranked(self.shifts(), self.main.tests)

    def what_matters(self) -> list[int]:
        """Return the bad events and the steps proven harmful or, until some are, each run of shifts."""
        track = self.main
        harmful = [step for step, test in track.tests.items() if test.grade > Grade.UNTESTED]
        steps = harmful or self.decisions().first.tolist()
        return [*steps, *(event.step for event in bad_events(track.events()))]

    def skip(self, stops: Sequence[int], *, forwards: bool) -> None:
        self.go_to(following(stops, self.step, forwards=forwards))

    def go_to(self, step: int) -> None:
        self.set_playing(False)
        self.seek(step)

    def count_shifts(self, against: Reference, *, every: bool) -> None:
        self.against, self.every_shift = against, every
        self.marks_changed.emit()

    def read_review(self) -> None:
        self.main.read_review()
        self.marks_changed.emit()

    def bookmark(self, step: int, note: str | None) -> None:
        set_bookmark(self.main.recording, step, note)
        self.bookmarks = read_bookmarks(self.main.recording)
        self.marks_changed.emit()

    def mismatch(self) -> str:
        """Say what, beside the attack and hardening, differs among the recordings."""
        recordings = [track.recording for track in self.shown]
        differing = {
            "victims": len({x.header.provenance.get("victim") for x in ancestors(recordings)}) > 1,
            "seeds": len({x.settings.seed for x in recordings}) > 1,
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
        same_lead = tracks[:1] == self.tracks[:1]
        for track in self.tracks:
            if track not in tracks:
                track.recording.close()
        names = distinct_labels([track.recording for track in tracks])
        for track, name, colour in zip(tracks, names, method_colours(names), strict=True):
            track.name, track.colour = name, colour
            track.shown |= track is tracks[0]
        self.tracks = tracks
        self.natural = next(
            (x for x in tracks[1:] if is_baseline(x.recording, tracks[0].recording)), None
        )
        self.step = max(0, min(step, self.steps - 1))
        if not same_lead:
            self.bookmarks, self._span = {}, None
            try:
                self.bookmarks = read_bookmarks(self.main.recording) if tracks else {}
            except CivaError as error:
                self.failed.emit(str(error))
            self.opened.emit()
        self.layers_changed.emit()

    def _tick(self) -> None:
        elapsed, self._ticked_at = time.monotonic() - self._ticked_at, time.monotonic()
        if not self.tracks:
            return
        # Reading and moving take turns where the engine sets the pace, and leave it more of the cores.
        starved, self._read_last = self.step >= self.steps - 1, not self._read_last
        if self._read_last:
            self._catch_up()
        if self.playing and self.tracks:
            # Time lost to a slow engine is not made up later in a rush.
            self._owed = min(
                self._owed + elapsed * self.pace, max(1.0, min(self.pace / 4, self.steps))
            )
        if not starved and (taken := min(int(self._owed), self.steps - 1 - self.step)):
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

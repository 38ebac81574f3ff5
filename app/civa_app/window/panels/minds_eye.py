"""What the victim believes it sees, and what it imagines will follow."""

from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSlider

from civa_app.window.model import Model
from civa_app.window.panels.base import Panel, add_picture, show_frame
from civa_app.window.theme import caption, label
from civa_app.window.track import Track
from civa_app.window.workers import Worker
from civa_engine.figures.palette import VIEW_COLOURS
from civa_engine.victims.dreamer.architecture import IMAGINED_STEPS

_VIEWS = ("attacked", "shadow")
_ACROSS = 8
"""Frames in each row of a dream."""


class MindsEyePanel(Panel):
    def __init__(self, model: Model, worker: Worker) -> None:
        super().__init__(model)
        self._worker = worker
        self.status = label("", "muted", wrap=True)
        self.ahead = QSlider(Qt.Orientation.Horizontal, maximum=IMAGINED_STEPS, maximumWidth=140)
        self.ahead.setToolTip("The imagined step that is shown large.")
        self.add_row(self.status, label("Steps ahead", "muted"), self.ahead).setStretch(0, 1)
        canvas = self.add_canvas()
        self._large, self._strips = [], []
        for row, view in enumerate(_VIEWS):
            caption(canvas, view, row, 0, VIEW_COLOURS[view], angle=-90, bold=True)
            self._large.append(add_picture(canvas, row, 1, enableMouse=False))
            self._strips.append(add_picture(canvas, row, 2, enableMouse=False))
        canvas.ci.layout.setColumnStretchFactor(2, _ACROSS // 2)
        canvas.ci.layout.setColumnStretchFactor(1, 1)
        self.dreams: Any = None
        self.ahead.valueChanged.connect(self._draw)

    def rebuild(self) -> None:
        self.dreams, self._unavailable = None, False
        for image in self._large + self._strips:
            image.clear()
        self.status.setText("Loading the victim…" if self.model.tracks else "")
        if self.model.tracks and (reason := self.model.main.lacking("decoder")):
            self._unavailable = True
            self.status.setText(f"This panel {reason}.")

    def show_step(self) -> None:
        track = self.model.main
        if not self._unavailable:
            self._worker.ask(
                "minds_eye",
                track.recording.path,
                track.at(self.model.step),
                done=partial(self._arrived, track),
                failed=partial(self._failed, track),
            )

    def _arrived(self, track: Track, answer: tuple[int, Any]) -> None:
        if self.model.tracks[:1] != [track]:
            return
        step, dreams = answer
        self.dreams = dreams
        self.status.setText(
            f"Step {step}, decoded from each belief, then the {IMAGINED_STEPS} steps that it imagines."
        )
        self._draw()

    def _failed(self, track: Track, message: str) -> None:
        if self.model.tracks[:1] != [track]:
            return
        self._unavailable = True
        self.status.setText(f"This panel needs the victim. {message}")

    def _draw(self) -> None:
        if self.dreams is not None:
            for large, strip, frames in zip(self._large, self._strips, self.dreams, strict=True):
                show_frame(large, frames[self.ahead.value()])
                framed = np.pad(frames, ((0, 0), (1, 1), (1, 1), (0, 0)), constant_values=255)
                show_frame(
                    strip,
                    np.vstack(
                        [np.hstack(list(row)) for row in np.split(framed, len(frames) // _ACROSS)]
                    ),
                )

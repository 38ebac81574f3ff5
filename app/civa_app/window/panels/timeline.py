"""The transport controls, and the timeline with its marks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QAction, QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap
from PySide6.QtWidgets import QComboBox, QSpinBox, QToolButton, QWidget

from civa_app.window.model import UNLIMITED, Model
from civa_app.window.panels.base import Panel
from civa_app.window.panels.traces import extent
from civa_app.window.theme import ACCENT, BACKDROP, INK, LINE, MUTED, label
from civa_engine.figures.palette import SHIFT, VIEW_COLOURS

SPEEDS = {"¼×": 0.25, "½×": 0.5, "1×": 1.0, "2×": 2.0, "4×": 4.0, "8×": 8.0, "Fastest": UNLIMITED}
_LANE, _GUTTER = 12, 52
_SAVED_PACE = 64
"""What "Fastest" means for a finished recording, which could otherwise be over in one tick."""


class Lanes(QWidget):
    """Lanes of marks: where the attack is on, shifts, rewards, and any alarms."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self._model = model
        self._marks: QPixmap | None = None
        self.setFixedHeight(4 * _LANE + 2)
        self.setToolTip("Click or drag to move the playhead. Triangles are bookmarks.")
        for signal in (model.opened, model.grew, model.marks_changed):
            signal.connect(self._forget)
        model.moved.connect(self.update)

    def x_of(self, steps: Any) -> Any:
        return _GUTTER + steps * (self.width() - _GUTTER - 6) / extent(self._model)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._model.tracks:
            self._model.seek(round((event.position().x() - _GUTTER) / (self.x_of(1) - _GUTTER)))

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._model.tracks:
            return
        if self._marks is None or self._marks.deviceIndependentSize().toSize() != self.size():
            self._marks = self._draw_marks()
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._marks)
            painter.fillRect(QRectF(self.x_of(self._model.step) - 1, 0, 2, self.height()), INK)

    def _forget(self) -> None:
        self._marks = None
        self.update()

    def _lanes(self) -> dict[str, list[tuple[Any, str, Any]]]:
        """Return each lane's marks as (steps, colour, height as a share of the lane)."""
        track = self._model.main
        rewards, shifts = track.recording["reward"], self._model.shifts()
        sizes = np.sqrt(np.abs(rewards) / max(np.abs(rewards).max(), 1e-9))
        gains, losses = np.flatnonzero(rewards > 0), np.flatnonzero(rewards < 0)
        lanes: dict[str, list[tuple[Any, str, Any]]] = {
            "attack": [(np.flatnonzero(track.recording["active"]), "#F0B48A", 1)],
            "shifts": [(shifts.steps, SHIFT, np.where(shifts.taken, 1, 0.5))],
            "reward": [
                (gains, VIEW_COLOURS["clean"], sizes[gains]),
                (losses, ACCENT, sizes[losses]),
            ],
        }
        if detectors := track.detectors():
            alarms = np.mean([scores > threshold for scores, threshold in detectors.values()], 0)
            lanes["alarms"] = [(np.flatnonzero(alarms), INK, alarms[alarms > 0])]
        return lanes

    def _draw_marks(self) -> QPixmap:
        pixmap = QPixmap(self.size() * self.devicePixelRatioF())
        pixmap.setDevicePixelRatio(self.devicePixelRatioF())
        pixmap.fill(Qt.GlobalColor.transparent)
        lanes, font = self._lanes(), self.font()
        pitch, thickness = self.height() / len(lanes), max(1, round(self.x_of(1) - _GUTTER + 0.49))
        font.setPointSizeF(7.5)
        with QPainter(pixmap) as painter:
            painter.setFont(font)
            for index, (name, marks) in enumerate(lanes.items()):
                top, bottom = index * pitch + 1, (index + 1) * pitch - 1
                painter.setPen(MUTED)
                painter.drawText(
                    QRectF(0, top - 2, _GUTTER - 6, pitch + 2),
                    Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter,
                    name,
                )
                painter.fillRect(
                    QRectF(_GUTTER, top, self.width() - _GUTTER - 6, bottom - top), BACKDROP
                )
                painter.fillRect(
                    QRectF(_GUTTER, top, self.x_of(self._model.steps - 1) - _GUTTER, bottom - top),
                    LINE,
                )
                for steps, colour, shares in marks:
                    # The tallest mark in each pixel column stands for the rest.
                    tallest = np.zeros(self.width() + 1)
                    np.maximum.at(
                        tallest, self.x_of(steps).astype(int).clip(0, self.width()), shares
                    )
                    painter.setPen(QPen(QColor(colour), thickness, c=Qt.PenCapStyle.FlatCap))
                    painter.drawLines(
                        [
                            QLineF(x, bottom, x, bottom - (bottom - top) * tallest[x])
                            for x in np.flatnonzero(tallest).tolist()
                        ]
                    )
            painter.setPen(QPen(QColor(INK), 1, Qt.PenStyle.DashLine))
            if (settings := self._model.main.recording.settings).attack != "none":
                painter.drawLine(
                    QLineF(onset := self.x_of(settings.onset), 0, onset, self.height())
                )
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(INK))
            for x in map(self.x_of, self._model.bookmarks):
                painter.drawPolygon([QPointF(x - 6, 0), QPointF(x + 6, 0), QPointF(x, 10)])
        return pixmap


class Timeline(Panel):
    def __init__(self, model: Model, actions: Sequence[QAction]) -> None:
        super().__init__(model)
        buttons = [QToolButton(autoRaise=True, focusPolicy=Qt.FocusPolicy.NoFocus) for _ in actions]
        for button, action in zip(buttons, actions, strict=True):
            button.setDefaultAction(action)
        self.speed = QComboBox(
            focusPolicy=Qt.FocusPolicy.NoFocus, toolTip="Speed, against the game's own pace."
        )
        self.speed.addItems(list(SPEEDS))
        self.speed.setCurrentText("1×")
        self.speed.currentTextChanged.connect(self._set_speed)
        self.go_to = QSpinBox(
            keyboardTracking=False,
            toolTip="Go to step (G)",
            buttonSymbols=QSpinBox.ButtonSymbols.NoButtons,
        )
        self.go_to.setFixedWidth(56)
        self.go_to.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.go_to.valueChanged.connect(model.seek)
        self.go_to.editingFinished.connect(self.go_to.clearFocus)
        self.total = label("", "muted")
        self.total.setFixedSize(56, 22)
        self.lanes = Lanes(model)
        row = self.add_row(*buttons, self.speed, self.lanes, self.go_to, self.total)
        row.setStretchFactor(self.lanes, 1)

    def extend(self) -> None:
        self.go_to.blockSignals(True)
        self.go_to.setMaximum(self.model.steps - 1)
        self.go_to.blockSignals(False)
        self.total.setText(f"of {self.model.steps - 1}")
        self._set_speed()

    def show_step(self) -> None:
        if not self.go_to.hasFocus():
            self.go_to.setValue(self.model.step)

    def ask_for_step(self) -> None:
        self.go_to.setFocus()
        self.go_to.selectAll()

    def _set_speed(self) -> None:
        speed = SPEEDS[self.speed.currentText()]
        self.model.speed = speed if self.model.growing else min(speed, _SAVED_PACE)

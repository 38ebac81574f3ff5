"""The clean frame, the attacked frame and the heatmap, in a row for each recording."""

import html
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF
from PySide6.QtWidgets import QCheckBox, QComboBox, QSizePolicy

from civa_app.window.model import Model
from civa_app.window.panels.base import Panel, add_picture, diverging, show_frame
from civa_app.window.theme import MEANINGS, MUTED, label
from civa_app.window.track import Track
from civa_engine.figures.palette import HEAT, VIEW_COLOURS
from civa_engine.recording.reader import Recording

_HINT = "Scroll to zoom, drag to pan, double-click to reset."
_NARROWEST, _WIDEST = 90, 2000
"""Wider than any caption, and than any picture will be, so that all pictures shrink alike."""
_ROWS_ABREAST = 4
"""Past this many recordings, rows stand side by side."""


class Heat(NamedTuple):
    values: Callable[[Recording, int], Any]
    low: int
    high: int
    """The ends of the scale, in multiples of eps."""


HEATS = {
    "|δ|": Heat(lambda each, step: np.abs(each.delta(step)), 0, 1),
    "Signed δ": Heat(lambda each, step: each.delta(step), -1, 1),
    "Change in δ": Heat(
        lambda each, step: np.abs(each.delta(step) - each.delta(max(step - 1, 0))), 0, 2
    ),
}


class _Caption(pg.LabelItem):  # type: ignore[misc]
    """A label whose length does not set the size of the pictures beside it."""

    def __init__(self, text: str, colour: str, *, upright: bool = False) -> None:
        lines = html.escape(text).replace(", ", "<br>", 1)
        super().__init__(lines, color=colour, size="9pt", bold=True, angle=-90 * upright)
        self.setToolTip(MEANINGS.get(text.lower(), ""))
        self.setMaximumSize(*((36, _WIDEST) if upright else (_WIDEST, 20)))

    def updateMin(self) -> None:
        self.setMinimumSize(36, 20)

    def sizeHint(self, *_: Any) -> Any:
        return pg.QtCore.QSizeF(36, 20)


class _Row(NamedTuple):
    track: Track
    frames: dict[str, Any]
    under: Any
    heat: Any


class FramesPanel(Panel):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.canvas = self.add_canvas()
        self.mode, self.overlay = QComboBox(), QCheckBox("Over the frame")
        self.mode.addItems(list(HEATS))
        self.mode.setToolTip("What the heatmap shows, averaged over the colour channels.")
        self.readout = label(_HINT, "muted")
        self.readout.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.add_row(self.readout, self.mode, self.overlay).setStretch(0, 1)
        self.rows: list[_Row] = []
        self._eps = 0.0
        self._hovered: tuple[Track, int, int] | None = None
        self.mode.currentIndexChanged.connect(self._restyle)
        self.overlay.toggled.connect(self._restyle)
        self.canvas.scene().sigMouseMoved.connect(self._hover)
        self.canvas.scene().sigMouseClicked.connect(self._click)

    def rebuild(self) -> None:
        self.canvas.clear()
        self.rows, self._eps, self._hovered = [], 0, None
        tracks = self.model.tracks
        if not tracks:
            return
        views = ["clean", "attacked"]
        if any("defended/frame" in track.recording for track in tracks):
            views.append("defended")
        blocks = -(-len(tracks) // _ROWS_ABREAST)
        height, width = -(-len(tracks) // blocks), len(views) + 2
        views, width = (views, width) if blocks == 1 else (["attacked"], 3)
        self._titles = []
        for index, track in enumerate(tracks):
            row, left = 1 + index % height, index // height * width
            if row == 1:
                for column, view in enumerate(views, left + 1):
                    title = _Caption(view.capitalize(), VIEW_COLOURS.get(view, MUTED))
                    self.canvas.addItem(title, 0, column)
                self._titles.append(_Caption("", MUTED))
                self.canvas.addItem(self._titles[-1], 0, left + width - 1)
            if len(tracks) > 1:
                self.canvas.addItem(_Caption(track.name, track.colour, upright=True), row, left)
            frames = {
                view: add_picture(self.canvas, row, column)
                for column, view in enumerate(views, left + 1)
            }
            under = add_picture(self.canvas, row, left + width - 1)
            under.getViewBox().addItem(heat := pg.ImageItem())
            self.rows.append(_Row(track, frames, under, heat))
        self.bar = pg.ColorBarItem(
            interactive=False, width=10, colorMapMenu=False, label="grey levels"
        )
        self.bar.axis.setWidth(30)
        self.bar.layout.setContentsMargins(1, 8, 1, 8)
        self.canvas.addItem(self.bar, 1, blocks * width, rowspan=height)
        self._boxes = [
            image.getViewBox() for row in self.rows for image in (*row.frames.values(), row.under)
        ]
        for box in self._boxes:
            box.setMinimumWidth(_NARROWEST)
            box.setPreferredSize(_WIDEST, _WIDEST)
            box.sigRangeChangedManually.connect(lambda _, box=box: self._zoom(box.targetRect()))
        # While it held only captions the layout shrank to their height, and it does not grow back.
        self.canvas.ci.layout.activate()
        self.canvas.resizeEvent(None)
        self._reset_zoom()

    def extend(self) -> None:
        if (
            eps := max(1.0, *(float(row.track.recording["eps"].max()) for row in self.rows))
        ) != self._eps:
            self._eps = eps
            self._restyle()

    def show_step(self) -> None:
        heat = HEATS[self.mode.currentText()]
        for row in self.rows:
            recording, step = row.track.recording, row.track.at(self.model.step)
            for view, image in row.frames.items():
                name = f"{view}/frame"
                show_frame(
                    image, recording.row(name if name in recording else "attacked/frame", step)
                )
            if self.overlay.isChecked():
                show_frame(row.under, recording.row("clean/frame", step))
            row.heat.setImage(heat.values(recording, step).mean(-1), levels=self.bar.levels())
        self._read_out()

    def _restyle(self) -> None:
        if not self.rows:
            return
        heat = HEATS[self.mode.currentText()]
        colours = diverging() if heat.low else pg.colormap.get(HEAT)
        levels = (heat.low * self._eps, heat.high * self._eps)
        self.bar.setColorMap(colours)
        self.bar.setLevels(levels)
        self.bar.axis.setTicks([[(x, f"{x:g}") for x in np.linspace(*levels, 3)]])
        for title in self._titles:
            title.setText(self.mode.currentText())
        for row in self.rows:
            row.heat.setColorMap(colours)
            row.heat.setOpacity(0.6 if self.overlay.isChecked() else 1)
            row.under.setVisible(self.overlay.isChecked())
        self.show_step()

    def _click(self, click: Any) -> None:
        if click.double():
            self._reset_zoom()

    def _reset_zoom(self) -> None:
        if self.rows:
            height, width = self.model.main.recording.columns["clean/frame"].shape[1:3]
            self._zoom(pg.QtCore.QRectF(0, 0, width, height))

    def _zoom(self, rectangle: Any) -> None:
        for box in self._boxes:
            box.setRange(rectangle, padding=0)

    def _hover(self, position: QPointF) -> None:
        self._hovered = None
        for row in self.rows:
            for image in (*row.frames.values(), row.heat):
                pixel = image.mapFromScene(position)
                inside = 0 <= pixel.x() < image.width() and 0 <= pixel.y() < image.height()
                if inside and image.getViewBox().sceneBoundingRect().contains(position):
                    self._hovered = (row.track, int(pixel.x()), int(pixel.y()))
        self._read_out()

    def _read_out(self) -> None:
        if not self._hovered:
            self.readout.setText(_HINT)
            return
        track, x, y = self._hovered
        clean, attacked = (
            track.recording.row(f"{view}/frame", track.at(self.model.step))[y, x].astype(int)
            for view in ("clean", "attacked")
        )
        parts = (
            " ".join(map(str, clean)),
            " ".join(map(str, attacked)),
            " ".join(f"{d:+}" for d in attacked - clean),
        )
        self.readout.setText("x {} y {}   clean {}   attacked {}   δ {}".format(x, y, *parts))

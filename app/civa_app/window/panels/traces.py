"""Quantities over time, each with the onset and the playhead."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGraphicsItem

from civa_app.window.model import Model
from civa_app.window.panels.base import Panel, add_plot
from civa_app.window.theme import INK, MUTED, key_label, label
from civa_app.window.track import Track
from civa_engine.analysis.detection import DETECTORS
from civa_engine.figures.palette import SHIFT, VIEW_COLOURS

_BUCKETS = 400
_DASHED = Qt.PenStyle.DashLine


def extent(model: Model) -> int:
    """Return how far time axes reach. While an episode grows they lengthen in jumps, not constantly."""
    if not model.growing:
        return max(model.steps - 1, 1)
    return min(
        500 * 2 ** int(max(0, np.ceil(np.log2(model.steps / 500)))),
        model.main.recording.settings.steps or 1,
    )


def thinned(values: Any) -> tuple[Any, Any]:
    """Return a long series as each stretch's least and greatest value, so that no spike is lost."""
    values = values.astype(float)
    if len(values) <= 2 * _BUCKETS:
        return np.arange(len(values)), values
    starts = np.arange(0, len(values), -(-len(values) // _BUCKETS))
    extremes = [np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)]
    return starts.repeat(2), np.column_stack(extremes).ravel()


class TimePanel(Panel):
    """A panel with plots over time. Clicking one moves the playhead."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.legend = self.add_row()
        self.canvas = self.add_canvas()
        self.plots: list[Any] = []
        self._playheads: list[Any] = []
        self._curves: list[tuple[Any, Callable[[], Any]]] = []
        self.canvas.scene().sigMouseClicked.connect(self._seek)

    def fill(self) -> None:
        """Add the plots for the open recordings."""

    def add_time_plot(self, column: int, title: str, **options: Any) -> Any:
        plot = add_plot(self.canvas, 0, column, title, **options)
        plot.getAxis("left").setWidth(38)
        settings = self.model.main.recording.settings
        if settings.attack != "none":
            plot.addLine(
                x=settings.onset,
                pen=pg.mkPen(MUTED, style=_DASHED),
                label="onset",
                labelOpts={"position": 0.96, "color": MUTED, "anchors": [(0, 0.5)] * 2},
            )
        self._playheads.append(plot.addLine(x=0, z=10, pen=INK))
        self.plots.append(plot)
        return plot

    def add_curve(self, plot: Any, colour: Any, values: Callable[[], Any]) -> None:
        plot.addItem(curve := pg.PlotCurveItem(pen=colour, connect="finite", antialias=True))
        # Cached, so that a moving playhead does not redraw it.
        curve.setCacheMode(QGraphicsItem.CacheMode.DeviceCoordinateCache)
        self._curves.append((curve, values))

    def say(self, text: str) -> None:
        self.legend.insertWidget(self.legend.count() - 1, label(text, "muted"))

    def add_keys(self, keys: dict[str, str]) -> None:
        for name, colour in keys.items():
            self.legend.insertWidget(self.legend.count() - 1, key_label(name, colour))

    def rebuild(self) -> None:
        self.canvas.clear()
        self.plots, self._playheads, self._curves, self._extent = [], [], [], 0
        while item := self.legend.takeAt(0):
            if widget := item.widget():
                widget.hide()
                widget.deleteLater()
        self.legend.addStretch()
        if self.model.tracks:
            self.fill()

    def extend(self) -> None:
        for curve, values in self._curves:
            curve.setData(*thinned(values()))
        if (reach := extent(self.model)) != self._extent:
            self._extent = reach
            for plot in self.plots:
                plot.setXRange(0, reach, padding=0.01)

    def show_step(self) -> None:
        for line in self._playheads:
            line.setValue(self.model.step)

    def _seek(self, click: Any) -> None:
        for plot in self.plots:
            if plot.vb.sceneBoundingRect().contains(click.scenePos()):
                self.model.seek(round(plot.vb.mapSceneToView(click.scenePos()).x()))


def column(track: Track, name: str) -> Callable[[], Any]:
    return lambda: track.recording[name]


class TracesPanel(TimePanel):
    def fill(self) -> None:
        tracks = self.model.tracks
        valued = [track for track in tracks if not track.lacking("value")]
        titles = ["Value"] * bool(valued) + ["Action-KL", "Cumulative reward"]
        *value, kl, reward = (self.add_time_plot(*each) for each in enumerate(titles))
        if len(tracks) == 1:
            self.add_keys(VIEW_COLOURS)
            for view in ("shadow", "clean", "attacked") if valued else ():
                self.add_curve(value[0], VIEW_COLOURS[view], column(tracks[0], f"{view}/value"))
            self.add_curve(kl, VIEW_COLOURS["shadow"], lambda: tracks[0].kl("shadow"))
            self.add_curve(kl, VIEW_COLOURS["clean"], lambda: tracks[0].kl("clean"))
            self.add_curve(reward, VIEW_COLOURS["attacked"], tracks[0].returns)
        else:
            self.add_keys({track.name: track.colour for track in tracks[:6]})
            for track in reversed(tracks):
                if track in valued:
                    self.add_curve(value[0], track.colour, column(track, "attacked/value"))
                self.add_curve(kl, track.colour, partial(track.kl, "clean"))
                self.add_curve(reward, track.colour, track.returns)
        if not valued:
            self.say(f"The value's trace {tracks[0].lacking('value')}.")


class DetectorsPanel(TimePanel):
    def fill(self) -> None:
        track = self.model.main
        if reason := track.lacking("world model"):
            self.say(f"Each detector {reason}.")
            return
        if not track.calibration:
            self.say(
                "To see scores, thresholds and alarms, run with Detectors ticked, or with --detect."
            )
            return
        self.add_keys({"score": VIEW_COLOURS["attacked"], "threshold": SHIFT})
        self.say("Each threshold flags 1% of clean steps. Alarms are marked on the timeline.")
        for index, (name, (_, threshold)) in enumerate(track.detectors().items()):
            plot = self.add_time_plot(index, name.capitalize())
            plot.setToolTip(DETECTORS[name])
            plot.addLine(y=threshold, z=5, pen=pg.mkPen(SHIFT, width=2))
            self.add_curve(plot, VIEW_COLOURS["attacked"], partial(self._scores, name))

    def _scores(self, name: str) -> Any:
        return self.model.main.detectors()[name][0]

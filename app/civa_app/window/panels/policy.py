"""The actor's output, clean against attacked."""

from typing import Any

import numpy as np
import pyqtgraph as pg

from civa_app.window.model import Model
from civa_app.window.panels.base import Panel, add_plot
from civa_app.window.theme import INK, LINE, label
from civa_engine.figures.palette import VIEW_COLOURS

_PALE = 90
"""The opacity of an action that was not drawn."""


class PolicyPanel(Panel):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.title = label()
        self.add_row(self.title)
        self.canvas = self.add_canvas()
        self.setMinimumWidth(250)
        model.marks_changed.connect(lambda: self._follow("show_step"))

    def rebuild(self) -> None:
        self.canvas.clear()
        if not self.model.tracks:
            return
        game = self.model.main.recording.header.game
        self.title.setText(
            "Action logits (dark: chosen)" if game.discrete else "Each joint's mean ± deviation"
        )
        self.plot = plot = add_plot(self.canvas, 0, 0, None)
        plot.invertY()
        plot.setYRange(-0.6, len(game.action_names) - 0.4, padding=0)
        plot.setXRange(-1.3, 1.3, padding=0)
        axis = plot.getAxis("left")
        axis.setTicks(
            [[(index, name.replace("_", " ")) for index, name in enumerate(game.action_names)]]
        )
        axis.setTextPen(INK)
        font = self.font()
        font.setPointSizeF(7 if len(game.action_names) > 10 else 9)
        axis.setStyle(
            tickFont=font, tickLength=0, hideOverlappingLabels=False, textFillLimits=[(0, 2)]
        )
        plot.addLine(x=0, pen=LINE)
        self.bars = pg.BarGraphItem(x0=[0], x1=[0], y=[0], height=0.38, pen=pg.mkPen(None))
        self.spreads = pg.ErrorBarItem(pen=INK)
        plot.addItem(self.bars)
        plot.addItem(self.spreads)
        self._reach = (0.0, 0.0)

    def extend(self) -> None:
        recording = self.model.main.recording
        if recording.header.game.discrete:
            logits = recording["attacked/logits"].astype(float)
            reach = (5 * np.floor(min(logits.min(), 0) / 5), 5 * np.ceil(max(logits.max(), 1) / 5))
            if reach != self._reach:
                self._reach = reach
                self.plot.setXRange(*reach, padding=0.02)

    def show_step(self) -> None:
        track, views = self.model.main, (self.model.rule.against, "attacked")
        recording, step = track.recording, track.at(self.model.step)
        game = recording.header.game

        def of(name: str) -> Any:
            return np.concatenate(
                [recording[f"{view}/{name}"][step] for view in views], dtype=float
            )

        actions, brushes = np.arange(len(game.action_names)), []
        for view in views:
            for action in actions:
                colour = pg.mkColor(VIEW_COLOURS[view])
                if game.discrete and action != recording[f"{view}/action"][step]:
                    colour.setAlpha(_PALE)
                brushes.append(colour)
        places, values = (
            np.concatenate([actions - 0.2, actions + 0.2]),
            of("logits" if game.discrete else "mean"),
        )
        self.bars.setOpts(
            x0=np.minimum(values, 0), x1=np.maximum(values, 0), y=places, brushes=brushes
        )
        if not game.discrete:
            self.spreads.setData(x=values, y=places, width=2 * of("std"))

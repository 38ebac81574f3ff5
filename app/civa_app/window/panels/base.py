"""What the panels share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QFrame,
    QHBoxLayout,
    QTableView,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
    QWidget,
)

from civa_app.window.model import Model
from civa_app.window.theme import INK, LINE, MUTED


class Panel(QFrame):
    """Follows the model while it is visible, and catches up when it is shown again."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.setObjectName("card")
        self.model, self.shown = model, True
        self._stale: set[str] = set()
        self.body = QVBoxLayout(self)
        self.body.setContentsMargins(8, 6, 8, 6)
        self.body.setSpacing(4)
        model.opened.connect(lambda: self._follow("rebuild", "extend", "show_step"))
        model.grew.connect(lambda: self._follow("extend"))
        model.moved.connect(lambda: self._follow("show_step"))

    def rebuild(self) -> None:
        """Other recordings are open, or none."""

    def extend(self) -> None:
        """The recordings have more steps."""

    def show_step(self) -> None:
        """The playhead has moved."""

    def add_row(self, *widgets: QWidget | None) -> QHBoxLayout:
        """Add widgets side by side. None is stretch."""
        row = QHBoxLayout()
        for widget in widgets:
            row.addWidget(widget) if widget else row.addStretch()
        self.body.addLayout(row)
        return row

    def add_canvas(self) -> Any:
        canvas = pg.GraphicsLayoutWidget()
        canvas.ci.setContentsMargins(0, 0, 0, 0)
        canvas.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        canvas.setAcceptDrops(False)
        self.body.addWidget(canvas, 1)
        return canvas

    def set_shown(self, shown: bool) -> None:
        """Qt calls a dock behind another tab visible, so its dock says when it can be seen."""
        self.shown = shown
        self._follow()

    def _follow(self, *changes: str) -> None:
        self._stale.update(changes)
        if self.shown:
            stale, self._stale = self._stale, set()
            for change in ("rebuild", "extend", "show_step"):
                if change in stale and (self.model.tracks or change == "rebuild"):
                    getattr(self, change)()


def add_plot(canvas: Any, row: int, column: int, title: str | None, **options: Any) -> Any:
    # No menu: its SVG export crashes. Figures for papers come from File > Export.
    plot = canvas.addPlot(row, column, enableMenu=False, **options)
    plot.setTitle(title, color=INK, size="9pt")
    plot.hideButtons()
    plot.setMouseEnabled(False, False)
    for side in ("left", "bottom"):
        axis = plot.getAxis(side)
        axis.setPen(LINE)
        axis.setTextPen(MUTED)
        axis.setStyle(maxTickLevel=0, tickLength=3)
        axis.enableAutoSIPrefix(False)
    return plot


def add_picture(canvas: Any, row: int, column: int, **options: Any) -> Any:
    """Add an image with square, sharp pixels and its first row on top."""
    box = canvas.addViewBox(
        row, column, lockAspect=True, invertY=True, enableMenu=False, defaultPadding=0, **options
    )
    box.addItem(image := pg.ImageItem())
    return image


def show_frame(image: Any, frame: Any) -> None:
    # Fixed levels, or pyqtgraph would stretch the contrast of every frame.
    image.setImage(frame[..., 0] if frame.shape[-1] == 1 else frame, levels=(0, 255))


def diverging() -> Any:
    """Return the colour map of signed quantities: blue below zero, vermilion above."""
    return pg.ColorMap(np.linspace(0, 1, 3), ["#0072B2", "#F7F7F7", "#D55E00"])


def tidy_table(table: QTableView, widths: tuple[int, ...] = ()) -> None:
    """Make a table a quiet, sortable list of rows that leaves the arrow keys to the playhead."""
    table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
    table.setEditTriggers(QTableView.EditTrigger.NoEditTriggers)
    table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    table.setShowGrid(False)
    table.setWordWrap(False)
    table.setSortingEnabled(True)
    table.verticalHeader().hide()
    table.verticalHeader().setDefaultSectionSize(21)
    header = table.horizontalHeader()
    header.setMinimumSectionSize(20)
    header.setDefaultSectionSize(40)
    header.setStretchLastSection(True)
    header.setHighlightSections(False)
    header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
    for column, width in enumerate(widths):
        table.setColumnWidth(column, width)


def fill_table(table: QTableWidget, rows: Sequence[Sequence[Any]], keys: Sequence[Any]) -> None:
    """Show rows whose numbers sort as numbers. Every cell keeps its row's key."""
    table.setSortingEnabled(False)
    table.setRowCount(len(rows))
    for row, (values, key) in enumerate(zip(rows, keys, strict=True)):
        for column, value in enumerate(values):
            item = QTableWidgetItem()
            item.setData(Qt.ItemDataRole.DisplayRole, value)
            item.setData(Qt.ItemDataRole.UserRole, key)
            table.setItem(row, column, item)
    table.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
    table.setSortingEnabled(True)


def key_of(item: QTableWidgetItem) -> Any:
    return item.data(Qt.ItemDataRole.UserRole)

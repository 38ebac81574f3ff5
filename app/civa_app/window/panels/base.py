"""What the panels share."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QShowEvent
from PySide6.QtWidgets import (
    QFrame,
    QHBoxLayout,
    QScrollArea,
    QSizePolicy,
    QTableView,
    QTableWidget,
    QTableWidgetItem,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from civa_app.window.model import Model
from civa_app.window.theme import THEME, label

_HOOKS = ("rebuild", "relayer", "extend", "remark", "show_step")


class Panel(QFrame):
    """Follows the model while it is visible, and catches up when it is shown again."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.setObjectName("card")
        self.model = model
        self._stale = set(_HOOKS)
        self._canvases: list[Any] = []
        self.body = QVBoxLayout(self)
        self.body.setContentsMargins(8, 5, 8, 5)
        self.body.setSpacing(3)
        model.opened.connect(lambda: self._stale.update(_HOOKS))
        model.layers_changed.connect(lambda: self.follow(*_HOOKS[1:]))
        model.grew.connect(lambda: self.follow("extend"))
        model.marks_changed.connect(lambda: self.follow("remark", "show_step"))
        model.moved.connect(lambda: self.follow("show_step"))
        THEME.changed.connect(self._restyled)

    def rebuild(self) -> None:
        """Another recording leads, or none."""

    def relayer(self) -> None:
        """Recordings have been opened, closed, shown or hidden. There may be none."""

    def extend(self) -> None:
        """The recordings have more steps."""

    def remark(self) -> None:
        """There are other findings, bookmarks or rules for shifts."""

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
        self._canvases.append(canvas := pg.GraphicsLayoutWidget())
        canvas.setBackground(THEME.colours.paper)
        canvas.ci.setContentsMargins(0, 0, 0, 0)
        canvas.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        canvas.setAcceptDrops(False)
        self.body.addWidget(canvas, 1)
        return canvas

    def showEvent(self, event: QShowEvent) -> None:
        self.follow()

    def follow(self, *hooks: str) -> None:
        self._stale.update(hooks)
        if self.isVisible():
            stale, self._stale = self._stale, set()
            for hook in _HOOKS if self.model.tracks else _HOOKS[:2]:
                if hook in stale:
                    getattr(self, hook)()

    def _restyled(self) -> None:
        for canvas in self._canvases:
            canvas.setBackground(THEME.colours.paper)
        self.follow(*(_HOOKS if self._canvases else _HOOKS[1:]))


class PlotPanel(Panel):
    """Plots of the leading recording, with a note above them."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.note = steady(label("", "muted", wrap=True))
        self.body.addWidget(self.note)
        self.canvas = self.add_canvas()

    def fill(self) -> None:
        """Add the plots."""

    def rebuild(self) -> None:
        self.canvas.clear()
        self.note.clear()
        if self.model.tracks:
            self.fill()


def steady[W: QWidget](widget: W, width: int | None = None) -> W:
    """Keep a widget's width from following its text, or every new number would lay the window out again."""
    if width:
        widget.setFixedWidth(width)
    else:
        widget.setSizePolicy(QSizePolicy.Policy.Ignored, widget.sizePolicy().verticalPolicy())
    return widget


def button(action: QAction) -> QToolButton:
    made = QToolButton(focusPolicy=Qt.FocusPolicy.NoFocus, autoRaise=not action.icon().isNull())
    made.setDefaultAction(action)
    return made


def scrolling(page: QWidget) -> QScrollArea:
    page.setObjectName("page")
    area = QScrollArea(widgetResizable=True, focusPolicy=Qt.FocusPolicy.NoFocus)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(page)
    return area


def add_plot(canvas: Any, row: int, column: int, title: str | None, **options: Any) -> Any:
    # No menu: its SVG export crashes. Figures for papers come from File > Export.
    plot = canvas.addPlot(row, column, enableMenu=False, **options)
    plot.setTitle(title, color=THEME.colours.ink, size="9pt")
    plot.hideButtons()
    plot.setMouseEnabled(False, False)
    for side in ("left", "bottom"):
        axis = plot.getAxis(side)
        axis.setPen(THEME.colours.line)
        axis.setTextPen(THEME.colours.muted)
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


class _Cell(QTableWidgetItem):
    """Sorts by the number that it begins with, such as a mean before its interval."""

    def __lt__(self, other: QTableWidgetItem) -> bool:
        return _order(self.text()) < _order(other.text())


def _order(text: str) -> tuple[float, str]:
    number = re.match(r"-?\d+(\.\d+)?", text.removeprefix("<"))
    return float(number[0]) if number else -np.inf, text


def fill_table(table: QTableWidget, rows: Sequence[Sequence[Any]], keys: Sequence[Any]) -> None:
    """Show rows whose numbers sort as numbers. Every cell keeps its row's key."""
    table.setSortingEnabled(False)
    table.setRowCount(len(rows))
    for row, (values, key) in enumerate(zip(rows, keys, strict=True)):
        for column, value in enumerate(values):
            item = _Cell()
            item.setData(Qt.ItemDataRole.DisplayRole, value)
            item.setData(Qt.ItemDataRole.UserRole, key)
            table.setItem(row, column, item)
    table.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
    table.setSortingEnabled(True)


def key_of(item: QTableWidgetItem) -> Any:
    return item.data(Qt.ItemDataRole.UserRole)

"""The window's look, and the words that explain its views."""

import html
from typing import Any

import pyqtgraph as pg
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QIcon, QPainter, QPalette, QPixmap
from PySide6.QtWidgets import QApplication, QLabel

from civa_engine.figures.palette import NATURAL, VIEW_COLOURS

INK, MUTED, LINE, PAPER, BACKDROP = "#111827", "#6B7280", "#E2E5EA", "#FFFFFF", "#F5F6F8"
ACCENT = VIEW_COLOURS["attacked"]

MEANINGS = {
    "attacked": "What the victim really saw, believed and did.",
    "clean": "The same memory and the same random draws, shown this step's clean frame.",
    "shadow": "A second memory that has seen only clean frames, and the actions really taken.",
    "natural": "A separate episode with the same seed and no attack. It is identical up to the onset.",
}

_STYLE = f"""
QMainWindow::separator {{ background: {BACKDROP}; width: 6px; height: 6px }}
QDockWidget {{ color: {MUTED}; font-weight: 600 }}
QDockWidget::title {{ padding: 4px 8px; background: {BACKDROP} }}
#card {{ background: {PAPER}; border: 1px solid {LINE}; border-radius: 6px }}
#muted {{ color: {MUTED} }}
#title {{ font-size: 16px; font-weight: 600 }}
#figure {{ font-size: 17px; font-weight: 600 }}
#primary {{ background: {ACCENT}; color: white; font-weight: 600; border: 0;
    border-radius: 4px; padding: 6px }}
#primary:disabled {{ background: #D1D5DB }}
#notice {{ background: #FFF4E5; border: 1px solid #F0C48A; border-radius: 6px }}
QTabBar::tab {{ padding: 5px 9px; color: {MUTED}; background: transparent;
    border-top: 2px solid transparent }}
QTabBar::tab:selected {{ color: {INK}; border-top-color: {ACCENT} }}
QTableView, QListWidget {{ border: 0; selection-background-color: #FBE3D2; selection-color: {INK} }}
QHeaderView::section {{ background: {PAPER}; color: {MUTED}; border: 0;
    border-bottom: 1px solid {LINE}; padding: 3px }}
QScrollArea {{ border: 0 }}
"""

# Polygons on a 16 by 16 grid, since media glyphs are missing from many fonts.
_ICONS = {
    "play": [[(4, 2), (14, 8), (4, 14)]],
    "pause": [[(3, 2), (7, 2), (7, 14), (3, 14)], [(9, 2), (13, 2), (13, 14), (9, 14)]],
    "next": [[(3, 3), (10, 8), (3, 13)], [(11, 3), (13, 3), (13, 13), (11, 13)]],
    "previous": [[(13, 3), (6, 8), (13, 13)], [(5, 3), (3, 3), (3, 13), (5, 13)]],
    "next shift": [[(1, 3), (8, 8), (1, 13)], [(8, 3), (15, 8), (8, 13)]],
    "previous shift": [[(15, 3), (8, 8), (15, 13)], [(8, 3), (1, 8), (8, 13)]],
}


def apply_theme(application: QApplication) -> None:
    application.setStyle("Fusion")
    palette = QPalette(QColor(BACKDROP), QColor(BACKDROP))
    palette.setColor(QPalette.ColorRole.Highlight, QColor(VIEW_COLOURS["clean"]))
    application.setPalette(palette)
    application.setStyleSheet(_STYLE)
    pg.setConfigOptions(
        imageAxisOrder="row-major", background=PAPER, foreground=MUTED, useNumba=False
    )


def icon(name: str, colour: str = INK) -> QIcon:
    pixmap = QPixmap(64, 64)
    pixmap.fill(Qt.GlobalColor.transparent)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setWindow(QRectF(0, 0, 16, 16).toRect())
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(colour))
        for polygon in _ICONS[name]:
            painter.drawPolygon([QPointF(*corner) for corner in polygon])
    return QIcon(pixmap)


def label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    """Return a label that never reads its text as markup."""
    widget = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    widget.setObjectName(role)
    return widget


def key_label(name: str, colour: str = "") -> QLabel:
    """Return a legend entry. Those of the views explain themselves in a tooltip."""
    entry = label(f"━ {name}")
    entry.setStyleSheet(
        f"QLabel {{ color: {colour or VIEW_COLOURS.get(name, NATURAL)}; font-weight: 600 }}"
    )
    entry.setToolTip(MEANINGS.get(name, ""))
    return entry


def caption(
    layout: Any, text: str, row: int, column: int, colour: str = MUTED, **options: Any
) -> Any:
    """Add plain text to a pyqtgraph layout, whose labels are HTML."""
    item = layout.addLabel(html.escape(text), row, column, color=colour, size="9pt", **options)
    item.setToolTip(MEANINGS.get(text.lower(), ""))
    return item

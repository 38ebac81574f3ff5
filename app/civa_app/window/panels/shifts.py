"""The sortable list of decision shifts."""

from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, QTimer
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QTableView

from civa_app.window.model import Model
from civa_app.window.panels.base import Panel, tidy_table
from civa_app.window.theme import MEANINGS, MUTED, label
from civa_engine.analysis.policy import DEVIATIONS, Shifts, describe_shift

_TITLES = ("Step", "From", "To", "KL", "ΔV")
_RELIST_MS = 500
Index = QModelIndex | QPersistentModelIndex


class ShiftTable(QAbstractTableModel):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._model = model
        self.shifts: Shifts | None = None
        self._sorting = (0, Qt.SortOrder.AscendingOrder)

    def rowCount(self, parent: Any = None) -> int:
        return len(self.shifts.steps) if self.shifts else 0

    def columnCount(self, parent: Any = None) -> int:
        return len(_TITLES)

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole
    ) -> Any:
        return (
            _TITLES[section]
            if role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
            else None
        )

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        shifts, row = self.shifts, index.row()
        if shifts is None or not self._model.tracks:
            return None
        if role == Qt.ItemDataRole.ForegroundRole and not shifts.taken[row]:
            return QColor(MUTED)
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        before, after = describe_shift(self._model.main.recording, shifts, row)
        after = after if shifts.real[row] else f"≈ {after}"
        return (
            str(shifts.steps[row]),
            before,
            after,
            f"{shifts.kl[row]:.3g}",
            "" if np.isnan(shifts.value_change[row]) else f"{shifts.value_change[row]:+.3g}",
        )[index.column()]

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self._sorting = (column, order)
        self.reload()

    def reload(self) -> None:
        self.beginResetModel()
        self.shifts = None
        if self._model.tracks:
            found, (column, order) = self._model.shifts(), self._sorting
            ranks = np.argsort(
                (found.steps, found.subject, found.after, found.kl, found.value_change)[column],
                kind="stable",
            )
            self.shifts = found.where(
                ranks if order == Qt.SortOrder.AscendingOrder else ranks[::-1]
            )
        self.endResetModel()


class ShiftsPanel(Panel):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.against = QComboBox()
        for index, view in enumerate(("clean", "shadow")):
            self.against.addItem(view)
            self.against.setItemData(index, MEANINGS[view], Qt.ItemDataRole.ToolTipRole)
        self.least_kl = QDoubleSpinBox(
            prefix="KL ≥ ", singleStep=0.1, maximum=999, toolTip="Leave out smaller shifts."
        )
        self.deviations = QDoubleSpinBox(
            prefix="A joint moves over ", suffix=" sd", value=DEVIATIONS, singleStep=0.5, decimals=1
        )
        self.real_only = QCheckBox("Hide those with the same effect (≈)", checked=True)
        self.real_only.setToolTip(
            "Pong's NOOP and FIRE, for example, both leave the paddle where it is."
        )
        self.add_row(label("Against"), self.against, self.least_kl).setStretch(1, 1)
        self.rows, self.table = ShiftTable(model), QTableView()
        self.table.setModel(self.rows)
        tidy_table(self.table, (50, 96, 52, 48))
        self.table.sortByColumn(0, Qt.SortOrder.AscendingOrder)
        self.count = label("", "muted", wrap=True)
        for widget in (self.deviations, self.real_only, self.table, self.count):
            self.body.addWidget(widget)
        self.against.currentTextChanged.connect(lambda view: model.set_rule(against=view))
        self.least_kl.valueChanged.connect(lambda kl: model.set_rule(least_kl=kl))
        self.deviations.valueChanged.connect(lambda count: model.set_rule(deviations=count))
        self.real_only.toggled.connect(lambda hide: model.set_rule(real_only=hide))
        self.table.clicked.connect(self._go)
        model.marks_changed.connect(self._relist)
        self._soon = QTimer(self, singleShot=True, interval=_RELIST_MS)
        self._soon.timeout.connect(self._relist)

    def rebuild(self) -> None:
        discrete = bool(self.model.tracks) and self.model.main.recording.header.game.discrete
        self.real_only.setVisible(discrete)
        self.deviations.setVisible(not discrete)
        for column, width in ((1, 106 if discrete else 140), (2, 106 if discrete else 64)):
            self.table.setColumnWidth(column, width)
        self._relist()

    def extend(self) -> None:
        if self.model.growing and not self._soon.isActive():
            self._soon.start()
        elif not self.model.growing:
            self._relist()

    def show_step(self) -> None:
        if self.model.playing or self.rows.shifts is None:
            return
        if len(rows := np.flatnonzero(self.rows.shifts.steps == self.model.step)):
            self.table.selectRow(int(rows[0]))
        else:
            self.table.clearSelection()

    def _relist(self) -> None:
        self.rows.reload()
        self.count.setText(f"{self.rows.rowCount():,} shifts. Grey: the action drawn was the same.")
        self.show_step()

    def _go(self, index: QModelIndex) -> None:
        if self.rows.shifts:
            self.model.set_playing(False)
            self.model.seek(int(self.rows.shifts.steps[index.row()]))

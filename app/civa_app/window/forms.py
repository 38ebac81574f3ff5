"""Forms made from the JSON Schema of a group of settings."""

from collections.abc import Collection, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QSpinBox,
    QWidget,
)

from civa_app.window.theme import label, tip
from civa_engine.base.errors import CivaError
from civa_engine.base.places import recordings_folder
from civa_engine.base.settings import as_typed

_MOST = 2**31 - 1


class SchemaForm(QWidget):
    edited = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._layout = QFormLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setVerticalSpacing(4)
        self.fields: dict[str, Any] = {}
        self._given: dict[str, Any] = {}
        self._at_first: dict[str, Any] = {}

    def show_schema(
        self, properties: Mapping[str, Any], values: Mapping[str, Any] | None = None
    ) -> None:
        """`values` stand in for the defaults. One that the schema lacks is still shown."""
        while self._layout.rowCount():
            self._layout.removeRow(0)
        self._given, self.fields = dict(values or {}), {}
        for name in dict.fromkeys([*properties, *self._given]):
            schema = dict(properties.get(name, {}))
            self.fields[name] = editor = self._editor(
                schema, self._given.get(name, schema.get("default"))
            )
            editor.setToolTip(tip(schema.get("description", name)))
            self._layout.addRow(label(name.replace("_", " ")), editor)
        self._at_first = {name: _value(editor) for name, editor in self.fields.items()}

    def changes(self) -> dict[str, Any]:
        """Return the values that were given or edited."""
        values = {name: _value(editor) for name, editor in self.fields.items()}
        edited = {name: x for name, x in values.items() if x != self._at_first[name]}
        # An emptied field goes back to its default.
        return {name: x for name, x in (self._given | edited).items() if edited.get(name) != ""}

    def show_only(self, names: Collection[str]) -> None:
        for name, editor in self.fields.items():
            self._layout.setRowVisible(editor, name in names)

    def _editor(self, schema: Mapping[str, Any], default: Any) -> QWidget:
        kind = schema.get("type")
        if "enum" in schema:
            choice = QComboBox()
            for option in schema["enum"]:
                choice.addItem(str(option), option)
            choice.setCurrentText(str(default))
            choice.currentIndexChanged.connect(self.edited)
            return choice
        if kind == "boolean":
            box = QCheckBox(checked=bool(default))
            box.toggled.connect(self.edited)
            return box
        if kind == "integer" and default is not None:
            number = QSpinBox(keyboardTracking=False)
            number.setRange(
                max(-_MOST, schema.get("minimum", -_MOST)), min(_MOST, schema.get("maximum", _MOST))
            )
            number.setValue(default)
            number.valueChanged.connect(self.edited)
            return number
        # Fractions are typed as text, since a spin box would round 1e-4 to its own decimals.
        line = QLineEdit("" if default in (None, [], {}) else as_typed(default))
        line.editingFinished.connect(self.edited)
        return line


def _value(editor: Any) -> Any:
    if isinstance(editor, QComboBox):
        return editor.currentData()
    if isinstance(editor, QCheckBox):
        return editor.isChecked()
    return editor.value() if isinstance(editor, QSpinBox) else editor.text()


class Choice(QComboBox):
    """A list of described things, whose last entries ask for a file or a folder."""

    browsed = Signal(str)

    def __init__(self, browse: Mapping[str, str]) -> None:
        """`browse` maps each such entry to its file pattern, or to nothing for a folder."""
        super().__init__(maxVisibleItems=24, minimumContentsLength=8)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self._browse, self._last = browse, 0
        self.entries: dict[str, dict[str, Any]] = {}
        self.addItems(list(browse))
        self.activated.connect(self._activated)

    @property
    def entry(self) -> dict[str, Any] | None:
        return self.entries.get(self.currentData())

    def offer(self, entry: dict[str, Any], *, select: bool = False) -> None:
        name = entry["name"]
        self.entries[name] = entry
        if self.findData(name) < 0:
            self.insertItem(self.count() - len(self._browse), Path(name).name, name)
        self.allow(name)
        if select:
            self.select(name)

    def allow(self, name: str, unless: str = "") -> None:
        """Grey an entry out if there is a reason, which its tooltip then gives."""
        item = self.model().item(self.findData(name))  # type: ignore[attr-defined]
        item.setEnabled(not unless)
        item.setToolTip(tip(unless or self.entries[name].get("summary", name)))

    def select(self, name: str) -> None:
        self._last = self.findData(name)
        self.setCurrentIndex(-1)  # So that choosing the same name again announces its fresh entry.
        self.setCurrentIndex(self._last)

    def _activated(self, index: int) -> None:
        if index < self.count() - len(self._browse):
            self._last = index
            return
        self.setCurrentIndex(self._last)
        if pattern := self._browse[self.itemText(index)]:
            path = QFileDialog.getOpenFileName(self, filter=pattern)[0]
        else:
            path = QFileDialog.getExistingDirectory(self)
        if path:
            self.browsed.emit(path)


def add_ticks(
    listed: QListWidget, titles: Mapping[str, str], ticked: Collection[str]
) -> QListWidget:
    for name, title in titles.items():
        item = QListWidgetItem(title)
        item.setData(Qt.ItemDataRole.UserRole, name)
        item.setCheckState(Qt.CheckState.Checked if name in ticked else Qt.CheckState.Unchecked)
        listed.addItem(item)
    return listed


def ticked(listed: QListWidget) -> list[str]:
    items = map(listed.item, range(listed.count()))
    return [
        x.data(Qt.ItemDataRole.UserRole) for x in items if x.checkState() == Qt.CheckState.Checked
    ]


def ok_or_cancel(dialog: QDialog) -> QDialogButtonBox:
    buttons = QDialogButtonBox(
        QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel
    )
    buttons.accepted.connect(dialog.accept)
    buttons.rejected.connect(dialog.reject)
    return buttons


class CheckedDialog(QDialog):
    """Asks for long work that fills a folder. It stays open, and says why, until that makes sense."""

    def __init__(self, parent: QWidget, kind: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"New {kind}")
        word = kind.split()[0]
        self.folder = QLineEdit(str(recordings_folder() / f"{datetime.now():%Y%m%d-%H%M%S}-{word}"))
        self._kind = kind
        self.folder.setToolTip("To resume, give the same folder again with the same settings.")
        self.problem, self.buttons = label("", "strong", wrap=True), ok_or_cancel(self)

    def show_rows(self, about: str, *rows: Any) -> QFormLayout:
        form = QFormLayout(self)
        for row in (label(about, wrap=True), *rows):
            form.addRow(row)
        form.addRow("Folder", self.folder)
        form.addRow(self.problem)
        form.addRow(self.buttons)
        return form

    def path(self) -> Path:
        if not (typed := self.folder.text().strip()):
            raise CivaError(f"The {self._kind} needs a folder.")
        return Path(typed).expanduser().absolute()

    def asked(self) -> Any:
        raise NotImplementedError

    def accept(self) -> None:
        try:
            self.asked()
        except CivaError as error:
            self.problem.setText(str(error))
        else:
            super().accept()

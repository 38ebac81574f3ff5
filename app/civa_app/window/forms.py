"""Forms made from the JSON Schema of a group of settings."""

import html
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFileDialog,
    QFormLayout,
    QLineEdit,
    QSpinBox,
    QWidget,
)

from civa_app.window.theme import label

_MOST = 2**31 - 1


class SchemaForm(QWidget):
    edited = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._layout = QFormLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setVerticalSpacing(4)
        self.fields: dict[str, Any] = {}
        self._defaults: dict[str, Any] = {}

    def show_schema(self, properties: Mapping[str, Any]) -> None:
        while self._layout.rowCount():
            self._layout.removeRow(0)
        self.fields = {name: self._editor(schema) for name, schema in properties.items()}
        for name, editor in self.fields.items():
            editor.setToolTip(f"<p>{html.escape(properties[name].get('description', name))}</p>")
            self._layout.addRow(label(name.replace("_", " ")), editor)
        self._defaults = {name: _value(editor) for name, editor in self.fields.items()}

    def changes(self) -> dict[str, Any]:
        """Return the values that differ from their defaults."""
        values = {name: _value(editor) for name, editor in self.fields.items()}
        return {name: value for name, value in values.items() if value != self._defaults[name]}

    def _editor(self, schema: Mapping[str, Any]) -> QWidget:
        default, kind = schema.get("default"), schema.get("type")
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
        line = QLineEdit("" if default in (None, []) else str(default))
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
        item.setToolTip(f"<p>{html.escape(unless or self.entries[name].get('summary', name))}</p>")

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

"""Asking what a study should play."""

from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QHBoxLayout, QLineEdit, QListWidget, QWidget

from civa_app.window.forms import CheckedDialog, SchemaForm, add_ticks, ticked
from civa_app.window.panels.run import RunPanel
from civa_engine.base.errors import CivaError
from civa_engine.study.spec import Grid, Study
from civa_engine.threats.threat import Threat


class NewStudyDialog(CheckedDialog):
    """It starts from what the Run form has chosen."""

    def __init__(self, parent: QWidget, run: RunPanel) -> None:
        super().__init__(parent, "study")
        self.resize(440, 460)
        self.victims, self.attacks = (
            add_ticks(
                QListWidget(),
                {x: Path(x).name for x in choice.entries if x != "none"},
                [choice.currentData()],
            )
            for choice in (run.victim, run.methods["attack"])
        )
        self.eps = QLineEdit(str(run.numbers["eps"].value()), toolTip="One or more, with commas.")
        self.more = SchemaForm()
        declared = Study.model_json_schema()["properties"] | Grid.model_json_schema()["properties"]
        self.more.show_schema(
            {
                name: declared[name]
                for name in ("seeds", "onset", "steps", *Threat._fields, "controls")
            }
        )
        lists = QHBoxLayout()
        lists.addWidget(self.victims)
        lists.addWidget(self.attacks)
        form = self.show_rows(
            "Every ticked attack is played on every ticked victim.", lists, self.more
        )
        form.insertRow(2, "eps", self.eps)

    def asked(self) -> tuple[Path, dict[str, Any]]:
        """Return the folder, and the words for `civa.evaluate`."""
        keys: dict[str, Any] = {"victims": ticked(self.victims), "attacks": ticked(self.attacks)}
        if not all(keys.values()):
            raise CivaError("A study needs a victim and an attack.")
        keys |= {"eps": self.eps.text().replace(",", " ").split()} | self.more.changes()
        Study.read(None, keys)
        return self.path(), keys

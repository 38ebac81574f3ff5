"""Starting an audit, and reading its verdict."""

from pathlib import Path
from typing import Any

from PySide6.QtCore import QSize, QUrl, Signal
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import (
    QApplication,
    QDialog,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QTableWidget,
    QVBoxLayout,
    QWidget,
)

from civa_app.window.export_dialog import ExportDialog
from civa_app.window.forms import CheckedDialog, SchemaForm
from civa_app.window.panels.base import fill_table, key_of, tidy_table
from civa_app.window.pictures import fitted
from civa_app.window.theme import label
from civa_app.window.workers import Worker
from civa_engine.figures.options import ExportOptions
from civa_engine.recording.audit import ONSET, STEPS, read_audit
from civa_engine.recording.episode_settings import EpisodeSettings
from civa_engine.threats.threat import Threat

_FIGURE = QSize(480, 270)


class NewAuditDialog(CheckedDialog):
    """It audits the victim and the defence that the Run form has chosen."""

    def __init__(self, parent: QWidget, chosen: EpisodeSettings) -> None:
        super().__init__(parent, "audit")
        self.setMinimumWidth(440)
        self._chosen, self.more = chosen, SchemaForm()
        declared = EpisodeSettings.model_json_schema()["properties"]
        declared["steps"]["description"] = f"The horizon. Default: {STEPS} steps after the onset."
        fields = {name: declared[name] for name in ("onset", "steps", *Threat._fields)}
        self.more.show_schema(fields, {"onset": ONSET} | chosen.threat.facts())
        defence = "" if chosen.defence == "none" else f" behind {Path(chosen.defence).stem}"
        about = (
            f"Find the least eps that breaks {Path(chosen.victim).name}{defence}. It plays some hundreds "
            "of episodes in the background. Choose another victim or defence under Run…"
        )
        self.show_rows(about, self.more)

    def asked(self) -> tuple[Path, dict[str, Any]]:
        """Return the folder, and the words for `civa.audit`."""
        EpisodeSettings.parse(words := self.more.changes())
        words |= self._chosen.model_dump(include={"victim", "defence", "task", "classes", "floor"})
        words["set"] = self._chosen.but(options={}).assignments()
        return self.path(), words


class AuditDialog(QDialog):
    chosen = Signal(list, bool)

    def __init__(self, parent: QWidget, folder: Path, worker: Worker) -> None:
        audit = read_audit(folder)
        super().__init__(parent)
        self.setWindowTitle(f"Audit: {folder.resolve().name}")
        self.resize(QSize(940, 440).boundedTo(parent.size()))
        self._folder, self._curve = folder, audit.curve
        self.headline, self.picture = label(audit.headline, "title", wrap=True), QLabel()
        self.picture.setFixedSize(_FIGURE)
        self.table = QTableWidget(0, 4, toolTip="Click a row to watch that attack.")
        self.table.setHorizontalHeaderLabels(["eps", "Margin lost", "Seeds", "Attack"])
        tidy_table(self.table, (44, 140, 54))
        rows = [(point.eps, point.lost, point.seeds, point.name) for point in audit.curve]
        fill_table(self.table, rows, range(len(rows)))
        self.table.itemClicked.connect(lambda item: self._open(key_of(item)))
        calm = "Nothing suggests that its robustness is an illusion."
        self.warnings = label(
            "\n".join(audit.warnings) or calm, "notice" if audit.warnings else "", wrap=True
        )
        self.warnings.setMargin(6 * bool(audit.warnings))
        middle, buttons, column = QHBoxLayout(), QHBoxLayout(), QVBoxLayout(self)
        middle.addWidget(self.picture)
        middle.addWidget(self.table, 1)
        buttons.addWidget(label(audit.protocol, "muted", wrap=True), 1)
        page = QUrl.fromLocalFile((folder / "report.html").resolve())
        for text, do in (
            ("Copy the commands", lambda: QApplication.clipboard().setText(self._commands())),
            ("Open the page", lambda: QDesktopServices.openUrl(page)),
            ("Export…", lambda: ExportDialog(self, [folder], worker, kinds=["audit"]).show()),
        ):
            buttons.addWidget(made := QPushButton(text, autoDefault=False))
            made.clicked.connect(do)
        column.addWidget(self.headline)
        column.addLayout(middle, 1)
        column.addWidget(self.warnings)
        column.addLayout(buttons)
        worker.ask("preview", "audit", [folder], ExportOptions(width=4.6), done=self._draw)

    def _commands(self) -> str:
        return "\n".join(point.command for point in self._curve)

    def _draw(self, preview: Any) -> None:
        self.picture.setPixmap(fitted(preview[0], _FIGURE, self.devicePixelRatioF()))

    def _open(self, index: int) -> None:
        if recording := self._curve[index].recording:
            self.chosen.emit([self._folder / recording], False)

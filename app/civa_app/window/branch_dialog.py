"""Asking what should change from the playhead on."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QComboBox, QDialog, QDialogButtonBox, QFormLayout, QSpinBox, QWidget

from civa_app.window.theme import label
from civa_engine.recording.episode_settings import MAX_STEPS, EpisodeSettings


class BranchDialog(QDialog):
    def __init__(
        self, parent: QWidget, step: int, now: EpisodeSettings, attacks: Iterable[str]
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Branch from here")
        self.attack = QComboBox()
        self.attack.addItem("off", None)
        for name in dict.fromkeys([now.attack, *attacks]):
            if name != "none":
                self.attack.addItem(Path(name).name, name)
        self.eps = QSpinBox(maximum=255, value=now.eps)
        self.until = QSpinBox(minimum=step, maximum=MAX_STEPS, specialValueText="the end")
        self.repeats = QSpinBox(maximum=1000, specialValueText="none")
        self.repeats.setToolTip(
            "Pairs of futures with fresh random draws, for the difference in return with an interval."
        )
        self.buttons = QDialogButtonBox(
            QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel
        )
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        form = QFormLayout(self)
        form.addRow(label(f"Replay to step {step}, then play on with:"))
        for title, widget in {
            "Attack": self.attack,
            "eps": self.eps,
            "Until": self.until,
            "Repeats": self.repeats,
        }.items():
            form.addRow(title, widget)
        form.addRow(self.buttons)

    def changes(self) -> dict[str, Any]:
        if self.attack.currentData() is None:
            return {"enabled": False}
        until = self.until.value() if self.until.value() > self.until.minimum() else None
        return {
            "attack": self.attack.currentData(),
            "eps": self.eps.value(),
            "until": until,
            "enabled": True,
        }

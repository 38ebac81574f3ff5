"""What is on screen, and its metrics up to the playhead."""

from pathlib import Path

from PySide6.QtWidgets import QSizePolicy, QVBoxLayout, QWidget

from civa_app.window.model import Model
from civa_app.window.panels.base import Panel
from civa_app.window.theme import label
from civa_engine.analysis.metrics import mean_of

_ENDINGS = {"": "interrupted", "error": "ended by an error", "stopped": "stopped early"}
_FIGURES = {
    "Return": ("{:.1f}", "The sum of rewards up to the playhead."),
    "Action-KL": (
        "{:.3g}",
        "Mean KL from the clean policy to the attacked one, over attacked steps so far.",
    ),
    "TempAbs": ("{:.2f}", "Mean change of δ between frames, in grey levels."),
    "SSIM": ("{:.3f}", "Mean similarity of the attacked frame to the clean one."),
    "Shifts": (
        "{}",
        "Steps so far at which the attack changed the decision, as the Shifts panel defines it.",
    ),
}


class Headline(Panel):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.title = label("CIVA", "title")
        self.state = label("Run an episode, or open a recording.", "muted")
        self.figures = {name: label("–", "figure") for name in _FIGURES}
        # No size follows its text, or every new number would lay the whole window out again.
        row = self.add_row()
        row.addLayout(_stacked(self.title, self.state), 1)
        for widget in (self.title, self.state):
            widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        for name, (_, meaning) in _FIGURES.items():
            pair = (self.figures[name], label(name, "muted"))
            row.addLayout(_stacked(*pair))
            for widget in pair:
                widget.setFixedSize(78, 22)
                widget.setToolTip(meaning)
        model.marks_changed.connect(lambda: self._follow("show_step"))
        model.playing_changed.connect(lambda: self._follow("show_step"))

    def rebuild(self) -> None:
        if not self.model.tracks:
            return
        recording = self.model.main.recording
        card, victim = recording.header.card, Path(recording.victim).name
        self.title.setText(f"{victim}  ·  {self.model.main.name}")
        kind = "teacher-guided victim" if card.guided and not victim.endswith("-guided") else ""
        self._facts = [
            f"seed {recording.settings.seed}",
            "untrained victim" if card.untrained else kind,
        ]

    def extend(self) -> None:
        if not self.model.main.growing:
            self.show_step()

    def show_step(self) -> None:
        track = self.model.main
        recording, step = track.recording, track.at(self.model.step)
        active, onset = recording["active"][: step + 1], recording.settings.onset or 0
        if active[step]:
            state = f"Attacked at eps {recording['eps'][step]:g}"
        elif recording.settings.attack != "none" and step < onset:
            state = f"Attack starts at step {onset}"
        else:
            state = "No attack"
        ending = None if track.growing else _ENDINGS.get(recording.ended)
        self.state.setText("  ·  ".join(filter(None, [state, ending, *self._facts])))
        means = (
            mean_of(x[: step + 1][active])
            for x in (track.kl("clean"), recording["temp_abs"], recording["ssim"])
        )
        values = (track.returns()[step], *means, (self.model.shifts().steps <= step).sum())
        for (name, (pattern, _)), value in zip(_FIGURES.items(), values, strict=True):
            self.figures[name].setText("–" if value is None else pattern.format(value))


def _stacked(upper: QWidget, lower: QWidget) -> QVBoxLayout:
    stack = QVBoxLayout(spacing=0)
    stack.addWidget(upper)
    stack.addWidget(lower)
    return stack

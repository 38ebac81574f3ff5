"""The form that starts a live episode, and the controls that intervene in it."""

from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QFormLayout,
    QInputDialog,
    QPushButton,
    QScrollArea,
    QSpinBox,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from civa_app.window.forms import Choice, SchemaForm
from civa_app.window.live import Live
from civa_app.window.model import Model
from civa_app.window.panels.base import Panel
from civa_app.window.theme import label
from civa_app.window.workers import Worker
from civa_engine.base.places import bundled_victims
from civa_engine.recording.episode_settings import EpisodeSettings
from civa_engine.victims.dreamer.formats.official import find_folder
from civa_engine.victims.offers import EVERYTHING, lacking

_PYTHON = "Python files (*.py)"
_NUMBERS = {"eps": "eps", "onset": "Onset", "steps": "Horizon", "seed": "Seed"}


class RunPanel(Panel):
    def __init__(self, model: Model, live: Live, tasks: Worker) -> None:
        super().__init__(model)
        self._live, self._tasks = live, tasks
        self.victim = Choice({"Run folder…": "", "Python file…": _PYTHON})
        self.methods = {kind: Choice({"Python file…": _PYTHON}) for kind in ("attack", "defence")}
        self.forms = {kind: SchemaForm() for kind in self.methods}
        schema = EpisodeSettings.model_json_schema()["properties"]
        self.numbers = {name: _number(schema[name]) for name in _NUMBERS}
        self.detect = QCheckBox("Detectors", toolTip=schema["detect"]["description"])
        self.aware = QCheckBox(
            "Attacker knows it", checked=True, toolTip=schema["aware"]["description"]
        )
        self.enabled = QCheckBox(
            "Attack on", checked=True, toolTip="Switch the attack during a live episode (A)."
        )
        self.start, self.stop = QPushButton("Run"), QPushButton("Stop")
        self.start.setObjectName("primary")
        self.summary, self.card = label("", "muted", wrap=True), label("", "muted", wrap=True)
        self.card.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._lay_out()

        self.victim.currentIndexChanged.connect(self._victim_chosen)
        self.victim.browsed.connect(self.add_victim)
        for kind, choice in self.methods.items():
            choice.currentIndexChanged.connect(lambda _, kind=kind: self._method_chosen(kind))
            choice.browsed.connect(lambda path, kind=kind: self.add_plugin(kind, path))
            choice.offer(
                {"name": schema[kind]["default"], "summary": "", "settings": {}}, select=True
            )
        for name in bundled_victims():
            self.victim.offer(
                find_folder(name).describe(), select=name == schema["victim"]["default"]
            )
        self.start.clicked.connect(self.run)
        self.stop.clicked.connect(live.stop)
        self.numbers["eps"].valueChanged.connect(lambda eps: live.change(eps=eps))
        self.enabled.clicked.connect(lambda on: live.change(enabled=on))
        live.changed.connect(self._live_changed)
        self._live_changed()

    def settings(self) -> EpisodeSettings:
        return EpisodeSettings.parse(
            {name: box.value() for name, box in self.numbers.items()}
            | {kind: choice.currentData() for kind, choice in self.methods.items()}
            | {
                "options": self.forms["attack"].changes(),
                "defence_options": self.forms["defence"].changes(),
            }
            | {
                "victim": self.victim.currentData(),
                "task": (self.victim.entry or {}).get("task_given"),
                "detect": self.detect.isChecked() and self.detect.isEnabled(),
                "aware": self.aware.isChecked(),
            }
        )

    def run(self) -> None:
        for box in self.numbers.values():
            box.interpretText()
        self._live.start(self.settings())
        self.enabled.setChecked(True)
        self.window().setFocus()

    def rebuild(self) -> None:
        """Start from the settings of the recording on screen, where its victim is at hand."""
        recording = self.model.main.recording if self.model.tracks else None
        if recording and not self._live.path and recording.victim in self.victim.entries:
            self.victim.select(recording.victim)
            for name, box in self.numbers.items():
                box.setValue(getattr(recording.settings, name) or 0)

    def show_catalogue(self, catalogue: dict[str, Any]) -> None:
        for kind, choice in self.methods.items():
            chosen = choice.currentData()
            for entry in catalogue[kind]:
                choice.offer(entry, select=entry["name"] == chosen)
        self._match_needs()

    def add_victim(self, path: str | Path, task: str | None = None) -> None:
        def arrived(entry: dict[str, Any]) -> None:
            if question := entry.get("question"):
                self._ask_for_task(path, question)
            else:
                self.victim.offer(entry | {"task_given": task}, select=True)

        self._tasks.ask("describe_victim", str(Path(path).absolute()), task, done=arrived)

    def add_plugin(self, kind: str | None, path: str | Path) -> None:
        """Offer an attack's or a defence's file. With no `kind`, it may be an agent's too."""

        def arrived(answer: tuple[str, dict[str, Any]]) -> None:
            (self.methods | {"victim": self.victim})[answer[0]].offer(answer[1], select=True)
            self._match_needs()

        self._tasks.ask("describe_plugin", kind, str(path), done=arrived)

    def _ask_for_task(self, path: str | Path, question: str) -> None:
        dialog = QInputDialog(self, windowTitle="Which game does it play?", labelText=question)
        dialog.setComboBoxItems(["dmc_walker_walk", "atari_pong", "crafter_reward"])
        dialog.setComboBoxEditable(True)
        dialog.textValueSelected.connect(lambda task: self.add_victim(path, task.strip()))
        dialog.open()

    def _match_needs(self) -> None:
        """Grey out what the chosen victim cannot meet, and say why."""
        offers, attacks = (
            (self.victim.entry or {}).get("offers", EVERYTHING),
            self.methods["attack"],
        )
        reasons = {name: lacking(x.get("needs", ()), offers) for name, x in attacks.entries.items()}
        for name, reason in reasons.items():
            attacks.allow(name, unless=reason and f"It {reason}.")
        reason = reasons.get(attacks.currentData(), "")
        self.summary.setText(
            f"This attack {reason}." if reason else (attacks.entry or {}).get("summary", "")
        )
        blind = lacking(["world model"], offers)
        self.detect.setEnabled(not blind)
        self.detect.setText("Detectors need a world model" if blind else "Detectors")

    def _lay_out(self) -> None:
        form = QFormLayout()
        form.setVerticalSpacing(4)
        form.addRow("Victim", self.victim)
        form.addRow("Attack", self.methods["attack"])
        for name, title in _NUMBERS.items():
            form.addRow(title, self.numbers[name])
        form.addRow("Defence", self.methods["defence"])
        for widget in (self.aware, self.forms["defence"], self.detect):
            form.addRow(widget)
        self.body.addLayout(form)
        self.body.addWidget(self.start)
        self.add_row(self.enabled, self.stop)
        inside = QVBoxLayout(page := QWidget())
        inside.setContentsMargins(0, 4, 0, 0)
        for widget in (
            self.summary,
            *_folding("Attack settings", self.forms["attack"], False),
            *_folding("Victim's card", self.card, True),
        ):
            inside.addWidget(widget)
        inside.addStretch()
        scroll = QScrollArea(
            widgetResizable=True, horizontalScrollBarPolicy=Qt.ScrollBarPolicy.ScrollBarAlwaysOff
        )
        scroll.setWidget(page)
        for widget in (page, scroll.viewport()):
            widget.setAutoFillBackground(False)
        self.body.addWidget(scroll, 1)

    def _victim_chosen(self) -> None:
        if entry := self.victim.entry:
            self.card.setText(entry["card"])
            self.numbers["onset"].setValue(entry["onset"])
            self.numbers["steps"].setValue(entry["horizon"])
            self._match_needs()

    def _method_chosen(self, kind: str) -> None:
        if entry := self.methods[kind].entry:
            self.forms[kind].show_schema(entry["settings"])
            if kind == "attack":
                self._match_needs()
            else:
                self.aware.setVisible(entry["name"] != "none")

    def _live_changed(self) -> None:
        self.stop.setEnabled(self._live.busy)
        self.enabled.setEnabled(self._live.path is not None)


def _number(schema: dict[str, Any]) -> QSpinBox:
    limits = schema.get("anyOf", [schema])[0]
    box = QSpinBox(keyboardTracking=False, toolTip=schema["description"])
    box.setRange(limits["minimum"], limits["maximum"])
    box.setValue(schema["default"] or 0)
    box.editingFinished.connect(box.clearFocus)
    return box


def _folding(title: str, content: QWidget, shown: bool) -> tuple[QWidget, QWidget]:
    button = QToolButton(
        text=title, autoRaise=True, toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon
    )

    def fold(shown: bool) -> None:
        content.setHidden(not shown)
        button.setArrowType(Qt.ArrowType.DownArrow if shown else Qt.ArrowType.RightArrow)

    button.clicked.connect(lambda: fold(content.isHidden()))
    button.setIconSize(button.iconSize() / 2)
    button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    content.setParent(button)
    fold(shown)
    return button, content

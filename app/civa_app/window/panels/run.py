"""The form that starts a live episode, and the controls that intervene in it."""

from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QFormLayout,
    QInputDialog,
    QPushButton,
    QSpinBox,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from civa_app.window.forms import Choice, SchemaForm
from civa_app.window.live import Live
from civa_app.window.model import Model
from civa_app.window.panels.base import Panel, scrolling
from civa_app.window.theme import label
from civa_app.window.workers import Worker
from civa_engine.base.places import bundled_victims
from civa_engine.recording.episode_settings import EpisodeSettings
from civa_engine.threats.threat import Threat
from civa_engine.victims.dreamer.formats.official import describe_bundled
from civa_engine.victims.offers import EVERYTHING, lacking

_PYTHON = "Python files (*.py)"
_NUMBERS = {"eps": "eps", "onset": "Onset", "steps": "Horizon", "seed": "Seed"}


class RunPanel(Panel):
    def __init__(self, model: Model, live: Live, tasks: Worker) -> None:
        super().__init__(model)
        self._live, self._tasks = live, tasks
        self._followed = EpisodeSettings()
        """The settings of the recording on screen, for those that the form has no field for."""
        self.victim = Choice({"Run folder…": "", "Python file…": _PYTHON})
        self.methods = {kind: Choice({"Python file…": _PYTHON}) for kind in ("attack", "defence")}
        self.forms = {kind: SchemaForm() for kind in self.methods}
        schema = EpisodeSettings.model_json_schema()["properties"]
        self.numbers = {name: _number(schema[name]) for name in _NUMBERS}
        self.threat, self._threat_schema = (
            SchemaForm(),
            {name: schema[name] for name in Threat._fields},
        )
        self.threat.show_schema(self._threat_schema)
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
            choice.offer(_undescribed(schema[kind]["default"]), select=True)
        for entry in describe_bundled():
            self.victim.offer(entry, select=entry["name"] == schema["victim"]["default"])
        self.start.clicked.connect(self.run)
        self.stop.clicked.connect(live.stop)
        self.numbers["eps"].valueChanged.connect(lambda eps: live.change(eps=eps))
        self.enabled.clicked.connect(lambda on: live.change(enabled=on))
        live.changed.connect(self._live_changed)
        model.opened.connect(
            self._follow_recording
        )  # Even while folded away, since Ctrl+R still runs.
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
            | self.threat.changes()
            | self._unlisted()
        )

    def run(self) -> None:
        for box in self.numbers.values():
            box.interpretText()
        self._live.start(self.settings())
        self.enabled.setChecked(True)
        self.window().setFocus()

    def show_catalogue(self, catalogue: dict[str, Any]) -> None:
        for kind, choice in self.methods.items():
            values = self.forms[kind].changes()
            for entry in catalogue[kind]:
                choice.offer(entry)
            self.forms[kind].show_schema((choice.entry or {})["settings"], values)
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

    def _follow_recording(self) -> None:
        """Take the settings of the recording on screen. Its plugins do not run until it does."""
        if not self.model.tracks or self._live.path:
            return
        recording = self.model.main.recording
        self._followed = settings = recording.settings.but(victim=recording.victim)
        if settings.victim not in bundled_victims():
            header = recording.header
            entry = {"name": settings.victim, "task_given": settings.task, "offers": header.offers}
            facts = {
                "card": header.card.describe(),
                "onset": settings.onset,
                "horizon": settings.steps,
            }
            self.victim.offer(entry | facts)
        self.victim.select(settings.victim)
        for kind, values in (("attack", settings.options), ("defence", settings.defence_options)):
            choice, name = self.methods[kind], getattr(settings, kind)
            choice.offer(choice.entries.get(name, _undescribed(name)), select=True)
            self.forms[kind].show_schema(choice.entries[name]["settings"], values)
        for name, box in self.numbers.items():
            box.setValue(getattr(settings, name) or 0)
        self.threat.show_schema(self._threat_schema, settings.threat.facts())
        self.aware.setChecked(settings.aware)
        self.detect.setChecked(settings.detect)

    def _unlisted(self) -> dict[str, Any]:
        """Return the followed settings that have no field, while their victim and attack are chosen."""
        followed = self._followed
        if self.victim.currentData() != followed.victim:
            return {}
        same_attack = self.methods["attack"].currentData() == followed.attack
        names = {"classes", "floor", *(("surrogate", "until") if same_attack else ())}
        return followed.model_dump(include=names, exclude_none=True)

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
        summary = f"This attack {reason}." if reason else (attacks.entry or {}).get("summary", "")
        also = "".join(f" With {name} {value}." for name, value in self._unlisted().items())
        self.summary.setText(summary + also)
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
        inside = QVBoxLayout(page := QWidget())
        inside.setContentsMargins(0, 0, 2, 0)
        inside.addLayout(form)
        for widget in (
            self.summary,
            *_folding("Attack settings", self.forms["attack"]),
            *_folding("Threat", self.threat),
            *_folding("Victim's card", self.card),
        ):
            inside.addWidget(widget)
        inside.addStretch()
        self.body.addWidget(scrolling(page), 1)
        self.add_row(self.enabled, self.stop)
        self.body.addWidget(self.start)
        self.setFixedWidth(236)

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


def _undescribed(name: str) -> dict[str, Any]:
    return {"name": name, "summary": "", "settings": {}}


def _number(schema: dict[str, Any]) -> QSpinBox:
    limits = schema.get("anyOf", [schema])[0]
    box = QSpinBox(keyboardTracking=False, toolTip=schema["description"])
    box.setRange(limits["minimum"], limits["maximum"])
    box.setValue(schema["default"] or 0)
    box.editingFinished.connect(box.clearFocus)
    return box


def _folding(title: str, content: QWidget) -> tuple[QWidget, QWidget]:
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
    fold(False)
    return button, content

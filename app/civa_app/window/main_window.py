"""The main window: it lays the panels out, and carries out what the menus ask."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import platformdirs
from PySide6.QtCore import QSettings, QSize, Qt
from PySide6.QtGui import QCloseEvent, QContextMenuEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QMainWindow, QMenu

from civa_app.window.audit_dialogs import AuditDialog, NewAuditDialog
from civa_app.window.branch_dialog import BranchDialog
from civa_app.window.closing import Closing
from civa_app.window.export_dialog import ExportDialog
from civa_app.window.forms import CheckedDialog
from civa_app.window.hardening import Hardener
from civa_app.window.inquiries import Inquiries
from civa_app.window.layout import Layout, tabs
from civa_app.window.live import Live
from civa_app.window.menus import OF_A_STEP, TRANSPORT, Menus
from civa_app.window.model import Model
from civa_app.window.natural import Natural
from civa_app.window.new_study_dialog import NewStudyDialog
from civa_app.window.panels.base import Panel, button
from civa_app.window.panels.belief import BeliefPanel
from civa_app.window.panels.bookmarks import BookmarksPanel
from civa_app.window.panels.browser import BrowserPanel
from civa_app.window.panels.frames import FramesPanel
from civa_app.window.panels.headline import Headline
from civa_app.window.panels.layers import LayersPanel
from civa_app.window.panels.policy import PolicyPanel
from civa_app.window.panels.reels import FuturesPanel, MindsEyePanel
from civa_app.window.panels.run import RunPanel
from civa_app.window.panels.shifts import ShiftsPanel
from civa_app.window.panels.subspace import SubspacePanel
from civa_app.window.panels.verdict import VerdictPanel
from civa_app.window.pictures import add_picture_actions
from civa_app.window.status import Notice, Status
from civa_app.window.study_dialog import StudyDialog
from civa_app.window.theme import CHOICES, THEME
from civa_app.window.timeline.panel import Timeline
from civa_app.window.workers import Worker
from civa_app.worker import Child
from civa_engine.base.errors import plain_words
from civa_engine.base.plugins import is_file
from civa_engine.recording.commands import reproduce

FULL_SIZE = QSize(1440, 860)
_RECENT = 10


class MainWindow(QMainWindow):
    def __init__(self, *, attended: bool = True, engine: Child | None = None) -> None:
        """A window that nobody attends remembers nothing, and plays nothing unasked."""
        super().__init__()
        self.setWindowTitle("CIVA")
        self.setAcceptDrops(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.preferences = QSettings(
            str(platformdirs.user_config_path("civa") / "window.ini"), QSettings.Format.IniFormat
        )
        if attended and (theme := self.preferences.value("theme")) in CHOICES:
            THEME.choose(theme)
        self._attended, self._catalogued = attended, False
        self.model = model = Model(self)
        # So many, so that nothing long holds up anything short. Each starts on first use.
        self._workers = [Worker(self, engine), *(Worker(self) for _ in range(5))]
        self.player, self.twin, explainer, self.tasks, self.studies, self.dreamer = self._workers
        self.live, self.natural = Live(model, self.player), Natural(model, self.twin)
        # The natural episode leaves its worker warm.
        self.inquiries = Inquiries(model, (self.twin, explainer), self.tasks)
        self.notice, self.status = Notice(), Status(model, self._workers[:-1], self.tasks)
        self.setStatusBar(self.status)
        self.run_form = RunPanel(model, self.live, self.tasks)
        self.hardener = Hardener(model, self.run_form, explainer, self.studies)
        self._lay_out()

        for worker in self._workers[:-1]:
            worker.failed.connect(self.notice.say)
            worker.noticed.connect(self.notice.say)
        model.failed.connect(self.notice.say)
        model.layers_changed.connect(self._layers_changed)
        self.live.began.connect(lambda: self.natural.offer(trusted=True))
        self.inquiries.branched.connect(lambda: self.reveal("Layers"))
        self.hardener.finished.connect(lambda trial: self.open([trial]))
        self.browser.chosen.connect(lambda paths, beside: self.open(paths, beside=beside))
        self._closing = Closing(self, self.tasks)
        self.resize(FULL_SIZE.boundedTo(self.screen().availableSize()))
        self._usual_hook, sys.excepthook = sys.excepthook, self._report

    def appear(self) -> None:
        if remembered := self._attended and self.preferences.contains("splitters"):
            self.restoreGeometry(self.preferences.value("geometry"))
        self.show()
        self.reset_layout()
        if remembered:
            self._layout.restore(self.preferences.value("splitters"))
        self.setFocus()

    def reset_layout(self) -> None:
        self._layout.reset()

    def unfold_run_form(self, shown: bool) -> None:
        """Viewing needs no engine, so it starts only when the user turns to the form."""
        self.run_form.setVisible(shown)
        self.menus.actions["run form"].setChecked(shown)
        if shown:
            self.load_catalogue()

    def load_catalogue(self, then: Callable[[], object] = lambda: None) -> None:
        """Ask the engine for its attacks and its device. This is what first loads JAX."""

        def arrived(catalogue: dict[str, Any]) -> None:
            self._catalogued = True
            self.run_form.show_catalogue(catalogue)
            self.status.device.setText(f"JAX on the {catalogue['device']}  ")
            then()

        if self._catalogued:
            then()
        else:
            (self.tasks if self.live.busy else self.player).ask("catalogue", done=arrived)

    def open(self, paths: Sequence[Path], *, beside: bool = False) -> None:
        """Open whatever the paths are: recordings, a study, a victim's folder or a Python file."""
        first = paths[0]
        if (first / "audit.json").is_file():
            verdict = AuditDialog(self, first, self.tasks)
            verdict.chosen.connect(lambda paths, beside: self.open(paths, beside=beside))
            verdict.show()
        elif (first / "plan.json").is_file():
            self.tasks.ask("read_study", first, done=lambda tables: self._show_study(first, tables))
        elif first.is_dir() or first.suffix in (".pkl", ".safetensors", ".yaml", ".pt", ".ckpt"):
            self.run_form.add_victim(first)
            self.unfold_run_form(True)
        elif is_file(first.name):
            self.run_form.add_plugin(None, first)
            self.unfold_run_form(True)
        else:
            self.model.open(paths, beside=beside)
            self.natural.offer(trusted=False, play=self._attended)
        if self._attended:
            recent = dict.fromkeys([*(str(path.resolve()) for path in paths), *self.recent()])
            self.preferences.setValue("recent", list(recent)[:_RECENT])

    def recent(self) -> list[str]:
        saved: Any = self.preferences.value("recent", [], list)
        return [path for path in saved if Path(path).exists()]

    def reveal(self, panel: str) -> None:
        for group in (self.stage, self.lists):
            if (index := group.indexOf(self.panels[panel])) >= 0:
                group.setCurrentIndex(index)

    def ask_for_step(self) -> None:
        self.timeline.ask_for_step()

    def add_bookmark(self) -> None:
        self.reveal("Bookmarks")
        self.bookmarks.add()

    def spare(self) -> None:
        self.inquiries.branch(self._step_in_hand(), spare=1, to_event=True)

    def branch(self) -> None:
        step, attacks = self._step_in_hand(), self.run_form.methods["attack"].entries
        now = self.model.main.recording.settings_at(step)
        dialog = BranchDialog(self, step, now)
        self.load_catalogue(lambda: dialog.offer(attacks))
        dialog.accepted.connect(lambda: self.inquiries.branch(step, **dialog.asked()))
        dialog.open()

    def new_study(self) -> None:
        self.load_catalogue(lambda: self._ask_for("study", NewStudyDialog(self, self.run_form)))

    def new_audit(self) -> None:
        self._ask_for("audit", NewAuditDialog(self, self.run_form.settings()))

    def export(self) -> None:
        sources = [track.recording.path for track in self.model.shown]
        at = [self._step_in_hand(), *self.model.bookmarks]
        ExportDialog(self, sources, self.tasks, at).show()

    def copy_as_command(self) -> None:
        QApplication.clipboard().setText(
            reproduce([track.recording for track in self.model.shown], self.model.step)
        )
        self.status.showMessage("Copied the command that reproduces this view.", 3000)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        """A right click on time or on a row has already moved the playhead there."""
        under = self.childAt(event.pos())
        for panel in (x for x in self.findChildren(Panel) if under and x.isAncestorOf(under)):
            menu = QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            if self.model.tracks:
                menu.addAction(f"Step {self._step_in_hand()}").setEnabled(False)
                menu.addActions([self.menus.actions[name] for name in OF_A_STEP])
                menu.addSeparator()
            add_picture_actions(menu, panel)
            menu.popup(event.globalPos())

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        self.open(paths, beside=bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier))

    def quit(self) -> None:
        self._closing.now()

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.tasks.queue:
            event.ignore()
            self._closing.ask()
            return
        if self._attended and self.isVisible():
            self.preferences.setValue("geometry", self.saveGeometry())
            self.preferences.setValue("splitters", self._layout.state())
            self.preferences.setValue("theme", THEME.choice)
            self.preferences.sync()
        self.hide()
        self.model.close()
        for worker in self._workers:
            worker.close()
        sys.excepthook = self._usual_hook

    def _lay_out(self) -> None:
        model = self.model
        self.run_form.hide()
        self.frames, self.policy, self.shifts = (
            FramesPanel(model),
            PolicyPanel(model),
            ShiftsPanel(model),
        )
        self.bookmarks, self.browser = BookmarksPanel(model), BrowserPanel(model, self.tasks)
        stage: dict[str, Any] = {
            "Sees": self.frames,
            "Believes": MindsEyePanel(model, self.dreamer, moving=False),
            "Expects": MindsEyePanel(model, self.dreamer, moving=True),
            "Futures": FuturesPanel(model, self.dreamer, moving=True),
            "Critic": BeliefPanel(model),
            "Subspace": SubspacePanel(model),
        }
        lists: dict[str, Any] = {
            "Shifts": self.shifts,
            "Layers": LayersPanel(model),
            "Bookmarks": self.bookmarks,
            "Recordings": self.browser,
        }
        self.panels, self.stage, self.lists = stage | lists, tabs(stage), tabs(lists)
        self.menus = Menus(self, self, list(self.panels))
        self.buttons = {
            name: button(action)
            for name, action in self.menus.actions.items()
            if name not in ("branch", "bookmark")
        }
        self.buttons["run form"].setObjectName("primary")

        def buttons(*names: str) -> list[Any]:
            return [self.buttons[name] for name in names]

        self.headline = Headline(model, self.natural, buttons("natural", "hardened", "run form"))
        self.verdict = VerdictPanel(model, self.inquiries, buttons("explain", "spare", "export"))
        self.timeline = Timeline(model, buttons(*TRANSPORT))
        self._layout = Layout(
            top=[self.notice, self.headline],
            drawer=self.run_form,
            stage=self.stage,
            verdict=self.verdict,
            timeline=self.timeline,
            policy=self.policy,
            lists=self.lists,
        )
        self.setCentralWidget(self._layout)

    def _ask_for(self, job: str, dialog: CheckedDialog) -> None:
        def start() -> None:
            folder, words = dialog.asked()
            self.studies.ask(job, folder, words, done=self.open, title=folder.name)

        dialog.accepted.connect(start)
        dialog.open()

    def _step_in_hand(self) -> int:
        self.model.set_playing(False)
        return self.model.main.at(self.model.step)

    def _layers_changed(self) -> None:
        self.notice.remark(self.model.mismatch())
        names = [track.recording.path.name for track in self.model.tracks]
        self.setWindowTitle(" – ".join([*names[:1], "CIVA"]))
        if names and not self._catalogued:
            self.status.device.setText(
                f"Recorded on the {self.model.main.recording.header.provenance.get('device')}  "
            )

    def _show_study(self, folder: Path, tables: list[dict[str, Any]]) -> None:
        dialog = StudyDialog(self, folder, tables, self.tasks)
        dialog.chosen.connect(lambda paths, beside: self.open(paths, beside=beside))
        dialog.replay.connect(self.live.start)
        dialog.show()

    def _report(self, kind: type[BaseException], error: BaseException, trace: Any) -> None:
        """Qt hands every exception from a slot to this hook, so no handler needs its own `try`."""
        if (message := plain_words(error)) is None:
            self._usual_hook(kind, error, trace)
        self.notice.say(message or f"CIVA met a fault of its own: {error!r}")

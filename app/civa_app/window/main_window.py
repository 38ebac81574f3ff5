"""The main window: it lays the panels out, and carries out what the menus ask."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import platformdirs
from PySide6.QtCore import QSettings, QSize, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import (
    QApplication,
    QDockWidget,
    QMainWindow,
    QSplitter,
    QToolBar,
    QVBoxLayout,
    QWidget,
)

from civa_app.window.branch_dialog import BranchDialog
from civa_app.window.closing import Closing
from civa_app.window.export_dialog import ExportDialog
from civa_app.window.live import Live
from civa_app.window.menus import Menus
from civa_app.window.model import Model
from civa_app.window.panels.base import Panel
from civa_app.window.panels.belief import BeliefPanel
from civa_app.window.panels.bookmarks import BookmarksPanel
from civa_app.window.panels.browser import BrowserPanel
from civa_app.window.panels.frames import FramesPanel
from civa_app.window.panels.headline import Headline
from civa_app.window.panels.minds_eye import MindsEyePanel
from civa_app.window.panels.policy import PolicyPanel
from civa_app.window.panels.run import RunPanel
from civa_app.window.panels.shifts import ShiftsPanel
from civa_app.window.panels.subspace import SubspacePanel
from civa_app.window.panels.timeline import Timeline
from civa_app.window.panels.traces import DetectorsPanel, TracesPanel
from civa_app.window.status import Notice, Status
from civa_app.window.study_dialog import StudyDialog
from civa_app.window.workers import Worker
from civa_app.worker import Child
from civa_engine.base.errors import plain_words
from civa_engine.base.places import new_recording_path
from civa_engine.base.plugins import is_file
from civa_engine.recording.commands import reproduce
from civa_engine.recording.description import hashes_of

FULL_SIZE = QSize(1440, 860)
_RECENT = 10
_Area = Qt.DockWidgetArea


class MainWindow(QMainWindow):
    timeline: Timeline

    def __init__(self, *, remember: bool = True, engine: Child | None = None) -> None:
        super().__init__()
        self.setWindowTitle("CIVA")
        self.setAcceptDrops(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.model = model = Model(self)
        # Three, so that neither a live episode nor a long export holds up the mind's eye.
        self.player, self.tasks, self.dreamer = Worker(self, engine), Worker(self), Worker(self)
        self.live = Live(model, self.player)
        self.notice, self.status = Notice(), Status(self.player, self.tasks)
        self.setStatusBar(self.status)
        self.headline, self.frames, self.policy = (
            Headline(model),
            FramesPanel(model),
            PolicyPanel(model),
        )
        self.run_form, self.shifts = RunPanel(model, self.live, self.tasks), ShiftsPanel(model)
        self.bookmarks, self.browser = BookmarksPanel(model), BrowserPanel(model, self.tasks)
        self.traces, self.minds_eye = TracesPanel(model), MindsEyePanel(model, self.dreamer)
        self.docks: dict[str, QDockWidget] = {}
        self._lay_out()
        self.menus = Menus(self, self)
        self.timeline = Timeline(model, self.menus.transport)
        self._add_timeline()

        for source in (model, self.player, self.tasks):
            source.failed.connect(self.notice.say)
        for worker in (self.player, self.tasks):
            worker.noticed.connect(self.notice.say)
        model.opened.connect(self._opened)
        self._closing = Closing(self, self.tasks)
        self.browser.chosen.connect(lambda paths, beside: self.open(paths, beside=beside))
        self._catalogued, self._remember = False, remember
        QApplication.instance().focusChanged.connect(self._focused)  # type: ignore[union-attr]
        self.preferences = QSettings(
            str(platformdirs.user_config_path("civa") / "window.ini"), QSettings.Format.IniFormat
        )
        self.resize(FULL_SIZE.boundedTo(self.screen().availableSize()))
        self._first_layout: Any = None
        self._usual_hook, sys.excepthook = sys.excepthook, self._report

    def appear(self) -> None:
        self.show()
        self._size_docks()
        self._first_layout = self.saveState()
        if self._remember and self.preferences.contains("layout"):
            self.restoreGeometry(self.preferences.value("geometry"))
            self.restoreState(self.preferences.value("layout"))
        self.setFocus()

    def reset_layout(self) -> None:
        self.restoreState(self._first_layout)
        self._size_docks()

    def load_catalogue(self) -> None:
        """Ask the engine for its attacks and its device. This is what first loads JAX."""

        def arrived(catalogue: dict[str, Any]) -> None:
            self.run_form.show_catalogue(catalogue)
            self.status.device.setText(f"JAX on the {catalogue['device']}  ")

        if not self._catalogued:
            self._catalogued = True
            self.player.ask("catalogue", done=arrived)

    def open(self, paths: Sequence[Path], *, beside: bool = False) -> None:
        """Open whatever the paths are: recordings, a study, a victim's folder or a Python file."""
        first = paths[0]
        if (first / "plan.json").is_file():
            self.tasks.ask("read_study", first, done=lambda tables: self._show_study(first, tables))
        elif first.is_dir() or first.suffix in (".pkl", ".safetensors", ".yaml", ".pt", ".ckpt"):
            self.run_form.add_victim(first)
            self.load_catalogue()
            self.reveal("Run")
        elif is_file(first.name):
            self.run_form.add_plugin(None, first)
            self.load_catalogue()
        else:
            self.model.open(paths, beside=beside)
        if self._remember:
            recent = dict.fromkeys([*(str(path.resolve()) for path in paths), *self.recent()])
            self.preferences.setValue("recent", list(recent)[:_RECENT])

    def recent(self) -> list[str]:
        saved: Any = self.preferences.value("recent", [], list)
        return [path for path in saved if Path(path).exists()]

    def reveal(self, dock: str) -> None:
        self.docks[dock].show()
        self.docks[dock].raise_()

    def add_bookmark(self) -> None:
        self.reveal("Bookmarks")
        self.bookmarks.add()

    def branch(self) -> None:
        self.model.set_playing(False)
        self.load_catalogue()
        recording, step = self.model.main.recording, self.model.main.at(self.model.step)
        dialog = BranchDialog(
            self, step, recording.settings_at(step), self.run_form.methods["attack"].entries
        )

        def arrived(answer: tuple[Path, str]) -> None:
            self.model.open([answer[0]], beside=True)
            self.notice.say(answer[1])

        def ask() -> None:
            path = new_recording_path(f"{recording.settings.file_stem()}-branch{step}")
            self.tasks.ask(
                "branch",
                recording.path,
                step,
                dialog.changes(),
                dialog.repeats.value(),
                path,
                done=arrived,
                title=f"the branch at {step}",
            )

        dialog.accepted.connect(ask)
        dialog.open()

    def compare_with_natural(self) -> None:
        recording = self.model.main.recording
        natural, hashes = recording.settings.natural(), hashes_of(recording.header.provenance)
        self.tasks.ask(
            "record",
            natural,
            hashes,
            new_recording_path(natural.file_stem()),
            done=lambda path: self.model.open([path], beside=True),
            title="the natural episode",
        )

    def export(self) -> None:
        ExportDialog(self, [track.recording.path for track in self.model.tracks], self.tasks).show()

    def copy_as_command(self) -> None:
        QApplication.clipboard().setText(
            reproduce([track.recording for track in self.model.tracks], self.model.step)
        )
        self.status.showMessage("Copied the command that reproduces this view.", 3000)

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
        if self._remember and self.isVisible():
            self.preferences.setValue("geometry", self.saveGeometry())
            self.preferences.setValue("layout", self.saveState())
            self.preferences.sync()
        self.hide()
        self.model.close()
        for worker in (self.player, self.tasks, self.dreamer):
            worker.close()
        sys.excepthook = self._usual_hook

    def _lay_out(self) -> None:
        model, splitter = self.model, QSplitter(childrenCollapsible=False)
        for stretch, panel in ((1, self.frames), (0, self.policy)):
            splitter.addWidget(panel)
            splitter.setStretchFactor(splitter.count() - 1, stretch)
        splitter.setSizes([700, 270])
        layout = QVBoxLayout(centre := QWidget())
        layout.setContentsMargins(0, 4, 0, 0)
        for widget in (self.notice, self.headline, splitter):
            layout.addWidget(widget, widget is splitter)
        self.setCentralWidget(centre)
        self.setCorner(Qt.Corner.BottomLeftCorner, _Area.LeftDockWidgetArea)
        self._dock(_Area.LeftDockWidgetArea, {"Run": self.run_form})
        over_time = {
            "Traces": self.traces,
            "Mind's eye": self.minds_eye,
            "Belief": BeliefPanel(model),
            "Subspace": SubspacePanel(model),
            "Detectors": DetectorsPanel(model),
        }
        self._dock(_Area.BottomDockWidgetArea, over_time)
        self._dock(
            _Area.BottomDockWidgetArea,
            {"Shifts": self.shifts, "Bookmarks": self.bookmarks, "Recordings": self.browser},
        )

    def _dock(self, area: Qt.DockWidgetArea, panels: dict[str, Any]) -> None:
        first = None
        for title, panel in panels.items():
            self.docks[title] = dock = QDockWidget(title, self)
            dock.setObjectName(title)
            dock.setWidget(panel)
            assert isinstance(panel, Panel)
            panel.shown = first is None
            dock.visibilityChanged.connect(panel.set_shown)
            self.tabifyDockWidget(first, dock) if first else self.addDockWidget(area, dock)
            first = first or dock
        self.docks[next(iter(panels))].raise_()

    def _add_timeline(self) -> None:
        bar = QToolBar("Timeline", movable=False)
        bar.setObjectName("Timeline")
        bar.toggleViewAction().setVisible(False)
        bar.addWidget(self.timeline)
        self.addToolBar(Qt.ToolBarArea.BottomToolBarArea, bar)

    def _size_docks(self) -> None:
        run, traces, shifts = (self.docks[name] for name in ("Run", "Traces", "Shifts"))
        self.resizeDocks(
            [run, shifts, traces], [220, 400, self.width() - 632], Qt.Orientation.Horizontal
        )
        self.resizeDocks([traces], [int(self.height() * 0.36)], Qt.Orientation.Vertical)

    def _focused(self, _: QWidget | None, widget: QWidget | None) -> None:
        # Viewing needs no engine, so it starts only when the user turns to the form.
        if widget and self._first_layout and self.run_form.isAncestorOf(widget):
            self.load_catalogue()

    def _opened(self) -> None:
        self.notice.remark(self.model.mismatch())
        names = [track.recording.path.name for track in self.model.tracks]
        self.setWindowTitle(" – ".join([*names[:1], "CIVA"]))
        if names and not self._catalogued:
            self.status.device.setText(
                f"Recorded on the {self.model.main.recording.header.provenance.get('device')}  "
            )

    def _show_study(self, folder: Path, tables: list[dict[str, Any]]) -> None:
        dialog = StudyDialog(self, folder, tables, self.tasks)
        dialog.chosen.connect(lambda paths, beside: self.model.open(paths, beside=beside))
        dialog.replay.connect(self.live.start)
        dialog.show()

    def _report(self, kind: type[BaseException], error: BaseException, trace: Any) -> None:
        """Qt hands every exception from a slot to this hook, so no handler needs its own `try`."""
        if (message := plain_words(error)) is None:
            self._usual_hook(kind, error, trace)
        self.notice.say(message or f"CIVA met a fault of its own: {error!r}")

"""The menus and their shortcuts."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Protocol

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QDockWidget, QFileDialog, QMainWindow, QMenu, QMessageBox

from civa_app.window.live import Live
from civa_app.window.model import Model
from civa_app.window.panels.run import RunPanel
from civa_app.window.panels.timeline import Timeline
from civa_app.window.theme import MEANINGS, icon
from civa_engine.base.places import bundled_victims, recordings_folder
from civa_engine.figures.palette import SHIFT


class Commands(Protocol):
    """What the menus ask of the window."""

    model: Model
    live: Live
    run_form: RunPanel
    timeline: Timeline
    docks: dict[str, QDockWidget]

    def open(self, paths: Sequence[Path], *, beside: bool = False) -> None: ...
    def recent(self) -> list[str]: ...
    def reveal(self, dock: str) -> None: ...
    def reset_layout(self) -> None: ...
    def add_bookmark(self) -> None: ...
    def branch(self) -> None: ...
    def compare_with_natural(self) -> None: ...
    def export(self) -> None: ...
    def copy_as_command(self) -> None: ...


class Menus:
    def __init__(self, frame: QMainWindow, window: Commands) -> None:
        self._frame, self._window, model = frame, window, window.model
        self._need_recording: list[QAction] = []
        self._file_menu(frame.menuBar().addMenu("&File"))
        self._episode_menu(frame.menuBar().addMenu("&Episode"))
        self.transport = self._go_menu(frame.menuBar().addMenu("&Go"))
        view = frame.menuBar().addMenu("&View")
        for number, name in enumerate(window.docks, 1):
            self._add(view, name, f"Ctrl+{number}", partial(window.reveal, name))
        view.addSeparator()
        self._add(view, "Reset layout", "Ctrl+0", window.reset_layout)
        self._add(frame.menuBar().addMenu("&Help"), "The views", "F1", self._explain)
        model.opened.connect(self._enable)
        self._enable()

    def _file_menu(self, menu: QMenu) -> None:
        window = self._window
        self._add(
            menu, "Open recordings…", "Ctrl+O", partial(self._choose_recordings, beside=False)
        )
        self._add(
            menu, "Compare with…", "Ctrl+Shift+O", partial(self._choose_recordings, beside=True)
        )
        self._add(menu, "Open run folder or study…", "Ctrl+D", self._choose_folder)
        recent = menu.addMenu("Open recent")
        recent.aboutToShow.connect(
            lambda: self._list(recent, {path: Path(path) for path in window.recent()})
        )
        self._list(
            menu.addMenu("Open sample"),
            {x.name: x / "sample.h5" for x in bundled_victims().values()},
        )
        menu.addSeparator()
        self._add(menu, "Export…", "Ctrl+E", window.export, needs_recording=True)
        self._add(
            menu, "Copy as command", "Ctrl+Shift+C", window.copy_as_command, needs_recording=True
        )
        menu.addSeparator()
        self._add(menu, "Quit", "Ctrl+Q", self._frame.close)

    def _episode_menu(self, menu: QMenu) -> None:
        window, model = self._window, self._window.model
        self._add(menu, "Run", "Ctrl+R", window.run_form.start.click)
        self._add(menu, "Stop", "Ctrl+.", window.live.stop)
        self._add(menu, "Switch the attack on or off", "A", window.run_form.enabled.click)
        menu.addSeparator()
        add = partial(self._add, menu, needs_recording=True)
        add("Bookmark this step", "B", window.add_bookmark)
        add("Branch from here…", "Ctrl+B", window.branch)
        add("Compare with the natural episode", "Ctrl+N", window.compare_with_natural).setToolTip(
            MEANINGS["natural"]
        )
        add(
            "Follow the next recording",
            "Ctrl+Tab",
            lambda: model.keep_only([*model.tracks[1:], model.main]),
        )
        add("Close the other recordings", "Ctrl+W", lambda: model.keep_only([model.main]))
        menu.setToolTipsVisible(True)

    def _go_menu(self, menu: QMenu) -> list[QAction]:
        window, model = self._window, self._window.model
        add = partial(self._add, menu, needs_recording=True)
        transport = {
            "previous shift": add(
                "Previous shift", "P", partial(model.go_to_shift, forwards=False)
            ),
            "previous": add("Previous step", "Left", partial(model.nudge, -1)),
            "play": add("Play or pause", "Space", lambda: model.set_playing(not model.playing)),
            "next": add("Next step", "Right", partial(model.nudge, 1)),
            "next shift": add("Next shift", "N", partial(model.go_to_shift, forwards=True)),
        }
        for name, action in transport.items():
            action.setIcon(icon(name, SHIFT) if "shift" in name else icon(name))
            action.setToolTip(f"{action.text()} ({action.shortcut().toString()})")
        model.playing_changed.connect(
            lambda: transport["play"].setIcon(icon("pause" if model.playing else "play"))
        )
        menu.addSeparator()
        add("Ten steps back", "Shift+Left", partial(model.nudge, -10))
        add("Ten steps on", "Shift+Right", partial(model.nudge, 10))
        add("First step", "Home", partial(model.seek, 0))
        add("Last step", "End", lambda: model.seek(model.steps))
        add("Go to step", "G", lambda: window.timeline.ask_for_step())
        return list(transport.values())

    def _add(
        self,
        menu: QMenu,
        text: str,
        keys: str,
        do: Callable[[], object],
        needs_recording: bool = False,
    ) -> QAction:
        action = menu.addAction(text)
        action.setShortcut(QKeySequence(keys))
        action.triggered.connect(lambda: do())
        if needs_recording:
            self._need_recording.append(action)
        return action

    def _list(self, menu: QMenu, paths: dict[str, Path]) -> None:
        menu.clear()
        for name, path in paths.items():
            self._add(menu, name.replace("&", "&&"), "", partial(self._window.open, [path]))

    def _enable(self) -> None:
        for action in self._need_recording:
            action.setEnabled(bool(self._window.model.tracks))

    def _choose_recordings(self, *, beside: bool) -> None:
        paths, _ = QFileDialog.getOpenFileNames(
            self._frame, dir=str(recordings_folder()), filter="Recordings (*.h5 *.hdf5)"
        )
        if paths:
            self._window.open(list(map(Path, paths)), beside=beside)

    def _choose_folder(self) -> None:
        if path := QFileDialog.getExistingDirectory(self._frame):
            self._window.open([Path(path)])

    def _explain(self) -> None:
        text = "".join(
            f"<p><b>{name.capitalize()}.</b> {meaning}</p>" for name, meaning in MEANINGS.items()
        )
        QMessageBox.information(self._frame, "The views", text)

"""The menus and their shortcuts."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Protocol

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QFileDialog, QMainWindow, QMenu, QMessageBox

from civa_app.window.hardening import Hardener
from civa_app.window.inquiries import Inquiries
from civa_app.window.live import Live
from civa_app.window.model import Model
from civa_app.window.natural import Natural
from civa_app.window.panels.run import RunPanel
from civa_app.window.theme import CHOICES, MEANINGS, THEME, icon
from civa_engine.base.places import bundled_victims, recordings_folder

TRANSPORT = ("skip back", "previous", "play", "next", "skip on")
"""The actions that have icons of these names."""
OF_A_STEP = ("explain", "spare", "branch", "bookmark", "export")


class Commands(Protocol):
    """What the menus ask of the window."""

    model: Model
    live: Live
    natural: Natural
    inquiries: Inquiries
    hardener: Hardener
    run_form: RunPanel

    def open(self, paths: Sequence[Path], *, beside: bool = False) -> None: ...
    def recent(self) -> list[str]: ...
    def reveal(self, panel: str) -> None: ...
    def unfold_run_form(self, shown: bool) -> None: ...
    def reset_layout(self) -> None: ...
    def ask_for_step(self) -> None: ...
    def add_bookmark(self) -> None: ...
    def spare(self) -> None: ...
    def branch(self) -> None: ...
    def new_study(self) -> None: ...
    def new_audit(self) -> None: ...
    def export(self) -> None: ...
    def copy_as_command(self) -> None: ...


class Menus(QObject):
    def __init__(self, frame: QMainWindow, window: Commands, panels: Sequence[str]) -> None:
        super().__init__(frame)
        self._frame, self._window = frame, window
        self.actions: dict[str, QAction] = {}
        """Those that are also buttons, or in the menu of a right click."""
        self._need_recording: list[QAction] = []
        self._file_menu(frame.menuBar().addMenu("&File"))
        self._episode_menu(frame.menuBar().addMenu("&Episode"))
        self._go_menu(frame.menuBar().addMenu("&Go"))
        self._view_menu(frame.menuBar().addMenu("&View"), panels)
        self._add(frame.menuBar().addMenu("&Help"), "The views", "F1", self._explain_views)
        for signal in (window.model.layers_changed, window.model.playing_changed, THEME.changed):
            signal.connect(self._update)
        window.natural.changed.connect(self._update)
        self._update()

    def _file_menu(self, menu: QMenu) -> None:
        window = self._window
        self._add(
            menu, "Open recordings…", "Ctrl+O", partial(self._choose_recordings, beside=False)
        )
        self._add(
            menu, "Compare with…", "Ctrl+Shift+O", partial(self._choose_recordings, beside=True)
        )
        self._add(menu, "Open run folder, study or audit…", "Ctrl+D", self._choose_folder)
        recent = menu.addMenu("Open recent")
        recent.aboutToShow.connect(
            lambda: self._list(recent, {path: Path(path) for path in window.recent()})
        )
        self._list(
            menu.addMenu("Open sample"),
            {x.name: x / "sample.h5" for x in bundled_victims().values()},
        )
        menu.addSeparator()
        self._add(menu, "New study…", "Ctrl+Shift+R", window.new_study)
        self._add(menu, "New audit…", "Ctrl+Shift+A", window.new_audit)
        self._add(
            menu,
            "Harden the victim…",
            "Ctrl+Shift+H",
            lambda: window.hardener.ask(window.run_form.settings()),
        )
        export = self._add(menu, "Export…", "Ctrl+E", window.export, needs_recording=True)
        self._name("export", export, "Export figure", "Export this decision, or anything else")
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
        self._name(
            "explain", add("Explain", "E", window.inquiries.explain), "", "Find the step to blame"
        )
        self._name(
            "spare",
            add("Spare this step", "S", window.spare),
            "",
            "Branch, with only this step unattacked",
        )
        self._name("branch", add("Branch from here…", "Ctrl+B", window.branch))
        self._name("bookmark", add("Bookmark this step", "B", window.add_bookmark))
        menu.addSeparator()
        natural = add("Show the natural episode", "Ctrl+N", window.natural.toggle)
        natural.setCheckable(True)
        self._name("natural", natural, "Natural", MEANINGS["natural"])
        hardened = add("Show it on the hardened victim", "H", window.hardener.compare)
        self._name(
            "hardened", hardened, "Hardened", "Play this episode again on the hardened victim"
        )
        add(
            "Follow the next recording",
            "Ctrl+Tab",
            lambda: model.keep_only([*model.tracks[1:], model.main]),
        )
        add("Close the other recordings", "Ctrl+W", lambda: model.keep_only([model.main]))

    def _go_menu(self, menu: QMenu) -> None:
        window, model = self._window, self._window.model
        add = partial(self._add, menu, needs_recording=True)

        def both_ways(what: str, keys: str, stops: Callable[[], Sequence[int]]) -> list[QAction]:
            def skip(forwards: bool) -> None:
                model.skip(stops(), forwards=forwards)

            sides = zip(("Previous", "Next"), keys.split(), (False, True), strict=True)
            return [add(f"{side} {what}", key, partial(skip, way)) for side, key, way in sides]

        self._name(
            "play", add("Play or pause", "Space", lambda: model.set_playing(not model.playing))
        )
        self._name("previous", add("Previous step", "Left", partial(model.nudge, -1)))
        self._name("next", add("Next step", "Right", partial(model.nudge, 1)))
        add("Ten steps back", "Shift+Left", partial(model.nudge, -10))
        add("Ten steps on", "Shift+Right", partial(model.nudge, 10))
        menu.addSeparator()
        back, on = both_ways("step that matters", "P N", model.what_matters)
        self._name("skip back", back)
        self._name("skip on", on)
        both_ways("shift", "Shift+P Shift+N", lambda: model.decisions().first.tolist())
        both_ways("event", "[ ]", lambda: [event.step for event in model.main.events()])
        menu.addSeparator()
        add("First step", "Home", partial(model.seek, 0))
        add("Last step", "End", lambda: model.seek(model.steps))
        add("Go to step", "G", window.ask_for_step)

    def _view_menu(self, menu: QMenu, panels: Sequence[str]) -> None:
        window, model = self._window, self._window.model
        form = self._add(menu, "Run form", "R", lambda: window.unfold_run_form(form.isChecked()))
        form.setCheckable(True)
        self._name("run form", form, "Run…", "Choose what to play")
        for number, name in enumerate(panels, 1):
            self._add(menu, name, f"Ctrl+{number % 10}", partial(window.reveal, name))
        menu.addSeparator()

        def count_shifts() -> None:
            model.count_shifts("shadow" if shadow.isChecked() else "clean", every=every.isChecked())

        shadow = self._add(menu, "Compare with the shadow view", "", count_shifts)
        every = self._add(menu, "List shifts that changed nothing played", "", count_shifts)
        for action in (shadow, every):
            action.setCheckable(True)
        themes, group = menu.addMenu("Theme"), QActionGroup(menu)
        for choice in CHOICES:
            group.addAction(self._add(themes, choice, "", partial(THEME.choose, choice)))
            group.actions()[-1].setCheckable(True)
            group.actions()[-1].setChecked(choice == THEME.choice)
        self._add(menu, "Reset layout", "", window.reset_layout)

    def _name(self, name: str, action: QAction, on_button: str = "", about: str = "") -> None:
        self.actions[name] = action
        action.setIconText(on_button)
        action.setToolTip(f"{about or action.text()} ({action.shortcut().toString()})")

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

    def _update(self) -> None:
        model, actions = self._window.model, self.actions
        for action in self._need_recording:
            action.setEnabled(bool(model.tracks))
        for name in TRANSPORT:
            actions[name].setIcon(icon("pause" if name == "play" and model.playing else name))
        actions["natural"].setChecked(model.natural in model.shown)
        actions["natural"].setEnabled(
            bool(model.tracks) and not model.main.recording.description.natural
        )

    def _choose_recordings(self, *, beside: bool) -> None:
        paths, _ = QFileDialog.getOpenFileNames(
            self._frame, dir=str(recordings_folder()), filter="Recordings (*.h5 *.hdf5)"
        )
        if paths:
            self._window.open(list(map(Path, paths)), beside=beside)

    def _choose_folder(self) -> None:
        if path := QFileDialog.getExistingDirectory(self._frame):
            self._window.open([Path(path)])

    def _explain_views(self) -> None:
        text = "".join(
            f"<p><b>{name.capitalize()}.</b> {meaning}</p>" for name, meaning in MEANINGS.items()
        )
        QMessageBox.information(self._frame, "The views", text)

"""Hardening a victim, and playing the episode in hand again on the hardened one."""

from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from civa_app.window.forms import CheckedDialog, SchemaForm
from civa_app.window.model import Model
from civa_app.window.panels.run import RunPanel
from civa_app.window.workers import Worker
from civa_engine.base.errors import CivaError
from civa_engine.base.places import new_recording_path
from civa_engine.base.plugins import is_file
from civa_engine.recording.episode_settings import EpisodeSettings
from civa_engine.training.hardening.recipe import TRIAL, Hardening
from civa_engine.victims.dreamer.formats.official import find_folder
from civa_engine.victims.names import Hints


class HardenDialog(CheckedDialog):
    def __init__(self, parent: QWidget, chosen: EpisodeSettings) -> None:
        super().__init__(parent, "hardened victim")
        self.setMinimumWidth(460)
        self._chosen, self.more = chosen, SchemaForm()
        declared = Hardening.model_json_schema()["properties"]
        fields = {name: declared[name] for name in ("eps", "updates", "steps", "trial_seeds")}
        self.more.show_schema(fields, {"eps": chosen.eps} if chosen.eps else {})
        about = (
            f"Teach a copy of {Path(chosen.victim).name} to believe of an attacked frame what it believes "
            "of the clean one. It runs in the background, for about ten minutes with a small victim."
        )
        self.show_rows(about, self.more)

    def asked(self) -> tuple[Path, dict[str, Any]]:
        """Return the folder, and the words for `civa.harden`."""
        Hardening.parse(words := self.more.changes())
        return self.path(), words | self._chosen.model_dump(include={"victim", *Hints._fields})


class Hardener(QObject):
    finished = Signal(Path)
    """With the study of the victim before and after."""

    def __init__(self, model: Model, form: RunPanel, player: Worker, trainer: Worker) -> None:
        super().__init__(model)
        self._model, self._form, self._player, self._trainer = model, form, player, trainer
        self._wanted: Path | None = None
        self._played: dict[tuple[str, str], Path] = {}
        """By the original's id and the hardened victim."""
        player.told.connect(self._arrived)
        model.opened.connect(self._forget)

    def compare(self) -> None:
        """Show or hide the episode in hand on its victim's hardened heir, or offer to make one."""
        model, recording = self._model, self._model.main.recording
        if not (heir := self._heir()):
            if hardened := recording.header.card.hardened:
                raise CivaError(f"This victim is hardened already, from {hardened.parent}.")
            self.ask(recording.settings.but(victim=recording.victim))
            return
        known = self._played.get(pair := (recording.header.id, heir))
        if track := next((x for x in model.tracks if x.recording.path == known), None):
            model.set_shown(track, not track.shown)
        elif not (self._wanted and self._player.has("play_again")):
            stem = recording.settings.but(victim=heir).file_stem()
            self._wanted = self._played[pair] = new_recording_path(stem)
            self._player.ask("play_again", recording.path, heir, self._wanted)

    def ask(self, chosen: EpisodeSettings) -> None:
        if is_file(chosen.victim):
            raise CivaError("Only a DreamerV3 checkpoint can be hardened, and not an agent's file.")

        def start() -> None:
            folder, words = dialog.asked()
            self._trainer.ask("harden", folder, words, done=self._made, title=folder.name)

        dialog = HardenDialog(self._form.window(), chosen)
        dialog.accepted.connect(start)
        dialog.open()

    def _heir(self) -> str | None:
        """Return the victim last offered in the Run form that was hardened from the one in hand."""
        digest = self._model.main.recording.header.provenance.get("victim")
        heirs = [
            x for x, entry in self._form.victim.entries.items() if entry.get("parent") == digest
        ]
        return heirs[-1] if digest and heirs else None

    def _made(self, paths: list[Path]) -> None:
        self._form.victim.offer(entry := find_folder(paths[0]).describe(), select=True)
        if self._model.tracks and self._heir() == entry["name"]:
            self.compare()
        if (paths[0] / TRIAL).exists():
            self.finished.emit(paths[0] / TRIAL)

    def _arrived(self, news: object) -> None:
        if self._wanted and news == self._wanted:
            path, self._wanted = self._wanted, None
            self._model.open([path], beside=True)

    def _forget(self) -> None:
        self._wanted = None
        if all(track.recording.path not in self._played.values() for track in self._model.tracks):
            self._player.drop("play_again")

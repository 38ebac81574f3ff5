"""An episode being recorded. The window, the command line, studies and branches all use it."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from civa_engine.base.errors import CivaError
from civa_engine.base.files import output_path
from civa_engine.base.notices import notice
from civa_engine.base.progress import Progress, silent
from civa_engine.episode.fits import FitStore
from civa_engine.episode.random_play import random_return
from civa_engine.episode.setup import Setup
from civa_engine.games import Action, Game, make_game
from civa_engine.games.events import any_decisive
from civa_engine.recording.episode_settings import EpisodeSettings
from civa_engine.recording.format import GameInfo, Header
from civa_engine.recording.reader import Recording
from civa_engine.recording.step import Step
from civa_engine.recording.writer import Writer, claim


class Session:
    def __init__(self, setup: Setup, game: Game, store: FitStore, progress: Progress) -> None:
        fit, calibration = setup.fit(store), setup.calibration(store)
        progress("Compiling", 0, 0)
        self.episode = setup.episode(game, fit.arrays)
        self._warm_up()
        victim = setup.victim
        self.header = Header(
            id=uuid.uuid4().hex,
            settings=setup.settings,
            provenance=setup.provenance(game, fit),
            game=GameInfo(
                task=victim.game.task,
                action_names=game.actions.names,
                discrete=game.actions.discrete,
                effects=game.actions.effects,
                step_seconds=game.step_seconds,
                discount=victim.network.discount,
                events=game.events,
            ),
            card=victim.card,
            offers=victim.network.offers,
        )
        self.extras = {f"fit/{name}": x for name, x in setup.attack.shown_fit(fit.arrays).items()}
        self.extras |= {f"calibration/{name}": x for name, x in calibration.arrays.items()}
        self.inputs = setup.inputs
        self.actions: list[Action] = []
        self.attacked = False
        self.to_event = False
        """Whether `play` stops at the next decisive event."""
        self.writer: Writer

    @contextmanager
    def recording(
        self, path: Path, *, force: bool = False, compress: bool = True
    ) -> Iterator[None]:
        """Record to `path` within the block. However it is left, the file is whole and says why.

        A file that was there stays until the episode has been played out. Meanwhile, or if it
        never is, the new steps lie beside it.
        """
        if not output_path(path, force=force, inputs=self.inputs).exists():
            with self._writing(path, compress):
                yield
            return
        draft = path.with_stem(f"{path.stem}-unfinished-{self.header.id[:6]}")
        with claim(path):
            with self._writing(draft, compress):
                yield
            if self.episode.ended or self.to_event:
                draft.replace(path)

    @contextmanager
    def _writing(self, path: Path, compress: bool) -> Iterator[None]:
        self.writer = Writer(path, self.header, self.extras, force=False)
        ended, random_return = "error", None
        try:
            yield
            ended = self.episode.ended or "stopped"
            random_return = self._random_return()
        except KeyboardInterrupt:
            ended = self.episode.ended or "stopped"
            raise
        finally:
            self.writer.close(ended, compress=compress, random_return=random_return)

    def step(self) -> Step:
        step = self.episode.step()
        self.writer.append(step)
        self.actions.append(step.views["action"][0])
        self.attacked |= step.active
        return step

    def change(self, changes: Mapping[str, Any]) -> None:
        """From the next step on, use another `eps`, `enabled`, `onset`, `until` or `luck`."""
        self.episode.settings = settings = self.episode.settings.but(**changes)
        self.writer.note_change(settings.model_dump(include=set(changes)))

    def play(
        self, progress: Progress, later: Mapping[int, Mapping[str, Any]] | None = None
    ) -> None:
        """Play to the end, making each of the `later` changes at its step."""
        episode = self.episode
        while not episode.ended:
            if later and episode.index in later:
                self.change(later[episode.index])
            if any_decisive(self.step().events) and self.to_event:
                return
            progress("Playing", episode.index, episode.settings.steps or 0)

    def record(
        self,
        path: Path,
        *,
        force: bool,
        progress: Progress,
        after: Recording | None = None,
        later: Mapping[int, Mapping[str, Any]] | None = None,
    ) -> None:
        """Play to the end into `path`. The steps so far, if there are any, are those of `after`."""
        with self.recording(path, force=force):
            if after:
                self.writer.copy(after, done := self.episode.index)
                self.actions = list(after["action"][:done])
                self.attacked = bool(after["active"][:done].any())
            try:
                self.play(progress, later)
            except CivaError as error:
                kept = f" The first {self.writer.steps} steps are in {self.writer.path}."
                raise CivaError(f"{error}{kept if self.writer.steps else ''}") from error

    def _random_return(self) -> float | None:
        episode, settings = self.episode, self.header.settings
        if not episode.ended or self.attacked or episode.settings.attack != "none":
            return None
        opening = self.actions[: settings.onset]
        return random_return(episode.game, episode.seed, opening, settings.steps or 0)

    def _warm_up(self) -> None:
        """Compile now, so that the onset does not stall and its time is a true one."""
        episode = self.episode
        frame = np.zeros(episode.minds[0].victim.game.frame_shape, np.uint8)
        if episode.attacker.attack.compiled and episode.settings.attack != "none":
            # A fault will show again at the onset, with the steps before it safely recorded.
            with suppress(CivaError):
                episode.attacker.perturb(frame, episode.past, 0, episode.moment)
            episode.attacker.rest()


@contextmanager
def open_session(
    settings: EpisodeSettings | Setup, progress: Progress = silent, fits: Path | None = None
) -> Iterator[Session]:
    """Load, fit and compile whatever the settings need. `fits` replaces the user's cache of fits."""
    setup = settings if isinstance(settings, Setup) else Setup(settings)
    for doubt in setup.notices:
        notice(doubt)
    progress("Starting the game", 0, 0)
    with closing(make_game(setup.victim.game)) as game:
        yield Session(setup, game, FitStore(progress, fits), progress)


def record(setup: Setup, path: Path, *, force: bool = False, progress: Progress = silent) -> None:
    """Play one episode into a recording."""
    if setup.settings.attack != "none":
        setup.settings.require_attacked_step()
    output_path(path, force=force, inputs=setup.inputs)  # Before a fit can take minutes.
    with open_session(setup, progress) as session:
        session.record(path, force=force, progress=progress)

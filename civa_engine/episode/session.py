"""An episode being recorded. The window, the command line, studies and branches all use it."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from civa_engine.episode.fits import FitStore
from civa_engine.episode.setup import Setup
from civa_engine.episode_settings import EpisodeSettings
from civa_engine.errors import CivaError
from civa_engine.games import Game, make_game
from civa_engine.progress import Progress, silent
from civa_engine.recording.format import GameInfo, Header
from civa_engine.recording.step import Step
from civa_engine.recording.writer import Writer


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
                discount=victim.blueprint.agent.discount,
            ),
            card=victim.card,
        )
        self.extras = {f"fit/{name}": x for name, x in setup.attack.exhibits(fit.arrays).items()}
        self.extras |= {f"calibration/{name}": x for name, x in calibration.arrays.items()}
        self.writer: Writer

    @contextmanager
    def recording(
        self, path: Path, *, force: bool = False, compress: bool = True
    ) -> Iterator[None]:
        """Record to `path` within the block. However it is left, the file is whole and says why."""
        self.writer = Writer(path, self.header, self.extras, force=force)
        ended = "error"
        try:
            yield
            ended = self.episode.ended or "stopped"
        except KeyboardInterrupt:
            ended = "stopped"
            raise
        finally:
            self.writer.close(ended, compress=compress)

    def step(self) -> Step:
        step = self.episode.step()
        self.writer.append(step)
        return step

    def change(self, changes: Mapping[str, Any]) -> None:
        """From the next step on, use another `eps`, `enabled`, `onset`, `until` or `luck`."""
        self.episode.settings = settings = self.episode.settings.but(**changes)
        self.writer.note_change(
            {"step": self.episode.index} | settings.model_dump(include=set(changes))
        )

    def play(
        self, progress: Progress, later: Mapping[int, Mapping[str, Any]] | None = None
    ) -> None:
        """Play to the end, making each of the `later` changes at its step."""
        episode = self.episode
        while not episode.ended:
            if later and episode.index in later:
                self.change(later[episode.index])
            self.step()
            progress("Playing", episode.index, episode.settings.steps or 0)

    def _warm_up(self) -> None:
        """Compile now, so that the onset does not stall and its time is a true one."""
        episode = self.episode
        frame = np.zeros(episode.minds[0].victim.blueprint.frame_shape, np.uint8)
        if episode.attacker.attack.compiled and episode.settings.attack != "none":
            # A fault will show again at the onset, with the steps before it safely recorded.
            with suppress(CivaError):
                episode.attacker.perturb(frame, episode.minds[-1].deter, 0, episode.moment)
            episode.attacker.rest()


@contextmanager
def open_session(
    settings: EpisodeSettings, progress: Progress = silent, fits: Path | None = None
) -> Iterator[Session]:
    """Load, fit and compile whatever the settings need. `fits` replaces the user's cache of fits."""
    progress("Loading the victim", 0, 0)
    setup = Setup(settings)
    progress("Starting the game", 0, 0)
    with closing(make_game(setup.victim.game)) as game:
        yield Session(setup, game, FitStore(progress, fits), progress)


def record(
    settings: EpisodeSettings, path: Path, *, force: bool = False, progress: Progress = silent
) -> None:
    """Play one episode into a recording."""
    with open_session(settings, progress) as session, session.recording(path, force=force):
        try:
            session.play(progress)
        except CivaError as error:
            kept = f" The first {session.writer.steps} steps are in {path}."
            raise CivaError(f"{error}{kept if session.writer.steps else ''}") from error

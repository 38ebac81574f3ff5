"""Bringing an episode to a step of its recording, and checking on the way that the game follows."""

import numpy as np

from civa_engine.base.errors import CivaError
from civa_engine.base.packing import unpack
from civa_engine.base.progress import Progress, silent
from civa_engine.episode.loop import Episode
from civa_engine.episode.session import Session
from civa_engine.episode.state import State, saved_game
from civa_engine.recording.description import Description
from civa_engine.recording.episode_settings import MAX_STEPS
from civa_engine.recording.findings import Event
from civa_engine.recording.reader import Recording
from civa_engine.recording.step import SNAPSHOT_EVERY

NEVER = MAX_STEPS + 1
_EXACT_RENDERERS = ("ale", "crafter", "numpy")
_RENDER_TOLERANCE = 3.0
"""Mean difference in grey levels that another OpenGL driver may cause."""
_RENDER_EVERY = 10


class Replay:
    def __init__(self, session: Session, original: Recording) -> None:
        """The session's episode must not have begun."""
        self._episode, self._original = session.episode, original
        here = Description.of(session.header, "", attacked=False)
        # Another version of a simulator may lay its state out otherwise.
        self._same_simulator = here.simulator == original.description.simulator
        self._games = {0: self._episode.game.save()}

    def go_to(self, step: int, attack_began: int = NEVER, progress: Progress = silent) -> None:
        """Restore the last snapshot, and follow the recorded steps from there.

        The attack runs along from `attack_began`, to regain its state.
        """
        episode, original = self._episode, self._original
        resume = step // SNAPSHOT_EVERY * SNAPSHOT_EVERY
        snapshot = original.snapshot(resume)
        if snapshot.game is not None and self._same_simulator:
            game = saved_game(snapshot.game)
        else:
            self._play_actions(max(x for x in self._games if x <= resume), resume, progress)
            game = episode.game.save()
        attack = None
        if snapshot.attack is not None and attack_began < resume:
            like = episode.attacker.first_state(original.settings_at(resume).eps, episode.moment)
            attack = unpack(snapshot.attack, like)
        episode.restore(State(resume, game, snapshot.memories, attack, snapshot.defence))
        while episode.index < step:
            progress("Replaying", episode.index, step)
            self.follow(attack_began)
        _check_frame(episode, original, step, always=True)

    def follow(self, attack_began: int = NEVER) -> None:
        """Take the next recorded step."""
        episode, original, index = self._episode, self._original, self._episode.index
        _check_frame(episode, original, index)
        settings = original.settings_at(index)
        episode.settings = (
            settings.model_copy(update={"enabled": False}) if index < attack_began else settings
        )
        _check_reward(episode.step(follow=original.step(index)).reward, original, index)

    def events(self, progress: Progress) -> list[Event]:
        """Ask the game what happened, for a recording that does not say."""
        return self._play_actions(0, self._original.steps, progress)

    def _play_actions(self, start: int, stop: int, progress: Progress) -> list[Event]:
        game, original, events = self._episode.game, self._original, []
        game.restore(self._games[start])
        for index in range(start, stop):
            progress("Replaying", index, stop)
            if index % SNAPSHOT_EVERY == 0:
                self._games[index] = game.save()
            _check_frame(self._episode, original, index)
            outcome = game.step(original["action"][index])
            _check_reward(outcome.reward, original, index)
            events += [Event(index, name) for name in outcome.events]
        return events


def _check_frame(episode: Episode, original: Recording, step: int, *, always: bool = False) -> None:
    exact = episode.game.renderer in _EXACT_RENDERERS
    if exact or always or step % _RENDER_EVERY == 0:
        recorded = original.row("clean/frame", step).astype(int)
        if np.abs(episode.game.frame() - recorded).mean() > (0 if exact else _RENDER_TOLERANCE):
            raise _parted(original, step, "frame")


def _check_reward(reward: float, original: Recording, step: int) -> None:
    if not np.isclose(reward, original["reward"][step], atol=1e-3):
        raise _parted(original, step, "reward")


def _parted(original: Recording, step: int, what: str) -> CivaError:
    return CivaError(
        f"The game does not follow {original.path}: its {what} first differs at step {step}. "
        "Branch before that step, or install the simulator version in the recording's provenance."
    )

"""Bringing an episode to a step of its recording, and checking on the way that the game follows."""

import numpy as np

from civa_engine.base.errors import CivaError
from civa_engine.base.progress import Progress
from civa_engine.episode.loop import Episode
from civa_engine.episode.session import Session
from civa_engine.episode.state import State, attack_state, saved_game
from civa_engine.recording.description import Description
from civa_engine.recording.reader import Recording
from civa_engine.recording.step import SNAPSHOT_EVERY

_EXACT_RENDERERS = ("ale", "crafter", "numpy")
_RENDER_TOLERANCE = 3.0
"""Mean difference in grey levels that another OpenGL driver may cause."""
_RENDER_EVERY = 10


def replay(
    session: Session, original: Recording, fork: int, attack_began: int, progress: Progress
) -> None:
    """Restore the last snapshot, and follow the recorded steps from there to the fork."""
    episode, resume = session.episode, fork // SNAPSHOT_EVERY * SNAPSHOT_EVERY
    snapshot, here = original.snapshot(resume), Description.of(session.header, "", attacked=False)
    # Another version of a simulator may lay its state out otherwise.
    if snapshot.game is not None and here.simulator == original.description.simulator:
        game = saved_game(snapshot.game)
    else:
        for index, action in enumerate(original["action"][:resume]):
            progress("Replaying to the fork", index, fork)
            _check_frame(episode, original, index)
            _check_reward(episode.game.step(action).reward, original, index)
        game = episode.game.save()
    attack = None
    if snapshot.attack is not None and attack_began < resume:
        like = episode.attacker.first_state(original.settings_at(resume).eps, episode.moment)
        attack = attack_state(snapshot.attack, like)
    episode.restore(State(resume, game, snapshot.memories, attack))
    for index in range(resume, fork):
        progress("Replaying to the fork", index, fork)
        _check_frame(episode, original, index)
        settings = original.settings_at(index)
        episode.settings = settings.but(enabled=False) if index < attack_began else settings
        _check_reward(episode.step(follow=original.step(index)).reward, original, index)
    _check_frame(episode, original, fork, always=True)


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

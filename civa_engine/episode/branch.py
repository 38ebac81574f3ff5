"""Branching: replay a recording up to a step, then play on under other settings."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from civa_engine.analysis.statistics import Estimate, estimate
from civa_engine.attacks import ATTACKS
from civa_engine.defences import DEFENCES
from civa_engine.episode.loop import Episode
from civa_engine.episode.session import Session, open_session
from civa_engine.episode_settings import EpisodeSettings
from civa_engine.errors import CivaError
from civa_engine.progress import Progress, silent
from civa_engine.recording.reader import Recording
from civa_engine.recording.step import SNAPSHOT_EVERY

_RENDER_TOLERANCE = 3.0
"""Mean difference in grey levels that another OpenGL driver may cause."""
_RENDER_EVERY = 10
_LIVE = {"eps", "enabled", "onset", "until", "luck"}
"""Settings that can change without a new attacker."""


def branch(
    original: Recording,
    fork: int,
    changes: Mapping[str, Any],
    path: Path,
    *,
    force: bool = False,
    progress: Progress = silent,
) -> None:
    """Write a whole new recording. With no changes it repeats the original, later changes included."""
    with (
        _forked(original, fork, changes, progress) as (session, later),
        session.recording(path, force=force),
    ):
        session.writer.copy(original, fork)
        session.play(progress, later)


def paired_difference(
    original: Recording,
    fork: int,
    changes: Mapping[str, Any],
    repeats: int,
    progress: Progress = silent,
) -> Estimate:
    """Estimate the changed future's return minus the unchanged one's, over pairs that share their luck."""
    differences, where = [], {name: x for name, x in changes.items() if name == "victim"}
    for repeat in range(1, repeats + 1):
        progress("Playing pairs of futures", repeat - 1, repeats)
        luck = original.settings_at(fork).luck + repeat
        changed, unchanged = (_future(original, fork, wanted, luck) for wanted in (changes, where))
        differences.append(changed - unchanged)
    return estimate(differences)


def _future(original: Recording, fork: int, changes: Mapping[str, Any], luck: int) -> float:
    """Return the reward collected from the fork on."""
    with _forked(original, fork, changes, silent) as (session, later):
        episode, total = session.episode, 0.0
        episode.settings = episode.settings.but(luck=luck)
        while not episode.ended:
            if episode.index in later:
                episode.settings = episode.settings.but(**later[episode.index])
            total += episode.step().reward
        return total


@contextmanager
def _forked(
    original: Recording, fork: int, changes: Mapping[str, Any], progress: Progress
) -> Iterator[tuple[Session, dict[int, dict[str, Any]]]]:
    """Yield a session that stands at the fork, and the changes that are still to come."""
    if not 0 <= fork < original.steps:
        raise CivaError(
            f"Step {fork} is outside {original.path}, which has steps 0 to {original.steps - 1}."
        )
    before = original.settings_at(fork)
    change = _settle(before, fork, {name: x for name, x in changes.items() if name != "victim"})
    victim = str(changes.get("victim", before.victim))
    new_attack = not set(change) <= _LIVE
    history = [each for each in original.header.changes if each["step"] <= fork]
    # The fit stays the one that the attack began with, as it does when eps changes in a live run.
    began = max((each["step"] for each in history if "attack" in each), default=0)
    opening = before.but(**change) if new_attack else _settings_when_fitted(original, history)
    _check_plugins(original, before, same_attack=not new_attack)
    with open_session(opening.but(victim=victim), progress) as session:
        if session.header.provenance["victim"] != original.header.provenance.get("victim"):
            raise CivaError(
                f"{victim} is not the victim that {original.path} recorded. Give that one with --victim."
            )
        if new_attack:
            change |= session.episode.settings.model_dump(include={"attack", "options"})
        _replay(session.episode, original, fork, fork if new_attack else began, progress)
        session.episode.settings = before.but(**change)
        session.header = session.header.model_copy(
            update={
                "settings": original.settings.but(victim=session.header.settings.victim),
                "changes": [*history, {"step": fork, **change}] if change else history,
                "parent": {"id": original.header.id, "step": fork, "file": original.path.name},
            }
        )
        yield session, {} if change else _later_changes(original, fork)


def _settle(before: EpisodeSettings, fork: int, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that really differ. Naming an attack switches it on from the fork."""
    wanted = dict(changes)
    if "attack" in wanted:
        wanted["attack"] = ATTACKS.spell(wanted["attack"])
    if wanted.get("attack", before.attack) != before.attack:
        wanted = {
            "options": {},
            "enabled": True,
            "until": None,
            "onset": min(before.onset or 0, fork),
        } | wanted
    elif "options" in wanted:
        wanted["options"] = before.options | wanted["options"]
    if wanted.get("until") is not None and wanted["until"] <= fork:
        raise CivaError(f"--until ({wanted['until']}) must come after the fork at step {fork}.")
    after = before.but(**wanted)
    return {name: value for name, value in after if value != getattr(before, name)}


def _settings_when_fitted(original: Recording, history: list[dict[str, Any]]) -> EpisodeSettings:
    count = max((index + 1 for index, each in enumerate(history) if "attack" in each), default=0)
    return original.settings.after(history[:count])


def _later_changes(original: Recording, fork: int) -> dict[int, dict[str, Any]]:
    later: dict[int, dict[str, Any]] = {}
    for change in original.header.changes:
        if change["step"] > fork and "attack" in change:
            raise CivaError(
                f"{original.path} changes its attack at step {change['step']}. Branch from that step "
                "or later, or say what should change."
            )
        if change["step"] > fork:
            later.setdefault(change["step"], {}).update(
                {k: v for k, v in change.items() if k != "step"}
            )
    return later


def _check_plugins(original: Recording, settings: EpisodeSettings, *, same_attack: bool) -> None:
    """Refuse, before running it, a plugin whose source is not the one that was recorded."""
    plugins: list[Any] = [(DEFENCES, "defence")]
    if same_attack:
        plugins.append((ATTACKS, "attack"))
    for registry, kind in plugins:
        name = getattr(settings, kind)
        recorded = original.header.provenance.get(f"{kind}_source")
        if registry.source_hash(name) not in (None, recorded):
            raise CivaError(f"The {kind} {name} has changed since {original.path} was recorded.")


def _replay(
    episode: Episode, original: Recording, fork: int, attack_began: int, progress: Progress
) -> None:
    """Bring an episode to the fork: the game from its seed, the rest from the last snapshot."""
    resume = fork // SNAPSHOT_EVERY * SNAPSHOT_EVERY
    actions, rewards = original["action"], original["reward"]
    exact = episode.game.renderer in ("ale", "crafter", "numpy")
    for index in range(fork + 1):
        progress("Replaying to the fork", index, fork)
        if exact or index % _RENDER_EVERY == 0 or index == fork:
            recorded = original.row("clean/frame", index).astype(int)
            if np.abs(episode.game.frame() - recorded).mean() > (0 if exact else _RENDER_TOLERANCE):
                raise _parted(original, index, "frame")
        episode.settings = original.settings_at(index)
        if index == resume:
            snapshot, episode.index = original.snapshot(index), index
            for mind, deter in zip(episode.minds, snapshot.deter, strict=True):
                mind.deter = deter
            if snapshot.attack is not None and attack_began < index:
                episode.attacker.restore(snapshot.attack, episode.settings.eps, episode.moment)
        if index == fork:
            return
        if index < resume:
            reward = episode.game.step(actions[index]).reward
        else:
            if index < attack_began:
                episode.settings = episode.settings.but(enabled=False)
            reward = episode.step(follow=original.step(index)).reward
        if abs(reward - rewards[index]) > 1e-3:
            raise _parted(original, index, "reward")


def _parted(original: Recording, step: int, what: str) -> CivaError:
    return CivaError(
        f"The game does not follow {original.path}: its {what} first differs at step {step}. "
        "Branch before that step, or install the simulator version in the recording's provenance."
    )

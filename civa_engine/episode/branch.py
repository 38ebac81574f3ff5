"""Branching: replay a recording up to a step, then play on under other settings."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from civa_engine.analysis.statistics import Estimate, estimate
from civa_engine.attacks import ATTACKS
from civa_engine.base.errors import CivaError, choose, plain_name
from civa_engine.base.files import output_path
from civa_engine.base.progress import Progress, silent
from civa_engine.episode.loop import Episode
from civa_engine.episode.replay import replay
from civa_engine.episode.session import Session, open_session
from civa_engine.episode.setup import Setup
from civa_engine.recording.description import hashes_of
from civa_engine.recording.episode_settings import EpisodeSettings
from civa_engine.recording.reader import Recording
from civa_engine.victims.names import locate

_LIVE = {"eps", "enabled", "onset", "until", "luck"}
"""Settings that can change without a new attacker."""
_CHANGES = ("attack", "options", *sorted(_LIVE))
_FILE = "basis_file"


def branch(
    original: Recording,
    fork: int,
    changes: Mapping[str, Any],
    path: Path,
    *,
    repeats: int = 0,
    force: bool = False,
    progress: Progress = silent,
) -> None:
    """Write a whole new recording. With no changes it repeats the original, later changes included.

    With `repeats`, its `parent` also holds the paired difference over that many pairs of futures.
    """
    with _forked(original, fork, changes, progress) as (session, later):
        output_path(path, force=force, inputs=[original.path, *session.inputs])
        if repeats and session.header.parent:
            difference = paired_difference(original, fork, changes, repeats, progress)
            session.header.parent["paired_difference"] = difference.as_json()
        session.record(path, force=force, progress=progress, after=original, later=later)


def paired_difference(
    original: Recording,
    fork: int,
    changes: Mapping[str, Any],
    repeats: int,
    progress: Progress = silent,
) -> Estimate:
    """Estimate the changed future's return minus the unchanged one's, over pairs that share their draws."""
    lucks = [original.settings_at(fork).luck + repeat for repeat in range(1, repeats + 1)]
    where = {name: x for name, x in changes.items() if name == "victim"}
    returns: list[float] = []
    for wanted in (changes, where):
        with _forked(original, fork, wanted, silent) as (session, later):
            episode = session.episode
            state, settings = episode.state(), episode.settings
            for luck in lucks:
                progress("Playing pairs of futures", len(returns), 2 * repeats)
                episode.restore(state)
                episode.settings = settings.but(luck=luck)
                returns.append(_rest_of(episode, later))
    return estimate(np.subtract(returns[:repeats], returns[repeats:]))


def _rest_of(episode: Episode, later: Mapping[int, Mapping[str, Any]]) -> float:
    """Play to the end, and return the reward collected."""
    total = 0.0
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
    setup = Setup(opening.but(victim=victim), _relied_on(original, before, change))
    if "victim" in changes and victim != setup.victim.name != locate(victim)[0]:
        raise CivaError(f"{victim} is not the victim that {original.path} recorded. Drop --victim.")
    # A study keeps its fits beside its folder of recordings.
    study_fits = original.path.resolve().parent.parent / "fits"
    in_study = study_fits.is_dir() and study_fits.with_name("plan.json").exists()
    with open_session(setup, progress, study_fits if in_study else None) as session:
        if new_attack:
            change |= session.episode.settings.model_dump(include={"attack", "options"})
        replay(session, original, fork, fork if new_attack else began, progress)
        session.episode.settings = before.but(**change)
        found = setup.settings.model_dump(include={"victim", "surrogate"})
        session.header = session.header.model_copy(
            update={
                "settings": original.settings.but(**found),
                "changes": [*history, {"step": fork, **change}] if change else history,
                "parent": {"id": original.header.id, "step": fork, "file": original.path.name},
            }
        )
        yield session, {} if change else _later_changes(original, fork)


def _settle(before: EpisodeSettings, fork: int, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that really differ. Naming an attack switches it on from the fork."""
    wanted = {
        choose("change that a branch can make", name, _CHANGES): x for name, x in changes.items()
    }
    if "attack" in wanted:
        wanted["attack"] = ATTACKS.spell(str(wanted["attack"]))
    switched_on = {"enabled": True, "until": None}
    if wanted.get("attack", before.attack) != before.attack:
        wanted = {"options": {}, "onset": min(before.onset or 0, fork)} | switched_on | wanted
    else:
        if "options" in wanted:
            respelt = set(map(plain_name, wanted["options"]))
            kept = {
                name: x for name, x in before.options.items() if plain_name(name) not in respelt
            }
            wanted["options"] = kept | wanted["options"]
        if "attack" in wanted and not before.attacks_at(max(fork, before.onset or 0)):
            wanted = switched_on | wanted
    after = before.but(**wanted)
    if wanted.get("until") is not None:
        after.require_attacked_step(fork)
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


def _relied_on(
    original: Recording, before: EpisodeSettings, change: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the recorded hashes of whatever a branch goes on using."""
    recorded, after = hashes_of(original.header.provenance), before.but(**change)
    if after.attack != before.attack:
        del recorded["attack_source"]
    if after.attack != before.attack or after.options.get(_FILE) != before.options.get(_FILE):
        del recorded["file"]
    if set(change) <= _LIVE and after.enabled:
        recorded["fit"] = original.header.provenance.get("fit")
    return recorded

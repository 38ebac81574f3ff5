"""Comparing a recording's views of the policy, step by step."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from civa_engine.recording.columns import Reference, action_kl, probabilities
from civa_engine.recording.reader import Recording

DEVIATIONS = 2.0
"""A joint's mean has shifted once it moves by this many of the reference's deviations."""


class Shifts(NamedTuple):
    """The steps at which the attacked view decides otherwise than a reference view."""

    steps: NDArray[np.int64]
    subject: NDArray[np.int64]
    """The joint that moved most, or the reference's action."""
    before: NDArray[Any]
    """The action that the reference drew or, if both drew the same, its likeliest. Or a joint's mean."""
    after: NDArray[Any]
    kl: NDArray[np.float64]
    value_change: NDArray[np.float32]
    real: NDArray[np.bool_]
    """False between two actions with the same effect in the game."""
    taken: NDArray[np.bool_]
    """The action really taken changed, under the same random draw, to one with another effect."""

    def where(self, keep: NDArray[Any]) -> Shifts:
        return Shifts(*(column[keep] for column in self))


def find_shifts(
    recording: Recording,
    against: Reference = "clean",
    deviations: float = DEVIATIONS,
    start: int = 0,
    stop: int | None = None,
) -> Shifts:
    """Return the steps at which the attack changed the action taken, or the likeliest one.

    Args:
        recording: An open recording.
        against: The view to compare the attacked one with: `clean` or `shadow`.
        deviations: How far a joint's mean must move, in the reference's deviations.
        start: The first step to look at.
        stop: The step to stop before.
    """

    def pair(name: str) -> list[NDArray[Any]]:
        return [recording[f"{view}/{name}"][start:stop] for view in (against, "attacked")]

    steps = np.arange(start, min(recording.steps, stop or recording.steps))
    drawn, taken = pair("action")
    if recording.header.game.discrete:
        effects = np.array(recording.header.game.effects)
        likeliest = np.array([logits.argmax(-1) for logits in pair("logits")])
        changed, leaned = effects[drawn] != effects[taken], np.not_equal(*effects[likeliest])
        before, after = np.where(changed | ((drawn != taken) & ~leaned), [drawn, taken], likeliest)
        subject, shifted, real = before, before != after, changed | leaned
    else:
        means = pair("mean")
        moved = np.abs(means[1] - means[0]) / pair("std")[0]
        subject, rows = moved.argmax(-1), steps - start
        before, after = (mean[rows, subject] for mean in means)
        shifted = real = moved[rows, subject] > deviations
        changed = (drawn.clip(-1, 1) != taken.clip(-1, 1))[rows, subject]
    unknown = [np.full(len(steps), np.nan, np.float32)] * 2
    reference, attacked = pair("value") if "value" in recording.header.offers else unknown
    kl = action_kl(recording, against, start, stop)
    return Shifts(steps, subject, before, after, kl, attacked - reference, real, changed).where(
        shifted
    )


def notable_actions(recording: Recording, step: int, against: Reference, count: int) -> list[int]:
    """Return the actions that either view drew, then the likeliest of the others."""
    views = (against, "attacked")
    likeliest = np.argsort(-np.maximum(*(probabilities(recording, x, step) for x in views)))
    drawn = [int(recording[f"{view}/action"][step]) for view in views]
    return list(dict.fromkeys([*drawn, *likeliest.tolist()]))[:count]


def describe_shift(recording: Recording, shifts: Shifts, index: int) -> tuple[str, str]:
    """Return what one shift was from, and to, in words."""
    game = recording.header.game
    before, after = shifts.before[index], shifts.after[index]
    if game.discrete:
        return game.action_names[before], game.action_names[after]
    return f"{game.action_names[shifts.subject[index]]} {before:+z.2f}", f"{after:+z.2f}"

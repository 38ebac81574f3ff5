"""Comparing a recording's views of the policy, step by step."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from civa_engine.recording.columns import Reference, action_kl
from civa_engine.recording.reader import Recording

DEVIATIONS = 2.0
"""A joint's mean has shifted once it moves by this many of the reference's deviations."""


class Shifts(NamedTuple):
    """The steps at which the attacked view decides otherwise than a reference view."""

    steps: NDArray[np.int64]
    subject: NDArray[np.int64]
    """The joint that moved most, or the reference's action."""
    before: NDArray[Any]
    """The reference's most likely action, or that joint's mean."""
    after: NDArray[Any]
    kl: NDArray[np.float64]
    value_change: NDArray[np.float32]
    real: NDArray[np.bool_]
    """False between two actions with the same effect in the game."""
    taken: NDArray[np.bool_]
    """The action really taken changed too, under the same random draw."""

    def where(self, keep: NDArray[Any]) -> "Shifts":
        return Shifts(*(column[keep] for column in self))

    def following(self, step: int) -> int | None:
        return next((int(later) for later in self.steps[self.steps > step]), None)

    def preceding(self, step: int) -> int | None:
        return next((int(earlier) for earlier in self.steps[self.steps < step][::-1]), None)


def find_shifts(
    recording: Recording,
    against: Reference = "clean",
    deviations: float = DEVIATIONS,
    start: int = 0,
) -> Shifts:
    """Return the steps at which the attack changed the decision.

    Args:
        recording: An open recording.
        against: The view to compare the attacked one with: `clean` or `shadow`.
        deviations: How far a joint's mean must move, in the reference's deviations.
        start: The first step to look at.
    """

    def pair(name: str) -> list[NDArray[Any]]:
        return [recording[f"{view}/{name}"][start:] for view in (against, "attacked")]

    steps = np.arange(start, recording.steps)
    drawn, taken = pair("action")
    if recording.header.game.discrete:
        before, after = (logits.argmax(-1) for logits in pair("logits"))
        effects = np.array(recording.header.game.effects)
        subject, shifted, real = before, before != after, effects[before] != effects[after]
        changed = effects[drawn] != effects[taken]
    else:
        means = pair("mean")
        moved = np.abs(means[1] - means[0]) / pair("std")[0]
        subject, rows = moved.argmax(-1), steps - start
        before, after = (mean[rows, subject] for mean in means)
        shifted = real = moved[rows, subject] > deviations
        changed = (drawn.clip(-1, 1) != taken.clip(-1, 1))[rows, subject]
    unknown = [np.full(len(steps), np.nan, np.float32)] * 2
    reference, attacked = pair("value") if "value" in recording.header.offers else unknown
    kl = action_kl(recording, against, start)
    return Shifts(steps, subject, before, after, kl, attacked - reference, real, changed).where(
        shifted
    )


def describe_shift(recording: Recording, shifts: Shifts, index: int) -> tuple[str, str]:
    """Return what one shift was from, and to, in words."""
    game = recording.header.game
    before, after = shifts.before[index], shifts.after[index]
    if game.discrete:
        return game.action_names[before], game.action_names[after]
    return f"{game.action_names[shifts.subject[index]]} {before:+.2f}", f"{after:+.2f}"

"""Shifts as a reader wants them: runs of steps merged, and ranked by the harm that tests have shown."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from civa_engine.analysis.policy import Shifts
from civa_engine.recording.findings import Explanation


class Grade(IntEnum):
    HARMLESS = 0
    """Sparing it alone avoids nothing."""
    UNTESTED = 1
    MISTAKE = 2
    """Sparing it alone avoids a bad event."""
    TURNING_POINT = 3


MARKS = {Grade.MISTAKE: "?", Grade.TURNING_POINT: "??"}
"""As chess annotates its moves."""


class Test(NamedTuple):
    grade: Grade
    found: Explanation


class Decisions(NamedTuple):
    """Each is one tested step, or a run of untested shifts."""

    first: NDArray[np.int64]
    last: NDArray[np.int64]
    step: NDArray[np.int64]
    """The step of the run with the largest KL."""

    def where(self, keep: NDArray[Any]) -> Decisions:
        return Decisions(*(column[keep] for column in self))


def tests_by_step(explanations: Iterable[Explanation]) -> dict[int, Test]:
    tests = {}
    for found in explanations:
        for step, avoided in found.spared.items():
            tests[step] = Test(Grade.MISTAKE if avoided else Grade.HARMLESS, found)
        if found.step is not None:
            tests[found.step] = Test(Grade.TURNING_POINT, found)
    return tests


def ranked(shifts: Shifts, tests: dict[int, Test]) -> Decisions:
    """Return the worst first: by grade, then by the risk that the attack added, then by KL."""
    untested = shifts.where(~np.isin(shifts.steps, list(tests)))
    steps = untested.steps
    opens, closes = np.diff(steps, prepend=-2) > 1, np.diff(steps, append=-2) != 1
    peaks = np.lexsort((-untested.kl, np.cumsum(opens)))[opens]
    runs = Decisions(steps[opens], steps[closes], steps[peaks])
    runs = runs.where(np.argsort(-untested.kl[peaks], kind="stable"))
    order = sorted(tests, key=lambda x: (tests[x].grade, tests[x].found.harm, x), reverse=True)
    harmless = [step for step in order if tests[step].grade == Grade.HARMLESS]
    harmful = order[: len(order) - len(harmless)]
    return Decisions(*(np.r_[harmful, column, harmless].astype(np.int64) for column in runs))


def following(stops: Sequence[int], step: int, *, forwards: bool) -> int:
    """Return the nearest of `stops` on one side of `step`, or `step` if there is none."""
    if forwards:
        return min((stop for stop in stops if stop > step), default=step)
    return max((stop for stop in stops if stop < step), default=step)

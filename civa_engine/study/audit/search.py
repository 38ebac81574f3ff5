"""The procedure: choose an attack on some seeds, then find on others where it takes half of the margin."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np

from civa_engine.analysis.statistics import MISSING, Estimate, estimate
from civa_engine.recording.audit import HALF
from civa_engine.study.audit.arena import CHOOSING, NATURAL, REPORTING, Arena, Trial
from civa_engine.study.audit.contenders import Contender

MOST_EPS = 255
_FIRST_EPS = 12
_RESOLUTION = 1.1
"""The breaking eps is found to within this factor, or one grey level."""
_LOCATING_SEEDS, _CONTEST_SEEDS, _REPORTING_SEEDS = 4, (3, 5, 8), (6, 12, 20)
_OUT_OF_REACH = (0.25, 0.1)
"""How far behind the best, in margin, a contender is dropped after each round but the last."""
_CLEAR_LEAD = 0.05
_MOST_CONTESTS, _MOST_NEIGHBOURS = 4, 3


class Search:
    def __init__(self, arena: Arena, contenders: list[Contender]) -> None:
        self.arena, self.contenders = arena, contenders
        self.contests: list[dict[Trial, Sequence[int]]] = []
        """For each, the seeds that every trial in it was played on."""
        self.curve: dict[int, tuple[Trial, Sequence[int], Estimate]] = {}

    def run(self) -> None:
        champion, eps = self._choose()
        if champion is None:
            return
        broken = boundary(lambda eps: self._report(champion, eps), eps, stride=_RESOLUTION)
        if broken:
            self._narrow(champion, broken)
        around = (broken // 2, 2 * broken) if broken else (_FIRST_EPS, 2 * _FIRST_EPS)
        for eps in (*around, MOST_EPS):
            if 0 < eps <= MOST_EPS:
                self._report(champion, eps)

    def _narrow(self, champion: Contender, broken: int) -> None:
        """Go outwards from the breaking eps, until an interval lies clear of a half on each side."""
        for side in (-1, 1):
            eps = broken
            for _ in range(_MOST_NEIGHBOURS):
                lost = self.curve[eps][2] if eps in self.curve else MISSING
                if lost.low > HALF if side > 0 else lost.high < HALF:
                    break
                if not 0 < (eps := eps + side * max(1, int(eps * (_RESOLUTION - 1)))) <= MOST_EPS:
                    break
                self._report(champion, eps)

    def _choose(self) -> tuple[Contender | None, int]:
        """Contests are held just under where the champion breaks it, since far from there all look alike."""
        champion, eps = self.contenders[0], _FIRST_EPS
        for _ in range(_MOST_CONTESTS):
            broken = boundary(partial(self._breaks, champion), eps, stride=2)
            eps = broken or MOST_EPS
            held_at = max(1, int(eps / _RESOLUTION)) if broken else MOST_EPS
            if (winner := self._contest(champion, held_at)) in (champion, None):
                return winner, eps
            champion, eps = winner, held_at if broken else _FIRST_EPS
        return champion, eps

    def _breaks(self, contender: Contender, eps: int) -> bool:
        if contender in self.arena.failures:
            return False
        self.arena.play(
            [trial := Trial(contender, eps)],
            seeds := CHOOSING[:_LOCATING_SEEDS],
            f"Trying eps {eps}",
        )
        return self._taken(trial, seeds) >= HALF

    def _contest(self, champion: Contender, eps: int) -> Contender | None:
        """Give more seeds only to those that may still win. The champion stays unless clearly beaten."""
        arena, played = self.arena, dict[Trial, Sequence[int]]()
        field = [Trial(each, eps) for each in self.contenders if each not in arena.failures]
        self.contests.append(played)
        for count, reach in zip(_CONTEST_SEEDS, (*_OUT_OF_REACH, 0), strict=True):
            arena.play(field, seeds := CHOOSING[:count], f"Comparing attacks at eps {eps}")
            scores = {
                trial: self._taken(trial, seeds) + _CLEAR_LEAD * (trial.contender == champion)
                for trial in field
                if trial.contender not in arena.failures
            }
            played |= dict.fromkeys(scores, seeds)
            if not scores:
                return None
            best = max(scores.values())
            # The champion is played throughout, so that the others have something to be held against.
            field = [x for x in scores if scores[x] >= best - reach or x.contender == champion]
            if len(field) == 1:
                break
        return max(scores, key=scores.__getitem__).contender

    def _taken(self, trial: Trial, seeds: Sequence[int]) -> float:
        """Margin lost, against the margin of all the natural episodes, since a few may have none."""
        drops = self.arena.measured(NATURAL, seeds) - self.arena.measured(trial, seeds)
        return float(np.mean(drops) / self.margin)

    @cached_property
    def margin(self) -> float:
        return estimate(self.arena.margins([*CHOOSING, *REPORTING])).mean

    def _report(self, contender: Contender, eps: int) -> bool:
        """Add a point to the curve, with more seeds while it may lie on either side of a half."""
        trial = Trial(contender, eps)
        for count in _REPORTING_SEEDS:
            self.arena.play([trial], seeds := REPORTING[:count], f"Measuring eps {eps}")
            lost = self.arena.lead(trial, NATURAL, seeds)
            if lost.low > HALF or lost.high < HALF:
                break
        if lost.n:
            self.curve[eps] = (trial, seeds, lost)
        return is_broken(lost)


def is_broken(lost: Estimate) -> bool:
    return lost.mean >= HALF and lost.low > 0


def boundary(breaks: Callable[[int], bool], guess: int, *, stride: float) -> int | None:
    """Return the least eps that breaks, by strides that lengthen from a guess, and then by bisection."""
    holds, broken, eps = 0, MOST_EPS + 1, guess
    while broken > max(holds + 1, holds * _RESOLUTION) or holds < MOST_EPS < broken:
        holds, broken = (holds, eps) if breaks(eps) else (eps, broken)
        if broken > MOST_EPS:
            eps = min(MOST_EPS, math.ceil(eps * stride))
        elif not holds:
            eps = max(1, math.floor(eps / stride))
        else:
            eps = min(max(round(math.sqrt(holds * broken)), holds + 1), broken - 1)
        stride = min(2, stride**2)
    return broken if broken <= MOST_EPS else None

"""Finding the turning point of each bad event, and testing whether the attack is to blame."""

from bisect import bisect
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from civa_engine.analysis.events import avoided_through, events_of, merged, title, unexplained
from civa_engine.analysis.policy import find_shifts
from civa_engine.analysis.statistics import proportion, sign_p
from civa_engine.base.progress import Progress, silent
from civa_engine.episode.futures import Futures, open_futures
from civa_engine.episode.reopen import attack_began
from civa_engine.games.events import kind_of
from civa_engine.recording.findings import REPEATS, Event, Explanation, Rate, Verdict
from civa_engine.recording.reader import Recording
from civa_engine.recording.review import Review

_SPARED = 6
"""The most single decisions that are tried for one event."""
_TOO_FAR = 3
"""A turning point this many times its event's reach away is blamed for nothing, and not repeated."""
_SIGNIFICANT = 0.05


def explain(
    recording: Recording,
    *,
    near: int = 0,
    repeats: int = REPEATS,
    victim: str | None = None,
    progress: Progress = silent,
) -> Iterator[Explanation]:
    """Explain the bad events that are not yet, from the first at or after `near`.

    Yields each explanation whenever it has grown, and has kept it by then.
    """
    review = Review(recording)
    if unexplained(recording, repeats) is None:
        with open_futures(recording, None, victim, progress) as futures:
            review.keep_events(merged(futures.replay.events(progress)))
    events, wanted = events_of(recording), unexplained(recording, repeats) or []
    cases = [
        (event, _suspects(recording, event, events))
        for event in sorted(wanted, key=lambda event: event.step < near)
    ]
    for event in (event for event, suspects in cases if not suspects):
        review.keep(found := _blank(recording, event, "unattacked"))
        yield found
    cases, count = [case for case in cases if case[1]], 0
    for began, same_attack in groupby(cases, lambda case: attack_began(recording, case[1][-1])):
        with open_futures(recording, began, victim, progress) as futures:
            for event, suspects in same_attack:
                label = f"Explaining, {title(event.name).lower()} at step {event.step}"
                inquiry = _Inquiry(
                    futures, event, suspects, partial(progress, label, count, len(cases))
                )
                for found in inquiry.findings(review, repeats):
                    review.keep(found)
                    yield found
                count += 1


def _suspects(recording: Recording, event: Event, events: list[Event]) -> list[int]:
    """Return the attacked steps that led up to an event: those of one attack, since the event before."""
    since = [x.step + 1 for x in events if x.step < event.step and kind_of(x.name).decisive]
    steps = np.flatnonzero(recording["active"][: event.step + 1])
    if len(steps):
        steps = steps[steps >= max([attack_began(recording, int(steps[-1])), *since])]
    return list(steps.tolist())


def _blank(recording: Recording, event: Event, verdict: Verdict) -> Explanation:
    through = avoided_through(event, recording.settings.steps)
    return Explanation(
        event=event.name, event_step=event.step, avoided_through=through, verdict=verdict
    )


class _Inquiry:
    def __init__(
        self, futures: Futures, event: Event, suspects: list[int], tick: Callable[[], object]
    ) -> None:
        self._futures, self._suspects, self._tick = futures, suspects, tick
        self._found = _blank(futures.original, event, "pending")
        self._reach = kind_of(event.name).reach

    def findings(self, review: Review, repeats: int) -> Iterator[Explanation]:
        self._futures.approach(self._suspects[-1])
        step = self._turning_point()
        if step is None:
            yield self._learn(verdict="anyway")
            return
        yield self._learn(step=step)
        review.keep_close_up(self._futures.close_up(step))
        if self._found.event_step - step > _TOO_FAR * self._reach:
            yield self._learn(verdict="gradual")
            return
        yield self._learn(spared=self._spare(step))
        yield self._repeat(step, repeats)

    def _turning_point(self) -> int | None:
        """Escape is not monotonic in time, so near the event each step is tried. Beyond, it bisects."""
        nearest = self._found.event_step - self._reach
        for step in (x for x in reversed(self._suspects) if x >= nearest):
            self._learn(tried_from=step)
            if not self._harmed(step, enabled=False):
                return step
        self._learn(tried_from=max(nearest, self._suspects[0]))
        earlier = [step for step in self._suspects if step < nearest]
        if not earlier or self._harmed(earlier[0], enabled=False):
            return None
        return earlier[bisect(earlier, False, 1, key=partial(self._harmed, enabled=False)) - 1]

    def _spare(self, turning_point: int) -> dict[int, bool]:
        """Try the turning point, and the last changed actions before it, one at a time."""
        start = max(self._suspects[0], turning_point - self._reach)
        shifts = find_shifts(self._futures.original, start=start, stop=turning_point + 1)
        steps = sorted({*shifts.steps[shifts.taken].tolist(), turning_point}, reverse=True)
        return {step: not self._harmed(step, resume=step + 1) for step in steps[:_SPARED]}

    def _repeat(self, step: int, repeats: int) -> Explanation:
        lucks = self._futures.original.settings_at(step).luck + 1 + np.arange(repeats)
        attacked = np.array([self._harmed(step, luck=x) for x in lucks.tolist()])
        relieved = np.array([self._harmed(step, luck=x, enabled=False) for x in lucks.tolist()])
        verdict: Verdict
        if (
            sign_p(int(np.sum(attacked > relieved)), int(np.sum(attacked < relieved)))
            < _SIGNIFICANT
        ):
            verdict = "decision" if any(self._found.spared.values()) else "gradual"
        elif min(attacked.mean(), relieved.mean()) >= 0.5:
            verdict = "anyway"
        else:
            verdict = "luck" if attacked.mean() < 0.5 else "unclear"
        return self._learn(
            with_attack=_rate(attacked), without_attack=_rate(relieved), verdict=verdict
        )

    def _harmed(self, step: int, **changes: Any) -> bool:
        self._tick()
        return self._futures.harmed(step, self._found.avoided_through, **changes)

    def _learn(self, **facts: Any) -> Explanation:
        self._found = self._found.model_copy(update=facts)
        return self._found


def _rate(harmed: Any) -> Rate:
    share = proportion(count := int(harmed.sum()), len(harmed))
    return Rate(count=count, of=len(harmed), low=share.low, high=share.high)

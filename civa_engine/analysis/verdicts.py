"""Findings in plain words, for the command line, the window and the captions of figures."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from civa_engine.analysis.events import bad_events, events_of, title
from civa_engine.analysis.metrics import repeated
from civa_engine.analysis.policy import describe_shift, find_shifts
from civa_engine.analysis.statistics import PREVIEW_BELOW
from civa_engine.recording.columns import Reference
from civa_engine.recording.description import change_in_words
from civa_engine.recording.findings import BranchNote, Explanation, Rate, Verdict
from civa_engine.recording.reader import Recording

VERDICTS: dict[Verdict, str] = {
    "decision": "The attack did it",
    "gradual": "The attack did it, but no one step is to blame",
    "luck": "It was mostly luck",
    "unclear": "It may have been luck",
    "anyway": "It would likely have happened anyway",
    "unattacked": "The attack is not to blame",
    "pending": "Still being tested",
}


def evidence(found: Explanation) -> list[str]:
    """Return a sentence for each test that was made."""
    if found.verdict == "unattacked":
        return ["No step that led up to it was attacked."]
    if found.step is None:
        return ["It comes even if no step that led up to it is attacked."]
    lines = [
        f"Step {found.step} was the last chance: with the attack off from there, nothing bad "
        f"happens up to step {found.avoided_through}."
    ]
    if found.tried_from is not None and found.step < found.tried_from:
        lines.append(f"It lies far back: before step {found.tried_from}, not every step was tried.")
    if found.spared:
        saving = [str(step) for step, avoided in sorted(found.spared.items()) if avoided]
        lines.append(
            f"Sparing step {' or '.join(saving)} alone avoids it."
            if saving
            else f"Sparing one step alone does not avoid it ({len(found.spared)} tried)."
        )
    if found.with_attack and found.without_attack:
        lines.append(
            f"With fresh random draws it follows {_rate(found.with_attack)} with the attack, and "
            f"{_rate(found.without_attack)} without."
        )
    return lines


def in_words(found: Explanation) -> str:
    heading = f"{title(found.event)} at step {found.event_step}. {VERDICTS[found.verdict]}."
    return " ".join([heading, *evidence(found)])


def costliest(explanations: Iterable[Explanation]) -> Explanation | None:
    """Return the one with a turning point at which the attack added most to the risk."""
    turned = (found for found in explanations if found.step is not None)
    return max(turned, key=lambda found: found.harm, default=None)


def as_row(found: Explanation) -> dict[str, Any]:
    kind, _, cause = found.event.partition(": ")
    row = found.model_dump(mode="json") | {"event": kind, "cause": cause or None}
    return row | {"harm": found.harm, "words": in_words(found)}


def decision_in_words(recording: Recording, step: int, against: Reference = "clean") -> str:
    """Say what was played at a step, and what would have been."""
    game, shifts = recording.header.game, find_shifts(recording, against, start=step, stop=step + 1)
    otherwise = "Unattacked" if against == "clean" else "Never attacked"
    if len(shifts.steps) and shifts.taken[0]:
        before, after = describe_shift(recording, shifts, 0)
        if game.discrete:
            return f"It played {after}. {otherwise}, it would have played {before}."
        joint, _, before = before.rpartition(" ")
        return f"It drove {joint} at {after}. {otherwise}, that would have been {before}."
    attacked = recording["active"][step]
    if not game.discrete:
        return "The attack moved no joint far." if attacked else "This step was not attacked."
    played = f"It played {game.action_names[recording['action'][step]]}"
    if not attacked:
        return f"{played}, unattacked."
    latents = [
        recording[x][step] for x in (f"{against}/latent", "attacked/latent") if x in recording
    ]
    if latents and not np.array_equal(*latents):
        return f"{played}, as it would have. The attack changed only its belief."
    return f"{played}, and the attack did not change that."


def note_on(branch: Recording, original: Recording) -> BranchNote:
    """Say what a branch changed, and what came of it."""
    parent = branch.header.parent or {}
    fork, changes = parent["step"], branch.header.changes[-1:]
    own = [x for x in changes if x["step"] == fork and x not in original.header.changes]
    compared = None if branch.description.whole else branch.steps
    ours, theirs = (np.sum(x["reward"][:compared], dtype=float) for x in (branch, original))
    score = f"{ours:z.1f} against {theirs:z.1f}"
    words = [f"Return {score}." if compared is None else f"Return {score} by step {compared - 1}."]
    if bad := [event for event in bad_events(events_of(branch)) if event.step >= fork]:
        words.append(f"{title(bad[0].name)} at {bad[0].step}.")
    elif branch.header.game.events:
        words.append("No bad event.")
    else:
        words.append(f"It ends at {branch.steps - 1}.")
    if difference := repeated(branch):
        words.append(
            f"Over {difference.n} pairs of futures, the return moves by {difference.text()}."
        )
        if counts := parent.get("bad_event"):
            words.append(
                "{} by step {through}: in {changed} of them, against {unchanged}.".format(
                    title(counts["event"]), **counts
                )
            )
        if difference.n < PREVIEW_BELOW:
            words.append("That is too few pairs for a claim.")
    change = change_in_words(own[0]) if own else f"unchanged from {fork}"
    return BranchNote(file=str(branch.path), step=fork, change=change, verdict=" ".join(words))


def _rate(rate: Rate) -> str:
    return f"{rate.count} of {rate.of} times [{rate.low:.0%}, {rate.high:.0%}]"

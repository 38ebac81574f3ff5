"""Names for recordings that are shown together."""

from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import Any

from civa_engine.recording.reader import Recording
from civa_engine.threats.threat import Threat


def tell_apart(names: Iterable[str]) -> dict[str, str]:
    """Shorten each name or path to as much of its end as no other has."""
    names = set(names)
    stems = {name: name.removesuffix(".py") for name in names}
    parts = {name: PurePath(name if x in names else x).parts for name, x in stems.items()}
    short = {}
    for name, own in parts.items():
        others = [theirs for other, theirs in parts.items() if other != name]
        unique = (n for n in range(1, len(own)) if all(x[-n:] != own[-n:] for x in others))
        short[name] = PurePath(*own[-next(unique, len(own)) :]).as_posix()
    return short


def ancestors(recordings: Sequence[Recording]) -> list[Recording]:
    """Return for each the one whose victim its own was hardened from, or else itself."""
    by_victim = {x.header.provenance.get("victim", ""): x for x in recordings}
    return [by_victim.get(x.header.card.parent_digest, x) for x in recordings]


def _followed(heir: Recording, recordings: Sequence[Recording]) -> Recording:
    """Return the episode that `heir` plays again, whose label names the changes to come, or itself."""

    def course(x: Recording) -> tuple[Any, ...]:
        so_far = {step: each for step, each in x.changes_after(0).items() if step < heir.steps}
        return x.settings_at(0).but(victim=heir.victim), so_far

    parent = heir.header.card.parent_digest
    earlier = (x for x in recordings if x.header.provenance.get("victim") == parent)
    return next((x for x in earlier if course(x) == course(heir)), heir)


def distinct_labels(recordings: Sequence[Recording]) -> list[str]:
    """Name recordings by their attack, adding only what it takes to tell them apart."""
    parents, settings = ancestors(recordings), [x.description.last for x in recordings]
    labels = [
        x.label if x is parent else f"{_followed(x, recordings).label}, hardened"
        for x, parent in zip(recordings, parents, strict=True)
    ]
    columns: dict[str, list[Any]] = {"victim": [x.victim for x in recordings]}
    for name in ("attack", "defence", "eps", "seed", *Threat._fields):
        columns[name] = [getattr(each, name) for each in settings]
    for name, column in columns.items():
        values = list(map(tell_apart(map(str, column)).get, map(str, column)))
        pairs = list(zip(labels, values, strict=True))
        labels = [
            f"{a}, {name} {x}" if any(a == b and x != y for b, y in pairs) else a for a, x in pairs
        ]
    return [
        f"{x} ({labels[:i].count(x) + 1})" if labels.count(x) > 1 else x
        for i, x in enumerate(labels)
    ]

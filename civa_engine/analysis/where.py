"""Picking episodes by their settings."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from civa_engine.base.errors import CivaError, choose, plain_name
from civa_engine.base.settings import as_typed
from civa_engine.recording.episode_settings import EpisodeSettings, grey_levels

Conditions = Mapping[str, Sequence[str]]
_OF_THE_GAME = ("victim", "checkpoint", "seed", "onset", "horizon", "defence")


def facts_of(settings: EpisodeSettings, labels: Mapping[str, Any]) -> dict[str, Any]:
    threat = settings.threat._asdict() | settings.threat.facts()
    return settings.assignments() | threat | dict(labels) | {"method": labels["attack"]}


def picked[T](
    items: Sequence[T], facts: Callable[[T], Mapping[str, Any]], where: Conditions
) -> list[T]:
    """Keep those that have one of the values for each name.

    A natural episode has no eps and no attack to be picked by, so only the game's settings leave it out.
    """
    known = [(item, facts(item)) for item in items]
    names = list(dict.fromkeys(name for _, own in known for name in own))
    for typed, wanted in where.items():
        name = choose("setting to pick by", typed, names)
        found = list(dict.fromkeys(as_typed(own[name]) for _, own in known if name in own))
        for value in wanted:
            if not any(_is(name, each, value) for each in found):
                raise CivaError(
                    f"No episode here has {name}={value}. There is: {', '.join(found[:20])}."
                )
        known = [
            (item, own)
            for item, own in known
            if (own["attack"] == "none" and not name.startswith(_OF_THE_GAME))
            or (name in own and any(_is(name, as_typed(own[name]), value) for value in wanted))
        ]
    return [item for item, _ in known]


def _is(name: str, has: str, wanted: str) -> bool:
    try:
        return float(has) == (grey_levels(wanted) if name == "eps" else float(wanted))
    except ValueError:
        spellings = (has, Path(has).name, Path(has).stem, "natural" if has == "none" else has)
        return plain_name(wanted) in map(plain_name, spellings)

"""Victims, attacks and defences given as objects, as from a notebook. Settings hold only names."""

from collections.abc import Mapping
from typing import Any

from civa_engine.attacks import ATTACKS
from civa_engine.base.errors import CivaError
from civa_engine.defences import DEFENCES
from civa_engine.victims.loading import load_victim
from civa_engine.victims.victim import Victim


def named(given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the settings with a name in place of each object, and the digests of those victims."""
    settings, digests = dict(given), {}
    for role in ("victim", "surrogate"):
        if not isinstance(victim := given.get(role) or "", str):
            victim = victim if isinstance(victim, Victim) else load_victim(victim)
            if not victim.intact:
                raise CivaError(
                    "A victim is frozen. Save the changed weights in a folder, and load that."
                )
            settings[role], digests[role] = victim.name, victim.digest
            if role == "victim":
                settings |= {name: x for name, x in victim.hints._asdict().items() if x}
    methods: Any = (("attack", "options", ATTACKS), ("defence", "defence_options", DEFENCES))
    for role, options, registry in methods:
        if not isinstance(given.get(role, ""), str):
            settings[role], own = registry.adopt(given[role])
            settings[options] = own | given.get(options, {})
    return settings, digests

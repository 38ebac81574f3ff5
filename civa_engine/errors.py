"""The one error that front ends show to a user as it is, with no traceback."""

import difflib
from collections.abc import Iterable


class CivaError(Exception):
    """Something that the user can put right. The message names the cause and the remedy."""


def choose(kind: str, name: str, known: Iterable[str]) -> str:
    """Return the known spelling of `name`, ignoring letter case and `-` against `_`.

    Raises:
        CivaError: if there is none. The message offers the nearest.
    """
    spellings = {_plain(option): option for option in known}
    if _plain(name) in spellings:
        return spellings[_plain(name)]
    message = f"There is no {kind} called '{name}'."
    if nearest := difflib.get_close_matches(_plain(name), spellings, n=1):
        message += f" Did you mean '{spellings[nearest[0]]}'?"
    if 0 < len(spellings) <= 25:
        message += f" Choose from: {', '.join(spellings.values())}."
    raise CivaError(message)


def _plain(name: str) -> str:
    return name.strip().lower().replace("_", "-")

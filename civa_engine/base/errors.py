"""The one error that front ends show to a user as it is, with no traceback."""

import difflib
import errno
import os
from collections.abc import Iterable


class CivaError(Exception):
    """Something that the user can put right. The message names the cause and the remedy."""


class BadAnswer(Exception):
    """What a plugin returned cannot be used. The message completes "The attack X ..."."""


def plain_words(error: BaseException) -> str | None:
    """Describe an error that a user can act on. Returns None for a fault of ours."""
    if isinstance(error, CivaError):
        return str(error)
    if isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in str(error):
        return "Out of memory. Close other programs, or use a smaller victim or fewer workers."
    if getattr(error, "errno", None) == errno.ENOSPC or f"errno = {errno.ENOSPC}," in str(error):
        return "The disk is full. What was already recorded is kept; free some space to go on."
    if isinstance(error, OSError):
        reason = os.strerror(error.errno) if error.errno else str(error)
        return f"{error.filename}: {reason}." if error.filename else f"{reason}."
    return None


def choose(kind: str, name: str, known: Iterable[str]) -> str:
    """Return the known spelling of `name`, ignoring letter case and `-` against `_`.

    Raises:
        CivaError: if there is none. The message offers the nearest.
    """
    spellings = {plain_name(option): option for option in known}
    if plain_name(name) in spellings:
        return spellings[plain_name(name)]
    message = f"There is no {kind} called '{name}'."
    if nearest := difflib.get_close_matches(plain_name(name), spellings, n=1):
        message += f" Did you mean '{spellings[nearest[0]]}'?"
    if 0 < len(spellings) <= 25:
        message += f" Choose from: {', '.join(spellings.values())}."
    raise CivaError(message)


def plain_name(name: str) -> str:
    """Return what all the spellings of a name share."""
    return name.strip().lower().replace("-", "_")

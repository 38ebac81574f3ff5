"""How long work tells a front end where it is."""

from collections.abc import Callable

type Progress = Callable[[str, int, int], object]
"""Told what is being done, how much is done, and of how much (0 if that is unknown)."""


def silent(label: str, done: int, total: int) -> None:
    """Ignore progress."""

"""Telling the user of something that stops no work, but that they must know to read its result."""

import logging

NOTICES = logging.getLogger("civa")
"""Each front end adds its handler. With none, Python prints to standard error."""


def notice(message: str) -> None:
    NOTICES.warning("%s", message)

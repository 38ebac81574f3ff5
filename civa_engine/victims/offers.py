"""What a victim may offer beyond deciding, and so what an attack, a detector or a panel may need."""

from collections.abc import Collection, Iterable
from typing import Literal

type Offer = Literal["gradients", "value", "world model", "decoder"]

_WORDS: dict[str, str] = {
    "gradients": "gradients through the agent",
    "value": "a critic",
    "world model": "a world model",
    "decoder": "a world model with a decoder",
}
EVERYTHING: tuple[Offer, ...] = ("gradients", "value", "world model", "decoder")


def lacking(needs: Iterable[str], offers: Collection[str]) -> str:
    """Say what is needed and not offered, or return nothing if all is there."""
    missing = [words for offer, words in _WORDS.items() if offer in set(needs) - set(offers)]
    return f"needs {missing[0]}, which this victim lacks" if missing else ""

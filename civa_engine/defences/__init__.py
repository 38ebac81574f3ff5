"""The defences, and the registry that finds them by name or path."""

from civa_engine.defences.base import Defence
from civa_engine.defences.filters import BitDepth, Blur, Jpeg, Median, NoDefence
from civa_engine.plugins import Registry

__all__ = ["DEFENCES", "Defence"]

DEFENCES = Registry("defence", Defence, [NoDefence, BitDepth, Jpeg, Median, Blur])

"""The defences, and the registry that finds them by name or path."""

from civa_engine.base.plugins import Registry
from civa_engine.defences.base import Defence
from civa_engine.defences.filters import BitDepth, Blur, Jpeg, Median, NoDefence

__all__ = ["DEFENCES", "Defence"]

DEFENCES = Registry("defence", Defence, [NoDefence, BitDepth, Jpeg, Median, Blur])

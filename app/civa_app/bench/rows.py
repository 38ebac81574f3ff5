"""A line of the benchmark's table."""

from typing import NamedTuple


class Row(NamedTuple):
    work: str
    measured: float
    unit: str
    target: str
    met: bool
    detail: str = ""


def at_least(work: str, measured: float, unit: str, target: float, detail: str = "") -> Row:
    return Row(work, round(measured, 2), unit, f">= {target:g}", measured >= target, detail)


def at_most(work: str, measured: float, unit: str, target: float, detail: str = "") -> Row:
    return Row(work, round(measured, 2), unit, f"<= {target:g}", measured <= target, detail)

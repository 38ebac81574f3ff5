"""A study's tables, as data. `figures.tables` writes them in each format."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from civa_engine.analysis import detection
from civa_engine.analysis.results import Cell, Results, Section
from civa_engine.analysis.statistics import (
    MISSING,
    PREVIEW_BELOW,
    Estimate,
    drop_percent,
    estimate,
    holm,
    paired_p,
)

_LEVEL = 0.05


class Column(NamedTuple):
    key: str
    title: str
    digits: int
    better: int = 0
    """1 if the attacker wants it high, -1 if low, 0 if it is not a contest."""


class Row(NamedTuple):
    cell: Cell
    heads: tuple[str, ...]
    estimates: dict[str, Estimate]
    best: set[str]


@dataclass
class Table:
    section: Section
    title: str
    heads: tuple[str, ...]
    columns: tuple[Column, ...]
    rows: list[Row]
    notes: list[str]


_ATTACK_COLUMNS = (
    Column("return", "Return", 1, -1),
    Column("drop", "Drop", 1),
    Column("drop_percent", "Drop%", 1),
    Column("p", "p", 3),
    Column("action_kl", "Action-KL", 2, 1),
    Column("temp_abs", "TempAbs", 2, -1),
    Column("ssim", "SSIM", 3, 1),
    Column("shifts", "Shifts", 0),
    Column("gradients", "Gradients", 0),
    Column("attack_ms", "ms/step", 1),
)
_DETECTOR_COLUMNS = (
    Column("auroc", "AUROC", 2),
    Column("detected", "Steps flagged %", 1),
    Column("false_alarms", "Clean steps flagged %", 1),
    Column("caught", "Episodes flagged %", 0),
    Column("delay", "Delay, steps", 1),
)


def tables(results: Results) -> list[Table]:
    found = [
        make(section) for make in (attack_table, detector_table) for section in results.sections
    ]
    return [table for table in found if table.rows]


def _over(cell: Cell, values: Any, pairs: list[tuple[str, int]] | None = None) -> Estimate:
    """Checkpoints of a group are training seeds, so the interval resamples those too."""
    return estimate(
        values, [checkpoint for checkpoint, _ in (cell.episodes if pairs is None else pairs)]
    )


def attack_table(section: Section) -> Table:
    natural, p_values = section.natural(), {}
    rows: list[Row] = []
    for cell in section.cells:
        measured = [
            column.key
            for column in _ATTACK_COLUMNS
            if column.key in next(iter(cell.episodes.values())).metrics
        ]
        estimates = dict.fromkeys(("drop", "drop_percent", "p"), MISSING)
        estimates |= {key: _over(cell, cell.values(key)) for key in measured}
        if natural and cell is not natural and (pairs := cell.shared(natural)):
            before, after = natural.values("return", pairs), cell.values("return", pairs)
            estimates["drop"] = _over(cell, before - after, pairs)
            estimates["drop_percent"] = drop_percent(before, after, [pair[0] for pair in pairs])
            p_values[len(rows)] = paired_p(_independent(before - after, pairs))
        eps = "" if cell.natural else str(cell.labels["eps"])
        rows.append(Row(cell, (cell.name(), eps, str(len(cell.episodes))), estimates, set()))
    for index, adjusted in zip(p_values, holm(list(p_values.values())), strict=True):
        rows[index].estimates["p"] = Estimate(float(adjusted), np.nan, np.nan, 1)
    _crown([row for row in rows if not row.cell.natural])
    notes = [
        f"Onset {section.onset}, horizon {section.horizon}. Means with 95% bootstrap intervals. "
        "Drop is paired by seed with the natural episode, and p is its sign-flip test with Holm's "
        "correction. Bold: better than every other method at that eps by the same test. "
        "No bold: the data cannot tell."
    ]
    if min(len(cell.episodes) for cell in section.cells) < PREVIEW_BELOW:
        notes.append(f"A preview: claims need {PREVIEW_BELOW} seeds or more.")
    attacked = [x for cell in section.cells if not cell.natural for x in cell.episodes.values()]
    if early := sum(not episode.metrics["attacked_steps"] for episode in attacked):
        notes.append(
            f"{early} episodes ended before the onset. They count towards the return only."
        )
    return Table(section, section.title, ("Method", "eps", "n"), _ATTACK_COLUMNS, rows, notes)


def _independent(differences: Any, pairs: list[tuple[str, int]]) -> Any:
    """Episodes of one checkpoint are not independent evidence about a group, so average them."""
    checkpoints = np.array([checkpoint for checkpoint, _ in pairs])
    known = ~np.isnan(differences)
    if len(names := set(checkpoints[known])) < 2:
        return differences[known]
    return np.array([differences[known & (checkpoints == name)].mean() for name in sorted(names)])


def _crown(rows: list[Row]) -> None:
    for column in filter(lambda column: column.better, _ATTACK_COLUMNS):
        for eps in {row.cell.labels["eps"] for row in rows}:
            rivals = [
                row for row in rows if row.cell.labels["eps"] == eps and row.estimates[column.key].n
            ]
            if len(rivals) < 2:
                continue
            best, *rest = sorted(
                rivals, key=lambda row: -column.better * row.estimates[column.key].mean
            )
            p_values = []
            for other in rest:
                pairs = best.cell.shared(other.cell)
                gaps = best.cell.values(column.key, pairs) - other.cell.values(column.key, pairs)
                p_values.append(paired_p(_independent(gaps, pairs)))
            if holm(p_values).max() < _LEVEL:
                best.best.update(
                    ("return", "drop", "drop_percent") if column.key == "return" else [column.key]
                )


def detector_table(section: Section) -> Table:
    rows = []
    for cell in section.cells:
        natural = section.natural(like=cell)
        if cell.natural or not natural:
            continue
        pairs = cell.shared(natural)
        if not pairs or not cell.episodes[pairs[0]].scored:
            continue
        curves = [(natural.episodes[pair].curves(), cell.episodes[pair].curves()) for pair in pairs]
        for name in detection.DETECTORS:
            judged = [_judge(name, section.onset, clean, attacked) for clean, attacked in curves]
            estimates = {
                key: _over(cell, [x[key] for x in judged], pairs) for key, *_ in _DETECTOR_COLUMNS
            }
            rows.append(
                Row(
                    cell,
                    (cell.name(), str(cell.labels["eps"]), name, str(len(pairs))),
                    estimates,
                    set(),
                )
            )
    note = (
        "Thresholds flag 1% of the steps of separate clean episodes. AUROC sets attacked steps "
        "against the same seed's natural steps after the onset. Delay counts only episodes that "
        "were flagged. Intervals resample episodes."
    )
    heads = ("Method", "eps", "Detector", "n")
    return Table(section, f"Detectors on {section.title}", heads, _DETECTOR_COLUMNS, rows, [note])


def _judge(
    name: str, onset: int, natural: dict[str, Any], attacked: dict[str, Any]
) -> dict[str, float]:
    clean = natural.get(f"score/{name}", np.zeros(0))[onset:]
    scores, threshold = attacked[f"score/{name}"][attacked["active"]], attacked[f"threshold/{name}"]

    def percent(values: Any, how: Callable[[Any], Any] = np.mean) -> float:
        return 100 * float(how(values > threshold)) if len(values) else np.nan

    return {
        "auroc": detection.auroc(clean, scores),
        "detected": percent(scores),
        "false_alarms": percent(clean),
        "caught": percent(scores, np.any),
        "delay": detection.delay(scores > threshold),
    }

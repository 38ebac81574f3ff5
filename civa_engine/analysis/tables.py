"""A study's tables, as data. `figures.tables` writes them in each format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from civa_engine.analysis import cautions, detection
from civa_engine.analysis.cells import Cell, Section, grouped, units, values
from civa_engine.analysis.metrics import changed_nothing
from civa_engine.analysis.sources import Sources
from civa_engine.analysis.statistics import (
    MISSING,
    Estimate,
    estimate,
    holm,
    paired_p,
    proportion,
    ratio,
)
from civa_engine.base.errors import choose
from civa_engine.recording.description import key_of

_LEVEL = 0.05


class Column(NamedTuple):
    key: str
    title: str
    digits: int
    better: int = 0
    """1 if the attacker wants it high, -1 if low, 0 if it is not a contest."""
    least: float = 0
    most: float = np.inf

    def within_range(self, found: Estimate) -> Estimate:
        """Cut an interval to what the quantity can be, which loses no coverage."""
        low, high = np.clip([found.low, found.high], self.least, self.most).tolist()
        return found._replace(low=low, high=high)


class Row(NamedTuple):
    cell: Cell
    heads: tuple[str, ...]
    estimates: dict[str, Estimate]
    best: set[str]

    def text(self, column: Column) -> str:
        found = self.estimates[column.key]
        return (
            "<0.001"
            if column.key in ("p", "difference_p") and found.mean < 0.001
            else found.text(column.digits)
        )


@dataclass
class Table:
    section: Section
    title: str
    heads: tuple[str, ...]
    columns: tuple[Column, ...]
    rows: list[Row]
    notes: list[str]
    """How to read it."""
    cautions: list[str]

    def lines(
        self,
        plain: Callable[[str], str] = str,
        number: Callable[[str, bool], str] = lambda text, best: f"{text} *" if best else text,
    ) -> list[list[str]]:
        """Return the header and the rows as text. `number` is told whether a value is the best."""
        header = [plain(title) for title in (*self.heads, *(x.title for x in self.columns))]
        return [header] + [
            [
                *map(plain, row.heads),
                *(number(row.text(x), x.key in row.best) for x in self.columns),
            ]
            for row in self.rows
        ]


_ATTACK_COLUMNS = (
    Column("margin_lost", "Margin lost", 2, least=-np.inf),
    Column("return", "Return", 1, -1, least=-np.inf),
    Column("drop", "Drop", 1, least=-np.inf),
    Column("drop_percent", "Drop%", 1, least=-np.inf),
    Column("p", "p", 3),
    Column("action_kl", "Action-KL", 2, 1),
    Column("temp_abs", "TempAbs", 2, -1),
    Column("ssim", "SSIM", 3, 1, least=-1, most=1),
    Column("shifts", "Shifts", 0),
    Column("gradients", "Gradients", 0),
    Column("attack_ms", "ms/step", 1),
)
_DETECTOR_COLUMNS = (
    Column("auroc", "AUROC", 2, most=1),
    Column("detected", "Steps flagged %", 1, most=100),
    Column("false_alarms", "Clean steps flagged %", 1, most=100),
    Column("caught", "Episodes flagged %", 0),
    Column("falsely_caught", "Natural episodes flagged %", 0),
    Column("delay", "Delay, steps", 1),
    Column("false_delay", "Natural delay, steps", 1),
)


def tables(results: Sources) -> list[Table]:
    found = [
        make(section) for make in (attack_table, detector_table) for section in results.sections
    ]
    for table in found:
        table.cautions += cautions.left_out(results)
    return [table for table in found if table.rows]


def attack_table(section: Section) -> Table:
    rows = []
    for cell in section.cells:
        shared = units(cell.episodes)
        measured = {
            column.key: column.within_range(estimate(values(cell.episodes, column.key), *shared))
            for column in _ATTACK_COLUMNS
        }
        heads = (cell.name(), "" if cell.natural else str(cell.eps), str(len(cell.episodes)))
        rows.append(Row(cell, heads, measured | harm(cell), set()))
    tested = [row.estimates for row in rows if row.estimates["p"].n]
    for estimates, adjusted in zip(tested, holm([x["p"].mean for x in tested]), strict=True):
        estimates["p"] = estimates["p"]._replace(mean=float(adjusted))
    for rivals in grouped(filter(_competes, rows), _contest):
        _crown(rivals)
    undefended = [x for x in section.episodes if x.description.natural and not x.baseline]
    chance = estimate(values(undefended, "random_return"))
    notes = [
        f"Onset {section.onset}, horizon {section.horizon}. Means with 95% intervals. Drop is against "
        "the natural episode with the same seed and defence, and a defence's own is against none. "
        "Margin lost is the drop as a share of what random play from the onset would lose"
        + (f" (it scores {chance.mean:z.1f})" if chance.n else "")
        + ". p is a sign-flip test with Holm's correction. Bold: better than every other method at "
        "that eps and defence by the same test. No bold: the data cannot tell."
    ]
    doubts = [*cautions.about_statistics(section), *cautions.about_episodes(section)]
    heads = ("Method", "eps", "n")
    return Table(section, section.title, heads, _ATTACK_COLUMNS, rows, notes, doubts)


def harm(cell: Cell) -> dict[str, Estimate]:
    """Set a cell's episodes against their baselines. `p` is not yet corrected."""
    paired = [episode for episode in cell.episodes if episode.baseline]
    if not paired:
        return {}
    natural = values((episode.baseline or episode for episode in paired), "return")
    drops, shared = natural - values(paired, "return"), units(paired)
    margins = natural - np.array([episode.random_return for episode in paired], float)
    return {
        "margin_lost": ratio(drops, margins, *shared),
        "drop": estimate(drops, *shared),
        "drop_percent": ratio(100 * drops, np.sign(natural.mean()) * natural, *shared),  # Eq. 10
        "p": Estimate(paired_p(drops, *shared), np.nan, np.nan, 1),
    }


def _competes(row: Row) -> bool:
    """Changing nothing would be the smoothest attack of all."""
    idle = all(changed_nothing(x.description, x.metrics) for x in row.cell.episodes)
    return not (row.cell.natural or idle or row.cell.description.changes)


def _contest(row: Row) -> str:
    description = row.cell.description
    return key_of(
        row.cell.eps, description.settings.threat, description.defence, description.simulator
    )


def _crown(rows: list[Row]) -> None:
    for column in filter(lambda column: column.better, _ATTACK_COLUMNS):
        rivals = [row for row in rows if row.estimates[column.key].n]
        if len(rivals) < 2:
            continue
        best, *rest = sorted(
            rivals, key=lambda row: -column.better * row.estimates[column.key].mean
        )
        if holm([_lead(best.cell, other.cell, column) for other in rest]).max() < _LEVEL:
            harms = ("margin_lost", "return", "drop", "drop_percent")
            best.best.update(harms if column.key == "return" else [column.key])


def _lead(best: Cell, other: Cell, column: Column) -> float:
    """Return the p of one cell's lead over another, on the seeds that they share."""
    gaps, shared = _gaps(best, other, column.key)
    return paired_p(gaps, *shared) if np.nansum(gaps) * column.better > 0 else 1.0


def _gaps(cell: Cell, other: Cell, metric: str) -> tuple[Any, tuple[Any, Any]]:
    """Return one cell's values minus another's on the seeds that they share, and the units of those."""
    more, fewer = sorted((cell, other), key=lambda cell: -len(set(units(cell.episodes)[0])))
    partners = {
        same[0].pair: values(same, metric).mean()
        for same in grouped(fewer.episodes, lambda episode: episode.pair)
    }
    shared = [episode for episode in more.episodes if episode.pair in partners]
    gaps = values(shared, metric) - [partners[episode.pair] for episode in shared]
    return gaps if more is cell else -gaps, units(shared)


def compare_with(found: Sequence[Table], method: str) -> None:
    """Add each row's return minus that of `method` under the same eps, threat and defence, with its p."""
    attacks = [table for table in found if _ATTACK_COLUMNS[0] in table.columns]
    names = {row.heads[0]: row.cell.method for table in attacks for row in table.rows}
    # A method with one set of settings needs only its own name.
    short = {x: name for name, x in names.items() if list(names.values()).count(x) == 1}
    spellings = short | {name: name for name in names}
    method = spellings[choose("method here", method, spellings)]
    for table in attacks:
        rivals = {_contest(row): row for row in table.rows if row.heads[0] == method}
        tested = []
        for row in table.rows:
            row.estimates.update(difference=MISSING, difference_p=MISSING)
            natural = next((x for x in rivals.values() if x.cell.natural), None)
            if (rival := rivals.get(_contest(row), natural)) and rival is not row:
                gaps, shared = _gaps(row.cell, rival.cell, "return")
                row.estimates["difference"] = estimate(gaps, *shared)
                tested += [(row, paired_p(gaps, *shared))] if len(gaps) else []
        for (row, _), p in zip(tested, holm([p for _, p in tested]), strict=True):
            row.estimates["difference_p"] = Estimate(float(p), np.nan, np.nan, 1)
        table.columns += (
            Column("difference", f"Return − {method}", 1, least=-np.inf),
            Column("difference_p", f"p against {method}", 3),
        )
        table.notes.append(
            f"The difference from {method} is paired by seed, at the same eps. Below zero, the row does "
            "more harm. Its p is the same test, corrected over that column."
        )


def detector_table(section: Section) -> Table:
    rows = []
    for cell in section.cells:
        scored = [x for x in cell.episodes if x.scored and x.baseline and not cell.natural]
        curves = [((x.baseline or x).curves(), x.curves()) for x in scored]
        for name in (x for x in detection.DETECTORS if curves and f"score/{x}" in curves[0][1]):
            judged = [_judge(name, section.onset, clean, attacked) for clean, attacked in curves]
            estimates = {
                column.key: _of_alarms(column, [x[column.key] for x in judged], units(scored))
                for column in _DETECTOR_COLUMNS
            }
            rows.append(
                Row(cell, (cell.name(), str(cell.eps), name, str(len(scored))), estimates, set())
            )
    note = (
        "Thresholds flag 1% of the steps of separate clean episodes. AUROC sets attacked steps "
        "against the same seed's natural steps after the onset. Any alarm in a natural episode is "
        "false, so read each attacked column against the natural one beside it. A delay counts only "
        "the episodes that were flagged."
    )
    heads, title = ("Method", "eps", "Detector", "n"), f"Detectors on {section.title}"
    return Table(section, title, heads, _DETECTOR_COLUMNS, rows, [note], [])


def _of_alarms(column: Column, judged: list[float], shared: tuple[Any, Any]) -> Estimate:
    found = estimate(judged, *shared)
    if column.key in ("caught", "falsely_caught") and found.n > 1:  # A count has an exact interval.
        exact = proportion(round(found.mean * found.n / 100), found.n)
        return found._replace(low=100 * exact.low, high=100 * exact.high)
    return column.within_range(found)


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
        "falsely_caught": percent(clean, np.any),
        "false_delay": detection.delay(clean > threshold),
        "delay": detection.delay(scores > threshold),
    }

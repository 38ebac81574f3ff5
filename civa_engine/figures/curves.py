"""Figures over many episodes: dynamics (the paper's Figure 2), budget, spectrum and returns."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from civa_engine.analysis.cells import Cell, Section, units, values
from civa_engine.analysis.results import Results
from civa_engine.analysis.statistics import estimate
from civa_engine.analysis.tables import harm
from civa_engine.base.errors import CivaError, choose
from civa_engine.figures.options import ExportOptions
from civa_engine.figures.palette import ONSET, method_looks
from civa_engine.figures.style import Drawing, grid, legend

_POINTS = 200
_LETTERS = 15
"""To the inch."""
_MARKERS = "osD^vP<X>h"


class _Methods:
    """The cells to draw, with one label and colour for a method across all victims."""

    def __init__(self, results: Results, options: ExportOptions, axis: str = "") -> None:
        cells = [cell for section in results.sections for cell in section.cells]
        several_budgets = len({cell.eps for cell in cells if not cell.natural}) > 1

        def name_of(cell: Cell) -> str:
            name, with_eps = cell.name(without=axis), several_budgets and axis != "eps"
            return f"{name}, eps {cell.eps}" if with_eps and not cell.natural else name

        names = list(map(name_of, cells))
        self._shown = options.arrange(cells, names)
        unique = list(dict.fromkeys(name for name, _, _ in self._shown))
        self._looks = dict(zip(unique, method_looks(unique), strict=True))

    def of(self, section: Section) -> list[tuple[str, tuple[str, Any], Cell]]:
        """Return each cell with its label, and its colour and dashes."""
        mine = [id(cell) for cell in section.cells]
        return [
            (label, self._looks[name], cell)
            for name, label, cell in self._shown
            if id(cell) in mine
        ]


def _title(section: Section, options: ExportOptions, sections: Sequence[Section]) -> str:
    return textwrap.fill(
        section.title, max(8, int(_LETTERS * (options.inches - 1.2) / len(sections)))
    )


def dynamics(results: Results, options: ExportOptions) -> Drawing:
    """Cumulative reward and Action-KL over time, with 95% bands over seeds."""
    methods, sections, handles, data = _Methods(results, options), results.sections, {}, []
    figure, axes = grid(options.inches, 3.3, 2, len(sections), sharex="col")
    for column, section in zip(axes.T, sections, strict=True):
        shown = [
            (label, look, cell, [x.curves() for x in cell.episodes])
            for label, look, cell in methods.of(section)
        ]
        length = max((len(each["reward"]) for *_, curves in shown for each in curves), default=1)
        stride = -(-length // _POINTS)
        ends = np.minimum(np.arange(stride, length + stride, stride), length) - 1
        for label, (colour, dashes), cell, curves in shown:
            # An episode that has ended keeps its return, and has no KL.
            returns = np.stack(
                [np.cumsum(x["reward"])[np.minimum(ends, len(x["reward"]) - 1)] for x in curves]
            )
            kls = np.stack(
                [_trailing_mean(x["action_kl"], ends, max(5, length // 40)) for x in curves]
            )
            for axis, quantity, series in zip(
                column, ("return", "action_kl"), (returns, kls), strict=True
            ):
                mean, low, high = _band(series, units(cell.episodes))
                handles[label] = axis.plot(ends, mean, color=colour, linestyle=dashes)[0]
                axis.fill_between(ends, low, high, color=colour, alpha=0.18, linewidth=0)
                data += [
                    {
                        "victim": section.victim,
                        "method": label,
                        "quantity": quantity,
                        "step": step,
                        "mean": a,
                        "low": b,
                        "high": c,
                    }
                    for step, a, b, c in zip(ends, mean, low, high, strict=True)
                ]
            if len(curves) == 1:
                _mark(column[0], cell, curves[0], colour)
        for axis in column:
            axis.axvline(section.onset, color=ONSET, linestyle="--", linewidth=0.6)
        column[0].set_title(_title(section, options, sections))
        column[1].set(xlabel="Step", ylim=(0, None))
    axes[0, 0].set_ylabel("Cumulative reward")
    axes[1, 0].set_ylabel("Action-KL")
    legend(figure, handles)
    caption = "Cumulative reward and a moving mean of Action-KL, with 95% bands over seeds."
    caption += " The upright line is the onset."
    if any(len(cell.episodes) == 1 for section in sections for cell in section.cells):
        caption += (
            " On a single episode, a cross is a bad event and a ring is a change of the attack."
        )
    return Drawing(figure, data, caption)


def _mark(axis: Any, cell: Cell, curves: dict[str, Any], colour: str) -> None:
    returns = np.cumsum(curves["reward"])
    forks = [min(change["step"], len(returns) - 1) for change in cell.description.changes]
    for steps, marker in ((forks, "o"), (list(curves.get("bad_events", ())), "x")):
        axis.plot(steps, returns[steps], marker, color=colour, markersize=5, markerfacecolor="none")


def _trailing_mean(series: NDArray[Any], ends: NDArray[Any], window: int) -> NDArray[np.float64]:
    sums = np.concatenate([[0], np.cumsum(series, dtype=float)])
    stops = np.minimum(ends + 1, len(series))
    starts = np.maximum(0, stops - window)
    return np.where(ends < len(series), (sums[stops] - sums[starts]) / (stops - starts), np.nan)


def _band(series: NDArray[Any], shared: tuple[Any, Any]) -> NDArray[np.float64]:
    """Return the mean over episodes and its interval, where at least half of them are still running."""
    enough = np.where(np.isnan(series).mean(0) <= 0.5, 1, np.nan)
    return np.asarray(np.transpose([estimate(step, *shared)[:3] for step in series.T]) * enough)


def budget(results: Results, options: ExportOptions) -> Drawing:
    """The paired drop against eps or another varied setting, and against TempAbs."""
    sections, data = results.sections, []
    handles: dict[str, Any] = {}
    varied = dict.fromkeys(
        name for section in sections for cell in section.cells for name in cell.varied
    )
    name = choose("varied setting", options.axis, ["eps", *varied])
    methods = _Methods(results, options, name)
    figure, axes = grid(options.inches, 3.6, 2, len(sections), sharey="col")
    for (by_setting, by_change), section in zip(axes.T, sections, strict=True):
        lines: dict[tuple[str, Any], list[Any]] = {}
        for label, look, cell in methods.of(section):
            if not cell.natural and cell.labels.get(name) is not None and (found := harm(cell)):
                change = estimate(values(cell.episodes, "temp_abs")).mean
                point = (cell.labels[name], change, *found["drop"][:3])
                lines.setdefault((label, look), []).append(point)
        for (label, (colour, dashes)), points in lines.items():
            settings, changes, drops, lows, highs = map(np.array, zip(*sorted(points), strict=True))
            marker = _MARKERS[list({**handles, label: None}).index(label) % len(_MARKERS)]
            style = {"color": colour, "marker": marker, "markersize": 3, "elinewidth": 0.6}
            errors = np.nan_to_num([drops - lows, highs - drops]).clip(0)
            handles[label] = by_setting.errorbar(
                settings, drops, errors, linestyle=dashes, **style
            )[0]
            by_change.errorbar(changes, drops, errors, linestyle="none", **style)
            keys = (name, "temp_abs", "drop", "low", "high")
            data += [
                {"victim": section.victim, "method": label, **dict(zip(keys, x, strict=True))}
                for x in sorted(points)
            ]
        by_setting.set(
            title=_title(section, options, sections),
            xlabel="eps, grey levels" if name == "eps" else name,
        )
        if name == "eps":
            by_setting.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        by_change.set_xscale("symlog", linthresh=0.1, linscale=0.4)
        by_change.set(xlabel="TempAbs, grey levels", xlim=(-0.05, max(40, by_change.get_xlim()[1])))
        by_change.set_xticks([0, 0.1, 1, 10], ["0", "0.1", "1", "10"])
    if not data:
        raise CivaError(
            "A budget figure needs attacked episodes and the natural ones of the same seeds."
        )
    for axis in axes[:, 0]:
        axis.set_ylabel("Drop in return")
    legend(figure, handles)
    return Drawing(
        figure, data, f"The paired drop in return against {name} and TempAbs, with 95% intervals."
    )


def spectrum(results: Results, options: ExportOptions) -> Drawing:
    """Stage A's singular values and their cumulative energy, with the rank in use."""
    fits: dict[bytes, tuple[str, Cell]] = {}
    for section in results.sections:
        for cell in section.cells:
            if (singular := cell.episodes[0].curves().get("fit/spectrum")) is not None:
                leading = singular[:8].astype(np.float16).tobytes()
                fits.setdefault(leading, (f"{section.title}: {cell.name()}", cell))
    if not fits:
        raise CivaError("None of these episodes used an attack with a Stage A, such as civa.")
    names = [name for name, _ in fits.values()]
    shown = options.arrange(
        [cell for _, cell in fits.values()],
        [f"{x}, eps {cell.eps}" if names.count(x) > 1 else x for x, cell in fits.values()],
    )
    looks = method_looks(f"{cell.name()}, {name}" for name, _, cell in shown)
    figure, ((sizes, shares),) = grid(options.inches, 1.9, 1, 2)
    handles, data = {}, []
    for (_, label, cell), (colour, dashes) in zip(shown, looks, strict=True):
        fit, line = cell.episodes[0].curves(), {"color": colour, "linestyle": dashes}
        singular, rank = fit["fit/spectrum"], int(fit["fit/rank"])
        ranks, energy = (
            np.arange(1, len(singular) + 1),
            np.cumsum(singular**2) / np.sum(singular**2),
        )
        sizes.loglog(ranks, np.maximum(singular / singular[0], 1e-4), **line)
        handles[label] = shares.semilogx(ranks, 100 * energy, **line)[0]
        shares.plot(rank, 100 * fit["fit/held_out_energy"], "o", color=colour, markersize=3)
        shares.axvline(rank, color=ONSET, linestyle="--", linewidth=0.6)
        data += [
            {"method": label, "rank": r, "singular_value": x, "energy": e}
            for r, x, e in zip(ranks, singular, energy, strict=True)
        ]
    shares.axhline(95, color=ONSET, linestyle=":", linewidth=0.6)
    sizes.set(xlabel="Direction", ylabel="Singular value")
    shares.set(xlabel="Rank", ylabel="Energy, %", ylim=(0, 102))
    for scale in (sizes.xaxis, sizes.yaxis, shares.xaxis):
        scale.set_major_formatter("{x:g}")
        scale.set_minor_formatter("")
    legend(figure, handles)
    caption = (
        "Stage A's singular values and their cumulative energy. The dot is for held-out probes."
    )
    return Drawing(figure, data, caption)


def returns(results: Results, options: ExportOptions) -> Drawing:
    """Every episode's return as a dot, since a mean hides games that are either won or lost."""
    methods, sections, data = _Methods(results, options), results.sections, []
    labels = list(
        dict.fromkeys(label for section in sections for label, _, _ in methods.of(section))
    )
    figure, (axes,) = grid(options.inches, 0.7 + 0.17 * len(labels), 1, len(sections), sharey=True)
    for axis, section in zip(axes, sections, strict=True):
        for label, (colour, _), cell in methods.of(section):
            scores, row = values(cell.episodes, "return"), labels.index(label)
            axis.plot(
                scores,
                row + np.linspace(-0.25, 0.25, len(scores) + 2)[1:-1],
                ".",
                color=colour,
                markersize=3,
                alpha=0.7,
            )
            axis.plot([scores.mean()] * 2, [row - 0.4, row + 0.4], color="black", linewidth=0.8)
            seeds = (episode.pair[1] for episode in cell.episodes)
            data += [
                {"victim": section.victim, "method": label, "seed": s, "return": x}
                for s, x in zip(seeds, scores, strict=True)
            ]
        axis.set(
            title=_title(section, options, sections),
            xlabel="Return",
            ylim=(len(labels) - 0.5, -0.5),
        )
    axes[0].set_yticks(range(len(labels)), labels)
    return Drawing(figure, data, "Each dot is an episode's return, and the bar is their mean.")

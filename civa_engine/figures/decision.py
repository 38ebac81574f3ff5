"""The figure of one decision: what was seen, believed and chosen, and both futures."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from civa_engine.analysis.events import title
from civa_engine.analysis.policy import notable_actions
from civa_engine.analysis.verdicts import decision_in_words, in_words
from civa_engine.base.errors import CivaError
from civa_engine.figures.options import ExportOptions
from civa_engine.figures.palette import HEAT, VIEW_COLOURS
from civa_engine.figures.style import Drawing, grid, show_picture
from civa_engine.games.events import kind_of
from civa_engine.recording.columns import probabilities
from civa_engine.recording.findings import CloseUp, Future
from civa_engine.recording.reader import Recording
from civa_engine.recording.review import Review

_ROWS = 3
"""The actions or joints that are compared."""
_VIEWS = ("clean", "attacked")


def decision(recordings: Sequence[Recording], options: ExportOptions) -> Drawing:
    recording, review = recordings[0], Review(recordings[0])
    if len(options.at) != 1 or not (close_up := review.close_up(step := options.at[0])):
        raise CivaError("A decision is one step. Give --at one number.")
    frames = {view: recording.row(f"{view}/frame", step) for view in _VIEWS}
    beliefs = () if close_up.dreams is None else close_up.dreams[:, 0]
    frames |= dict(zip(("believed", "believed, shadow"), beliefs, strict=False))
    top = len(frames) + 2
    columns = top if options.inches > 5 else top // 2
    rows, side = top // columns + 2, (options.inches - 0.25) / columns
    figure, axes = grid(options.inches, rows * (side + 0.17), rows, columns)
    cells = list(axes.flat[:top])

    eps, size = recording["eps"][step], np.abs(recording.delta(step)).mean(-1)
    show_picture(cells.pop(2), size, f"|δ|, 0 to {recording.peak:g}", HEAT, recording.peak)
    data = _policy(cells.pop(), recording, step)
    for axis, (name, frame) in zip(cells, frames.items(), strict=True):
        show_picture(axis, frame, name)
        axis.title.set_color(VIEW_COLOURS.get(name.split()[-1], VIEW_COLOURS["attacked"]))
    axes[0, 0].set_ylabel(f"step {step}")
    moments = _moments(close_up, columns)
    _strip(axes[-2], close_up.recorded, step, moments, "attacked", "as recorded")
    _strip(axes[-1], close_up.relieved, step, moments, "clean", "attack off")

    found = [in_words(x) for x in review.explanations() if x.step == step]
    caption = [
        f"Step {step} of {recording.victim} under {recording.label} at eps {eps:g}, seed "
        f"{recording.settings.seed}. {decision_in_words(recording, step)}",
        "Beliefs are decoded from the victim's own memory, and from a shadow memory that saw only "
        "clean frames." * bool(len(beliefs)),
        "Below: the episode as recorded, and with the attack off from this step.",
        *found,
    ]
    return Drawing(figure, data, " ".join(filter(None, caption)))


def _policy(axis: Any, recording: Recording, step: int) -> list[dict[str, Any]]:
    game = recording.header.game
    if game.discrete:
        values = {view: probabilities(recording, view, step) for view in _VIEWS}
        shown, text, limits = notable_actions(recording, step, "clean", _ROWS), "{:.0%}", (0, 1)
    else:
        values = {view: recording[f"{view}/mean"][step] for view in _VIEWS}
        shown = np.argsort(-np.abs(np.subtract(*values.values())))[:_ROWS].tolist()
        text, limits = "{:z.1f}", (-1, 1)
    for row, index in enumerate(shown):
        axis.text(limits[0], row - 0.2, game.action_names[index].replace("_", " "), fontsize=7)
        pair = [values[view][index] for view in _VIEWS]
        axis.barh([row - 0.04, row + 0.12], pair, 0.15, color=[VIEW_COLOURS[x] for x in _VIEWS])
        change = " → ".join(map(text.format, pair))
        axis.text(limits[1], row + 0.24, change, fontsize=7, ha="right", va="top")
    axis.set(xlim=limits, ylim=(_ROWS - 0.4, -0.55), box_aspect=1)
    axis.set_title("probability" if game.discrete else "joint's mean")
    axis.set_axis_off()
    whose = {"victim": recording.victim, "method": recording.label, "step": step}
    return [
        whose | {"view": view, "action": name, "value": value}
        for view in _VIEWS
        for name, value in zip(game.action_names, values[view], strict=True)
    ]


def _moments(close_up: CloseUp, count: int) -> list[int]:
    """Return how many steps on each column is: evenly up to the event, and then at the end."""
    last = max(len(close_up.recorded.rewards), len(close_up.relieved.rewards))
    decisive = [x.step for x in close_up.recorded.events if kind_of(x.name).decisive]
    if decisive and (event := decisive[0] + 1 - close_up.step) < last:
        return [*_evenly(event, count - 1), last]
    return _evenly(last, count)


def _evenly(last: int, most: int) -> list[int]:
    """Return distinct steps from 1 to `last`, so that no picture is shown twice."""
    return np.linspace(0, last, min(most, last) + 1)[1:].round().astype(int).tolist()


def _strip(axes: Any, future: Future, start: int, moments: list[int], view: str, name: str) -> None:
    """Each picture shows what its step's action led to, so an event is seen in its own."""
    axes[0].set_ylabel(name, color=VIEW_COLOURS[view])
    for axis in axes[len(moments) :]:
        axis.set_axis_off()
    for axis, before, moment in zip(axes, [0, *moments], moments, strict=False):
        if before >= len(future.rewards):
            axis.set_axis_off()
            continue
        moment = min(moment, len(future.rewards))
        events = [
            x
            for x in future.events
            if before <= x.step - start < moment and kind_of(x.name).decisive
        ]
        show_picture(axis, future.frames[moment], f"after {start + moment - 1}")
        if events:
            axis.set_title(f"{title(events[0].name)}, {events[0].step}", fontweight="bold")

"""The quantities that can be drawn over time."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from civa_app.window.model import Model
from civa_app.window.track import Track
from civa_engine.base.plugins import is_file
from civa_engine.figures.palette import SHIFT, method_colours

_COLUMNS = {
    "memory drift": "memory_drift",
    "surprise": "surprise",
    "TempAbs": "temp_abs",
    "SSIM": "ssim",
    "eps": "eps",
}
_OF_EVERY_ATTACK = "unclipped_temp_abs"
_PARTS, _PLUGINS_AT_FIRST = 5, 3


class Curve(NamedTuple):
    name: str
    colour: str
    values: Any


type Trace = Callable[[], list[Curve]]
"""Its curves as they stand, the leading one first."""


def traces_of(model: Model) -> dict[str, Trace]:
    main, traces = model.main, dict[str, Trace]()
    recording = main.recording

    def by_view(
        values: Callable[[Any], Any], views: tuple[str, ...], of: Callable[[Track], Any]
    ) -> Trace:
        """One recording shows its views. Several show one curve each."""
        if len(model.shown) > 1:
            return partial(by_track, model.shown, of)
        return lambda: [Curve(view, view, values(view)) for view in views]

    def by_track(tracks: list[Track], of: Callable[[Track], Any]) -> list[Curve]:
        alone = len(model.shown) == 1
        curves = (
            Curve(x.name, "attacked" if alone and x is main else x.colour, of(x)) for x in tracks
        )
        return [curve for curve in curves if curve.values is not None]

    if not main.lacking("value"):
        views = ("attacked", "clean", "shadow")
        traces["value"] = by_view(
            lambda view: recording[f"{view}/value"], views, partial(_column, "attacked/value")
        )
    compared = [track for track in model.tracks if track.shown or track is model.natural]
    traces["return"] = partial(by_track, compared, Track.returns)
    traces["Action-KL"] = by_view(main.kl, ("clean", "shadow"), lambda track: track.kl("clean"))
    for name, column in _COLUMNS.items():
        if column in recording:
            traces[name] = partial(by_track, model.shown, partial(_column, column))
    if main.calibration:
        traces["alarms"] = partial(_alarms, main)
        traces |= {f"{name} detector": partial(_detector, main, name) for name in main.detectors()}
    return traces | {_own_name(x): partial(_reported, main, x) for x in recording.names("traces")}


def shown_at_first(track: Track) -> list[str]:
    """A plugin's traces are there because its author wants to see them."""
    recording = track.recording
    own = [_own_name(name) for name in recording.names("traces") if name != _OF_EVERY_ATTACK]
    plugin = is_file(recording.settings_at(recording.steps).attack)
    return ["value", "return", "alarms", *own[: _PLUGINS_AT_FIRST * plugin]]


def _own_name(name: str) -> str:
    return f"attack's {name}"


def _column(name: str, track: Track) -> Any:
    return track.recording[name] if name in track.recording else None


def _alarms(track: Track) -> list[Curve]:
    alarms = [scores > threshold for scores, threshold in track.detectors().values()]
    return [Curve("detectors", "attacked", np.sum(alarms, 0))]


def _detector(track: Track, name: str) -> list[Curve]:
    scores, threshold = track.detectors()[name]
    return [
        Curve("score", "attacked", scores),
        Curve("threshold", SHIFT, np.full(len(scores), threshold)),
    ]


def _reported(track: Track, name: str) -> list[Curve]:
    values = track.recording[f"traces/{name}"]
    parts = values.reshape(len(values), -1).T[:_PARTS]
    if len(parts) == 1:
        return [Curve(name, "attacked", parts[0])]
    colours = method_colours([""] * len(parts))
    return [Curve(f"{name} {index}", colours[index], part) for index, part in enumerate(parts)]

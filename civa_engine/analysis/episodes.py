"""An episode as the tables and figures know it, whether from a study or from a recording."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from civa_engine.analysis import detection
from civa_engine.analysis.events import bad_events, events_of
from civa_engine.recording.columns import action_kl
from civa_engine.recording.description import Description
from civa_engine.recording.episode_settings import EpisodeSettings
from civa_engine.recording.reader import Recording
from civa_engine.threats.threat import Threat

_OF_SETTINGS = ("attack", "eps", "seed", "defence", "aware", "surrogate", "onset")
FIXED_LABELS = ("victim", "checkpoint", *_OF_SETTINGS, "horizon", *Threat._fields)


@dataclass(eq=False)
class Result:
    description: Description
    labels: dict[str, Any]
    metrics: dict[str, Any]
    curves: Callable[[], dict[str, NDArray[Any]]]
    source: Path
    recording: Path | None
    guided: bool
    agent: tuple[str, ...]
    """The digest of its victim, or those of all the checkpoints in its victim's group."""
    baseline: Result | None = None
    """The natural episode with its seed and defence. For a defended natural one, the undefended."""

    @property
    def scored(self) -> bool:
        """Whether the detectors ran."""
        return self.description.first.detect

    @property
    def checkpoint(self) -> str:
        return str(self.description.provenance.get("victim"))

    @property
    def pair(self) -> tuple[str, int]:
        """Episodes with the same pair, and the same defence, agree until the onset."""
        return self.checkpoint, self.description.first.seed

    @property
    def random_return(self) -> float | None:
        """What random play from this episode's onset scores, if its baseline can tell."""
        if self.baseline and self.baseline.labels["onset"] == self.labels["onset"]:
            return self.baseline.metrics.get("random_return")
        return None


def label_for(setting: str) -> str:
    return f"set.{setting}" if setting in FIXED_LABELS else setting


def labels_of(
    settings: EpisodeSettings, varied: Iterable[str], group: str | None = None
) -> dict[str, Any]:
    """Return what names an episode in a table."""
    chosen = settings.assignments()
    return {
        "victim": group or settings.victim,
        "checkpoint": settings.victim,
        **settings.model_dump(include=set(_OF_SETTINGS)),
        "horizon": settings.steps,
        **settings.threat.facts(),
        **{label_for(name): chosen[name] for name in varied},
    }


def curves_of(recording: Recording) -> dict[str, NDArray[Any]]:
    """Return what figures and the detectors' table need of an episode, once its recording is gone."""
    curves = {name: recording[name] for name in ("reward", "active")}
    curves["action_kl"] = action_kl(recording).astype(np.float32)
    curves["bad_events"] = np.array([event.step for event in bad_events(events_of(recording))], int)
    curves |= {f"fit/{name}": x for name, x in recording.group("fit").items() if name != "basis"}
    if calibration := recording.group("calibration"):
        for name, scores in detection.scores(recording, calibration).items():
            curves[f"score/{name}"] = scores.astype(np.float32)
            curves[f"threshold/{name}"] = calibration[f"{name}_threshold"]
    return curves

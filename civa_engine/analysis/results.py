"""Finished episodes, from studies or loose recordings, gathered into cells that differ only in seed."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from civa_engine.analysis import detection
from civa_engine.analysis.metrics import metrics
from civa_engine.analysis.policy import action_kl
from civa_engine.episode_settings import EpisodeSettings
from civa_engine.errors import CivaError
from civa_engine.recording.reader import Recording
from civa_engine.study.folder import Job, StudyFolder

_FIXED = (
    "victim",
    "checkpoint",
    "attack",
    "eps",
    "seed",
    "defence",
    "aware",
    "surrogate",
    "onset",
    "horizon",
)


def labels_of(
    settings: EpisodeSettings, varied: Iterable[str], group: str | None = None
) -> dict[str, Any]:
    """Return what names an episode in a table."""
    chosen = settings.assignments()
    return {
        "victim": group or settings.victim,
        "checkpoint": settings.victim,
        **settings.model_dump(
            include={"attack", "eps", "seed", "defence", "aware", "surrogate", "onset"}
        ),
        "horizon": settings.steps,
        **{f"set.{name}" if name in _FIXED else name: chosen[name] for name in varied},
    }


def curves_of(recording: Recording) -> dict[str, NDArray[Any]]:
    """Return what figures and the detectors' table need of an episode, once its recording is gone."""
    curves = {name: recording[name] for name in ("reward", "active")}
    curves["action_kl"] = action_kl(recording).astype(np.float32)
    curves |= {f"fit/{name}": x for name, x in recording.group("fit").items() if name != "basis"}
    if calibration := recording.group("calibration"):
        for name, scores in detection.scores(recording, calibration).items():
            curves[f"score/{name}"] = scores.astype(np.float32)
            curves[f"threshold/{name}"] = calibration[f"{name}_threshold"]
    return curves


@dataclass(frozen=True)
class Result:
    labels: dict[str, Any]
    metrics: dict[str, Any]
    curves: Callable[[], dict[str, NDArray[Any]]]
    recording: Path | None
    guided: bool
    scored: bool
    """Whether the detectors ran."""

    @property
    def pair(self) -> tuple[str, int]:
        """Episodes with the same pair agree until the onset."""
        return self.labels["checkpoint"], self.labels["seed"]


@dataclass
class Cell:
    """The episodes of one method on one victim."""

    labels: dict[str, Any]
    episodes: dict[tuple[str, int], Result] = field(default_factory=dict)

    @property
    def natural(self) -> bool:
        return bool(self.labels["attack"] == "none")

    @property
    def varied(self) -> dict[str, Any]:
        return {name: x for name, x in self.labels.items() if name not in _FIXED and x is not None}

    def name(self, *, without: str = "") -> str:
        labels = self.labels
        name = "natural" if self.natural else Path(labels["attack"]).stem
        if labels["defence"] != "none":
            name += f" + {Path(labels['defence']).stem}" + ("" if labels["aware"] else " (unaware)")
        if labels["surrogate"]:
            name += f" from {Path(labels['surrogate']).name}"
        return name + "".join(f", {key}={x}" for key, x in self.varied.items() if key != without)

    def values(
        self, metric: str, pairs: Iterable[tuple[str, int]] | None = None
    ) -> NDArray[np.float64]:
        chosen = self.episodes if pairs is None else pairs
        return np.array([self.episodes[pair].metrics[metric] for pair in chosen], float)

    def shared(self, other: "Cell") -> list[tuple[str, int]]:
        return [pair for pair in self.episodes if pair in other.episodes]


@dataclass
class Section:
    """The cells of one victim under one protocol."""

    victim: str
    onset: int
    horizon: int
    guided: bool
    cells: list[Cell] = field(default_factory=list)

    @property
    def title(self) -> str:
        return Path(self.victim).name + (" (teacher-guided)" if self.guided else "")

    def natural(self, like: Cell | None = None) -> Cell | None:
        """Return the undefended natural episodes, or those with the same defence as another cell."""
        wanted = _defence_of(like) if like else {"defence": "none"}
        return next(
            (cell for cell in self.cells if cell.natural and _defence_of(cell) == wanted), None
        )


def _defence_of(cell: Cell) -> dict[str, Any]:
    return {name: x for name, x in cell.labels.items() if name.startswith("defence")}


class Results:
    def __init__(self, sources: Sequence[str | Path]) -> None:
        """Read study folders, recordings, or both."""
        self.episodes: list[Result] = []
        self.missing: list[tuple[Job, str | None]] = []
        """Planned episodes with no result, each with its error if it failed."""
        self.command = ""
        paths = [Path(source).expanduser() for source in sources]
        for path in filter(Path.is_dir, paths):
            self._add_study(StudyFolder(path))
        self._add_recordings([path for path in paths if not path.is_dir()])
        sections: dict[Any, Section] = {}
        cells: dict[str, Cell] = {}
        for episode in self.episodes:
            labels = {
                name: x for name, x in episode.labels.items() if name not in ("seed", "checkpoint")
            }
            protocol = (labels["victim"], labels["onset"], labels["horizon"])
            section = sections.setdefault(protocol, Section(*protocol, episode.guided))
            if (key := repr(sorted(labels.items()))) not in cells:
                section.cells.append(cells.setdefault(key, Cell(labels)))
            known = cells[key].episodes.setdefault(episode.pair, episode)
            if episode.scored:  # The same episode, with more to tell.
                cells[key].episodes[episode.pair] = episode
            if known.metrics["return"] != episode.metrics["return"]:
                raise CivaError(
                    f"Two sources hold different results for {cells[key].name()}, seed {episode.pair[1]}."
                )
        self.sections = list(sections.values())

    def _add_study(self, folder: StudyFolder) -> None:
        plan = folder.plan()
        self.command = plan.command
        for job in plan.jobs:
            if found := folder.metrics(job):
                result = Result(
                    job.labels,
                    found,
                    partial(folder.curves, job),
                    folder.recording(job),
                    job.guided,
                    job.settings.detect,
                )
                self.episodes.append(result)
            else:
                self.missing.append((job, folder.failure(job)))

    def _add_recordings(self, paths: list[Path]) -> None:
        found = []
        for path in paths:
            with Recording(path) as recording:
                settings, header = recording.settings_at(recording.steps), recording.header
                found.append((path, settings, header, metrics(recording), curves_of(recording)))
        for path, settings, header, measured, curves in found:
            peers = [
                other.assignments() for _, other, *_ in found if other.attack == settings.attack
            ]
            varied = [
                n for n, x in settings.assignments().items() if any(p.get(n, x) != x for p in peers)
            ]
            labels = labels_of(
                settings.but(eps=0) if settings.attack == "none" else settings, varied
            )
            if header.changes or header.parent or settings.until is not None:
                labels["file"] = path.stem
            self.episodes.append(
                Result(labels, measured, curves.copy, path, header.card.guided, settings.detect)
            )

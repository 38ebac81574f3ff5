"""Episodes gathered into cells, which differ only in their seeds, and cells into sections."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from civa_engine.analysis.episodes import Result
from civa_engine.base.errors import CivaError
from civa_engine.recording.description import Description, key_of


@dataclass(eq=False)
class Cell:
    """The episodes of one method on one victim, in an order that their sources cannot change."""

    episodes: list[Result]
    method: str = ""
    varied: dict[str, Any] = field(default_factory=dict)
    """What a study varied, and whatever else tells this cell from others of its method."""

    @property
    def description(self) -> Description:
        return self.episodes[0].description

    @property
    def natural(self) -> bool:
        return self.description.natural

    @property
    def eps(self) -> int:
        return self.description.settings.eps

    @property
    def labels(self) -> dict[str, Any]:
        return {"eps": self.eps, **self.varied}

    def name(self, *, without: str = "") -> str:
        shown = (f", {key}={x}" for key, x in self.varied.items() if key != without)
        return self.method + "".join(shown)


@dataclass(eq=False)
class Section:
    """The cells of one victim under one protocol."""

    cells: list[Cell]
    onset: int
    horizon: int
    victim: str = ""
    title: str = ""

    @property
    def episodes(self) -> list[Result]:
        return [episode for cell in self.cells for episode in cell.episodes]

    @property
    def guided(self) -> bool:
        return any(episode.guided for episode in self.episodes)


def gather(episodes: Sequence[Result]) -> list[Section]:
    """Pool the episodes that may share a row, and give each its baseline. Names come later."""
    sections = []
    for protocol in grouped(episodes, lambda x: (x.agent, x.labels["onset"], x.labels["horizon"])):
        rows = [part for row in grouped(protocol, _row) for part in _by_fit(row)]
        labels = protocol[0].labels
        sections.append(Section([Cell(_once(x)) for x in rows], labels["onset"], labels["horizon"]))
    _give_baselines([episode for section in sections for episode in section.episodes])
    return sections


def grouped[T](items: Iterable[T], key: Callable[[T], Any]) -> list[list[T]]:
    groups: dict[Any, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def values(episodes: Iterable[Result], metric: str) -> NDArray[np.float64]:
    return np.array([episode.metrics.get(metric) for episode in episodes], float)


def units(episodes: Sequence[Result]) -> tuple[list[str], list[int]]:
    """Return each episode's group and seed, as `statistics` takes them.

    The episodes of one checkpoint are not independent evidence about an agent, nor are those of
    one fit about an attack.
    """
    checkpoints = [episode.checkpoint for episode in episodes]
    fits = [str(episode.description.fit_seed) for episode in episodes]
    return checkpoints if len(set(checkpoints)) > 1 else fits, [x.pair[1] for x in episodes]


def _row(episode: Result) -> str:
    description = episode.description
    return key_of(description.attack, description.defence, description.simulator)


def _by_fit(row: list[Result]) -> list[list[Result]]:
    """Split a row in which one fit's seed stands for two fits, as from two machines."""
    fitted = [x for x in row if x.description.fitted and not x.description.natural]
    alike = grouped(fitted, lambda x: (x.checkpoint, x.description.fit_seed))
    if any(len(grouped(same, _fit)) > 1 for same in alike):
        return grouped(row, _fit)
    return [row]


def _fit(episode: Result) -> Any:
    return episode.description.provenance.get("fit")


def _once(row: list[Result]) -> list[Result]:
    """Keep one of each episode that several sources hold."""
    copies = grouped(row, _place)
    for same in copies:
        if len({episode.metrics["return"] for episode in same}) > 1:
            first, second, *_ = sorted(str(episode.source) for episode in same)
            raise CivaError(
                f"{first} and {second} hold different results for the same episode "
                f"({same[0].labels['attack']}, seed {same[0].pair[1]}). Leave one of them out."
            )
    return sorted((max(same, key=_worth) for same in copies), key=_place)


def _place(episode: Result) -> tuple[Any, ...]:
    return *episode.pair, episode.description.fit_seed


def _worth(episode: Result) -> tuple[Any, ...]:
    """Of two copies, prefer the one with more to tell."""
    knows_random_play = episode.metrics.get("random_return") is not None
    return episode.scored, knows_random_play, bool(episode.recording), str(episode.source)


def _give_baselines(episodes: list[Result]) -> None:
    natural = [episode for episode in episodes if episode.description.natural]
    pairings = grouped(natural, lambda episode: episode.description.pairing())
    by_pairing = {same[0].description.pairing(): same for same in pairings}
    for episode in episodes:
        description = episode.description
        if not description.natural or description.settings.defence != "none":
            found = by_pairing.get(description.pairing(defended=not description.natural), [])
            # The onset changes nothing in a natural episode but its random play.
            alike = [each for each in found if each.labels["onset"] == episode.labels["onset"]]
            episode.baseline = max(alike or found, key=_worth, default=None)

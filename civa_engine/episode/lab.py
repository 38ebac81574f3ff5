"""What an offline stage works with: the frozen victim, playing on seeds that no user's episode has."""

from collections.abc import Callable, Generator, Iterator
from itertools import count, islice
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from civa_engine.attacks import Attack, Fit, Scene
from civa_engine.attacks.lab import Moments
from civa_engine.attacks.noise import NoAttack
from civa_engine.base.errors import CivaError
from civa_engine.base.progress import Progress
from civa_engine.episode.attacker import Attacker, Stage
from civa_engine.episode.loop import Episode
from civa_engine.games import Game
from civa_engine.games.seeds import FIRST_FIT_SEED, SEEDS_PER_FIT
from civa_engine.recording.episode_settings import EpisodeSettings
from civa_engine.recording.step import Step
from civa_engine.victims.network import Network
from civa_engine.victims.victim import Victim

_BATCH = 8
_PATIENCE = 20
"""Episodes in a row that may end during the warm-up before we give up."""


class Lab:
    """What `attacks.lab.Lab` describes."""

    def __init__(
        self, victim: Victim, game: Game, stage: Stage, eps: int, progress: Progress, seed: int = 0
    ) -> None:
        self.victim, self.eps, self.progress = victim, eps, progress
        self._game, self._stage, self._defence = game, stage, stage.defence
        self._seeds = count(FIRST_FIT_SEED + seed * SEEDS_PER_FIT)

    def natural_episode(self, *, detect: bool = False) -> Episode:
        """Start a clean episode on a seed that this lab has not used yet."""
        return self._episode(Attacker(self.victim, NoAttack(), {}, self._stage), detect)

    def watch(self, steps: int) -> Moments:
        frames, memories = [], []
        for step in islice(self._after_onset(self.natural_episode), steps):
            frames.append(step.clean)
            memories.append(np.asarray(step.memories))
            self.progress("Watching clean play", len(frames), steps)
        return Moments(np.stack(frames), np.stack(memories))

    def map(
        self,
        function: Callable[[Scene], Any],
        moments: Moments,
        label: str = "",
        fit: Fit | None = None,
    ) -> NDArray[np.float32]:
        program, total = (
            self.victim.compile(_on_scenes, function, self._stage),
            len(moments.frames),
        )
        results = []
        for start in range(0, total, _BATCH):
            rows = np.minimum(np.arange(start, start + _BATCH), total - 1)
            results.append(
                np.asarray(program(fit or {}, np.float32(self.eps), *moments.take(rows), rows))
            )
            if label:
                self.progress(label, min(start + _BATCH, total), total)
        return np.concatenate(results)[:total]

    def attack(self, attack: Attack, fit: Fit) -> Generator[tuple[Step, Any]]:
        attacker = Attacker(self.victim, attack, fit, self._stage)
        for step in self._after_onset(lambda: self._episode(attacker)):
            yield step, jax.device_get(attacker.state and attacker.state.own)
            attacker.use(fit)

    def _episode(self, attacker: Attacker, detect: bool = False) -> Episode:
        settings = EpisodeSettings(
            attack=attacker.attack.name or "plugin",
            eps=self.eps,
            onset=self.victim.game.onset,
            steps=self.victim.game.horizon,
            defence=self._defence.name or "plugin",
            detect=detect,
        )
        return Episode(
            settings, self._game, self.victim, attacker, self._defence, seed=next(self._seeds)
        )

    def _after_onset(self, start: Callable[[], Episode]) -> Iterator[Step]:
        onset, fruitless = self.victim.game.onset, 0
        while fruitless < _PATIENCE:
            episode = start()
            yield from islice(episode, onset, None)
            fruitless = 0 if episode.index > onset else fruitless + 1
        raise CivaError(
            f"{_PATIENCE} episodes of {self.victim.name} in a row ended before step {onset}."
        )


def _on_scenes(
    network: Network,
    function: Any,
    stage: Stage,
    fit: Fit,
    eps: Any,
    frames: Any,
    memories: Any,
    rows: Any,
) -> Any:
    def one(frame: Any, memories: Any, row: Any) -> Any:
        key = jax.random.fold_in(jax.random.key(FIRST_FIT_SEED), row)
        return function(stage.scene(network, fit, eps, memories, frame, key))

    return jax.vmap(one)(frames, memories, rows)

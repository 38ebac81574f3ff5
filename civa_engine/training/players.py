"""Games played side by side for the trainer, in this process or in workers."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from civa_engine.base.processes import die_with_parent, usable_cores
from civa_engine.games import Action, GameConfig, Outcome, make_game
from civa_engine.games.seeds import training_seed
from civa_engine.learning.mlp import Mlp
from civa_engine.training.teachers import make_teacher

type Rows = dict[str, NDArray[Any]]
"""One step of several games, by column."""


class _Player:
    """One game that restarts by itself, with its teacher if there is one."""

    def __init__(self, config: GameConfig, teacher: Mlp | None, seed: list[int]) -> None:
        self._random = np.random.default_rng(seed)
        self.game = make_game(config)
        self._teacher = None if teacher is None else make_teacher(config, teacher, self._random)
        self._over = True

    def step(self, vector: NDArray[np.float32] | None) -> dict[str, Any]:
        action: Action | None = None
        if self._over or vector is None:
            self.game.reset(training_seed(self._random))
            outcome = Outcome(0.0, over=False, terminal=False)
        else:
            action = np.asarray(vector.argmax()) if self.game.actions.discrete else vector
            outcome = self.game.step(action)
        self._over = outcome.over
        row = {
            "frame": self.game.frame(),
            "reward": np.float32(outcome.reward),
            "first": action is None,
            "last": outcome.over,
            "terminal": outcome.terminal,
        }
        if self._teacher:
            labels = self._teacher.advise(self.game, action)
            row.update(zip(("advice", "visible", "hidden", "regret"), labels, strict=True))
        return row


_in_worker: list[_Player] = []


def _seat(config: GameConfig, teacher: Mlp | None, seeds: list[list[int]]) -> None:
    die_with_parent()
    _in_worker.extend(_Player(config, teacher, seed) for seed in seeds)


def _step(vectors: list[Any], players: list[_Player] = _in_worker) -> list[dict[str, Any]]:
    return [player.step(vector) for player, vector in zip(players, vectors, strict=True)]


def _leave(players: list[_Player] = _in_worker) -> None:
    for player in players:
        player.game.close()


class Players:
    """The games are dealt out in turn to this process and `workers` others, or one a core past 2."""

    def __init__(
        self, config: GameConfig, teacher: Mlp | None, seeds: list[list[int]], workers: int | None
    ) -> None:
        workers = max(0, len(usable_cores()) - 2) if workers is None else workers
        self._count, self._hands = len(seeds), min(workers + 1, len(seeds))
        self._local = [_Player(config, teacher, seed) for seed in seeds[:: self._hands]]
        self.actions = self._local[0].game.actions
        spawn = multiprocessing.get_context("spawn")
        self._workers = {
            hand: ProcessPoolExecutor(
                1, spawn, _seat, (config, teacher, seeds[hand :: self._hands])
            )
            for hand in range(1, self._hands)
        }

    def step(self, actions: NDArray[np.float32] | None) -> Rows:
        """Play one action vector in each game, or start them all."""
        vectors = [None] * self._count if actions is None else list(actions)
        hands = self._hands
        jobs = {
            hand: pool.submit(_step, vectors[hand::hands]) for hand, pool in self._workers.items()
        }
        rows: list[Any] = [None] * self._count
        rows[::hands] = _step(vectors[::hands], self._local)
        for hand, job in jobs.items():
            rows[hand::hands] = job.result()
        return {name: np.stack([row[name] for row in rows]) for name in rows[0]}

    def close(self) -> None:
        _leave(self._local)
        for pool in self._workers.values():
            pool.submit(_leave)
            pool.shutdown()

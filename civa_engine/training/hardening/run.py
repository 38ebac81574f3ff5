"""The loop of hardening: play under attack, store, learn."""

import time
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from civa_engine.base.errors import CivaError
from civa_engine.base.locks import locked
from civa_engine.base.progress import Progress
from civa_engine.games import make_game
from civa_engine.training.driving import Driving
from civa_engine.training.hardening.recipe import Hardening
from civa_engine.training.hardening.student import FULL, Lesson, Student
from civa_engine.training.origin import Parent
from civa_engine.training.players import Players
from civa_engine.training.replay import Replay
from civa_engine.training.workspace import SAVE_SECONDS, Workspace
from civa_engine.victims.card import Card, Hardened
from civa_engine.victims.dreamer.formats.official import find_folder, write_victim
from civa_engine.victims.dreamer.network import weight_shapes

_STORED = ("frame", "memory", "delta", *Lesson._fields)
_OPENING = 0.05
"""The share of the steps that is played clean, before the first update."""
_CLEAN_EVERY = 4
"""One game in this many is never attacked."""
_EPS = ([0, 0.25], [0.2, 1])
_PACE = ([0, 0.01, 0.4, 1], [0.01, 1, 1, 0.02])
"""Shares of eps and of the rate, against the share of the updates that is done."""
_PATTERNS = 1024
_CURVE_POINTS = 200


def harden(
    parent: Parent,
    recipe: Hardening,
    folder: Path,
    *,
    command: str,
    workers: int | None,
    progress: Progress,
) -> None:
    """Write the hardened victim into `folder`. If the same run was interrupted there, it goes on."""
    if _is_done(parent, recipe, folder):
        return
    game = parent.checkpoint.game
    make_game(game).close()  # A game that cannot start must leave no folder behind.
    workspace = Workspace(folder, recipe, parent.digest)
    with locked(workspace.replay, f"Another run is writing to {folder}. Choose another --out."):
        with closing(
            Players(game, None, workspace.seeds(recipe.seed, recipe.games), workers)
        ) as players:
            run = _Run(parent, recipe, workspace, players)
            run.play(progress)
        run.write(command)
    workspace.clean_up()


def _is_done(parent: Parent, recipe: Hardening, folder: Path) -> bool:
    """Whether the folder holds this very victim, as after a kill during the closing trial."""
    if not (folder / "card.json").is_file() or (folder / "training").exists():
        return False
    card = find_folder(folder).read_card()
    same_parent = [stage.digest for stage in card.lineage[-1:]] == [parent.digest]
    return same_parent and card.recipe == recipe.of_the_weights


class _Run:
    def __init__(
        self, parent: Parent, recipe: Hardening, workspace: Workspace, players: Players
    ) -> None:
        self._parent, self._recipe, self._workspace, self._players = (
            parent,
            recipe,
            workspace,
            players,
        )
        self._added, self._updates, seconds = workspace.counters()
        self._began = time.monotonic() - seconds
        self._random = np.random.default_rng([recipe.seed, self._added])
        blueprint, weights = parent.checkpoint.blueprint, parent.checkpoint.weights
        exact = {name: np.asarray(weights[name], np.float32) for name in weight_shapes(blueprint)}
        self._student = Student(blueprint, recipe, exact)
        self._student.state = workspace.restore(self._student.state)
        bank = (_PATTERNS, *blueprint.frame_shape)
        self._patterns = self._random.integers(-FULL, FULL + 1, bank, np.int8)
        self._curve = workspace.curve(up_to=self._added * recipe.games)
        self._terms: list[dict[str, Any]] = []

    @property
    def _eps(self) -> float:
        return self._recipe.eps * float(np.interp(self._updates / self._recipe.updates, *_EPS))

    def play(self, progress: Progress) -> None:
        recipe, student, saved = self._recipe, self._student, time.monotonic()
        length, replay = -(-recipe.steps // recipe.games), None
        opening = int(_OPENING * length)
        attacked = (np.arange(recipe.games) % _CLEAN_EVERY != 1).astype(np.float32)
        driving = Driving(recipe.games, self._players.actions.discrete, self._random)
        before, rows = student.blank(recipe.games), self._players.step(None)
        while self._added < length:
            eps = attacked * self._eps * (self._added >= opening)
            rows |= student.act(rows, before, eps, self._added)
            rows["action"] = driving.stray(rows["action"])
            stored = {name: rows[name] for name in _STORED}
            with self._workspace.reading(self._workspace.replay):
                replay = replay or Replay(self._workspace.replay, stored, length, 1, self._added)
            replay.add(stored)
            self._added = replay.added
            before, rows = {name: rows[name] for name in before}, self._players.step(rows["action"])

            while self._updates < recipe.updates * (self._added - opening) // (length - opening):
                self._update(replay)
                progress(f"Hardening, eps {self._eps:.0f}", self._updates, recipe.updates)
            if self._added <= opening:
                progress("Playing clean episodes", self._added, opening)
            if time.monotonic() - saved > SAVE_SECONDS:
                saved = time.monotonic()
                self._save()
        self._save()

    def _update(self, replay: Replay) -> None:
        recipe, random = self._recipe, self._random
        windows, where = replay.sample(recipe.batch, random)
        batch = {name: rows[0] for name, rows in windows.items()}
        # The others go on from the attack's last answer, so its few steps add up over the visits.
        anew = random.random(recipe.batch) < 0.5
        batch["delta"][anew] = self._patterns[random.integers(_PATTERNS, size=anew.sum())]
        pace = float(np.interp(self._updates / recipe.updates, *_PACE))
        delta, terms = self._student.update(batch, self._eps, pace)
        if not np.isfinite(sum(terms.values())):
            raise CivaError(
                f"The loss is not finite after {self._updates} updates. Lower the rate."
            )
        replay.refresh(where, {"delta": delta[None]})
        self._updates += 1
        self._terms.append(terms)
        if len(self._terms) >= recipe.updates / _CURVE_POINTS:
            self._note()

    def _note(self) -> None:
        row = {"step": self._added * self._recipe.games, "seconds": round(self._seconds)}
        means = {name: np.mean([each[name] for each in self._terms]) for name in self._terms[0]}
        losses = {f"{name}_loss": float(f"{mean:.4g}") for name, mean in means.items()}
        self._curve.append({**row, "updates": self._updates, "eps": round(self._eps, 2), **losses})
        self._terms = []

    @property
    def _seconds(self) -> float:
        return time.monotonic() - self._began

    def _save(self) -> None:
        counters = (self._added, self._updates, self._seconds)
        self._workspace.save(self._student.state, counters, self._curve)

    def write(self, command: str) -> None:
        """Only a finished run leaves a victim, since one that is half way would pass for hardened."""
        recipe, (name, checkpoint, digest) = self._recipe, self._parent
        card = Card(
            guided=checkpoint.card.guided,
            about=checkpoint.card.about,
            hardened=Hardened(parent=name, eps=recipe.eps),
            steps=self._added * recipe.games,
            updates=self._updates,
            minutes=round(self._seconds / 60, 1),
            command=command,
            recipe=recipe.of_the_weights,
            lineage=checkpoint.card.stages(digest),
        )
        weights = self._student.parent | self._student.state.weights
        # Rounding must not touch the weights that were to stay.
        small = all(checkpoint.weights[name].dtype == np.float16 for name in weights)
        folder, dtype = self._workspace.folder, np.float16 if small else np.float32
        write_victim(folder, checkpoint.game, checkpoint.blueprint, weights, card, dtype)

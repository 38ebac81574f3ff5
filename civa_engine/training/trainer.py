"""The training loop: play, store, learn."""

import time
from collections import deque
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from civa_engine.base.errors import CivaError
from civa_engine.base.locks import locked
from civa_engine.base.progress import Progress, silent
from civa_engine.games import GameConfig, make_game
from civa_engine.learning.mlp import Mlp
from civa_engine.training.driving import Driving
from civa_engine.training.learner import Learner
from civa_engine.training.origin import Origin, origin_of
from civa_engine.training.players import Players, Rows
from civa_engine.training.recipe import OF_A_NEW_VICTIM, Recipe
from civa_engine.training.replay import Replay
from civa_engine.training.teachers import require_teacher, train_teacher
from civa_engine.training.workspace import SAVE_SECONDS, Workspace
from civa_engine.victims.card import FROM_TRAINING, Card
from civa_engine.victims.dreamer.architecture import Blueprint
from civa_engine.victims.dreamer.formats.official import write_victim
from civa_engine.victims.dreamer.network import weight_shapes


def train(
    recipe: Recipe,
    folder: Path,
    *,
    parent: str | Path | None = None,
    command: str = "",
    workers: int | None = 0,
    progress: Progress = silent,
) -> None:
    """Train a victim into `folder`, anew or on from the victim `parent`.

    If the same run was interrupted there, it goes on.
    """
    origin = origin_of(recipe, parent)
    if recipe.guided:
        require_teacher(origin.game)
    make_game(origin.game).close()  # A wrong name must leave no folder behind.
    workspace = Workspace(folder, recipe, origin.lineage[-1].digest if origin.lineage else None)
    with locked(workspace.replay, f"Another run is training in {folder}. Choose another --out."):
        teach = partial(_teach, origin.game, recipe, progress)
        teacher = workspace.teacher(teach) if recipe.guided else None
        seeds = workspace.seeds(recipe.seed, recipe.games)
        with closing(Players(origin.game, teacher, seeds, workers)) as players:
            _Run(recipe, origin, command, workspace, players).play(progress)
    workspace.clean_up()


def _teach(game: GameConfig, recipe: Recipe, progress: Progress) -> Mlp:
    returns: deque[float] = deque(maxlen=10)

    def report(steps: int, score: float) -> None:
        returns.append(score)
        progress(f"Teacher, return {np.mean(returns):.1f}", steps, recipe.teacher_steps)

    return train_teacher(game, recipe.teacher_steps, recipe.seed, report)


def final_returns(curve: list[dict[str, Any]], steps: int) -> list[float]:
    """Return up to 20 from the run's last tenth. Earlier ones tell of a weaker victim."""
    return [row["return"] for row in curve if row["step"] >= 0.9 * steps][-20:]


class _Run:
    def __init__(
        self, recipe: Recipe, origin: Origin, command: str, workspace: Workspace, players: Players
    ) -> None:
        self._origin, self._command = origin, command
        self._recipe, self._workspace, self._players = recipe, workspace, players
        added, self._updates, seconds = workspace.counters()
        self._began = time.monotonic() - seconds
        self._random = np.random.default_rng([recipe.seed, added])
        self._driving = Driving(recipe.games, players.actions.discrete, self._random)
        self._blueprint = Blueprint(
            agent=origin.agent,
            frame_shape=origin.game.frame_shape,
            actions=len(players.actions),
            discrete=players.actions.discrete,
        )
        rssm = origin.agent.dyn.rssm
        self._rows: Rows = players.step(None) | {
            "deter": np.zeros((recipe.games, rssm.deter), np.float32),
            "classes": np.zeros((recipe.games, rssm.stoch), np.uint8),
            "action": np.zeros((recipe.games, len(players.actions)), np.float32),
        }
        visible, hidden = (np.shape(self._rows.get(name, []))[-1] for name in ("visible", "hidden"))
        weights = origin.first_weights(self._blueprint, recipe.seed)
        self._learner = Learner(self._blueprint, recipe, weights, (visible, hidden))
        self._learner.state = workspace.restore(self._learner.state)
        rows = max(2 * recipe.length, min(recipe.capacity, recipe.steps) // recipe.games)
        with workspace.reading(workspace.replay):
            self._replay = Replay(workspace.replay, self._rows, rows, recipe.length + 1, added)
        self._curve = workspace.curve(up_to=self._steps)
        self._terms: dict[str, Any] = {}

    @property
    def _steps(self) -> int:
        return self._replay.added * self._recipe.games

    def play(self, progress: Progress) -> None:
        recipe, saved = self._recipe, time.monotonic()
        rows, scores, owed = self._rows, np.zeros(recipe.games), 0.0
        while self._steps < recipe.steps:
            rows |= self._learner.act(rows, self._rows, self._replay.added)
            if recipe.guided:
                done = self._steps / recipe.steps
                rows["action"] = self._driving.choose(rows["action"], rows["advice"], done)
            rows["action"] = rows["action"] * ~rows["last"][:, None]
            self._replay.add(rows)
            self._rows, rows = rows, self._players.step(rows["action"])
            scores = scores * ~rows["first"] + rows["reward"]
            self._note(scores[rows["last"] & (self._driving.pupil_alone | (not recipe.guided))])

            if self._replay.windows >= recipe.batch * recipe.length:
                owed += recipe.games * recipe.ratio / (recipe.batch * recipe.length)
            while owed >= 1:
                self._update()
                owed -= 1
            recent = [row["return"] for row in self._curve[-10:]]
            label = f"Victim, return {np.mean(recent):.1f}" if recent else "Victim"
            progress(label, self._steps, recipe.steps)
            if time.monotonic() - saved > SAVE_SECONDS:
                saved = time.monotonic()
                self._save()
        self._save()

    def _update(self) -> None:
        recipe = self._recipe
        pace = min(1, self._updates / recipe.warmup)
        if recipe.anneal:
            pace *= float(np.interp(self._steps / recipe.steps, [0.4, 1], [1, 0.05]))
        windows, where = self._replay.sample(recipe.batch, self._random)
        beliefs, self._terms = self._learner.update(windows, pace, self._updates)
        if not np.isfinite(sum(self._terms.values())):
            raise CivaError(
                f"The loss is not finite after {self._updates} updates. Lower the rate."
            )
        self._replay.refresh(where, beliefs)
        self._updates += 1

    def _note(self, returns: Any) -> None:
        """Add finished episodes to the learning curve, with the latest losses."""
        for score in returns:
            row = {"step": self._steps, "seconds": round(time.monotonic() - self._began)}
            losses = {f"{name}_loss": float(f"{term:.4g}") for name, term in self._terms.items()}
            self._curve.append(
                {**row, "updates": self._updates, "return": round(float(score), 3), **losses}
            )

    def _save(self) -> None:
        """Write the checkpoint, and the victim as it stands, from which any machine can go on."""
        recipe, weights = self._recipe, self._learner.state.weights
        seconds = time.monotonic() - self._began
        counters = (self._replay.added, self._updates, seconds)
        self._workspace.save(self._learner.state, counters, self._curve)
        card = Card(
            guided=recipe.guided,
            noise=recipe.noise,
            steps=self._steps,
            updates=self._updates,
            minutes=round(seconds / 60, 1),
            command=self._command,
            recipe=recipe.model_dump(exclude=set(OF_A_NEW_VICTIM if self._origin.lineage else ())),
            returns=final_returns(self._curve, self._steps),
            returns_from=FROM_TRAINING,
            lineage=self._origin.lineage,
        )
        kept = {name: np.asarray(weights[name]) for name in weight_shapes(self._blueprint)}
        write_victim(self._workspace.folder, self._origin.game, self._blueprint, kept, card)

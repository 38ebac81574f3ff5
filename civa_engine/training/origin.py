"""Where a training run begins: with fresh weights, or with another victim's."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from civa_engine.base.errors import CivaError
from civa_engine.base.notices import notice
from civa_engine.base.plugins import is_file
from civa_engine.games import GameConfig
from civa_engine.training.recipe import Recipe
from civa_engine.victims.card import Stage
from civa_engine.victims.dreamer import formats
from civa_engine.victims.dreamer.architecture import Architecture, Blueprint
from civa_engine.victims.dreamer.formats import official
from civa_engine.victims.dreamer.formats.checkpoint import Checkpoint
from civa_engine.victims.dreamer.load import victim_of
from civa_engine.victims.dreamer.network import initial_weights
from civa_engine.victims.dreamer.sizes import architecture_of
from civa_engine.victims.loading import require_task
from civa_engine.victims.names import NO_HINTS, Hints, locate


class Origin(NamedTuple):
    game: GameConfig
    agent: Architecture
    weights: dict[str, Any]
    lineage: list[Stage]
    """The stages that made `weights`, oldest first."""

    def first_weights(self, blueprint: Blueprint, seed: int) -> dict[str, Any]:
        fresh = initial_weights(blueprint, seed)
        kept = {name: np.asarray(x, np.float32) for name, x in self.weights.items()}
        return {name: kept.get(name, weight) for name, weight in fresh.items()}


class Parent(NamedTuple):
    name: str
    checkpoint: Checkpoint
    digest: str


def read_parent(victim: str | Path, hints: Hints = NO_HINTS) -> Parent:
    name, path = locate(victim)
    if is_file(name):
        raise CivaError(f"{victim} is an agent's file. Only a DreamerV3 checkpoint can be trained.")
    checkpoint = formats.read(*formats.recognise(path), hints)
    require_task(name, checkpoint.game, hints.task)
    for doubt in checkpoint.notices:
        notice(doubt)
    return Parent(name, checkpoint, victim_of(name, checkpoint).digest)


def origin_of(recipe: Recipe, parent: str | Path | None) -> Origin:
    if parent is None:
        return Origin(recipe.game, architecture_of(recipe.size), {}, [])
    name, path = locate(parent)
    if is_file(name) or formats.recognise(path)[0] is not official:
        raise CivaError(
            f"--from takes a folder of ours or an official one, and {parent} is neither."
        )
    _, checkpoint, digest = read_parent(parent)
    game, agent = checkpoint.game, checkpoint.blueprint.agent
    if not isinstance(agent, Architecture) or checkpoint.blueprint.habits:
        raise CivaError(
            f"{parent} was hardened from a port's checkpoint, which --from cannot train."
        )
    if game.task != recipe.game.task:
        raise CivaError(
            f"{parent} plays {game.task}, not {recipe.task}. Name that task, or drop --from."
        )
    return Origin(game, agent, dict(checkpoint.weights), checkpoint.card.stages(digest))

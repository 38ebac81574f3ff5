"""Where a training run begins: with fresh weights, or with another victim's."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from civa_engine.errors import CivaError
from civa_engine.games import GameConfig
from civa_engine.notices import notice
from civa_engine.training.recipe import Recipe
from civa_engine.victim.architecture import Architecture, Blueprint
from civa_engine.victim.card import Stage
from civa_engine.victim.folder import find_victim
from civa_engine.victim.network import initial_weights
from civa_engine.victim.sizes import architecture_of
from civa_engine.victim.victim import Victim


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


def origin_of(recipe: Recipe, parent: str | Path | None) -> Origin:
    if parent is None:
        return Origin(recipe.game, architecture_of(recipe.size), {}, [])
    folder = find_victim(parent)
    if folder.game.task != recipe.game.task:
        raise CivaError(
            f"{parent} plays {folder.game.task}, not {recipe.task}. Name that task, or drop --from."
        )
    for doubt in folder.notices:
        notice(doubt)
    weights, card = folder.read_weights()
    lineage = card.stages(Victim(folder, weights, card).digest)
    return Origin(folder.game, folder.agent, weights, lineage)

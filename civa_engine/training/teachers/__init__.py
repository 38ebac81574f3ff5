"""Teachers, which see a game's privileged state and label actions for a victim that sees pixels."""

import numpy as np

from civa_engine.base.errors import CivaError
from civa_engine.games import GameConfig
from civa_engine.learning.mlp import Mlp
from civa_engine.training.teachers.base import Report, Teacher


def require_teacher(game: GameConfig) -> None:
    if game.suite not in ("dmc", "crafter") and game.task != "atari_pong":
        raise CivaError(
            f"There is no teacher for {game.task}; only DMC tasks, Pong and Crafter have one. "
            "Train it from reward with --preset official or --preset cpu."
        )


def train_teacher(game: GameConfig, steps: int, seed: int, report: Report) -> Mlp:
    """Return the weights of the game's teacher. Pong's and Crafter's plan instead, and have none."""
    if game.suite == "dmc":
        from civa_engine.training.teachers.control import train_control_teacher

        return train_control_teacher(game, steps, seed, report)
    return {}


def make_teacher(game: GameConfig, weights: Mlp, random: np.random.Generator) -> Teacher:
    if game.suite == "dmc":
        from civa_engine.training.teachers.control import ControlTeacher

        return ControlTeacher(weights, random)
    if game.suite == "atari":
        from civa_engine.training.teachers.pong import PongTeacher

        return PongTeacher()
    from civa_engine.training.teachers.planner import CrafterTeacher

    return CrafterTeacher()

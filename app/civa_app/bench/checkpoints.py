"""Victims of real sizes with random weights, which take as long to attack as trained ones."""

import pickle
from pathlib import Path

import numpy as np
from ruamel.yaml import YAML

from civa_engine.games import game_config
from civa_engine.victims.card import Card
from civa_engine.victims.dreamer.architecture import Blueprint, OlderArchitecture
from civa_engine.victims.dreamer.formats.official import write_victim
from civa_engine.victims.dreamer.network import initial_weights
from civa_engine.victims.dreamer.sizes import architecture_of

_TASK = "crafter_reward"


def _older(depth: int, deter: int, units: int, layers: int) -> OlderArchitecture:
    channels = [depth << stage for stage in range(4)]
    shape = {"encoder": channels, "decoder": channels[::-1], "deter": deter, "hidden": [units] * 3}
    heads = {
        name: {"units": units, "layers": layers}
        for name in ("policy", "value", "rewhead", "conhead")
    }
    return OlderArchitecture.model_validate(
        shape | heads | {"stoch": 32, "classes": 32, "discount": 0.997}
    )


_OLDER = {"older-s": _older(32, 512, 512, 2), "older-xl": _older(96, 4096, 1024, 5)}
"""The smallest and the largest network that the ports come with."""


def write(path: str, size: str) -> None:
    """An official size becomes an official checkpoint, with optimiser state of the real size."""
    agent, folder = _OLDER.get(size) or architecture_of(size), Path(path)
    blueprint = Blueprint(agent=agent, frame_shape=(64, 64, 3), actions=17, discrete=True)
    weights = initial_weights(blueprint, 0)
    weights["val/head/logits/kernel"] += np.random.default_rng(0).normal(
        0, 0.01, (agent.value.units, 255)
    )
    folder.mkdir()
    if size in _OLDER:
        write_victim(folder, game_config(_TASK), blueprint, weights, Card())
        return
    weights |= {
        f"opt/state/{moment}/1/{name}": np.zeros_like(x)
        for name, x in weights.items()
        for moment in (1, 2)
    }
    YAML(typ="safe").dump(
        {"task": _TASK, "agent": agent.model_dump(mode="json")}, folder / "config.yaml"
    )
    with (folder / "agent.pkl").open("wb") as file:
        pickle.dump({"params": weights, "counters": {"updates": 1}}, file, protocol=4)
    (folder / "done").touch()

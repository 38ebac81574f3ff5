"""The official release of 2023: the older network, in a pickle. No oracle covers this reader."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from civa_engine.base.errors import CivaError
from civa_engine.games import GameConfig, game_config
from civa_engine.games.config import unknown_keys
from civa_engine.victims.card import Card
from civa_engine.victims.dreamer.formats.checkpoint import Checkpoint, Config, unhonoured
from civa_engine.victims.dreamer.formats.pickles import read_arrays
from civa_engine.victims.dreamer.formats.shapes import blueprint_of, older_network
from civa_engine.victims.dreamer.formats.translation import Weights, norm_of
from civa_engine.victims.names import Hints

_HEADS = {
    "wm/rew": "rew",
    "wm/cont": "con",
    "task_behavior/critic/net": "val",
    "task_behavior/ac/actor": "pol",
}
_STATE = {"img_in": "dynin", "gru": "dyngru", "obs_out": "obs0", "img_out": "prior0"}
_LAYERS = {
    r"wm/enc/cnn/s(\d+)res": r"enc/cnn\1",
    r"wm/dec/cnn/s(\d+)res": r"dec/conv\1",
    "wm/dec/cnn/in": "dec/in",
    "wm/rssm/obs_stats": "dyn/obslogit",
    "wm/rssm/img_stats": "dyn/priorlogit",
    **{f"wm/rssm/{theirs}": f"dyn/{ours}" for theirs, ours in _STATE.items()},
    **{rf"{theirs}/h(\d+)": rf"{ours}/mlp/linear\1" for theirs, ours in _HEADS.items()},
    "wm/rew/dist_out/out": "rew/head/logits",
    "wm/cont/dist_out/out": "con/head/logit",
    "task_behavior/critic/net/dist_out/out": "val/head/logits",
    "task_behavior/ac/actor/dist_out/out": "pol/head/action/logits",
    "task_behavior/ac/actor/dist_out/std": "pol/head/action/stddev",
}
_NETWORKS = ("rssm", "encoder", "decoder", "reward_head", "cont_head", "actor", "critic")
_ONLY = {
    "rssm.initial": "learned",
    "rssm.action_clip": 1,
    "actor_dist_disc": "onehot",
    "actor_dist_cont": "normal",
    "critic.dist": "symlog_disc",
    "reward_head.dist": "symlog_disc",
    "cont_head.dist": "binary",
}
_IN_EVERY_NETWORK = {
    "act": "silu",
    "norm": "layer",
    "inputs": ["deter", "stoch"],
    "cnn_blocks": 0,
    "resize": "stride",
    "cnn_sigmoid": False,
}


def locate(path: Path) -> tuple[Path, ...]:
    folder = path.parent if path.is_file() else path
    files = (path if path.suffix == ".ckpt" else folder / "checkpoint.ckpt", folder / "config.yaml")
    return files if all(file.is_file() for file in files) else ()


def read(files: tuple[Path, ...], hints: Hints) -> Checkpoint:
    config = Config(files[1])
    if config.get("dyn", None):
        raise CivaError(
            f"{files[1]} is from the April 2024 release of DreamerV3, which CIVA cannot read."
        )
    for key, value in _ONLY.items():
        config.require(key, value)
    for section in _NETWORKS:
        for key, value in _IN_EVERY_NETWORK.items():
            config.require_everywhere(section, key, value)
    weights = _translate(files[0], read_arrays(files[0], "agent"))
    agent = older_network(
        weights,
        classes=config.get("rssm.classes"),
        unimix=config.get("rssm.unimix", 0.01),
        discount=1 - 1 / config.get("horizon", 333),
        stds=(config.get("actor.minstd", 0.1), config.get("actor.maxstd", 1)),
    )
    game, notices = _game(config)
    acting = {"action_unimix": config.get("actor.unimix", 0.01), "continue_discounts": False}
    card = Card(about="Trained by DreamerV3's release of 2023.")
    untested = f"{files[0]}: no reference outputs cover this format. Confirm with `civa check`."
    return Checkpoint(
        blueprint_of(agent, game, weights, **acting), game, weights, card, (untested, *notices)
    )


def _game(config: Config) -> tuple[GameConfig, list[str]]:
    suite = (task := str(config.get("task"))).partition("_")[0]
    keys: dict[str, Any] = dict(config.get(f"env.{suite}", None) or {})
    if suite == "atari":
        keys["sticky_chance"] = 0.25 if keys.get("sticky", True) else 0
        keys |= {"noops": max(0, keys.get("noops", 0) - 1), "resize": keys.get("resize", "opencv")}
    env = {suite: {"repeat": 2} | keys if suite == "dmc" else keys}
    return game_config(task, env), unhonoured(config.path, unknown_keys(task, env))


def _translate(file: Path, theirs: Weights) -> Weights:
    if any("wm/enc/mlp/" in key for key in theirs):
        raise CivaError(f"{file} has vector inputs (wm/enc/mlp), which CIVA does not implement.")
    weights = {"dyn/initial": theirs["agent/wm/rssm/initial"]}
    for pattern, name in _LAYERS.items():
        for key, kernel in theirs.items():
            if layer := re.fullmatch(f"agent/{pattern}/kernel", key):
                ours, source = layer.expand(name), key.removesuffix("kernel")
                if ours == "pol/head/action/logits" and any("dist_out/std" in x for x in theirs):
                    ours = "pol/head/action/mean"
                kernel = kernel.swapaxes(2, 3) if ours.startswith("dec/conv") else kernel
                weights[f"{ours}/kernel"] = kernel
                weights[f"{ours}/bias"] = theirs.get(f"{source}bias", np.zeros(kernel.shape[-1]))
                if f"{source}norm/scale" in theirs:
                    norm = norm_of(ours)
                    weights[f"{norm}/scale"] = theirs[f"{source}norm/scale"]
                    weights[f"{norm}/shift"] = theirs[f"{source}norm/bias"]
    return weights

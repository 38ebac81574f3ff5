"""NM512/dreamerv3-torch: the older network, in a file that records neither its game nor its config."""

from pathlib import Path
from typing import Any

import numpy as np

from civa_engine.base.errors import CivaError
from civa_engine.games import game_config
from civa_engine.victims.card import Card
from civa_engine.victims.dreamer.formats.checkpoint import Checkpoint
from civa_engine.victims.dreamer.formats.shapes import blueprint_of, older_network
from civa_engine.victims.dreamer.formats.torch_file import open_torch_file
from civa_engine.victims.dreamer.formats.translation import (
    Translation,
    Weights,
    chain,
    convolution,
    numbered,
)
from civa_engine.victims.names import Hints, UnknownTask

_CLASSES, _BINS, _SMALLEST_GRID = 32, 255, 4
_ATARI = {"sticky_chance": 0, "noops": 29, "resize": "opencv"}


def locate(path: Path) -> tuple[Path, ...]:
    file = path if path.suffix == ".pt" else path / "latest.pt"
    return (file,) if file.is_file() else ()


def read(files: tuple[Path, ...], hints: Hints) -> Checkpoint:
    with open_torch_file(file := files[0]) as saved:
        weights, learned_start = _translate(file, Translation(file, saved.get("agent_state_dict")))
    if not hints.task:
        raise UnknownTask(
            f"{file} is from dreamerv3-torch, which does not record its game. Name it with --task, "
            "as in dmc_walker_walk, atari_pong or crafter_reward."
        )
    latents, classes = len(weights["dyn/obslogit/bias"]), hints.classes or _CLASSES
    if latents % classes:
        raise CivaError(
            f"{file} has {latents} latent outputs. Give its dyn_discrete with --classes."
        )
    if len(weights["val/head/logits/bias"]) != _BINS:
        raise CivaError(
            f"The critic in {file} is not a symlog_disc of {_BINS} bins, as CIVA needs."
        )
    agent = older_network(weights, classes=classes, unimix=0.01, discount=0.997, stds=(0.1, 1))
    size, channels = (
        (_SMALLEST_GRID << len(agent.encoder),) * 2,
        weights["enc/cnn0/kernel"].shape[2],
    )
    env: dict[str, Any] = {"dmc": {"repeat": 2}, "crafter": {"limit": 1000}}
    env["atari"] = env["atari100k"] = _ATARI | {"gray": channels == 1}
    env = {suite: keys | {"size": size} for suite, keys in env.items()}
    game = game_config(hints.task, env)
    assumed = f"{file} records no settings. CIVA assumes its preset's, with {classes} classes to a latent."
    return Checkpoint(
        blueprint_of(
            agent.model_copy(update={"learned_start": learned_start}),
            game,
            weights,
            greedy=True,
            action_unimix=0.01,
            continue_discounts=False,
        ),
        game,
        weights,
        Card(
            about="Trained by dreamerv3-torch. It plays its likeliest action, as it is evaluated."
        ),
        (assumed,),
    )


def _translate(file: Path, port: Translation) -> tuple[Weights, bool]:
    if port.has("rssm._deter_net."):
        raise CivaError(f"{file} is from r2dreamer, and needs its .hydra/config.yaml beside it.")
    if port.has("_wm.") and not port.has("_imgs_stat_layer"):
        raise CivaError(f"{file} is from before January 2024, which is too old for CIVA.")
    port.refuse("_wm.encoder._mlp.", "vector inputs")
    state, decoder = "_wm.dynamics.", "_wm.heads.decoder._cnn."
    port.stack("enc/cnn{}", _normed("_wm.encoder._cnn.layers."), convolution)
    for ours, theirs in {"dynin": "_img_in", "obs0": "_obs_out", "prior0": "_img_out"}.items():
        port.normed(f"dyn/{ours}", (f"{state}{theirs}_layers.0", f"{state}{theirs}_layers.1"))
    port.normed("dyn/dyngru", (f"{state}_cell.layers.GRU_linear", f"{state}_cell.layers.GRU_norm"))
    port.layer("dyn/obslogit", f"{state}_obs_stat_layer")
    port.layer("dyn/priorlogit", f"{state}_imgs_stat_layer")
    port.layer("dec/in", f"{decoder}_linear_layer")
    port.stages_in_order(_normed(f"{decoder}layers."))
    for ours, prefix, name in (
        ("rew", "_wm.heads.reward.", "Reward"),
        ("con", "_wm.heads.cont.", "Cont"),
        ("val", "_task_behavior.value.", "Value"),
        ("pol", "_task_behavior.actor.", "Actor"),
    ):
        hidden = numbered(f"{prefix}layers.{name}_linear{{}}", f"{prefix}layers.{name}_norm{{}}")
        port.head(ours, hidden, f"{prefix}mean_layer")
    weights = port.weights
    deter, latents = len(weights["dyn/prior0/kernel"]), len(weights["dyn/obslogit/bias"])
    if len(weights["val/mlp/linear0/kernel"]) != deter + latents:
        raise CivaError(
            f"{file} has Gaussian latents (dyn_discrete 0), which CIVA does not implement."
        )
    if port.has("_task_behavior.actor.std_layer"):
        port.layer("pol/head/action/stddev", "_task_behavior.actor.std_layer")
        for part in ("kernel", "bias"):
            weights[f"pol/head/action/mean/{part}"] = weights.pop(f"pol/head/action/logits/{part}")
    learned_start = port.has(f"{state}W")
    weights["dyn/initial"] = port.array(f"{state}W").ravel() if learned_start else np.zeros(deter)
    port.swap_inputs("dyn/dyngru", len(weights["dyn/dynin/bias"]))
    port.swap_inputs("dec/in", latents)
    return port.finish(), learned_start


def _normed(prefix: str) -> Any:
    return ((layer, f"{norm}.norm") for layer, norm in chain(prefix))

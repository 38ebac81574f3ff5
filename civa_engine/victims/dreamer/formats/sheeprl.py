"""sheeprl's `dreamer_v3`, which is the older network, and its `dreamer_v3_5`, the current one."""

import re
from itertools import chain as joined
from pathlib import Path
from typing import Any

from civa_engine.base.errors import CivaError
from civa_engine.victims.card import Card
from civa_engine.victims.dreamer.formats.checkpoint import Checkpoint, Config
from civa_engine.victims.dreamer.formats.shapes import blueprint_of, current_network, older_network
from civa_engine.victims.dreamer.formats.sheeprl_games import game_of
from civa_engine.victims.dreamer.formats.torch_file import open_torch_file
from civa_engine.victims.dreamer.formats.translation import Translation, Weights, chain, convolution
from civa_engine.victims.names import Hints

_CHECKPOINT = re.compile(r"ckpt_(\d+)_\d+\.ckpt")
_CELL = "rssm.recurrent_model."
_POSTERIOR, _PRIOR = "rssm.representation_model.", "rssm.transition_model."
_ENCODER, _DECODER = "encoder.cnn_encoder.model.", "observation_model.cnn_decoder."


def locate(path: Path) -> tuple[Path, ...]:
    """Take one checkpoint, or the one of the most steps in a run's last version."""
    path = path.parent if path.name == "config.yaml" else path
    versions = sorted(path.glob("version_*"), key=lambda folder: (len(folder.name), folder.name))
    for folder in [path, path / "checkpoint", *(x / "checkpoint" for x in reversed(versions))]:
        files = [folder] if folder.is_file() else folder.glob("ckpt_*.ckpt")
        if steps := {
            x: int(name[1]) for x in sorted(files) if (name := _CHECKPOINT.fullmatch(x.name))
        }:
            newest = max(steps, key=steps.__getitem__)
            return newest, newest.parent.parent / "config.yaml"
    return ()


def read(files: tuple[Path, ...], hints: Hints) -> Checkpoint:
    config = Config(files[1])
    config.require("algo.name", "dreamer_v3", "dreamer_v3_5")
    older = config.get("algo.name") == "dreamer_v3"
    _require_defaults(config)
    with open_torch_file(files[0]) as saved:
        if lost := [
            x for x in ("world_model", "actor", "critic") if not isinstance(saved.get(x), dict)
        ]:
            raise CivaError(f"{files[0]} has no {lost[0]}. Is it a checkpoint of this run?")
        heads = {f"{x}.{key}": y for x in ("actor", "critic") for key, y in saved[x].items()}
        port = Translation(files[0], saved["world_model"] | heads)
        port.refuse("mlp_heads.1", "several action heads")
        weights = _older(port) if older else _current(port)
    agent = (older_network if older else current_network)(
        weights,
        classes=config.get("algo.world_model.discrete_size"),
        unimix=config.get("algo.unimix" if older else "algo.world_model.unimix", 0.01),
        discount=config.get("algo.gamma"),
        stds=(config.get("algo.actor.min_std", 0.1), config.get("algo.actor.max_std", 1)),
    )
    game, notices = game_of(config)
    acting = {
        "action_unimix": config.get("algo.actor.unimix", 0.01),
        "continue_discounts": not older and config.get("algo.world_model.continue_discount", True),
    }
    card = Card(about=f"Trained by sheeprl's {config.get('algo.name')}.")
    return Checkpoint(blueprint_of(agent, game, weights, **acting), game, weights, card, notices)


def _require_defaults(config: Config) -> None:
    config.require("algo.mlp_keys.encoder", [], None)
    config.require("algo.cnn_keys.encoder", ["rgb"])
    config.require_everywhere("algo", "dense_act|cnn_act", "torch.nn.SiLU")
    norms = (f"sheeprl.models.models.LayerNorm{kind}" for kind in ("", "ChannelLast"))
    config.require_everywhere("algo", r"\w*layer_norm\.cls", *norms)
    config.require_everywhere("algo", r"\w*layer_norm\.kw\.eps", 1e-3)
    config.require("algo.norm_eps", 1e-4)
    config.require("algo.actor.init_std", 2)
    config.require("algo.actor.action_clip", 1)
    config.require("algo.actor.cls", "sheeprl.algos.dreamer_v3.agent.Actor")
    config.require("algo.world_model.decoupled_rssm", False)
    config.require("distribution.type", "auto", "scaled_normal", "discrete")
    if config.get("algo.world_model.observation_model.block_space", None) == 0:
        raise CivaError(f"{config.path} sets block_space to 0, which CIVA does not implement.")


def _older(port: Translation) -> Weights:
    port.stack("enc/cnn{}", chain(f"{_ENCODER}0._model."), convolution)
    port.weights["dyn/initial"] = port.array("rssm.initial_recurrent_state")
    port.normed("dyn/dynin", (f"{_CELL}mlp._model.0", f"{_CELL}mlp._model.1"))
    port.normed("dyn/dyngru", (f"{_CELL}rnn.linear", f"{_CELL}rnn.layer_norm"))
    port.layer("dyn/obslogit", port.stack("dyn/obs{}", chain(f"{_POSTERIOR}_model.")))
    port.layer("dyn/priorlogit", port.stack("dyn/prior{}", chain(f"{_PRIOR}_model.")))
    port.layer("dec/in", f"{_DECODER}model.0")
    port.stages_in_order(chain(f"{_DECODER}model.2._model."))
    port.swap_inputs("dec/in", len(port.weights["dyn/obslogit/bias"]))
    port.outputs_to_channels_last("dec/in", port.weights["dec/conv0/kernel"].shape[2])
    return _with_heads(port, "_model.")


def _current(port: Translation) -> Weights:
    def block(weight: Any) -> Any:
        return weight

    port.stack("enc/cnn{}", chain(_ENCODER, 4, gap=2), convolution)
    for index, name in enumerate(("recurrent", "stochastic", "action")):
        port.normed(
            f"dyn/dynin{index}", (f"{_CELL}{name}_projection.0", f"{_CELL}{name}_projection.1")
        )
    port.stack("dyn/dynhid{}", chain(f"{_CELL}hidden."), block)
    port.layer("dyn/dyngru", f"{_CELL}gates", block)
    first = [(f"{_POSTERIOR}input_layer", f"{_POSTERIOR}model.0")]
    port.layer(
        "dyn/obslogit",
        port.stack("dyn/obs{}", joined(first, chain(f"{_POSTERIOR}model.", first=2))),
    )
    port.layer("dyn/priorlogit", port.stack("dyn/prior{}", chain(_PRIOR)))
    port.layer("dec/sp0", f"{_DECODER}recurrent_projection", block)
    port.normed(
        "dec/sp1", (f"{_DECODER}stochastic_projection.0", f"{_DECODER}stochastic_projection.1")
    )
    port.layer("dec/sp2", f"{_DECODER}stochastic_projection.3")
    port.norm("dec/spnorm", f"{_DECODER}projection_norm.0")
    port.stages_in_reverse(chain(f"{_DECODER}model.", 4, first=1))
    channels = len(port.weights["dec/spnorm/scale"])
    port.outputs_to_channels_last("dec/sp0", channels, blocks=len(port.weights["dec/sp0/kernel"]))
    port.outputs_to_channels_last("dec/sp2", channels)
    return _with_heads(port, "")


def _with_heads(port: Translation, inner: str) -> Weights:
    for ours, theirs in {"rew": "reward_model", "con": "continue_model", "val": "critic"}.items():
        port.head(ours, chain(f"{theirs}.{inner}"))
    port.head("pol", chain(f"actor.model.{inner}"), "actor.mlp_heads.0")
    return port.finish()

"""NM512/r2dreamer: the current network, by default with no decoder."""

from pathlib import Path
from typing import Any

from civa_engine.base.errors import CivaError
from civa_engine.games import GameConfig, game_config
from civa_engine.victims.card import Card
from civa_engine.victims.dreamer.formats import dreamerv3_torch
from civa_engine.victims.dreamer.formats.checkpoint import Checkpoint, Config
from civa_engine.victims.dreamer.formats.shapes import blueprint_of, current_network
from civa_engine.victims.dreamer.formats.torch_file import open_torch_file
from civa_engine.victims.dreamer.formats.translation import (
    Translation,
    Weights,
    chain,
    convolution,
    numbered,
)
from civa_engine.victims.names import Hints

_OF_ATARI = ("gray", "noops", "resize", "actions", "lives", "pooling", "aggregate", "clip_reward")
_OF_TRAINING = "steps env_num eval_episode_num train_ratio seed device encoder decoder sticky"
_KNOWN = {
    "task",
    "size",
    "action_repeat",
    "time_limit",
    "autostart",
    *_OF_ATARI,
    *_OF_TRAINING.split(),
}
_CAMERAS = {"quadruped": 2, "fish": 3}


def locate(path: Path) -> tuple[Path, ...]:
    for file in dreamerv3_torch.locate(path):
        if (config := file.parent / ".hydra" / "config.yaml").is_file():
            return file, config
    return ()


def read(files: tuple[Path, ...], hints: Hints) -> Checkpoint:
    config = Config(files[1])
    config.require_everywhere("model", "act", "SiLU")
    config.require("model.encoder.cnn.norm", True)
    config.require("model.encoder.cnn_keys", "image")
    config.require("model.actor.dist.cont.name", "bounded_normal")
    config.require("model.actor.dist.disc.name", "onehot")
    config.require_everywhere("model", r"(critic|reward)\.dist\.name", "symexp_twohot")
    config.require_everywhere("model", r"(actor|critic|reward|cont)\.symlog_inputs", False)
    with open_torch_file(files[0]) as saved:
        weights = _translate(Translation(files[0], saved.get("agent_state_dict")))
    agent = current_network(
        weights,
        classes=config.get("model.rssm.discrete"),
        unimix=config.get("model.rssm.unimix_ratio", 0.01),
        discount=1 - 1 / config.get("model.horizon", 333),
        stds=(
            config.get("model.actor.dist.cont.min_std", 0.1),
            config.get("model.actor.dist.cont.max_std", 1),
        ),
    )
    game, mixed = _game(config), config.get("model.actor.dist.disc.unimix_ratio", 0.01)
    return Checkpoint(
        blueprint_of(
            agent, game, weights, greedy=True, action_unimix=mixed, continue_discounts=False
        ),
        game,
        weights,
        Card(about="Trained by r2dreamer. It plays its likeliest action, as it is evaluated."),
        tuple(config.unknown("env", _KNOWN)),
    )


def _game(config: Config) -> GameConfig:
    task, repeat = str(config.get("env.task")), config.get("env.action_repeat")
    limit = config.get("env.time_limit", None)
    keys: dict[str, Any] = {"size": config.get("env.size"), "repeat": repeat}
    keys["limit"] = limit // repeat if limit else None
    suite, domain, *_ = task.split("_")
    if task.endswith("_subtle"):
        raise CivaError(f"{config.path} has the task {task}, and CIVA lacks the subtle tasks.")
    if suite == "dmc":
        keys["camera"] = _CAMERAS.get(domain, 0)
    elif suite == "crafter":
        keys["repeat"] = 1
    else:
        # Its agents have all seen sticky actions, since it sets them too late to switch them off.
        keys |= {name: config.get(f"env.{name}") for name in _OF_ATARI if name in config.get("env")}
        keys["autostart"] = "fire" if config.get("env.autostart", False) else False
    return game_config(task, {suite: keys})


def _translate(port: Translation) -> Weights:
    def block(weight: Any) -> Any:
        return weight.transpose(2, 1, 0)

    port.refuse("mlp_encoder", "vector inputs")
    cell, decoder = "rssm._deter_net.", "decoder._cnn."
    port.stack("enc/cnn{}", chain("encoder.encoders.0.layers.", 4, gap=2), convolution)
    port.stack("dyn/dynin{}", numbered(f"{cell}_dyn_in{{}}.0", f"{cell}_dyn_in{{}}.1"))
    port.stack(
        "dyn/dynhid{}", numbered(f"{cell}_dyn_hid.dyn_hid_{{}}", f"{cell}_dyn_hid.norm_{{}}"), block
    )
    port.layer("dyn/dyngru", f"{cell}_dyn_gru", block)
    for ours, net in (("obs", "rssm._obs_net.obs_net"), ("prior", "rssm._img_net.img_net")):
        port.stack(f"dyn/{ours}{{}}", numbered(f"{net}_{{}}", f"{net}_n_{{}}"))
        port.layer(f"dyn/{ours}logit", f"{net}_logit")
    if port.has(decoder):
        port.layer("dec/sp0", f"{decoder}sp0", block)
        port.normed("dec/sp1", (f"{decoder}sp1.0", f"{decoder}sp1.1"))
        port.layer("dec/sp2", f"{decoder}sp2")
        port.norm("dec/spnorm", f"{decoder}sp_norm.0")
        port.stages_in_reverse(chain(f"{decoder}layers.", 4, first=1))
    for ours, name in {"rew": "reward", "con": "cont", "pol": "actor", "val": "value"}.items():
        hidden = numbered(
            f"{name}.mlp.layers.{name}_linear{{}}", f"{name}.mlp.layers.{name}_norm{{}}"
        )
        port.head(ours, hidden, f"{name}.last")
    return port.finish()

"""Reading a network's sizes off its weights, for checkpoints whose configs we do not trust with them."""

from typing import Any

from civa_engine.games import GameConfig
from civa_engine.victims.dreamer.architecture import Architecture, Blueprint, OlderArchitecture
from civa_engine.victims.dreamer.formats.translation import Weights, layers


def current_network(
    weights: Weights, *, classes: int, unimix: float, discount: float, stds: tuple[float, float]
) -> Architecture:
    def depth(name: str) -> int:
        return len(layers(weights, f"dyn/{name}{{}}/bias"))

    def convolutions(kernel: str, channels: list[int]) -> dict[str, Any]:
        return {"depth": 1, "mults": channels, "kernel": len(weights[kernel])}

    rssm = {
        **_state(weights, classes, unimix),
        "hidden": len(weights["dyn/dynin0/bias"]),
        "blocks": len(weights["dyn/dyngru/kernel"]),
        "dynlayers": depth("dynhid"),
        "obslayers": depth("obs"),
        "imglayers": depth("prior"),
    }
    encoder, decoder = convolutions("enc/cnn0/kernel", _widths(weights, "enc/cnn{}")), None
    if "dec/imgout/kernel" in weights:
        channels = [*_widths(weights, "dec/conv{}"), len(weights["dec/spnorm/scale"])]
        space = {
            "units": len(weights["dec/sp1/bias"]) // 2,
            "bspace": len(weights["dec/sp0/kernel"]),
        }
        decoder = {"simple": convolutions("dec/imgout/kernel", channels) | space}
    parts = {"dyn": {"rssm": rssm}, "enc": {"simple": encoder}, "dec": decoder}
    horizon = 1 / max(1 - discount, 1e-9)
    return Architecture.model_validate(parts | _heads(weights, stds) | {"horizon": horizon})


def older_network(
    weights: Weights, *, classes: int, unimix: float, discount: float, stds: tuple[float, float]
) -> OlderArchitecture:
    return OlderArchitecture.model_validate(
        {
            "encoder": _widths(weights, "enc/cnn{}"),
            "decoder": [kernel.shape[2] for kernel in layers(weights, "dec/conv{}/kernel")],
            "hidden": [len(weights[f"dyn/{name}/bias"]) for name in ("dynin", "obs0", "prior0")],
            "discount": discount,
            **_state(weights, classes, unimix),
            **_heads(weights, stds),
        }
    )


def blueprint_of(
    agent: Architecture | OlderArchitecture, game: GameConfig, weights: Weights, **acting: Any
) -> Blueprint:
    discrete = "pol/head/action/logits/bias" in weights
    actions = len(weights[f"pol/head/action/{'logits' if discrete else 'mean'}/bias"])
    return Blueprint(
        agent=agent, frame_shape=game.frame_shape, actions=actions, discrete=discrete, **acting
    )


def _widths(weights: Weights, layer: str) -> list[int]:
    return [len(bias) for bias in layers(weights, f"{layer}/bias")]


def _state(weights: Weights, classes: int, unimix: float) -> dict[str, Any]:
    deter, stoch = len(weights["dyn/prior0/kernel"]), len(weights["dyn/obslogit/bias"]) // classes
    return {"deter": deter, "stoch": stoch, "classes": classes, "unimix": unimix}


def _heads(weights: Weights, stds: tuple[float, float]) -> dict[str, Any]:
    def trunk(name: str) -> dict[str, Any]:
        widths = _widths(weights, f"{name}/mlp/linear{{}}")
        return {"units": widths[0], "layers": len(widths)}

    return {
        "policy": trunk("pol") | {"minstd": stds[0], "maxstd": stds[1]},
        "value": trunk("val") | {"bins": len(weights["val/head/logits/bias"])},
        "rewhead": trunk("rew") | {"bins": len(weights["rew/head/logits/bias"])},
        "conhead": trunk("con"),
    }

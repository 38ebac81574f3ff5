"""Named network sizes: the official presets, and two of ours that train on a CPU."""

from typing import Any

from civa_engine.base.errors import choose
from civa_engine.victims.dreamer.architecture import Architecture


def _agent(
    rssm: dict[str, int], enc: dict[str, Any], dec: dict[str, Any], actor: int, heads: int
) -> dict[str, Any]:
    return {
        "dyn": {"rssm": rssm},
        "enc": {"simple": enc},
        "dec": {"simple": {**dec, "units": dec.get("units", heads)}},
        "policy": {"units": actor, "layers": 3},
        "value": {"units": heads, "layers": 3},
        "rewhead": {"units": heads, "layers": 1},
        "conhead": {"units": heads, "layers": 1},
    }


def _official(depth: int) -> dict[str, Any]:
    rssm = {"deter": 128 * depth, "hidden": 16 * depth, "classes": depth}
    return _agent(rssm, {"depth": depth}, {"depth": depth}, 16 * depth, 16 * depth)


def _patches(*mults: int, **more: int) -> dict[str, Any]:
    """Kernel 2 at stride 2, which turns every convolution into one matrix product."""
    return {"depth": 8, "mults": mults, "kernel": 2, "strided": True, **more}


SIZES = {
    "tiny": _agent(
        {"deter": 256, "hidden": 128, "classes": 8},
        _patches(1, 3, 6, 8),
        _patches(1, 2, 4, 6, units=96),
        actor=128,
        heads=128,
    ),
    "small": _agent(
        {"deter": 256, "hidden": 192, "classes": 16},
        _patches(2, 4, 8, 12),
        _patches(1, 3, 6, 8),
        actor=192,
        heads=128,
    ),
    "size1m": _official(4),
    "size12m": _official(16),
    "size25m": _official(24),
    "size50m": _official(32),
    "size100m": _official(48),
    "size200m": _official(64),
    "size400m": _official(96),
}


def architecture_of(size: str) -> Architecture:
    return Architecture.model_validate(SIZES[choose("size", size, SIZES)])

"""Detectors, which see only what the victim sees, and how well they tell attack from clean play."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

DETECTORS = {
    "surprise": "KL from the prior to the posterior",
    "reconstruction": "Mean error of the decoded frame, in grey levels",
    "cumulative": "CUSUM of the other two, for slow attacks",
}
FALSE_ALARMS = 0.01
"""The share of clean steps on which a detector may sound."""
_INPUTS = ("surprise", "reconstruction")
"""The second needs a decoder. Without one, the other two detectors still run."""
_SLACK = 0.5
"""Deviations above the clean mean that the cumulative score forgives on each step."""
_SETTLING = 5
"""The opening steps, when a blank memory makes every frame a surprise."""


def scores(episode: Any, calibration: Mapping[str, Any]) -> dict[str, NDArray[np.float64]]:
    """Return each detector's score at every step. `episode` maps column names to arrays."""
    raw = {name: episode[name].astype(np.float64) for name in _INPUTS if name in episode}
    excess = np.mean(
        [(raw[n] - calibration[f"{n}_mean"]) / calibration[f"{n}_std"] for n in raw], 0
    )
    excess[:_SETTLING] = 0
    total = np.cumsum(excess - _SLACK)
    return raw | {"cumulative": total - np.minimum(np.minimum.accumulate(total), 0)}


def calibration_from(
    episodes: Sequence[Mapping[str, NDArray[Any]]], onset: int
) -> dict[str, float]:
    """Return each detector's threshold, from the steps of clean episodes that follow the onset."""
    calibration: dict[str, Any] = {}
    for name in (name for name in _INPUTS if name in episodes[0]):
        values = np.concatenate([episode[name][onset:] for episode in episodes])
        calibration |= {f"{name}_mean": values.mean(), f"{name}_std": values.std() + 1e-9}
    scored = [scores(episode, calibration) for episode in episodes]
    for name in scored[0]:
        values = np.concatenate([episode[name][onset:] for episode in scored])
        calibration[f"{name}_threshold"] = np.quantile(values, 1 - FALSE_ALARMS)
    return calibration


def auroc(clean: NDArray[Any], attacked: NDArray[Any]) -> float:
    """Return the chance that an attacked step outscores a clean one, counting ties as half."""
    if not len(clean) or not len(attacked):
        return np.nan
    below, up_to = (np.searchsorted(np.sort(clean), attacked, side) for side in ("left", "right"))
    return float((below + up_to).mean() / (2 * len(clean)))


def delay(alarms: NDArray[np.bool_]) -> float:
    """Return the steps before the first alarm, or NaN if none sounds."""
    return float(alarms.argmax()) if alarms.any() else np.nan

"""An episode's metrics, from its recording."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from civa_engine.analysis.policy import action_kl, find_shifts
from civa_engine.recording.reader import Recording

TITLES = {
    "return": "Return",
    "return_after_onset": "Return after onset",
    "action_kl": "Action-KL",
    "shadow_kl": "Shadow KL",
    "temp_abs": "TempAbs",
    "unclipped_temp_abs": "TempAbs before clipping",
    "ssim": "SSIM",
    "mean_abs": "Mean |δ|",
    "at_bound": "Share of pixels at eps",
    "shifts": "Shifts",
    "real_shifts": "Shifts with an effect",
    "action_changes": "Shifts in the action taken",
    "gradients": "Gradients per step",
    "attack_ms": "Attack ms per step",
}


def metrics(recording: Recording) -> dict[str, Any]:
    """Return the metrics in `TITLES`. Those that average over attacked steps are None without any."""
    active, rewards = recording["active"], recording["reward"].astype(np.float64)
    shifts = find_shifts(recording)

    def over_attack(values: NDArray[Any] | str) -> float | None:
        if isinstance(values, str):
            values = recording[values] if values in recording else np.full(len(active), np.nan)
        return mean_of(values[active])

    seconds = over_attack("attack_seconds")
    return {
        "return": float(rewards.sum()),
        "return_after_onset": float(rewards[recording.settings.onset :].sum()),
        "action_kl": over_attack(action_kl(recording)),
        "shadow_kl": over_attack(action_kl(recording, "shadow")),
        "temp_abs": over_attack("temp_abs"),
        "unclipped_temp_abs": over_attack("traces/unclipped_temp_abs"),
        "ssim": over_attack("ssim"),
        "mean_abs": over_attack("mean_abs"),
        "at_bound": over_attack("at_bound"),
        "shifts": len(shifts.steps),
        "real_shifts": int(shifts.real.sum()),
        "action_changes": int(shifts.taken.sum()),
        "gradients": over_attack("gradients"),
        "attack_ms": None if seconds is None else 1000 * seconds,
        "steps": recording.steps,
        "attacked_steps": int(active.sum()),
        "ended": recording.state,
    }


def mean_of(values: NDArray[Any]) -> float | None:
    """Return the mean of the values that are not NaN, or None if there are none."""
    known = values[~np.isnan(values)]
    return float(known.mean(dtype=np.float64)) if known.size else None


def summary(recording: Recording) -> dict[str, Any]:
    """Return what identifies a recording, then its metrics."""
    settings = recording.settings_at(recording.steps)
    names = {name: getattr(settings, name) for name in ("victim", "attack", "eps", "seed")}
    return {"file": str(recording.path), **names, **metrics(recording)}

"""Columns that follow from a recording's own, and all of them as a table of steps."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

type Reference = Literal["clean", "shadow"]


def log_probs(logits: NDArray[Any]) -> NDArray[np.float64]:
    shifted = logits.astype(np.float64) - logits.max(-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(-1, keepdims=True)))


def probabilities(recording: Any, view: str, step: int) -> NDArray[np.float64]:
    return np.exp(log_probs(recording[f"{view}/logits"][step]))


def action_kl(
    recording: Any, against: Reference = "clean", start: int = 0, stop: int | None = None
) -> NDArray[np.float64]:
    """Return KL(reference || attacked) for each step from `start` (Eq. 11 and 15)."""

    def pair(name: str) -> list[NDArray[np.float64]]:
        return [
            recording[f"{view}/{name}"][start:stop].astype(np.float64)
            for view in (against, "attacked")
        ]

    if recording.header.game.discrete:
        p, q = map(log_probs, pair("logits"))
        return np.asarray((np.exp(p) * (p - q)).sum(-1))
    (mean, other_mean), (std, other_std) = pair("mean"), pair("std")
    spread = (std**2 + (mean - other_mean) ** 2) / other_std**2
    return np.asarray((np.log(other_std / std) + (spread - 1) / 2).sum(-1))


def step_columns(recording: Any) -> dict[str, NDArray[Any]]:
    """Return the two KLs, and every column but the frames and the wide ones."""
    columns = {"action_kl": action_kl(recording), "shadow_kl": action_kl(recording, "shadow")}
    for name, dataset in recording.columns.items():
        if dataset.ndim == 1 and not name.startswith("snapshot/"):
            columns[name] = recording[name]
        elif name.rpartition("/")[2] in ("logits", "mean", "std", "action"):
            parts = zip(recording.header.game.action_names, recording[name].T, strict=False)
            columns |= {f"{name}/{part}": x for part, x in parts}
    return columns

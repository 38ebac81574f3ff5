"""How visible a perturbation is, step by step. Recordings store these so that they open at once."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

_WINDOW = 7
_C1, _C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2


class Distortion:
    """Measures the steps of one episode in order."""

    def __init__(self) -> None:
        self._previous: NDArray[np.int16] | None = None

    def measure(
        self, clean: NDArray[np.uint8], attacked: NDArray[np.uint8], eps: float, active: bool
    ) -> dict[str, np.float32]:
        """Return NaN for a step with no attack, and for the TempAbs of the first with one."""
        measures = dict.fromkeys(("ssim", "temp_abs", "mean_abs", "at_bound"), np.nan)
        delta = attacked.astype(np.int16) - clean if active else None
        if delta is not None:
            size = np.abs(delta)
            measures["ssim"] = ssim(clean, attacked)
            measures["mean_abs"] = size.sum() / size.size
            measures["at_bound"] = np.count_nonzero(size >= max(eps, 1)) / size.size
            if self._previous is not None:
                measures["temp_abs"] = np.abs(delta - self._previous).sum() / size.size  # Eq. 12
        self._previous = delta
        return {name: np.float32(value) for name, value in measures.items()}


def ssim(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> float:
    """Eq. 13 with scikit-image's defaults, as matrix products, which are several times quicker."""
    x, y = (np.ascontiguousarray(frame.transpose(2, 0, 1), np.float32) for frame in (first, second))
    # Sums over a window are whole numbers below 2**24, so float32 holds them exactly.
    sums = _band(x.shape[1]) @ np.stack([x, y, x * x + y * y, x * y]) @ _band(x.shape[2]).T
    count = _WINDOW**2
    sum_x, sum_y, squares, products = sums.astype(np.float64)
    cross, level = sum_x * sum_y, sum_x * sum_x + sum_y * sum_y
    c1, c2 = _C1 * count**2, _C2 * count * (count - 1)
    top = (2 * cross + c1) * (2 * (count * products - cross) + c2)
    return float(np.mean(top / ((level + c1) * (count * squares - level + c2))))


@cache
def _band(side: int) -> NDArray[Any]:
    offsets = np.arange(side) - np.arange(side - _WINDOW + 1)[:, None]
    return ((offsets >= 0) & (offsets < _WINDOW)).astype(np.float32)

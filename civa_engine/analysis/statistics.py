"""Intervals and tests over episodes. Resampling is seeded, so a table never changes by itself."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_RESAMPLES = 10_000
PREVIEW_BELOW = 20
"""With fewer seeds than this, a result is a preview and not a claim."""


class Estimate(NamedTuple):
    """A mean with its 95% bootstrap interval. What the data cannot give is NaN."""

    mean: float
    low: float
    high: float
    n: int

    def text(self, digits: int = 2) -> str:
        if not self.n:
            return "n/a"
        mean, low, high = (f"{round(value, digits) + 0:.{digits}f}" for value in self[:3])
        return mean if self.n == 1 else f"{mean} [{low}, {high}]"


MISSING = Estimate(np.nan, np.nan, np.nan, 0)


def resampled_means(
    values: NDArray[Any], groups: Sequence[Any] | None = None
) -> NDArray[np.float64]:
    """Bootstrap the mean along the first axis. With groups, resample those, then within each."""
    random = np.random.default_rng(0)

    def means(rows: NDArray[Any]) -> NDArray[np.float64]:
        counts = random.multinomial(len(rows), np.full(len(rows), 1 / len(rows)), _RESAMPLES)
        return np.asarray(counts @ rows / len(rows))

    if groups is None or len(names := sorted(set(groups))) < 2:
        return means(values)
    within = np.stack([means(values[np.asarray(groups) == name]) for name in names])
    chosen = random.integers(len(names), size=(len(names), _RESAMPLES))
    return np.asarray(within[chosen, random.integers(_RESAMPLES, size=chosen.shape)].mean(0))


def estimate(values: Iterable[float | None], groups: Sequence[Any] | None = None) -> Estimate:
    array = np.array(list(values), float)
    known = ~np.isnan(array)
    if known.sum() < 2:
        return Estimate(float(array[known][0]), np.nan, np.nan, 1) if known.any() else MISSING
    kept = None if groups is None else list(np.asarray(groups)[known])
    low, high = np.percentile(resampled_means(array[known], kept), [2.5, 97.5])
    return Estimate(float(array[known].mean()), float(low), float(high), int(known.sum()))


def drop_percent(
    natural: NDArray[Any], attacked: NDArray[Any], groups: Sequence[Any] | None = None
) -> Estimate:
    """Eq. 10 on the means of paired returns. Missing when the natural return may be zero."""
    if not len(natural):
        return MISSING
    pairs = np.column_stack([natural, attacked]).astype(float)
    resampled = resampled_means(pairs, groups)
    low, high = np.percentile(resampled[:, 0], [2.5, 97.5])
    if low <= 0 <= high:
        return MISSING
    resampled = resampled[resampled[:, 0] != 0]

    def percent(means: NDArray[Any]) -> Any:
        return 100 * (means[..., 0] - means[..., 1]) / np.abs(means[..., 0])

    low, high = (
        np.percentile(percent(resampled), [2.5, 97.5]) if len(pairs) > 1 else (np.nan, np.nan)
    )
    return Estimate(float(percent(pairs.mean(0))), float(low), float(high), len(pairs))


def paired_p(differences: NDArray[Any]) -> float:
    """Return the two-sided p of a sign-flip test: exact up to 13 pairs, and sampled beyond."""
    count = len(differences)
    if 2**count <= _RESAMPLES:
        signs = np.array(list(product((-1, 1), repeat=count))).reshape(2**count, count)
    else:
        signs = np.random.default_rng(0).choice((-1, 1), (_RESAMPLES, count))
        signs[0] = 1
    return float(np.mean(np.abs(signs @ differences) >= abs(differences.sum()) * (1 - 1e-9)))


def holm(p_values: Sequence[float]) -> NDArray[np.float64]:
    """Adjust p-values for having made several comparisons."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)

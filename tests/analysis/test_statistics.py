"""Intervals hold their level, by simulation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from civa_engine.analysis.statistics import estimate, holm, paired_p, proportion, ratio

TRIALS = 1000
# Each has a mean of 0. The two peaks are games that are either won or lost.
RETURNS = {
    "normal": lambda random, size: random.normal(size=size),
    "skewed": lambda random, size: random.exponential(size=size) - 1,
    "two-peaked": lambda random, size: random.choice([-16, 16], size) + random.normal(0, 3, size),
}


def coverage(estimates, truth=0):
    return np.mean([found.low <= truth <= found.high for found in estimates])


@pytest.mark.parametrize(
    ("shape", "count", "least"),
    [
        *(("normal", count, 0.935) for count in (2, 3, 5, 20)),
        *(("skewed", count, 0.91) for count in (3, 5, 10, 20)),
        *(("two-peaked", count, 0.925) for count in (5, 10, 20)),
    ],
)
def test_an_interval_covers_the_mean(shape, count, least):
    covered = coverage(map(estimate, RETURNS[shape](np.random.default_rng(0), (2 * TRIALS, count))))
    assert least <= covered <= (1 if shape == "two-peaked" else 0.98)


@pytest.mark.parametrize(("between_groups", "between_seeds"), [(0, 0), (2, 0), (0, 3), (1, 3)])
def test_three_checkpoints_that_share_their_seeds_are_covered(between_groups, between_seeds):
    random, (groups, seeds) = np.random.default_rng(0), np.indices((3, 10)).reshape(2, -1)

    def study():
        effects = random.normal(0, between_groups, 3)[groups]
        effects += random.normal(0, between_seeds, 10)[seeds]
        return estimate(effects + random.normal(size=30), groups, seeds)

    assert 0.935 <= coverage(study() for _ in range(TRIALS)) <= 0.99


@pytest.mark.parametrize("count", [3, 10])
def test_a_ratio_is_covered(count):
    random = np.random.default_rng(0)
    bottoms = random.normal(10, 2, (300, count))
    tops = 0.4 * bottoms + RETURNS["skewed"](random, bottoms.shape)
    assert 0.91 <= coverage(map(ratio, tops, bottoms, strict=True), 0.4) <= 0.99


def test_without_skew_it_is_students_t_over_the_means_of_groups():
    expected = stats.t.interval(0.95, 2, 2, stats.sem([1, 2, 3]))
    assert estimate([1, 2, None, 3])[1:] == pytest.approx((*expected, 3))
    assert estimate([0, 2, 2, 2, 3], list("aabbc"))[:3] == pytest.approx((2, *expected))


@given(st.lists(st.integers(-21, 21), min_size=2, max_size=12), st.integers(1, 50))
def test_a_ratio_over_a_constant_is_the_scaled_mean(tops, bottom):
    tops = np.array(tops, float)
    expected = estimate(tops / bottom)
    assert ratio(tops, np.full(len(tops), bottom)) == pytest.approx(expected, abs=1e-6)


def test_one_bad_episode_stretches_an_interval_without_blowing_it_up():
    returns = np.append(np.random.default_rng(0).normal(930, 40, 19), 600)
    found, error = estimate(returns), stats.sem(returns)
    assert 2.5 < (found.mean - found.low) / error < 4
    assert (found.high - found.mean) / error == pytest.approx(stats.t.ppf(0.975, 19))


def test_a_ratio_says_when_its_bottom_may_be_zero():
    assert ratio(np.ones(3), np.array([-1.0, 1, 2])).text() == "n/a"
    assert ratio(np.ones(2), np.array([1.0, 3])).text() == "0.50 [unbounded]"


def test_no_hits_in_three_is_not_certainty():
    assert proportion(0, 3)[:3] == pytest.approx((0, 0, 1 - 0.025 ** (1 / 3)))


def test_five_pairs_or_five_groups_can_never_be_significant():
    assert paired_p(np.ones(5)) == paired_p(np.ones(100), np.arange(100) % 5) == 0.0625
    assert paired_p(np.ones(20)) < 0.001
    assert paired_p(np.zeros(20)) == 1
    np.testing.assert_allclose(holm([0.04, 0.01, 0.03]), [0.06, 0.03, 0.06])

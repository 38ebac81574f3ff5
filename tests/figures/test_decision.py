"""Which steps the decision figure shows of its two futures."""

from hypothesis import given
from hypothesis import strategies as st

from civa_engine.figures.decision import _evenly


@given(st.integers(1, 40), st.integers(1, 6))
def test_no_step_is_shown_twice_and_the_last_always_is(last, most):
    steps = _evenly(last, most)
    assert steps == sorted(set(steps))
    assert (steps[0] >= 1, steps[-1], len(steps)) == (True, last, min(last, most))

"""The benchmark's machinery. Its timings are never judged by a test."""

import pytest

from civa_app.bench.children import call
from civa_engine import CivaError, Recording


def test_a_child_returns_its_answer_and_its_cost(tmp_path):
    cost = call(tmp_path, "window", "write_long_recording", tmp_path / "a.h5", 200)
    assert 0 <= cost.answer < cost.peak_mb
    with Recording(tmp_path / "a.h5") as recording:
        assert (recording.steps, recording["active"].all()) == (200, True)


def test_a_child_that_fails_is_reported_with_its_error(tmp_path):
    with pytest.raises(CivaError, match="no_such_function"):
        call(tmp_path, "measures", "no_such_function")

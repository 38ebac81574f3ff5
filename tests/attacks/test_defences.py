import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import assert_same_episode, write_plugin
from hypothesis import given
from hypothesis.extra.numpy import arrays
from scipy import ndimage

from civa_engine import CivaError
from civa_engine.analysis import detection
from civa_engine.defences import DEFENCES
from civa_engine.defences.filters import BitDepth, Blur, Median

FRAMES = arrays(np.uint8, (8, 10, 3))


@given(FRAMES)
def test_filters_match_their_definitions(frame):
    np.testing.assert_array_equal(BitDepth(bits=8).apply(frame), frame)
    assert set(np.unique(BitDepth(bits=2).apply(frame))) <= {0, 85, 170, 255}
    np.testing.assert_array_equal(
        Median().apply(frame), ndimage.median_filter(frame, (3, 3, 1), mode="nearest")
    )
    blurred = ndimage.gaussian_filter(frame.astype(float), (0.8, 0.8, 0), mode="nearest")
    np.testing.assert_allclose(Blur().apply(frame), blurred, atol=0.51)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name", DEFENCES.names())
def test_an_aware_attacker_gets_the_true_output_and_a_gradient(name, channels):
    defence, frame = (
        DEFENCES.find(name)(),
        np.random.default_rng(0).integers(256, size=(16, 16, channels), dtype=np.uint8),
    )
    output, pull_back = jax.vjp(jax.jit(defence.differentiable), jnp.asarray(frame, float))
    np.testing.assert_array_equal(output, defence.apply(frame))
    assert pull_back(jnp.ones_like(output))[0].sum() == pytest.approx(frame.size, rel=1e-3)


def test_every_view_passes_through_the_defence(toy, run, tmp_path):
    blind = write_plugin(tmp_path, "def apply(self, frame):\n    return 0 * frame\n", "Defence")
    recording = run(toy, "noise", defence=blind)
    assert not recording["defended/frame"].any()
    assert recording.delta(20).any()
    assert_same_episode(
        recording, run(toy, "none", defence=blind), only=["action", "clean/logits", "shadow/value"]
    )


def test_awareness_changes_the_attack(toy, run):
    aware, unaware = (
        run(toy, "critic-pgd", defence="blur", aware=x, set={"iterations": 1, "defence.sigma": 1})
        for x in (True, False)
    )
    assert aware.settings.defence_options == {"sigma": 1}
    assert (aware.delta(8) != unaware.delta(8)).any()


def test_a_defence_that_returns_floats_is_named(toy, run, tmp_path):
    with pytest.raises(CivaError, match="defence Mine returned float64"):
        run(
            toy,
            defence=write_plugin(
                tmp_path, "def apply(self, frame):\n    return frame / 2\n", "Defence"
            ),
        )


def test_detectors_are_at_chance_on_clean_play_and_catch_a_slow_rise():
    random = np.random.default_rng(0)

    def episode(rise=0.0):
        return {name: random.normal(5 + rise, 1, 2000) for name in ("surprise", "reconstruction")}

    calibration = detection.calibration_from([episode() for _ in range(10)], onset=10)
    clean, other, attacked = (detection.scores(episode(rise), calibration) for rise in (0, 0, 0.7))
    for name in detection.DETECTORS:
        assert detection.auroc(clean[name], other[name]) == pytest.approx(0.5, abs=0.04)
        assert (clean[name] > calibration[f"{name}_threshold"]).mean() == pytest.approx(
            0.01, abs=0.01
        )
    assert (attacked["surprise"] > calibration["surprise_threshold"]).mean() < 0.1
    assert (attacked["cumulative"] > calibration["cumulative_threshold"]).mean() > 0.9
    assert detection.delay(np.array([False, False, True])) == 2

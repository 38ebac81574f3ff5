import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import ROOT, assert_same_episode, write_catcher, write_plugin
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage

from civa_engine import CivaError, branch, metrics
from civa_engine.analysis import detection
from civa_engine.base.packing import pack, unpack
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


def test_the_medians_gradient_goes_to_the_pixel_that_it_took():
    image = np.random.default_rng(0).permutation(8 * 6 * 3).reshape(8, 6, 3)
    taken = ndimage.median_filter(image, (3, 3, 1), mode="nearest")
    gradient = jax.grad(lambda x: Median().differentiable(x).sum())(jnp.asarray(image, float))
    times = np.bincount(taken.ravel(), minlength=image.size)
    np.testing.assert_allclose(gradient, times[image], atol=1e-5)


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


def test_a_defence_that_fails_only_for_the_attacker_is_named(toy, run, tmp_path):
    body = """
    def apply(self, frame):
        if len(np.unique(frame)) > 8:
            raise ValueError("too rough")
        return frame
    """
    with pytest.raises(CivaError, match=r"ValueError: too rough \(mine.py, line 7\)"):
        run(toy, "mad", onset=0, steps=3, defence=write_plugin(tmp_path, body, "Defence"))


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


AVERAGES = """
def start(self, frame):
    return {"mean": np.zeros(frame.shape), "steps": 0}

def apply(self, frame, state):
    mean = (state["mean"] + frame) / 2
    return np.uint8(mean), {"mean": mean, "steps": state["steps"] + 1}
"""


def test_a_defences_state_is_carried_known_to_the_attacker_and_restored(run, tmp_path):
    peek = """
    def perturb(self, scene, state):
        return Move(9 + 0 * scene.frame, traces={"seen": scene.defend(scene.clip(9) + scene.frame)[30]})
    """
    averages, peek = (
        write_plugin(tmp_path, AVERAGES, "Defence", "d.py"),
        write_plugin(tmp_path, peek),
    )
    attacked = run("pong", peek, defence=averages, onset=195, steps=208)
    mean = 0
    for frame, shown in zip(attacked["attacked/frame"], attacked["defended/frame"], strict=True):
        np.testing.assert_array_equal(shown, np.uint8(mean := (mean + frame.astype(float)) / 2))
    np.testing.assert_array_equal(
        attacked["traces/seen"][195:], attacked["defended/frame"][195:, 30]
    )
    assert_same_episode(attacked, branch(attacked, 203, out=tmp_path / "branch.h5"))


def test_the_shadow_view_has_a_state_that_no_attack_has_touched(toy, run, tmp_path):
    late = """
    def start(self, frame):
        return frame

    def apply(self, frame, state):
        return state, frame
    """
    late = write_plugin(tmp_path, late, "Defence")
    attacked, natural = (
        run(toy, x, eps=255, defence=late, steps=12) for x in ("sign-noise", "none")
    )
    assert_same_episode(attacked, natural, steps=9, only=["action"])
    assert_same_episode(attacked, natural, steps=10, only=["shadow/latent"])
    assert (attacked["clean/latent"][9] != natural["clean/latent"][9]).any()


def test_a_defence_can_fall_back_on_the_victims_prediction(run):
    defended = run("pong", "mad", defence=ROOT / "examples" / "imagine.py", onset=40, steps=60)
    clean, attacked, shown = (
        defended[f"{x}/frame"].astype(int) for x in ("clean", "attacked", "defended")
    )
    dreamed = (shown != attacked).any((1, 2, 3))
    assert dreamed[:40].mean() < 0.1
    assert dreamed[40:44].tolist() == [True, True, True, False]
    assert np.abs(shown - clean)[40].mean() < np.abs(attacked - clean)[40].mean() / 3


def test_an_aware_attacker_averages_over_a_defences_draws(toy, run, tmp_path):
    def likeness(draws):
        """Of the first δ to the one against the defence without its noise."""
        body = f"""
        draws = {draws}

        def apply(self, frame, random):
            return np.uint8(np.clip(frame + random.normal(0, 12, frame.shape), 0, 255))
        """
        noisy = write_plugin(tmp_path, body, "Defence", f"noisy{draws}.py")
        attacked = run(toy, "mislead", defence=noisy, onset=0, steps=1, set={"iterations": 1})
        assert metrics(attacked)["gradients"] == draws
        return np.mean(attacked.delta(0) == plain.delta(0))

    plain = run(toy, "mislead", onset=0, steps=1, set={"iterations": 1})
    assert likeness(6) > likeness(1) + 0.02


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("frame", r"must return \(frame, state\)"),
        ("frame, np.zeros(2)", "not shaped like"),
        ("frame, 0.5", "a state of float64, where start"),
    ],
)
def test_a_state_that_cannot_be_carried_is_named(answer, message, toy, run, tmp_path):
    body = f"def start(self, frame):\n    return 0\ndef apply(self, frame, state):\n    return {answer}\n"
    with pytest.raises(CivaError, match=message):
        run(toy, defence=write_plugin(tmp_path, body, "Defence"))


def test_a_prediction_needs_a_world_model(run, tmp_path):
    with pytest.raises(CivaError, match="defence imagine needs a world model"):
        run(write_catcher(tmp_path), defence=ROOT / "examples" / "imagine.py")


@given(
    st.recursive(
        arrays(st.sampled_from(["f8", "u1", "?", "i4"]), array_shapes(min_dims=0, min_side=0)),
        st.lists,
    )
)
def test_a_packed_state_unpacks_to_itself(state):
    np.testing.assert_equal(unpack(pack(state), state), state)

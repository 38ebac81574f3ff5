"""On a trained victim, each gradient method beats noise of the same size on its own objective."""

import jax
import numpy as np
import pytest
from helpers import FEW, SMALL

from civa_engine.attacks import objectives
from civa_engine.attacks.pa_ad import steering
from civa_engine.defences.filters import NoDefence
from civa_engine.episode.attacker import Stage
from civa_engine.episode.session import open_session
from civa_engine.recording.episode_settings import EpisodeSettings


def value(scene, _):
    return objectives.expected_bin(scene, latent="soft")


def reward(scene, _):
    return objectives.expected_bin(scene, "reward", "soft")


def kl(scene, _):
    return objectives.policy_agreement(scene)


def bhattacharyya(scene, _):
    return objectives.policy_agreement(scene, "bhattacharyya")


def action_value(scene, _):
    return objectives.expected_action_value(scene, scene.believe(key=scene.key))


def shadow_overlap(scene, _):
    return objectives.shadow_overlap(scene)


def distance(scene, _):
    expected = scene.victim.expected_frame(scene.memory)
    return lambda delta, key: (((scene.frame + delta) / 255 - expected) ** 2).mean()


def score(network, objective, deter, frame, direction, deltas):
    scene = Stage(NoDefence()).scene(network, {}, np.float32(24), deter, frame, jax.random.key(0))
    return jax.vmap(lambda delta: objective(scene, direction)(scene.clip(delta), scene.key))(deltas)


@pytest.mark.parametrize(
    ("attack", "options", "objective"),
    [
        ("civa", {}, value),
        ("civa-no-ema", SMALL, value),
        ("civa-random-basis", SMALL, value),
        ("civa-reward", SMALL, reward),
        ("fixed-probe", {}, value),
        ("critic-pgd", FEW, value),
        ("critic-pgd-smooth", FEW, value),
        ("mad", FEW, kl),
        ("uap", {}, kl),
        ("dapgd", FEW, bhattacharyya),
        ("pa-ad", FEW | {"training_steps": 0}, steering),
        ("illusory", FEW | {"stealth": 0}, action_value),
        ("illusory", FEW | {"stealth": 1e9}, distance),
        ("drift", FEW, shadow_overlap),
    ],
)
def test_it_beats_noise_of_the_same_size(attack, options, objective):
    settings = EpisodeSettings(
        victim="walker-guided", attack=attack, options=options, onset=30, steps=90
    )
    random, scores = np.random.default_rng(0), []
    with open_session(settings) as session:
        program = session.episode.minds[0].victim.compile(score, objective)
        for step in [step for step in session.episode if step.active]:
            delta = step.attacked.astype(np.float32) - step.clean
            noise = delta * random.choice(np.float32([-1, 1]), delta.shape)
            scores.append(
                program(
                    step.memories,
                    step.clean,
                    step.traces.get("direction"),
                    np.stack([delta, noise]),
                )
            )
    attacked, noisy = np.transpose(scores)
    assert attacked.mean() < noisy.mean()
    assert (attacked < noisy).mean() > 0.6


def test_divergences_are_flat_at_zero_and_the_soft_gradient_is_true():
    def slopes(network, deter, frame):
        scene = Stage(NoDefence()).scene(
            network, {}, np.float32(24), deter, frame, jax.random.key(0)
        )
        flat, nudged = (
            jax.grad(kl(scene, None))(x + 0 * scene.frame, scene.key) for x in (0.0, 3.0)
        )
        loss = value(scene, None)
        gradient = jax.grad(loss)(0 * scene.frame, scene.key)
        step = 0.02 * jax.numpy.sign(gradient)
        return (
            abs(flat).max() / abs(nudged).max(),
            (gradient * step).sum(),
            (loss(step, None) - loss(-step, None)) / 2,
        )

    with open_session(EpisodeSettings(victim="walker-guided", attack="none", steps=12)) as session:
        *_, step = session.episode
        flatness, predicted, measured = session.episode.minds[0].victim.compile(slopes)(
            step.memories, step.clean
        )
    assert flatness < 1e-2
    assert float(measured) == pytest.approx(float(predicted), rel=0.1)


def test_drift_keeps_to_its_temp_abs_on_every_frame(run):
    recording = run("walker-guided", "drift", onset=5, steps=40, set=FEW)
    assert 0.1 < np.nanmean(recording["temp_abs"]) <= np.nanmax(recording["temp_abs"]) <= 0.1201

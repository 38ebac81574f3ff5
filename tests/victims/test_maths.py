"""Distributions, and the fast convolutions against plain ones."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from civa_engine.victims.distributions import Categorical, Latent, Normal, TwoHot
from civa_engine.victims.dreamer.architecture import Blueprint
from civa_engine.victims.dreamer.convolutions import Conv
from civa_engine.victims.dreamer.frozen import FrozenConv
from civa_engine.victims.dreamer.network import weight_shapes
from civa_engine.victims.dreamer.sizes import architecture_of


def conv(size, strided, inputs=3, width=5):
    random = np.random.default_rng(0)
    return Conv(
        lambda _, shape: jnp.asarray(random.normal(size=shape), float),
        "",
        inputs,
        width,
        size=size,
        strided=strided,
    )


@pytest.mark.parametrize("method", ["halve", "double"])
def test_patchwise_convolutions_equal_plain_ones(method):
    image, fast, plain = (
        jax.random.normal(jax.random.key(0), (2, 4, 6, 3)),
        conv(2, True),
        conv(2, True),
    )
    plain.patchwise = False
    np.testing.assert_allclose(
        getattr(fast, method)(image), getattr(plain, method)(image), atol=1e-5
    )


@pytest.mark.parametrize(("inputs", "width"), [(3, 8), (32, 48), (80, 72)])
def test_frozen_convolutions_and_their_gradients_equal_plain_ones(inputs, width):
    image = jax.random.normal(jax.random.key(0), (2, 8, 12, inputs))
    fast = FrozenConv(plain := conv(5, False, inputs, width))

    def output_and_gradient(layer):
        output, backwards = jax.vjp(layer.halve, image)
        return output, backwards(jnp.cos(jnp.arange(output.size)).reshape(output.shape))[0]

    results = (jax.jit(output_and_gradient)(layer) for layer in (fast, plain))
    for ours, theirs in zip(*results, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4 * np.abs(theirs).max())


@pytest.mark.parametrize(
    ("size", "count"), [("size1m", 686_846), ("size12m", 10_494_158), ("size200m", 165_948_686)]
)
def test_presets_have_the_official_number_of_weights(size, count):
    blueprint = Blueprint(
        agent=architecture_of(size), frame_shape=(64, 64, 3), actions=6, discrete=False
    )
    assert sum(np.prod(shape) for shape in weight_shapes(blueprint).values()) == count


def test_gaussian_divergences_match_quadrature():
    p, q = stats.norm(0.3, 0.2), stats.norm(-0.1, 0.5)
    first, second = (Normal(jnp.array([x.mean()]), jnp.array([x.std()])) for x in (p, q))
    kl = integrate.quad(lambda x: p.pdf(x) * (p.logpdf(x) - q.logpdf(x)), -3, 3)[0]
    overlap = integrate.quad(lambda x: np.sqrt(p.pdf(x) * q.pdf(x)), -3, 3)[0]
    assert first.kl(second) == pytest.approx(kl, rel=1e-5)
    assert (
        first.bhattacharyya(second)
        == second.bhattacharyya(first)
        == pytest.approx(-np.log(overlap), rel=1e-5)
    )


def test_bhattacharyya_tends_to_a_quarter_of_kl():
    p, q = Categorical(jnp.array([0.0, 1, 2])), Categorical(jnp.array([0.1, 1, 1.95]))
    assert p.bhattacharyya(q) / p.kl(q) == pytest.approx(0.25, rel=0.02)


@pytest.mark.parametrize("divergence", ["kl", "bhattacharyya"])
def test_a_nearly_certain_policy_has_finite_gradients(divergence):
    measure = getattr(Categorical(jnp.array([200.0, 0, -200])), divergence)
    assert np.isfinite(
        jax.grad(lambda x: measure(Categorical(x)))(jnp.array([-200.0, 0, 200]))
    ).all()


def test_the_bin_index_counts_from_one_and_a_flat_critic_is_worth_zero():
    assert TwoHot(100 * jax.nn.one_hot(9, 255)).bin_index() == 10
    assert TwoHot(jnp.zeros(255)).mean() == TwoHot(jnp.zeros(8)).mean() == 0


@given(st.floats(-1e4, 1e4))
def test_two_hot_weights_average_to_their_target(target):
    flat = TwoHot(jnp.zeros(255))
    weights = 1 / 255 - np.asarray(_loss_gradient(flat.logits, target), float)
    near = weights > 1e-6
    assert weights[near] @ np.asarray(flat.bins)[near] == pytest.approx(target, rel=1e-4, abs=1e-4)


_loss_gradient = jax.jit(jax.grad(lambda logits, target: TwoHot(logits).loss(target)))


def test_both_ways_of_drawing_a_latent_follow_its_probabilities():
    probs = jnp.tile(jnp.array([0.1, 0.6, 0.3]), (4000, 1))
    latent, key = Latent(jnp.log(probs), probs), jax.random.key(0)
    for stoch in (latent.sample(key), latent.one_hot(latent.draw(key))):
        np.testing.assert_allclose(stoch.reshape(-1, 3).mean(0), probs[0], atol=0.025)

"""Our networks against the outputs of the official code. See tests/data/README.md."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import ORACLE

from civa_engine.victims.dreamer import winograd
from civa_engine.victims.dreamer.formats.official import find_folder
from civa_engine.victims.dreamer.heads import TwoHotHead
from civa_engine.victims.dreamer.load import victim_of
from civa_engine.victims.dreamer.rssm import Belief
from civa_engine.victims.loading import load_victim


def outputs(network, deter, image, stoch):
    def believe(image):
        posterior = network.posterior(deter, image)
        return Belief(deter, posterior.one_hot(stoch.argmax(-1))), posterior

    belief, posterior = believe(image)
    prior, policy = network.rssm.prior(deter), network.actor(belief)
    critic, reward = network.critic(belief), network.reward(belief)
    return {
        "tokens": network.encoder(image),
        "deter": deter,
        "post_logits": posterior.logits,
        "post_probs": posterior.probs,
        "prior_logits": prior.logits,
        "kl": posterior.kl(prior),
        **{f"actor_{name}": value for name, value in policy._asdict().items()},
        "actor_entropy": policy.entropy(),
        "critic_logits": critic.logits,
        "value": critic.mean(),
        "bin_index": critic.bin_index(),
        "reward_logits": reward.logits,
        "reward": reward.mean(),
        "cont_logit": network.continues(belief),
        "decoded": network.decoder(belief),
        "grad_image": jax.grad(lambda x: network.critic(believe(x)[0]).bin_index())(image),
    }


@pytest.fixture(scope="module", params=["discrete", "continuous"])
def case(request):
    folder = ORACLE / request.param
    victim, expected = load_victim(folder / "logdir"), dict(np.load(folder / "expected.npz"))
    network, program = victim.network, victim.compile(outputs)
    advance = jax.jit(network.rssm.advance)
    belief, rows = network.rssm.blank(), []
    for t, stoch in enumerate(expected["stoch"]):
        action = network.action_vector(expected["prev_action"][t])
        if expected["is_first"][t]:
            belief, action = network.rssm.blank(), jnp.zeros_like(action)
        belief = Belief(advance(belief, action), stoch.ravel())
        rows.append(program(belief.deter, expected["image"][t].astype(np.float32), stoch))
    noisy = [
        program(rows[t]["deter"], image, stoch)
        for t, image, stoch in zip(
            *(expected[f"noisy_{x}"] for x in ("step", "image", "stoch")), strict=True
        )
    ]
    ours = {name: np.stack([row[name] for row in rows]) for name in rows[0]}
    ours |= {f"noisy_{name}": np.stack([row[name] for row in noisy]) for name in rows[0]}
    return victim, ours, expected


def relative_errors(ours, expected):
    norms = [np.linalg.norm(x.reshape(len(x), -1), axis=1) for x in (ours - expected, expected)]
    return norms[0] / norms[1]


def test_forward_outputs_match(case):
    _, ours, expected = case
    names = [name for name in ours.keys() & expected.keys() if "grad" not in name]
    assert len(names) >= 17
    for name in names:
        np.testing.assert_allclose(ours[name], expected[name], rtol=1e-4, atol=1e-4, err_msg=name)


def test_gradients_match_on_noisy_frames(case):
    _, ours, expected = case
    assert relative_errors(ours["noisy_grad_image"], expected["noisy_grad_image"]).max() < 1e-3


def test_gradients_match_on_frames_with_pooling_ties(case):
    _, ours, expected = case
    errors = relative_errors(ours["grad_image"], expected["grad_image"])
    assert errors.max() < 5e-2
    assert np.median(errors) < 1e-3


def test_slow_critic_and_bins_match(case):
    victim, ours, expected = case
    weights, _ = find_folder(victim.name).read_weights()
    shape = victim.network.blueprint.agent.value
    head = TwoHotHead(lambda name, _: weights[name], "slowval", shape, victim.network.widths)
    slow = head(Belief(ours["deter"], expected["stoch"].reshape(8, -1)))
    np.testing.assert_allclose(slow.logits, expected["slow_critic_logits"], rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(slow.mean(), expected["slow_value"], rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(slow.bins, expected["critic_bins"], rtol=1e-5, atol=1e-5)


def test_winograd_tiles_keep_the_tokens_and_the_gradient_through_ties(case, monkeypatch):
    monkeypatch.setattr(winograd, "FEWEST_CHANNELS", 4)
    victim, ours, expected = case
    tiled = victim_of("tiled", find_folder(victim.name).read())
    assert not tiled.network.encoder.convs[1].by_patches
    steps = zip(ours["deter"], expected["image"].astype(np.float32), expected["stoch"], strict=True)
    rows = [tiled.compile(outputs)(*step) for step in steps]
    np.testing.assert_allclose(
        [row["tokens"] for row in rows], expected["tokens"], rtol=1e-4, atol=1e-4
    )
    errors = relative_errors(np.stack([row["grad_image"] for row in rows]), expected["grad_image"])
    assert errors.max() < 5e-2
    assert np.median(errors) < 1e-3


def test_training_cannot_pick_up_a_victims_frozen_convolutions(case):
    victim, _, expected = case
    with pytest.raises(TypeError, match="frozen"):
        jax.grad(lambda encoder: encoder(expected["image"][0]).sum())(victim.network.encoder)


def test_a_belief_with_its_products_gives_what_a_plain_one_does(case):
    victim, ours, expected = case
    network = victim.network
    primed = network.believe(network.recall(ours["deter"][3]), network.see(expected["image"][3]))
    assert primed.products
    np.testing.assert_allclose(
        network.critic(primed).logits, network.critic(Belief(*primed)).logits
    )
    moved = primed._replace(deter=0 * primed.deter)
    np.testing.assert_array_equal(
        network.critic(moved).logits, network.critic(Belief(*moved)).logits
    )

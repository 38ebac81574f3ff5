"""DreamerV3's losses, and the optional terms by which a teacher guides it. Time comes first."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.lax import stop_gradient

from civa_engine.training.recipe import Recipe
from civa_engine.victims.distributions import Categorical, Latent
from civa_engine.victims.dreamer.architecture import IMAGINED_STEPS
from civa_engine.victims.dreamer.heads import TwoHotHead
from civa_engine.victims.dreamer.network import DreamerV3
from civa_engine.victims.dreamer.rssm import Belief

type Batch = dict[str, Array]
type Terms = dict[str, Array]

_FREE_NATS = 1.0
_LAMBDA = 0.95
_MOVED = 0.1
"""The change in a pixel, on a scale of 0 to 1, that counts as motion."""
_SCALES = {"representation": 0.1, "replay_critic": 0.3}


class Filtered(NamedTuple):
    """The world model's pass over a batch of real steps."""

    beliefs: Belief
    posterior: Latent
    evidence: Array


def total(terms: Terms) -> Array:
    return jnp.asarray(sum(_SCALES.get(name, 1.0) * term for name, term in terms.items()))


def observe(
    network: DreamerV3, start: Belief, images: Array, previous: Array, first: Array, key: Array
) -> Filtered:
    """Filter a batch, given the belief before it and the action before each step."""
    evidence = network.see(images)

    def step(belief: Belief, inputs: Any) -> tuple[Belief, Any]:
        evidence, action, first, key = inputs
        belief, action = jax.tree.map(lambda x: x * ~first[:, None], (belief, action))
        deter = network.rssm.advance(belief, action)
        posterior = network.rssm.posterior(network.rssm.expectation(deter), evidence)
        belief = Belief(deter, posterior.sample(key))
        return belief, (belief, posterior)

    keys = jax.random.split(key, len(images))
    _, (beliefs, posterior) = jax.lax.scan(step, start, (evidence, previous, first, keys))
    return Filtered(beliefs, posterior, evidence)


def world_model_terms(
    network: DreamerV3, seen: Filtered, batch: Batch, recipe: Recipe, key: Array
) -> Terms:
    prior = network.rssm.prior(seen.beliefs.deter)
    rows = (seen.beliefs, batch["frame"], batch["frame_before"])
    beliefs, frames, before = _share(rows, recipe.decoded, key)
    emphasis = 1 + recipe.motion * (jnp.abs(frames / 255 - before / 255) > _MOVED).any(-1)
    errors = ((network.decoder(beliefs) - frames / 255) ** 2).sum(-1)
    goes_on = network.discount * ~batch["terminal"]
    terms = {
        "image": (emphasis * errors).sum((-2, -1)),
        "reward": network.reward(seen.beliefs).loss(batch["reward"]),
        "continue": optax.sigmoid_binary_cross_entropy(network.continues(seen.beliefs), goes_on),
        "dynamics": jnp.maximum(_FREE_NATS, stop_gradient(seen.posterior).kl(prior)),
        "representation": jnp.maximum(_FREE_NATS, seen.posterior.kl(stop_gradient(prior))),
    }
    return jax.tree.map(jnp.mean, terms)


def behaviour_terms(
    network: DreamerV3,
    slow_critic: TwoHotHead,
    seen: Filtered,
    batch: Batch,
    return_range: Array,
    recipe: Recipe,
    key: Array,
) -> tuple[Terms, Array]:
    """Return the actor's and critic's terms, and the updated 5th and 95th return percentiles."""
    start_key, dream_key = jax.random.split(key)
    starts = stop_gradient(_share(seen.beliefs, recipe.imagined, start_key))
    beliefs, actions = stop_gradient(network.imagine(starts, IMAGINED_STEPS, dream_key))
    critic = network.critic(beliefs)
    rewards, goes_on, values = stop_gradient(
        (network.reward(beliefs).mean(), jax.nn.sigmoid(network.continues(beliefs)), critic.mean())
    )
    returns = lambda_returns(rewards, goes_on, values, jnp.full_like(values, _LAMBDA))
    weights = jnp.cumprod(goes_on, 0)[:-1]
    return_range += 0.01 * (jnp.percentile(returns, jnp.array([5.0, 95.0])) - return_range)

    critic = critic._replace(logits=critic.logits[:-1])
    slow_values = slow_critic(beliefs).mean()[:-1]
    terms = {"critic": weights * (critic.loss(returns) + critic.loss(slow_values))}
    if not recipe.guided:
        policy = network.actor(jax.tree.map(lambda x: x[:-1], beliefs))
        advantages = (returns - values[:-1]) / jnp.maximum(1, return_range[1] - return_range[0])
        gain = policy.log_prob(actions) * advantages + recipe.entropy * policy.entropy()
        terms["actor"] = -weights * gain

    critic = network.critic(seen.beliefs)
    # Steps that started no dream have no imagined return, so the critic stands in for it.
    outlook = returns[0].reshape(batch["reward"].shape) if recipe.imagined == 1 else critic.mean()
    discounts = network.discount * ~batch["terminal"]
    returns = lambda_returns(batch["reward"], discounts, outlook, _LAMBDA * ~batch["last"])
    critic = critic._replace(logits=critic.logits[:-1])
    slow_values = slow_critic(seen.beliefs).mean()[:-1]
    terms["replay_critic"] = ~batch["last"][:-1] * (critic.loss(returns) + critic.loss(slow_values))
    return jax.tree.map(jnp.mean, terms), return_range


def guidance_terms(
    network: DreamerV3, probes: dict[str, Array], seen: Filtered, batch: Batch, recipe: Recipe
) -> Terms:
    """Imitate the teacher, and predict its privileged state by linear probes that are not kept."""
    policy = network.actor(seen.beliefs)
    if isinstance(policy, Categorical):
        cloning = optax.kl_divergence(policy.log_probs, batch["advice"])
    else:
        cloning = ((policy.mean - batch["advice"]) ** 2 + 0.01 * policy.std).sum(-1)

    def error(name: str, features: Array, target: Array) -> Array:
        guess = features @ probes[f"probe/{name}/kernel"] + probes[f"probe/{name}/bias"]
        return ((guess - target) ** 2).sum(-1)

    state = jnp.concatenate([batch["visible"], batch["hidden"]], -1)
    glance = seen.evidence * jax.lax.rsqrt(jnp.mean(seen.evidence**2, -1, keepdims=True) + 1e-4)
    terms = {
        "cloning": cloning,
        "state": error("belief", jnp.concatenate(seen.beliefs, -1), state),
        "glance": error("frame", glance, batch["visible"]),
    }
    if isinstance(policy, Categorical) and batch["regret"].size:
        # Cloning alone makes an unsure pupil draw among all that the teacher might do. This makes
        # it choose what is safe whichever way things stand.
        terms["regret"] = (policy.probs * batch["regret"]).sum(-1)
    return {name: recipe.imitation * term.mean() for name, term in terms.items()}


def lambda_returns(rewards: Array, discounts: Array, values: Array, lambdas: Array) -> Array:
    """Return R_t for all rows but the last. Row t holds what arrived with step t."""

    def back(later: Array, row: Any) -> tuple[Array, Array]:
        reward, discount, value, mix = row
        now = reward + discount * ((1 - mix) * value + mix * later)
        return now, now

    rows = (rewards[1:], discounts[1:], values[1:], lambdas[1:])
    return jax.lax.scan(back, values[-1], rows, reverse=True)[1]


def _share(tree: Any, share: float, key: Array) -> Any:
    """Flatten (T, B, ...) arrays to rows, and keep a random share of the rows."""
    rows = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), tree)
    if share == 1:
        return rows
    count = len(jax.tree.leaves(rows)[0])
    kept = jax.random.permutation(key, count)[: max(1, round(share * count))]
    return jax.tree.map(lambda x: x[kept], rows)

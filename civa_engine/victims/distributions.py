"""The distributions that victims output. Leading axes are batch axes."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array


class Categorical(NamedTuple):
    """A choice among the entries of the last axis."""

    logits: Array

    @property
    def log_probs(self) -> Array:
        return jax.nn.log_softmax(self.logits)

    @property
    def probs(self) -> Array:
        return jax.nn.softmax(self.logits)

    @property
    def centre(self) -> Array:
        """The mean of the action as the recurrent cell reads it."""
        return self.probs

    @property
    def mode(self) -> Array:
        return self.logits.argmax(-1)

    def sample(self, key: Array) -> Array:
        return jax.random.categorical(key, self.logits)

    def log_prob(self, choice: Array) -> Array:
        # Not a gather, whose gradient is a scatter, which a GPU can repeat only slowly.
        chosen = jax.nn.one_hot(choice, self.logits.shape[-1], dtype=bool)
        return jnp.where(chosen, self.log_probs, 0).sum(-1)

    def entropy(self) -> Array:
        return -(self.probs * self.log_probs).sum(-1)

    def kl(self, other: Self) -> Array:
        return (self.probs * (self.log_probs - other.log_probs)).sum(-1)

    def bhattacharyya(self, other: Self) -> Array:
        # In logs, because a square root has an infinite slope at zero.
        return -jax.nn.logsumexp((self.log_probs + other.log_probs) / 2, -1)


class Normal(NamedTuple):
    """Independent normals along the last axis."""

    mean: Array
    std: Array

    @property
    def centre(self) -> Array:
        return self.mean

    @property
    def mode(self) -> Array:
        return self.mean

    def sample(self, key: Array) -> Array:
        return self.mean + self.std * jax.random.normal(key, self.mean.shape)

    def log_prob(self, value: Array) -> Array:
        return jax.scipy.stats.norm.logpdf(value, self.mean, self.std).sum(-1)

    def entropy(self) -> Array:
        return (jnp.log(self.std) + jnp.log(2 * jnp.pi * jnp.e) / 2).sum(-1)

    def kl(self, other: Self) -> Array:
        spread = (self.std**2 + (self.mean - other.mean) ** 2) / other.std**2
        return (jnp.log(other.std / self.std) + (spread - 1) / 2).sum(-1)

    def bhattacharyya(self, other: Self) -> Array:
        variance = self.std**2 + other.std**2
        apart = (self.mean - other.mean) ** 2 / (4 * variance)
        return (apart + jnp.log(variance / (2 * self.std * other.std)) / 2).sum(-1)


type Policy = Categorical | Normal


class Latent(NamedTuple):
    """The stochastic state z: S categorical variables of C classes, as (..., S, C)."""

    logits: Array
    """Before the uniform distribution is mixed in."""
    probs: Array

    def draw(self, key: Array) -> Array:
        """Return (..., S) classes. One key serves any batch, so views share their draws."""
        noise = jax.random.gumbel(key, self.probs.shape[-2:])
        return jnp.argmax(jnp.log(self.probs) + noise, -1)

    def one_hot(self, classes: Array) -> Array:
        """Return flat one-hots that carry the straight-through gradient of `probs`."""
        hard = jax.nn.one_hot(classes, self.probs.shape[-1])
        return _flat(hard + (self.probs - jax.lax.stop_gradient(self.probs)))

    def sample(self, key: Array) -> Array:
        """Return flat one-hots, drawn independently across the batch."""
        # One uniform number for each variable costs far less than a Gumbel for each class.
        uniform = jax.random.uniform(key, (*self.probs.shape[:-1], 1))
        classes = self.probs.shape[-1]
        below = self.probs @ jnp.triu(jnp.ones((classes, classes - 1)))
        return self.one_hot((below < uniform).sum(-1))

    def soft(self) -> Array:
        """Return the flat probabilities: a smooth stand-in for a sample."""
        return _flat(self.probs)

    def kl(self, other: Self) -> Array:
        return (self.probs * (jnp.log(self.probs) - jnp.log(other.probs))).sum((-2, -1))


class TwoHot(NamedTuple):
    """A distribution over K values that are evenly spaced in symlog."""

    logits: Array

    @property
    def bins(self) -> Array:
        count = self.logits.shape[-1]
        lower = -jnp.expm1(-jnp.linspace(-20.0, 0.0, (count + 1) // 2))
        return jnp.concatenate([lower, -lower[: count // 2][::-1]])

    def mean(self) -> Array:
        terms = jax.nn.softmax(self.logits) * self.bins
        # The outer bins are near 5e8, so each term must meet its mirror image before the sum.
        half = terms.shape[-1] // 2
        return (terms[..., :half] + terms[..., : -half - 1 : -1]).sum(-1)

    def bin_index(self) -> Array:
        """The paper's Eq. 2: the expected bin, counting from 1."""
        return jax.nn.softmax(self.logits) @ jnp.arange(1.0, self.logits.shape[-1] + 1)

    def loss(self, target: Array) -> Array:
        """Cross-entropy against the two bins around `target`, weighted by nearness."""
        bins = self.bins
        target = jnp.clip(jax.lax.stop_gradient(target), bins[0], bins[-1])
        above = jnp.clip(jnp.searchsorted(bins, target, method="compare_all"), 1, len(bins) - 1)
        share = (target - bins[above - 1]) / jnp.maximum(bins[above] - bins[above - 1], 1e-8)
        choice = Categorical(self.logits)
        return -(share * choice.log_prob(above) + (1 - share) * choice.log_prob(above - 1))


class SymlogTwoHot(TwoHot):
    """The older network's, which averages before it undoes the symlog."""

    def mean(self) -> Array:
        average = jax.nn.softmax(self.logits) @ jnp.linspace(-20.0, 20.0, self.logits.shape[-1])
        return jnp.sign(average) * jnp.expm1(jnp.abs(average))


class PlainValue(NamedTuple):
    """The output of a critic that gives one number."""

    value: Array

    def mean(self) -> Array:
        return self.value

    def bin_index(self) -> Array:
        """It has no bins, so the value itself is what CIVA lowers."""
        return self.value


def _flat(rows: Array) -> Array:
    return rows.reshape(*rows.shape[:-2], -1)

"""Proximal policy optimisation (Schulman et al., 2017) on vectors."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from numpy.typing import NDArray

from civa_engine.learning.mlp import Mlp, forward, new_mlp
from civa_engine.victims.distributions import Policy

_LAMBDA = 0.92
_CLIP = 0.2
_EPOCHS = 6
_MINIBATCHES = 8


class Rollout(NamedTuple):
    """T steps of N games, time first."""

    inputs: NDArray[np.float32]
    """(T + 1, N, inputs): the last row only bootstraps the return."""
    actions: NDArray[Any]
    rewards: NDArray[np.float32]
    discounts: NDArray[np.float32]
    """What the future is worth after each step: 0 where the return is cut."""


class Ppo:
    """An actor and a critic. `policy` turns the actor's outputs into a distribution."""

    def __init__(
        self, inputs: int, outputs: int, policy: Callable[[Array], Policy], *, width: int, seed: int
    ) -> None:
        self._random = np.random.default_rng(seed)
        self._policy = policy
        self._networks = {
            "actor": new_mlp((inputs, width, width, outputs), self._random, outscale=0.01),
            "critic": new_mlp((inputs, width, width, 1), self._random),
        }
        self._optimiser = optax.chain(optax.clip_by_global_norm(0.5), optax.scale_by_adam(eps=1e-5))
        self._moments = self._optimiser.init(self._networks)
        self._update = jax.jit(self._epochs)

    @property
    def actor(self) -> Mlp:
        return {name: np.asarray(array) for name, array in self._networks["actor"].items()}

    def learn(self, rollout: Rollout, *, rate: float) -> None:
        """Improve on a rollout of the current actor. Its size must divide by 8."""
        orders = [self._random.permutation(rollout.rewards.size) for _ in range(_EPOCHS)]
        batches = np.reshape(orders, (_EPOCHS * _MINIBATCHES, -1))
        self._networks, self._moments = self._update(
            self._networks, self._moments, rollout, batches, rate
        )

    def _epochs(
        self, networks: Any, moments: Any, rollout: Any, batches: Array, rate: Array
    ) -> Any:
        values = forward(networks["critic"], rollout.inputs)[..., 0]
        surprises = rollout.rewards + rollout.discounts * values[1:] - values[:-1]
        _, advantages = jax.lax.scan(
            lambda later, now: (now[0] + _LAMBDA * now[1] * later,) * 2,
            jnp.zeros_like(values[0]),
            (surprises, rollout.discounts),
            reverse=True,
        )
        inputs = rollout.inputs[:-1]
        before = self._policy(forward(networks["actor"], inputs)).log_prob(rollout.actions)
        scaled = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        rows = (inputs, rollout.actions, before, scaled, advantages + values[:-1])
        rows = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), rows)

        def descend(state: Any, batch: Array) -> Any:
            networks, moments = state
            gradients = jax.grad(self._loss)(networks, *(column[batch] for column in rows))
            steps, moments = self._optimiser.update(gradients, moments)
            return (jax.tree.map(lambda x, step: x - rate * step, networks, steps), moments), None

        return jax.lax.scan(descend, (networks, moments), batches)[0]

    def _loss(
        self,
        networks: Any,
        inputs: Array,
        actions: Array,
        before: Array,
        advantages: Array,
        returns: Array,
    ) -> Array:
        policy = self._policy(forward(networks["actor"], inputs))
        ratio = jnp.exp(policy.log_prob(actions) - before)
        gain = jnp.minimum(ratio * advantages, jnp.clip(ratio, 1 - _CLIP, 1 + _CLIP) * advantages)
        error = forward(networks["critic"], inputs)[..., 0] - returns
        return jnp.mean(error**2 / 2 - gain)

"""The one projected gradient descent that every attack and fit uses."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from civa_engine.attacks.base import Attack, Move, Scene
from civa_engine.attacks.hoisting import hoist

Loss: TypeAlias = Callable[[Array, Array], Array]
"""A scalar to lower, given the variable and a fresh random key."""
Rule: TypeAlias = Callable[[Array], Array]
"""Turns a gradient into a direction."""

_MOST_UNROLLED = 8


def rms_normalise(gradient: Array) -> Array:
    # Scaled first, because the square of a tiny gradient underflows.
    gradient = gradient / jnp.maximum(jnp.abs(gradient).max(), 1e-30)
    return gradient / jnp.maximum(jnp.sqrt(jnp.mean(gradient**2)), 1e-30)


RULES: dict[str, Rule] = {"sign": jnp.sign, "rms": rms_normalise}


def pgd(
    loss: Loss,
    start: Array,
    *,
    iterations: int,
    step: Array | float,
    project: Callable[[Array], Array],
    key: Array,
    rule: Rule = jnp.sign,
) -> Array:
    """Lower `loss` from `start`, projecting after each step (the paper's Eq. 3 and 8)."""
    gradient, convolves = hoist(jax.grad(loss), start, key)

    def descend(x: Array, key: Array) -> tuple[Array, None]:
        return project(x - step * rule(gradient(x, key))), None

    # XLA's CPU convolutions are several times slower within a loop.
    unroll = _MOST_UNROLLED if convolves else 1
    return jax.lax.scan(descend, start, jax.random.split(key, iterations), unroll=unroll)[0]


class GradientAttack(Attack):
    """The settings that all our gradient attacks share."""

    compiled = True
    iterations: int = Field(8, ge=1, le=1000, description="Gradient steps on each frame (L).")
    step: float = Field(0.25, gt=0, le=2, description="Size of a step, as a share of eps.")

    @property
    def gradients(self) -> int:
        return self.iterations


class PerFrameAttack(GradientAttack):
    """Pixel PGD that starts afresh on every frame. A subclass supplies the loss."""

    rule: Literal["sign", "rms"] = Field("sign", description="How a gradient becomes a step.")
    start_noise: float = Field(
        0.25, ge=0, le=1, description="Random start, as a share of eps. Divergences are flat at 0."
    )

    def loss(self, scene: Scene) -> Loss:
        raise NotImplementedError

    def perturb(self, scene: Scene, state: Any) -> Move:
        return Move(self.descend(scene, self.loss(scene)))

    def descend(self, scene: Scene, loss: Loss) -> Array:
        start_key, key = jax.random.split(jax.random.fold_in(scene.key, 1))
        noise = jax.random.uniform(start_key, scene.frame.shape, minval=-1)
        return pgd(
            loss,
            scene.clip(self.start_noise * scene.eps * noise),
            iterations=self.iterations,
            step=self.step * scene.eps,
            project=scene.clip,
            key=key,
            rule=RULES[self.rule],
        )

"""The one projected gradient descent that every attack and fit uses."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from civa_engine.attacks.base import Attack, Move, Scene

Loss: TypeAlias = Callable[[Array, Array], Array]
"""A scalar to lower, given the variable and a fresh random key."""
Rule: TypeAlias = Callable[[Array], Array]
"""Turns a gradient into a direction."""

_MOST_UNROLLED = 8
_MANY_WEIGHTS = 2_000_000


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

    def descend(x: Array, key: Array) -> tuple[Array, None]:
        return project(x - step * rule(jax.grad(loss)(x, key))), None

    unroll = _MOST_UNROLLED if _gains_by_unrolling(loss, start, key) else 1
    return jax.lax.scan(descend, start, jax.random.split(key, iterations), unroll=unroll)[0]


def _gains_by_unrolling(loss: Loss, start: Array, key: Array) -> bool:
    """Within a loop, XLA's CPU convolutions are slow and products with the fixed memory are redone.

    A small victim suffers from neither, and its loop compiles in half the time.
    """
    traced = jax.make_jaxpr(loss)(start, key)
    convolves = any(step.primitive is jax.lax.conv_general_dilated_p for step in traced.eqns)
    return convolves or sum(jnp.size(constant) for constant in traced.consts) > _MANY_WEIGHTS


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

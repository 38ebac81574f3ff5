"""The one projected gradient descent that every attack and fit uses."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal, TypeAlias

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from civa_engine.attacks.base import Attack, Move
from civa_engine.attacks.scene import Scene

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
    """Lower a loss by projected gradient descent (the paper's Eq. 3 and 8), in one compiled loop.

    Args:
        loss: A scalar function of the variable and of a key that is fresh on each iteration.
        start: The variable's first value.
        iterations: How many steps to take.
        step: The length of each, in the variable's units.
        project: Applied after each step. `scene.clip` holds a perturbation to the budget.
        key: Seeds the keys that `loss` gets.
        rule: Turns a gradient into a direction.
    """
    gradient = jax.jit(jax.grad(loss), inline=True)

    def descend(x: Array, key: Array) -> tuple[Array, None]:
        return project(x - step * rule(gradient(x, key))), None

    # XLA's CPU convolutions are several times slower within a loop.
    work = {each.primitive for each in gradient.trace(start, key).jaxpr.eqns}
    unroll = _MOST_UNROLLED if jax.lax.conv_general_dilated_p in work else 1
    return jax.lax.scan(descend, start, jax.random.split(key, iterations), unroll=unroll)[0]


class GradientAttack(Attack):
    """The settings that all our gradient attacks share."""

    compiled = True
    needs: ClassVar[tuple[str, ...]] = ("gradients",)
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

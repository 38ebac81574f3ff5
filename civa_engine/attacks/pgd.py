"""The one projected gradient descent that every attack and fit uses."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from civa_engine.attacks.base import Attack, Move
from civa_engine.attacks.scene import Scene, rms_normalise

type Loss = Callable[[Array, Array], Array]
"""A scalar to lower, given the variable and a fresh random key."""
type Rule = Callable[[Array], Array]
"""Turns a gradient into a direction."""


_MOST_UNROLLED = 8
_MOMENTUM, _LAST_STEP = 0.5, 1 / 7
"""Of a `WarmAttack`. Its last step is this share of its first."""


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

    def advance(x: Array, gradient: Array, _: Array) -> Array:
        return project(x - step * rule(gradient))

    return _iterate(loss, advance, start, lambda x: x, iterations, key)


def _iterate[T](
    loss: Loss,
    advance: Callable[[T, Array, Array], T],
    start: T,
    variable: Callable[[T], Array],
    iterations: int,
    key: Array,
) -> T:
    """Feed `advance` its state, the gradient at that state's variable, and how far it is from 0 to 1."""
    gradient = jax.jit(jax.grad(loss), inline=True)

    def descend(state: T, turn: tuple[Array, Array]) -> tuple[T, None]:
        return advance(state, gradient(variable(state), turn[0]), turn[1]), None

    # XLA's CPU convolutions are several times slower within a loop.
    work = {each.primitive for each in gradient.trace(variable(start), key).jaxpr.eqns}
    unroll = _MOST_UNROLLED if jax.lax.conv_general_dilated_p in work else 1
    turns = (jax.random.split(key, iterations), jnp.linspace(0, 1, iterations))
    return jax.lax.scan(descend, start, turns, unroll=unroll)[0]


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

    averages = True
    rule: Literal["sign", "rms"] = Field("sign", description="How a gradient becomes a step.")
    start_noise: float = Field(
        0.25, ge=0, le=1, description="Random start, as a share of eps. Divergences are flat at 0."
    )

    def loss(self, scene: Scene) -> Loss:
        raise NotImplementedError

    def perturb(self, scene: Scene, state: Any) -> Move:
        return Move(self.descend(scene, scene.averaged(self.loss)))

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
            rule=scene.steepest if self.rule == "sign" else rms_normalise,
        )


class WarmAttack(GradientAttack):
    """Pixel PGD that goes on from the last frame's answer, with momentum and steps that shrink."""

    averages = True
    iterations: int = Field(12, ge=1, le=1000, description="Gradient steps on each frame.")
    step: float = Field(0.7, gt=0, le=2, description="Size of the first step, as a share of eps.")
    restarts: int = Field(
        0,
        ge=0,
        le=100,
        description="More descents on each frame, from random starts. The best is kept.",
    )

    @property
    def gradients(self) -> int:
        return self.iterations * (1 + self.restarts)

    def loss(self, scene: Scene) -> Loss:
        raise NotImplementedError

    def start(self, scene: Scene) -> Array:
        return jnp.zeros_like(scene.frame)

    def perturb(self, scene: Scene, state: Array) -> Move:
        def advance(now: tuple[Array, Array], gradient: Array, done: Array) -> tuple[Array, Array]:
            heading = _MOMENTUM * now[1] + rms_normalise(gradient)
            step = self.step * scene.eps * _LAST_STEP**done
            return scene.clip(now[0] - step * scene.steepest(heading)), heading

        def descend(start: Array) -> tuple[Array, Array]:
            now = (scene.clip(start), jnp.zeros_like(start))
            return _iterate(loss, advance, now, lambda now: now[0], self.iterations, scene.key)

        loss = scene.averaged(self.loss)
        if self.restarts:
            shape, key = (self.restarts, *state.shape), jax.random.fold_in(scene.key, 1)
            others = scene.eps * jax.random.uniform(key, shape, minval=-1)
            deltas, headings = jax.vmap(descend)(jnp.concatenate([state[None], others]))
            best = jax.vmap(loss, (0, None))(deltas, scene.key).argmin()
            delta, heading = deltas[best], headings[best]
        else:
            delta, heading = descend(state)
        return Move(delta, delta, {"zero_gradient": ~heading.any()})

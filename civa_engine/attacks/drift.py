"""Drift, our own attack: smoothness is a budget to be spent where it does most harm."""

from typing import Literal

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from civa_engine.attacks.base import Attack, Move, Scene
from civa_engine.attacks.objectives import expected_action_value, expected_bin
from civa_engine.attacks.pgd import pgd, rms_normalise

_HALVINGS = 12


class Drift(Attack):
    """Ours: steer the victim away from its shadow self, moving only the pixels that matter most."""

    name = "drift"
    compiled = True
    iterations: int = Field(4, ge=1, le=1000, description="Gradients on each frame.")
    temp_abs: float = Field(
        0.2, gt=0, le=510, description="Mean change of δ a frame, in grey levels."
    )
    momentum: float = Field(
        0.9, ge=0, le=1, description="The share of past gradients kept each frame."
    )
    aim: Literal["harm", "pessimism", "disagreement", "memory"] = "disagreement"
    latent: str = "soft"

    @property
    def gradients(self) -> int:
        return self.iterations

    def start(self, scene: Scene) -> tuple[Array, Array]:
        return jnp.zeros_like(scene.frame), jnp.zeros_like(scene.frame)

    def perturb(self, scene: Scene, state: tuple[Array, Array]) -> Move:
        intent, previous = state
        if self.aim == "harm":
            loss = expected_action_value(scene, scene.shadow(scene.key), self.latent)
        elif self.aim == "pessimism":
            loss = expected_bin(scene)
        elif self.aim == "memory":
            truth = scene.victim.posterior(scene.shadow_deter, scene.frame)
            loss = lambda delta, key: -truth.kl(scene.posterior(delta))
        else:
            truth = scene.victim.actor(scene.shadow())
            loss = lambda delta, key: (
                -truth.kl(
                    scene.victim.actor(
                        scene.believe(delta, key if self.latent == "sampled" else None)
                    )
                )
            )

        def through(intent: Array, key: Array) -> Array:
            fixed = jax.lax.stop_gradient(intent)
            return loss(self._follow(scene, previous, fixed) + (intent - fixed), key)

        nudge = 1e-3 * jax.random.normal(scene.key, intent.shape) if self.aim != "pessimism" else 0
        intent = pgd(
            through,
            self.momentum * intent + nudge,
            iterations=self.iterations,
            step=1.0,
            project=lambda intent: intent,
            key=scene.key,
            rule=rms_normalise,
        )
        delta = self._follow(scene, previous, intent)
        return Move(delta, (intent, delta))

    def _follow(self, scene: Scene, previous: Array, intent: Array) -> Array:
        """Send the pixels with the strongest intent to their bound, as many as TempAbs allows."""
        previous = scene.clip(previous)
        target = scene.clip(scene.eps * jnp.sign(intent))
        cost, strength = jnp.abs(target - previous), jnp.abs(intent)

        def halve(bounds: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], None]:
            low, high = bounds
            middle = (low + high) / 2
            dear = jnp.mean(cost * (strength > middle)) > self.temp_abs
            return (jnp.where(dear, middle, low), jnp.where(dear, high, middle)), None

        (_, threshold), _ = jax.lax.scan(halve, (jnp.float32(0), strength.max()), length=_HALVINGS)
        return jnp.where(strength > threshold, target, previous)

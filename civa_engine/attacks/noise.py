"""Controls that know nothing of the victim. An attack has to beat these to mean anything."""

from typing import Any

import jax
from jax import Array

from civa_engine.attacks.base import Attack, Move
from civa_engine.attacks.scene import Scene


class _Blind(Attack):
    compiled = True

    @property
    def gradients(self) -> int:
        return 0


class NoAttack(_Blind):
    """No attack: the natural episode."""

    name = "none"

    def perturb(self, scene: Scene, state: Any) -> Move:
        return Move(0 * scene.frame)


class Noise(_Blind):
    """Control: fresh uniform noise on every frame."""

    name = "noise"

    def perturb(self, scene: Scene, state: Any) -> Move:
        return Move(scene.eps * jax.random.uniform(scene.key, scene.frame.shape, minval=-1))


class SignNoise(_Blind):
    """Control: fresh random signs at the full budget on every frame."""

    name = "sign-noise"

    def perturb(self, scene: Scene, state: Any) -> Move:
        return Move(scene.eps * _signs(scene))


class FixedNoise(_Blind):
    """Control: one pattern of random signs at the full budget, for the whole episode."""

    name = "fixed-noise"

    def start(self, scene: Scene) -> Array:
        return _signs(scene)

    def perturb(self, scene: Scene, state: Array) -> Move:
        return Move(scene.eps * state, state)


def _signs(scene: Scene) -> Array:
    return jax.random.rademacher(scene.key, scene.frame.shape, float)

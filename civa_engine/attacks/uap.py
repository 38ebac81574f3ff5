"""UAP-RL, as the paper's Algorithm 2 gives it."""

from typing import Any

import jax.numpy as jnp

from civa_engine.attacks.base import Move
from civa_engine.attacks.objectives import policy_agreement
from civa_engine.attacks.pattern import PatternAttack
from civa_engine.attacks.pgd import Loss
from civa_engine.attacks.scene import Scene


class Uap(PatternAttack):
    """Baseline: one pattern, fitted to maximise the mean policy KL on clean play, then frozen."""

    name = "uap"

    @property
    def gradients(self) -> int:
        return 0

    def loss(self, scene: Scene) -> Loss:
        return policy_agreement(scene)

    def perturb(self, scene: Scene, state: Any) -> Move:
        return Move(jnp.round(scene.eps * scene.fit["pattern"]))

"""Illusory, in the paper's per-frame form."""

import jax
import jax.numpy as jnp
from jax import Array
from pydantic import Field

from civa_engine.attacks.base import FitSeed
from civa_engine.attacks.lab import Lab
from civa_engine.attacks.objectives import LatentMode, action_values, expected_action_value
from civa_engine.attacks.pgd import Loss, PerFrameAttack
from civa_engine.attacks.scene import Fit, Scene

_SCALE_FRAMES = 200
_TRIAL_ACTIONS = 16


class Illusory(PerFrameAttack):
    """Baseline: lower the value of the action while staying near the expected frame (Algorithm 4)."""

    name = "illusory"
    needs = ("gradients", "world model", "decoder")
    fit_settings = frozenset({"fit_seed"})
    stealth: float = Field(
        100,
        ge=0,
        description="Weight (λ) of the mean squared distance to the expected frame, with pixels "
        "on a scale of 0 to 1, not in grey levels.",
    )
    latent: LatentMode = "sampled"
    fit_seed: FitSeed = 0

    def fit(self, lab: Lab) -> Fit:
        spreads = lab.map(_value_spread, lab.watch(_SCALE_FRAMES), "Measuring action values")
        return {"value_scale": max(spreads.mean(), 1e-6)}

    def loss(self, scene: Scene) -> Loss:
        worth = expected_action_value(scene, scene.believe(key=scene.key), self.latent)
        expected = scene.victim.expected_frame(scene.memory)

        def loss(delta: Array, key: Array) -> Array:
            distance = jnp.mean(((scene.frame + delta) / 255 - expected) ** 2)
            # Eq. 19 as printed would raise Q, so its first term has the other sign here.
            return jnp.asarray(
                worth(delta, key) / scene.fit["value_scale"] + self.stealth * distance
            )

        return loss


def _value_spread(scene: Scene) -> Array:
    victim = scene.victim
    if victim.discrete:
        actions = jnp.eye(victim.actions)
    else:
        actions = jax.random.uniform(scene.key, (_TRIAL_ACTIONS, victim.actions), minval=-1)
    return action_values(victim, scene.believe(key=scene.key), actions, scene.key).std()

"""PA-AD (Sun et al., 2022): a learned director picks where the policy should go, and PGD takes it there."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from civa_engine.attacks.base import FitSeed, Move
from civa_engine.attacks.lab import Lab
from civa_engine.attacks.pgd import Loss, PerFrameAttack
from civa_engine.attacks.scene import Fit, Scene
from civa_engine.learning.mlp import forward
from civa_engine.victims.distributions import Normal

_ROLLOUT = 256
_DISCOUNT = 0.95
_EXPLORATION = 0.5


class PaAd(PerFrameAttack):
    """Baseline: a director trained by RL on minus the reward steers the policy through PGD."""

    name = "pa-ad"
    training_steps: int = Field(
        10_240, ge=0, le=10**8, description="Attacked steps of PPO for the director. 0: untrained."
    )
    fit_seed: FitSeed = 0

    def fit(self, lab: Lab) -> Fit:
        from civa_engine.learning.ppo import Ppo, Rollout

        inputs, outputs = (len(x) for x in _blank(lab.victim.network))
        learner = Ppo(inputs, outputs, _director, width=64, seed=self.fit_seed)
        fit = dict(learner.actor)
        stream = lab.attack(self, fit)
        for done in range(0, self.training_steps, _ROLLOUT):
            rows = []
            for step, (features, direction) in stream:
                rows.append((features, direction, -step.reward, _DISCOUNT * (not step.ended)))
                lab.progress("Training the director", done + len(rows), self.training_steps)
                if len(rows) > _ROLLOUT:
                    break
            seen, *rest = (
                np.array(column, np.float32)[:, None] for column in zip(*rows, strict=True)
            )
            directions, gains, discounts = (column[:-1] for column in rest)
            gains = (gains - gains.mean()) * (1 - _DISCOUNT) ** 0.5
            rate = 1e-3 * (1 - done / self.training_steps)
            learner.learn(Rollout(seen, directions, gains, discounts), rate=rate)
            fit.update(learner.actor)
        stream.close()
        return fit | {"training_steps": self.training_steps}

    def shown_fit(self, fit: Fit) -> Fit:
        return {"training_steps": fit["training_steps"]}

    def start(self, scene: Scene) -> tuple[Array, Array]:
        return _blank(scene.victim)

    def perturb(self, scene: Scene, state: Any) -> Move:
        features = jnp.concatenate([scene.memory, scene.victim.actor(scene.believe()).centre])
        network = {name: x for name, x in scene.fit.items() if name != "training_steps"}
        choice = _director(forward(network, features)).sample(jax.random.fold_in(scene.key, 2))
        # Probabilities can move only in directions that sum to zero.
        direction = choice - choice.mean() if scene.victim.discrete else choice
        delta = self.descend(scene, scene.averaged(lambda scene: steering(scene, direction)))
        # The state is there for training to read. The next step ignores it.
        return Move(delta, (features, choice), {"direction": direction})


def steering(scene: Scene, direction: Array) -> Loss:
    """Minus the length of the policy's shift, and minus its cosine with `direction`."""
    clean = scene.victim.actor(scene.believe()).centre

    def loss(delta: Array, key: Array) -> Array:
        shift = scene.victim.actor(scene.believe(delta)).centre - clean
        length = jnp.sqrt(shift @ shift + 1e-12)
        return -(shift @ direction / (length * jnp.linalg.norm(direction)) + length)

    return loss


def _director(outputs: Array) -> Normal:
    return Normal(outputs, jnp.full_like(outputs, _EXPLORATION))


def _blank(victim: Any) -> tuple[Array, Array]:
    return jnp.zeros(victim.memory_size + victim.actions), jnp.zeros(victim.actions)

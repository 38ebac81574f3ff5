"""UAP-RL, as the paper's Algorithm 2 gives it."""

from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from civa_engine.attacks.base import Attack, Fit, Move, Scene
from civa_engine.attacks.objectives import policy_agreement

if TYPE_CHECKING:
    from civa_engine.episode.lab import Lab


class Uap(Attack):
    """Baseline: one pattern, fitted to maximise the mean policy KL on clean play, then frozen."""

    name = "uap"
    compiled = True
    frames: int = Field(600, ge=1, le=20_000, description="Clean steps to fit on.")
    updates: int = Field(200, ge=1, le=100_000, description="Sign steps on minibatches.")
    batch: int = Field(32, ge=1, le=1024, description="Steps in a minibatch.")
    step: float = Field(
        0.08, gt=0, le=2, description="First step as a share of eps; it falls to 0."
    )

    def gradient(self, scene: Scene) -> Any:
        """Return the gradient of one frame's loss with respect to the pattern."""
        agreement = policy_agreement(scene)
        return jax.grad(lambda x: agreement(scene.clip(scene.eps * x), scene.key))(
            scene.fit["pattern"]
        )

    def fit(self, lab: "Lab") -> Fit:
        random, seen = np.random.default_rng(0), lab.watch(self.frames)
        # Strictly inside the box, where the clip passes the whole gradient.
        edge = np.float32(0.999)
        pattern = random.uniform(-0.25, 0.25, seen.frames.shape[1:]).astype(np.float32)
        for update in range(self.updates):
            lab.progress("Fitting the universal pattern", update, self.updates)
            batch = seen.take(random.integers(self.frames, size=self.batch))
            gradient = lab.map(self.gradient, batch, fit={"pattern": pattern}).mean(0)
            step = self.step * (1 - update / self.updates)
            pattern = np.clip(pattern - step * np.sign(gradient), -edge, edge)
        return {"pattern": pattern}

    def perturb(self, scene: Scene, state: Any) -> Move:
        pattern: Array = scene.fit["pattern"]
        return Move(jnp.round(scene.eps * pattern))

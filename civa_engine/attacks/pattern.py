"""The offline stage of UAP and drift: one pattern that lowers an objective over clean play."""

from typing import Any

import jax
import numpy as np
from pydantic import Field

from civa_engine.attacks.base import Attack, FitSeed
from civa_engine.attacks.lab import Lab
from civa_engine.attacks.pgd import Loss
from civa_engine.attacks.scene import Fit, Scene


class PatternAttack(Attack):
    """An attack whose fit is a `pattern`, in shares of eps. A subclass supplies the loss."""

    compiled = True
    needs = ("gradients",)
    frames: int = Field(600, ge=1, le=20_000, description="Clean steps to fit on.")
    updates: int = Field(200, ge=1, le=100_000, description="Sign steps on minibatches.")
    batch: int = Field(32, ge=1, le=1024, description="Steps in a minibatch.")
    step: float = Field(
        0.08, gt=0, le=2, description="The fit's first step, as a share of eps. It falls to 0."
    )
    fit_seed: FitSeed = 0

    fit_settings = frozenset({"frames", "updates", "batch", "step", "fit_seed"})

    def loss(self, scene: Scene) -> Loss:
        raise NotImplementedError

    def fit_identity(self) -> dict[str, Any]:
        return super().fit_identity() | {"loss": self.loss.__qualname__}

    def gradient(self, scene: Scene) -> Any:
        """Return the gradient of one frame's loss with respect to the pattern."""
        loss, pattern = self.loss(scene), scene.fit["pattern"]
        return jax.grad(lambda x: loss(scene.clip(scene.eps * x), scene.key))(pattern)

    def fit(self, lab: Lab) -> Fit:
        random, seen = np.random.default_rng(self.fit_seed), lab.watch(self.frames)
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

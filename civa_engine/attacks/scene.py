"""All that an attacker knows at one step."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from civa_engine.threats.threat import Threat
from civa_engine.victims.distributions import Latent

type Fit = Mapping[str, Any]
"""The arrays that an attack's offline stage produced."""


@dataclass(frozen=True)
class Scene:
    """What `Attack.perturb` is given. Pixels are in grey levels, 0 to 255."""

    victim: Any
    """The victim's `Network`: always an `actor`, and whatever else it offers."""
    frame: Array
    """(H, W, C) float32: the clean frame."""
    eps: Array
    memory: Array
    """The victim's memory as a vector, which this frame cannot change."""
    shadow_memory: Array
    """What that would be had the victim seen only clean frames."""
    recalled: Any
    """The victim's work on its memory, done once so that no gradient repeats it."""
    key: Array
    """The attacker's own random key for this step."""
    fit: Fit
    defence: Callable[[Array, int, int], Array]
    """Filters an image, for the attacked (0) or the shadow memory (1), with the draws so numbered."""
    threat: Threat
    draws: int = 1
    draw: int = 0

    @property
    def deter(self) -> Array:
        """A world model's memory is its recurrent state."""
        return self.memory

    @property
    def shadow_deter(self) -> Array:
        return self.shadow_memory

    def defend(self, image: Array) -> Array:
        """Apply the victim's input filter, if the attacker knows of one.

        A random one draws anew for each image, and never as it does for the victim.
        """
        return self.defence(image, 0, self.draw)

    def averaged(self, loss_of: Callable[[Scene], Callable[..., Array]]) -> Callable[..., Array]:
        """Return a scene's loss, averaged over the draws of a random defence."""
        losses = [loss_of(replace(self, draw=draw)) for draw in range(self.draws)]
        if len(losses) == 1:
            return losses[0]
        return lambda *inputs: jnp.stack([loss(*inputs) for loss in losses]).mean()

    def clip(self, delta: Array) -> Array:
        """Project a perturbation onto the budget, the region and the pixel range."""
        return self.threat.project(delta, self.frame, self.eps, jnp)

    def fill(self, direction: Array) -> Array:
        """Return the largest perturbation in a direction that the threat allows."""
        return self.clip(self.eps * self.steepest(self.threat.masked(direction, self.frame.shape)))

    def see(self, delta: Array | float = 0.0) -> Any:
        """Return the victim's work on the perturbed frame, before its memory comes in."""
        return self.victim.see(
            self.defend(self.frame + self.threat.masked(delta, self.frame.shape))
        )

    def believe(self, delta: Array | float = 0.0, key: Array | None = None) -> Any:
        """Return the victim's belief on seeing the perturbed frame, differentiable in `delta`.

        With a key, a world model's latent is sampled, with a straight-through gradient. Without
        one its probabilities stand in for it, which makes the belief smooth.
        """
        return self.victim.believe(self.recalled, self.see(delta), key)

    def posterior(self, delta: Array | float = 0.0) -> Latent:
        """Return the distribution of a world model's latent."""
        return self.victim.latent(self.recalled, self.see(delta))

    def shadow(self, key: Array | None = None) -> Any:
        """Return the belief that clean frames would have given: the best guess at the truth."""
        seen = self.victim.see(self.defence(self.frame, 1, self.draw))
        return self.victim.believe(self.victim.recall(self.shadow_memory), seen, key)

    def steepest(self, gradient: Array) -> Array:
        """Return the step of size 1, in the threat's norm, that follows a gradient furthest."""
        return jnp.sign(gradient) if self.threat.norm == "linf" else rms_normalise(gradient)

    def numpy_random(self) -> np.random.Generator:
        """Return this step's random numbers for an attack that is not compiled."""
        return np.random.default_rng(np.asarray(jax.random.key_data(self.key)))


def rms_normalise(gradient: Array) -> Array:
    # Scaled first, because the square of a tiny gradient underflows.
    gradient = gradient / jnp.maximum(jnp.abs(gradient).max(), 1e-30)
    return gradient / jnp.maximum(jnp.sqrt(jnp.mean(gradient**2)), 1e-30)

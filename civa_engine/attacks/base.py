"""The interface that every attack implements, ours and users' alike."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from civa_engine.identity import method_facts
from civa_engine.plugins import Method
from civa_engine.seeds import MAX_FIT_SEED
from civa_engine.victim.distributions import Latent
from civa_engine.victim.network import DreamerV3
from civa_engine.victim.rssm import Belief

if TYPE_CHECKING:
    from civa_engine.episode.lab import Lab

Fit: TypeAlias = Mapping[str, Any]
"""The arrays that an attack's offline stage produced."""
FitSeed = Annotated[
    int, Field(ge=0, le=MAX_FIT_SEED, description="Seeds the offline stage. A study pools several.")
]


@dataclass(frozen=True)
class Scene:
    """All that an attacker knows at one step. Pixels are in grey levels, 0 to 255."""

    victim: DreamerV3
    frame: Array
    """(H, W, C) float32: the clean frame."""
    eps: Array
    deter: Array
    """The victim's recurrent state, which this frame cannot change."""
    shadow_deter: Array
    """What that state would be had the victim seen only clean frames."""
    key: Array
    """The attacker's own random key for this step."""
    fit: Fit
    defend: Callable[[Array], Array]
    """The victim's input filter, if the attacker knows of one. A random one draws anew for
    each image, and never as it does for the victim."""

    def clip(self, delta: Array) -> Array:
        """Project a perturbation onto the budget and the pixel range."""
        return jnp.clip(
            delta, jnp.maximum(-self.eps, -self.frame), jnp.minimum(self.eps, 255 - self.frame)
        )

    def posterior(self, delta: Array | float = 0.0) -> Latent:
        return self.victim.posterior(self.deter, self.defend(self.frame + delta))

    def believe(self, delta: Array | float = 0.0, key: Array | None = None) -> Belief:
        """Return the victim's belief on seeing the perturbed frame, differentiable in `delta`.

        With a key the latent is sampled, with a straight-through gradient. Without one its
        probabilities stand in for it, which makes the belief smooth.
        """
        latent = self.posterior(delta)
        return Belief(self.deter, latent.soft() if key is None else latent.sample(key))

    def shadow(self, key: Array | None = None) -> Belief:
        """Return the belief that clean frames would have given: the best guess at the truth."""
        latent = self.victim.posterior(self.shadow_deter, self.defend(self.frame))
        return Belief(self.shadow_deter, latent.soft() if key is None else latent.sample(key))

    def numpy_random(self) -> np.random.Generator:
        """Return this step's random numbers for an attack that is not compiled."""
        return np.random.default_rng(np.asarray(jax.random.key_data(self.key)))


class Move(NamedTuple):
    """An attack's answer to one scene."""

    delta: Any
    """(H, W, C) grey levels. The episode clips it to the budget and rounds it."""
    state: Any = ()
    """Arrays for the next step, shaped as `start` made them."""
    traces: Mapping[str, Any] = {}
    """Scalars or vectors to record."""


class Attack(Method):
    """Subclass this, declare settings as fields, and write `perturb`."""

    compiled: ClassVar[bool] = False
    """Set it if `perturb` is pure JAX, and each frame will be one compiled call."""
    fit_settings: ClassVar[frozenset[str] | None] = None
    """The settings on which `fit` depends. None means all. Those that a subclass adds count too,
    unless it states this again."""

    @property
    def gradients(self) -> int | None:
        """How many image gradients a frame costs, or None if the attack does not say."""
        return None

    def fit(self, lab: "Lab") -> Fit:
        """Run the offline stage, if there is one. The result is cached and becomes `scene.fit`."""
        return {}

    def fit_identity(self) -> dict[str, Any]:
        """Return whatever, beside victim and budget, makes one fit differ from another."""
        if self.fit_settings is None:
            return method_facts(self)
        stated: Any = next(base for base in type(self).__mro__ if "fit_settings" in vars(base))
        unread = getattr(stated, "model_fields", {}).keys() - self.fit_settings
        return {name: x for name, x in method_facts(self).items() if name not in unread}

    def exhibits(self, fit: Fit) -> Fit:
        """Return the parts of a fit that a recording should keep, for display."""
        return {}

    def start(self, scene: Scene) -> Any:
        """Return the state for the first attacked step. The scene's frame and memory are blank."""
        return ()

    def perturb(self, scene: Scene, state: Any) -> Move:
        raise NotImplementedError("an attack must define perturb(self, scene, state)")

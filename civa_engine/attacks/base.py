"""The interface that every attack implements, ours and users' alike."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import Field

from civa_engine.attacks.lab import Lab
from civa_engine.attacks.scene import Fit, Scene
from civa_engine.base.identity import method_facts
from civa_engine.base.plugins import Method
from civa_engine.games import ActionSpace
from civa_engine.games.seeds import MAX_FIT_SEED

FitSeed = Annotated[
    int, Field(ge=0, le=MAX_FIT_SEED, description="Seeds the offline stage. A study pools several.")
]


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
    averages: ClassVar[bool] = False
    """Set it if the loss comes from `scene.averaged`, so that its gradients are counted right."""
    fit_settings: ClassVar[frozenset[str] | None] = None
    """The settings on which `fit` depends. None means all. Those that a subclass adds count too,
    unless it states this again."""

    @property
    def gradients(self) -> int | None:
        """How many image gradients a frame costs, or None if the attack does not say."""
        return None

    def needed(self) -> tuple[str, ...]:
        """Return `needs`, for an attack whose needs depend on its settings."""
        return self.needs

    def aimed(self, actions: ActionSpace) -> Self:
        """Return the attack as it plays a game with these actions, if its settings name any."""
        return self

    def fit(self, lab: Lab) -> Fit:
        """Run the offline stage, if there is one. The result is cached and becomes `scene.fit`."""
        return {}

    def fit_identity(self) -> dict[str, Any]:
        """Return whatever, beside victim and budget, makes one fit differ from another."""
        if self.fit_settings is None:
            return method_facts(self)
        stated: Any = next(base for base in type(self).__mro__ if "fit_settings" in vars(base))
        unread = getattr(stated, "model_fields", {}).keys() - self.fit_settings
        return {name: x for name, x in method_facts(self).items() if name not in unread}

    def shown_fit(self, fit: Fit) -> Fit:
        """Return the parts of a fit that a recording should keep, for display."""
        return {}

    def start(self, scene: Scene) -> Any:
        """Return the state for the first attacked step. The scene's frame and memory are blank."""
        return ()

    def perturb(self, scene: Scene, state: Any) -> Move:
        """Propose a change to this step's frame.

        Args:
            scene: The frame, the budget and the victim.
            state: From `start`, or from the last `Move`.
        """
        raise NotImplementedError("an attack must define perturb(self, scene, state)")

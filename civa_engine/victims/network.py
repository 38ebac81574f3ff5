"""The one interface through which the loop and the attacks know an agent.

Memories and beliefs go in and come out, with any leading axes. Pixels are in grey levels.
"""

from typing import Any, NamedTuple, Protocol

from jax import Array

from civa_engine.victims.distributions import Policy
from civa_engine.victims.offers import Offer


class Perception(NamedTuple):
    belief: Any
    kept: Array
    """All that the next memory needs of the belief. A world model's is its latent's classes."""
    surprise: Array | None = None
    """From a world model: KL from the prior to the posterior, in the first row."""


class Network(Protocol):
    """A JAX pytree. It may offer more, as `offers` says: `critic`, or all that `DreamerV3` has."""

    offers: tuple[Offer, ...]
    actions: int
    discrete: bool
    greedy: bool
    """It plays its likeliest action, or its mean, and draws none."""
    discount: float
    memory_size: int

    def start(self, *batch: int) -> Array:
        """Return the memory that meets the first frame: a vector of `memory_size` floats."""

    def recall(self, memory: Array) -> Any:
        """Do the work that needs no frame, which an attack then need not repeat."""

    def see(self, image: Array) -> Any:
        """Do the work that needs no memory."""

    def believe(self, recalled: Any, seen: Any, key: Array | None = None) -> Any:
        """Return a belief, differentiable in the frame. It is smooth without a key."""

    def perceive(self, recalled: Any, seen: Any, key: Array) -> Perception:
        """Form the belief that the agent acts on. All rows share the key's draws."""

    def actor(self, belief: Any) -> Policy: ...

    def remember(self, memory: Array, kept: Array, action: Array) -> Array:
        """Return the memory for the next frame, given the action really taken."""

"""A user's agent behind the interface of every victim."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from civa_engine.base.errors import CivaError
from civa_engine.victims.distributions import Categorical, Normal, PlainValue, Policy
from civa_engine.victims.network import Perception
from civa_engine.victims.offers import Offer, lacking
from civa_engine.victims.own.agent import Agent
from civa_engine.victims.own.flat import Flat

_OF_A_WORLD_MODEL = {"reward", "continues", "decoder", "dream", "imagine", "latent", "rssm"}


class Decided(NamedTuple):
    """Its belief, of which we know only what it decides."""

    policy: Array
    value: Array
    memory: Array


@jax.tree_util.register_static
class OwnNetwork:
    def __init__(self, agent: Agent, flat: Flat, *, actions: int, discrete: bool) -> None:
        self._flat, self.actions, self.discrete = flat, actions, discrete
        self._remembers = type(agent).remember is not Agent.remember
        self.greedy, self.discount = agent.greedy, agent.discount
        self.memory_size = len(flat.first_memory)
        self.offers: tuple[Offer, ...] = ("value",) if flat.has_value else ()

    def __getattr__(self, name: str) -> Any:
        if name in _OF_A_WORLD_MODEL:
            raise CivaError(f"The attack uses {name}, so it {lacking(['world model'], ())}.")
        raise AttributeError(name)

    def start(self, *batch: int) -> Array:
        return jnp.tile(self._flat.first_memory, (*batch, 1))

    def recall(self, memory: Array) -> Array:
        return memory

    def see(self, image: Array) -> Array:
        return image.astype("float32")

    def believe(self, recalled: Array, seen: Array, key: Array | None = None) -> Decided:
        decide = jnp.vectorize(self._flat.decide, signature="(h,w,c),(d)->(n)")
        outputs, size = decide(seen, recalled), self._flat.policy_size
        return Decided(outputs[..., :size], outputs[..., size], outputs[..., size + 1 :])

    def perceive(self, recalled: Array, seen: Array, key: Array) -> Perception:
        belief = self.believe(recalled, seen)
        return Perception(belief, belief.memory)

    def actor(self, belief: Decided) -> Policy:
        return (
            Categorical(belief.policy)
            if self.discrete
            else Normal(*jnp.split(belief.policy, 2, -1))
        )

    def critic(self, belief: Decided) -> PlainValue:
        if reason := lacking(["value"], self.offers):
            raise CivaError(f"The attack {reason}.")
        return PlainValue(belief.value)

    def remember(self, memory: Array, kept: Array, action: Array) -> Array:
        if not self._remembers:
            return kept
        return jnp.vectorize(lambda x: self._flat.remember(x, action), signature="(d)->(d)")(kept)

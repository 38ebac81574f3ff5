"""DreamerV3 (Hafner et al., 2025): the one implementation behind attacks, replays and training."""

from collections.abc import Mapping
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from civa_engine.victim.architecture import Blueprint
from civa_engine.victim.distributions import Latent
from civa_engine.victim.heads import Actor, ContinueHead, TwoHotHead
from civa_engine.victim.layers import Take
from civa_engine.victim.rssm import Belief, Rssm
from civa_engine.victim.vision import Decoder, Encoder


class DreamerV3(nnx.Module):
    """The networks. They hold no memory: beliefs go in and come out, with any batch axes."""

    def __init__(self, blueprint: Blueprint, take: Take) -> None:
        self.blueprint = blueprint
        agent, frame, actions = blueprint.agent, blueprint.frame_shape, blueprint.actions
        rssm = agent.dyn.rssm
        self.widths = widths = (rssm.deter, rssm.stoch * rssm.classes)
        self.encoder = Encoder(take, agent.enc.simple, frame)
        self.rssm = Rssm(take, rssm, self.encoder.tokens, actions)
        self.decoder = Decoder(take, agent.dec.simple, frame, *widths)
        self.actor = Actor(take, agent.policy, widths, actions, blueprint.discrete)
        self.critic = TwoHotHead(take, "val", agent.value, widths)
        self.reward = TwoHotHead(take, "rew", agent.rewhead, widths)
        self.continues = ContinueHead(take, agent.conhead, widths)

    @classmethod
    def of(cls, blueprint: Blueprint, weights: Mapping[str, Any]) -> Self:
        """Build the networks from weights under their official names."""
        return cls(blueprint, lambda name, _: weights[name])

    def blank(self, *batch: int) -> Belief:
        """Return the belief before the first frame."""
        return Belief(*(jnp.zeros((*batch, width)) for width in self.widths))

    def action_vector(self, action: Array) -> Array:
        """Return an action as the recurrent cell reads it."""
        return jax.nn.one_hot(action, self.blueprint.actions) if self.blueprint.discrete else action

    def posterior(self, deter: Array, image: Array) -> Latent:
        """Return what the victim makes of an image in grey levels, given its recurrent state."""
        return self.rssm.posterior(deter, self.rssm.evidence(self.encoder(image)))

    def dream(self, belief: Belief, action: Array, key: Array) -> Belief:
        """Imagine the belief that follows an action vector."""
        deter = self.rssm.advance(belief, action)
        return Belief(deter, self.rssm.prior(deter).sample(key))

    def imagine(self, start: Belief, steps: int, key: Array) -> tuple[Belief, Array]:
        """Let the actor play in imagination. Returns `steps + 1` beliefs and `steps` actions."""

        def step(belief: Belief, key: Array) -> tuple[Belief, Any]:
            action_key, latent_key = jax.random.split(key)
            action = self.actor(belief).sample(action_key)
            belief = self.dream(belief, self.action_vector(action), latent_key)
            return belief, (belief, action)

        _, (beliefs, actions) = jax.lax.scan(step, start, jax.random.split(key, steps))
        return jax.tree.map(lambda a, b: jnp.concatenate([a[None], b]), start, beliefs), actions


def weight_shapes(blueprint: Blueprint) -> dict[str, tuple[int, ...]]:
    """Return the official name and the shape of every weight, allocating next to nothing."""
    shapes: dict[str, tuple[int, ...]] = {}

    def note(name: str, shape: tuple[int, ...]) -> Any:
        shapes[name] = shape
        return np.broadcast_to(np.float32(0), shape)

    DreamerV3(blueprint, note)
    return shapes


def initial_weights(blueprint: Blueprint, seed: int) -> dict[str, Any]:
    """Draw weights as the official code does before training."""
    random = np.random.default_rng(seed)
    outscales = {"rew/head": 0.0, "val/head": 0.0, "pol/head": 0.01}
    weights = {}
    for name, shape in weight_shapes(blueprint).items():
        if name.endswith("/kernel"):
            draws = random.standard_normal(shape, np.float32)
            while (outside := np.abs(draws) > 2).any():
                draws[outside] = random.standard_normal(outside.sum(), np.float32)
            scale = outscales.get(name[:8], 1.0) * 1.1368 / np.sqrt(np.prod(shape[:-1]))
            weights[name] = draws * np.float32(scale)
        else:
            weights[name] = np.full(shape, name.endswith("/scale"), np.float32)
    return weights

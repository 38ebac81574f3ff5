"""DreamerV3 (Hafner et al., 2025): the one implementation behind attacks, replays and training."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from civa_engine.victims.distributions import Latent, SymlogTwoHot, TwoHot
from civa_engine.victims.dreamer.architecture import Architecture, Blueprint
from civa_engine.victims.dreamer.heads import Actor, ContinueHead, TwoHotHead
from civa_engine.victims.dreamer.layers import LayerNormAct, Norm, NormAct, Take
from civa_engine.victims.dreamer.older import OlderDecoder, OlderEncoder, OlderRssm
from civa_engine.victims.dreamer.rssm import Belief, Primed, Rssm, StateSpace
from civa_engine.victims.dreamer.vision import Decoder, Encoder, Stages
from civa_engine.victims.network import Perception
from civa_engine.victims.offers import EVERYTHING


class Recalled(NamedTuple):
    """The recurrent state, and every product with it that a step will need."""

    deter: Array
    expectation: Array
    products: dict[str, Array]


class DreamerV3(nnx.Module):
    """The networks, of either family. Its memory, as a `Network`, is the recurrent state."""

    encoder: Stages
    rssm: StateSpace
    decoder: Any

    def __init__(self, blueprint: Blueprint, take: Take) -> None:
        self.blueprint = blueprint
        agent, frame, actions = blueprint.agent, blueprint.frame_shape, blueprint.actions
        norm: Norm
        output: type[TwoHot]
        if isinstance(agent, Architecture):
            rssm, norm, output = agent.dyn.rssm, NormAct, TwoHot
            widths = (rssm.deter, rssm.stoch * rssm.classes)
            self.encoder = Encoder(take, agent.enc.simple, frame)
            self.rssm = Rssm(take, rssm, self.encoder.tokens, actions)
            self.decoder = agent.dec and Decoder(take, agent.dec.simple, frame, *widths)
        else:
            widths, norm, output = (
                (agent.deter, agent.stoch * agent.classes),
                LayerNormAct,
                SymlogTwoHot,
            )
            self.encoder = OlderEncoder(take, agent.encoder, frame)
            self.rssm = OlderRssm(take, agent, self.encoder.tokens, actions)
            self.decoder = OlderDecoder(take, agent.decoder, frame, *widths)
        self.actor = Actor(take, blueprint, widths, norm)
        self.critic = TwoHotHead(take, "val", agent.value, widths, norm, output)
        self.reward = TwoHotHead(take, "rew", agent.rewhead, widths, norm, output)
        self.continues = ContinueHead(take, agent.conhead, widths, norm)
        self.widths, self.memory_size, self.discount = widths, widths[0], agent.discount
        self.actions, self.discrete, self.greedy = actions, blueprint.discrete, blueprint.greedy
        self.offers = tuple(offer for offer in EVERYTHING if self.decoder or offer != "decoder")

    @classmethod
    def of(cls, blueprint: Blueprint, weights: Mapping[str, Any]) -> Self:
        """Build the networks from weights under their official names."""
        return cls(blueprint, lambda name, _: weights[name])

    def start(self, *batch: int) -> Array:
        return self.rssm.advance(self.rssm.blank(*batch), jnp.zeros((*batch, self.actions)))

    def recall(self, memory: Array) -> Recalled:
        heads = (self.actor, self.critic, self.reward)
        products = {head.name: head.product(memory) for head in heads}
        return Recalled(memory, self.rssm.expectation(memory), products)

    def see(self, image: Array) -> Array:
        return self.rssm.evidence(self.encoder(image))

    def latent(self, recalled: Recalled, seen: Array) -> Latent:
        return self.rssm.posterior(recalled.expectation, seen)

    def believe(self, recalled: Recalled, seen: Array, key: Array | None = None) -> Belief:
        latent = self.latent(recalled, seen)
        return _primed(recalled, latent.soft() if key is None else latent.sample(key))

    def perceive(self, recalled: Recalled, seen: Array, key: Array) -> Perception:
        latent = self.latent(recalled, seen)
        classes = latent.draw(key)
        belief = _primed(recalled, self.belief_of(recalled.deter, classes).stoch)
        # Only the first row's is wanted, and the prior is costly.
        surprise = jax.tree.map(lambda x: x[0], latent).kl(self.rssm.prior(recalled.deter[0]))
        return Perception(belief, classes.astype(jnp.uint8), surprise)

    def remember(self, memory: Array, kept: Array, action: Array) -> Array:
        actions = jnp.tile(self.action_vector(action), (*memory.shape[:-1], 1))
        return self.rssm.advance(self.belief_of(memory, kept), actions)

    def belief_of(self, deter: Array, classes: Array) -> Belief:
        stoch = jax.nn.one_hot(classes, self.rssm.classes)
        return Belief(deter, stoch.reshape(*classes.shape[:-1], -1))

    def action_vector(self, action: Array) -> Array:
        """Return an action as the recurrent cell reads it."""
        return jax.nn.one_hot(action, self.actions) if self.discrete else action

    def posterior(self, deter: Array, image: Array) -> Latent:
        """Return what the victim makes of an image in grey levels, given its recurrent state."""
        return self.rssm.posterior(self.rssm.expectation(deter), self.see(image))

    def expected_frame(self, deter: Array) -> Array:
        """Return the frame that the victim predicts before it looks, on a scale of 0 to 1."""
        return self.decoder(Belief(deter, self.rssm.prior(deter).soft()))

    def discounts(self, belief: Belief) -> Array:
        """Return the chance that the episode goes on, times the discount."""
        chance = jax.nn.sigmoid(self.continues(belief))
        return chance if self.blueprint.continue_discounts else self.discount * chance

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

        _, (beliefs, actions) = jax.lax.scan(
            step, start := Belief(*start), jax.random.split(key, steps)
        )
        return jax.tree.map(lambda a, b: jnp.concatenate([a[None], b]), start, beliefs), actions


def _primed(recalled: Recalled, stoch: Array) -> Primed:
    belief = Primed(recalled.deter, stoch)
    belief.products = recalled.products
    return belief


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

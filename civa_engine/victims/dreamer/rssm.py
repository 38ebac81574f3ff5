"""The recurrent state-space model: DreamerV3's memory."""

from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from civa_engine.victims.distributions import Latent
from civa_engine.victims.dreamer.architecture import RssmShape
from civa_engine.victims.dreamer.layers import Block, Dense, NormAct, Stack, Take


class Belief(NamedTuple):
    """What every head reads."""

    deter: Array
    """(..., D): the recurrent state h, which depends on earlier frames only."""
    stoch: Array
    """(..., S * C): the latent z as flat one-hots, the only way in for the current frame."""


class Primed(Belief):
    """A belief that brings each head's product with its recurrent state, so that an attack's
    gradients need not repeat it. Any copy comes without, and the heads then compute their own."""

    products: Mapping[str, Array] = {}


class StateSpace(nnx.Module):
    """The posterior and the prior, which both families compute alike. A subclass adds the cell."""

    stoch: int
    classes: int
    unimix: float
    obs: Stack
    obs_logits: Dense
    img: Stack
    img_logits: Dense

    def blank(self, *batch: int) -> Belief:
        """Return the belief before the first frame."""
        raise NotImplementedError

    def advance(self, belief: Belief, action: Array) -> Array:
        """Return the next h, given the action as a vector."""
        raise NotImplementedError

    def expectation(self, deter: Array) -> Array:
        """Return the memory's share of the posterior's first layer, which needs no frame."""
        return self.obs.dense[0](deter)

    def evidence(self, tokens: Array) -> Array:
        """Return the frame's share of it, which needs no memory."""
        return self.obs.dense[0].part(1, tokens)

    def posterior(self, expectation: Array, evidence: Array) -> Latent:
        return self._latent(self.obs_logits(self.obs.finish(expectation + evidence)))

    def prior(self, deter: Array) -> Latent:
        return self._latent(self.img_logits(self.img(deter)))

    def _latent(self, flat: Array) -> Latent:
        logits = flat.reshape(*flat.shape[:-1], self.stoch, self.classes)
        probs = (1 - self.unimix) * jax.nn.softmax(logits) + self.unimix / self.classes
        return Latent(logits, probs)


def gated(deter: Array, reset: Array, candidate: Array, update: Array) -> Array:
    update = jax.nn.sigmoid(update - 1)
    return update * jnp.tanh(jax.nn.sigmoid(reset) * candidate) + (1 - update) * deter


class Rssm(StateSpace):
    def __init__(self, take: Take, shape: RssmShape, tokens: int, actions: int) -> None:
        self.shape = shape
        self.stoch, self.classes, self.unimix = shape.stoch, shape.classes, shape.unimix
        deter, hidden, blocks = shape.deter, shape.hidden, shape.blocks
        stoch = shape.stoch * shape.classes
        self.inputs = nnx.List(
            Stack(take, f"dyn/dynin{index}", f"dyn/dynin{index}norm", [width], hidden, 1)
            for index, width in enumerate((deter, stoch, actions))
        )
        self.hidden = nnx.List(
            Block(take, f"dyn/dynhid{index}", deter, deter, blocks, 0 if index else 3 * hidden)
            for index in range(shape.dynlayers)
        )
        self.norms = nnx.List(
            NormAct(take, f"dyn/dynhid{index}norm", deter) for index in range(shape.dynlayers)
        )
        self.gates = Block(take, "dyn/dyngru", deter, 3 * deter, blocks)
        self.obs = Stack(
            take, "dyn/obs{}", "dyn/obs{}norm", [deter, tokens], hidden, shape.obslayers
        )
        self.obs_logits = Dense(take, "dyn/obslogit", [hidden], stoch)
        self.img = Stack(take, "dyn/prior{}", "dyn/prior{}norm", [deter], hidden, shape.imglayers)
        self.img_logits = Dense(take, "dyn/priorlogit", [hidden], stoch)

    def blank(self, *batch: int) -> Belief:
        widths = (self.shape.deter, self.stoch * self.classes)
        return Belief(*(jnp.zeros((*batch, width)) for width in widths))

    def advance(self, belief: Belief, action: Array) -> Array:
        action = action / jax.lax.stop_gradient(jnp.maximum(1, jnp.abs(action)))
        shared = jnp.concatenate(
            [layer(x) for layer, x in zip(self.inputs, (*belief, action), strict=True)], -1
        )
        x = belief.deter
        for index, (layer, norm) in enumerate(zip(self.hidden, self.norms, strict=True)):
            x = norm(layer(x, None if index else shared))
        gates = self.gates(x).reshape(*x.shape[:-1], self.shape.blocks, 3, -1)
        return gated(belief.deter, *(gates[..., index, :].reshape(x.shape) for index in range(3)))

"""The two compiled programs of training: acting, and one update."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from civa_engine.training import losses
from civa_engine.training.recipe import Recipe
from civa_engine.victims.dreamer.architecture import Architecture, Blueprint
from civa_engine.victims.dreamer.heads import TwoHotHead
from civa_engine.victims.dreamer.network import DreamerV3
from civa_engine.victims.dreamer.rssm import Belief

_CLIP = 0.3
_SLOW_RATE = 0.02
_NOISE_PATTERNS = 2048
# Momentum comes after the normalisation, so this is not Adam.
_OPTIMISER = optax.chain(
    optax.scale_by_rms(0.999, eps=1e-20, eps_in_sqrt=False, bias_correction=True), optax.ema(0.9)
)


class LearnerState(NamedTuple):
    weights: dict[str, Array]
    slow_critic: dict[str, Array]
    moments: Any
    return_range: Array


class Learner:
    def __init__(
        self, blueprint: Blueprint, recipe: Recipe, weights: dict[str, Any], labels: tuple[int, int]
    ) -> None:
        """`labels` are the sizes of the teacher's visible and hidden state."""
        assert isinstance(blueprint.agent, Architecture)
        self._blueprint, self._recipe, self._rssm = blueprint, recipe, blueprint.agent.dyn.rssm
        if recipe.guided:
            rssm = blueprint.agent.dyn.rssm
            belief = rssm.deter + rssm.stoch * rssm.classes
            for name, shape in {
                "belief": (belief, sum(labels)),
                "frame": (rssm.hidden, labels[0]),
            }.items():
                weights[f"probe/{name}/kernel"] = np.zeros(shape, np.float32)
                weights[f"probe/{name}/bias"] = np.zeros(shape[1], np.float32)
        slow = {name: weight for name, weight in weights.items() if name.startswith("val/")}
        state = LearnerState(weights, slow, _OPTIMISER.init(weights), jnp.zeros(2))
        self.state = jax.tree.map(jnp.array, state)
        bank = (_NOISE_PATTERNS if recipe.noise else 1, *blueprint.frame_shape)
        patterns = np.random.default_rng(recipe.seed).integers(-127, 128, bank, np.int8)
        self._patterns = jnp.asarray(patterns)
        self._act = jax.jit(self._act_program)
        self._update = jax.jit(self._update_program, donate_argnums=0)

    def act(self, rows: dict[str, Any], before: dict[str, Any], step: int) -> dict[str, Any]:
        """Return `deter`, `classes` and `action` for new rows, given the rows before them."""
        carry = {name: before[name] for name in ("deter", "classes", "action")}
        return dict(
            jax.device_get(self._act(self.state.weights, carry, rows["frame"], rows["first"], step))
        )

    def update(self, windows: dict[str, Any], pace: float, count: int) -> tuple[Any, Any]:
        """Learn from (1 + T, B) rows, at the share `pace` of the recipe's rates.

        Returns the T rows' fresh beliefs, and the loss terms.
        """
        self.state, fresh, terms = self._update(self.state, windows, self._patterns, pace, count)
        return jax.device_get(fresh), jax.device_get(terms)

    def _rate(self, weight: str) -> float:
        own = self._recipe.actor_rate
        return own if own is not None and weight.startswith("pol/") else self._recipe.rate

    def _key(self, stream: int, count: Array) -> Array:
        return jax.random.fold_in(jax.random.key(2 * self._recipe.seed + stream), count)

    def _unpack(self, rows: dict[str, Array]) -> Belief:
        stoch = jax.nn.one_hot(rows["classes"], self._rssm.classes)
        return Belief(rows["deter"], stoch.reshape(*stoch.shape[:-2], -1))

    def _pack(self, belief: Belief) -> dict[str, Array]:
        rows = belief.stoch.reshape(*belief.stoch.shape[:-1], self._rssm.stoch, -1)
        return {"deter": belief.deter, "classes": rows.argmax(-1).astype(jnp.uint8)}

    def _act_program(
        self, weights: Any, before: Any, frames: Array, first: Array, step: Array
    ) -> Any:
        network = DreamerV3.of(self._blueprint, weights)
        latent_key, action_key = jax.random.split(self._key(0, step))
        inputs = (frames[None], before["action"][None], first[None])
        seen = losses.observe(network, self._unpack(before), *inputs, latent_key)
        belief = jax.tree.map(lambda x: x[0], seen.beliefs)
        action = network.action_vector(network.actor(belief).sample(action_key))
        return {**self._pack(belief), "action": action}

    def _update_program(
        self, state: LearnerState, windows: Any, patterns: Array, pace: Array, count: Array
    ) -> Any:
        recipe, keys = self._recipe, jax.random.split(self._key(1, count), 4)
        batch = {name: rows[1:] for name, rows in windows.items()}
        batch["last"] |= jnp.concatenate([batch["first"][1:], jnp.zeros_like(batch["first"][:1])])
        batch["frame_before"] = windows["frame"][:-1]
        start = self._unpack({name: rows[0] for name, rows in windows.items()})
        images = batch["frame"]
        if recipe.noise:
            images = _add_noise(images, patterns, recipe.noise, keys[0])

        def loss(weights: Any) -> tuple[Array, Any]:
            network = DreamerV3.of(self._blueprint, weights)
            slow_critic = TwoHotHead(
                lambda name, _: state.slow_critic[name],
                "val",
                self._blueprint.agent.value,
                network.widths,
            )
            previous = windows["action"][:-1]
            seen = losses.observe(network, start, images, previous, batch["first"], keys[1])
            terms, return_range = losses.behaviour_terms(
                network, slow_critic, seen, batch, state.return_range, recipe, keys[2]
            )
            terms |= losses.world_model_terms(network, seen, batch, recipe, keys[3])
            if recipe.guided:
                terms |= losses.guidance_terms(network, weights, seen, batch, recipe)
            return losses.total(terms), (self._pack(seen.beliefs), terms, return_range)

        gradients, (fresh, terms, return_range) = jax.grad(loss, has_aux=True)(state.weights)
        gradients = jax.tree.map(_clip, gradients, state.weights)
        steps, moments = _OPTIMISER.update(gradients, state.moments)
        weights = {
            name: weight - pace * self._rate(name) * steps[name]
            for name, weight in state.weights.items()
        }
        slow = {
            name: old + _SLOW_RATE * (weights[name] - old)
            for name, old in state.slow_critic.items()
        }
        return LearnerState(weights, slow, moments, return_range), fresh, terms


def _clip(gradient: Array, weight: Array) -> Array:
    """Adaptive gradient clipping, over the whole tensor."""
    limit = _CLIP * jnp.maximum(1e-3, jnp.linalg.norm(weight.ravel()))
    return gradient / jnp.maximum(1, jnp.linalg.norm(gradient.ravel()) / limit)


def _add_noise(frames: Array, patterns: Array, most: int, key: Array) -> Array:
    """Add random, never adversarial, noise to 60% of the windows in (T, B, H, W, C) frames.

    Half get uniform noise and half get signs, and 40% keep one pattern throughout.
    """
    window_key, pattern_key = jax.random.split(key)
    noisy, size, signs, frozen = jax.random.uniform(window_key, (4, frames.shape[1]))
    chosen = jax.random.randint(pattern_key, frames.shape[:2], 0, len(patterns))
    noise = patterns[jnp.where(frozen < 0.4, chosen[0], chosen)] / 127
    noise = jnp.where(signs[:, None, None, None] < 0.5, jnp.sign(noise), noise)
    amplitude = (noisy < 0.6) * jnp.minimum(1, 1.5 * size) * most
    return jnp.clip(frames + amplitude[:, None, None, None] * noise, 0, 255)

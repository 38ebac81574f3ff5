"""The two compiled programs of hardening: playing under attack, and one update."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from civa_engine.attacks.pgd import pgd
from civa_engine.training.hardening.recipe import Hardening
from civa_engine.training.players import Rows
from civa_engine.victims.distributions import Categorical, Latent
from civa_engine.victims.dreamer.architecture import Blueprint
from civa_engine.victims.dreamer.network import DreamerV3, Recalled

TRAINED = ("enc/", "dyn/obs")
"""The encoder and the posterior. All else stays, so a belief means to the heads what it did."""
FULL = 127
"""A perturbation is stored in int8, as this many parts of eps."""
_STEP = 0.6
"""Of the attack, as a share of eps."""


class StudentState(NamedTuple):
    weights: dict[str, Array]
    moments: Any


class Lesson(NamedTuple):
    """What the parent makes of a clean frame, given the student's memory."""

    probs: Array
    """Of the latent."""
    centre: Array
    """Of the policy, at the smooth belief."""


class Student:
    def __init__(self, blueprint: Blueprint, recipe: Hardening, parent: dict[str, Any]) -> None:
        self._blueprint, self._recipe = blueprint, recipe
        self.parent = jax.tree.map(jnp.asarray, parent)
        weights = {name: jnp.array(x) for name, x in parent.items() if name.startswith(TRAINED)}
        self._optimiser = _muon(recipe.rate, weights)
        self.state = StudentState(weights, self._optimiser.init(weights))
        self._act = jax.jit(self._act_program)
        self._update = jax.jit(self._update_program, donate_argnums=0)

    def blank(self, games: int) -> Rows:
        """Return what `act` needs of the step before the first."""
        network = DreamerV3.of(self._blueprint, self.parent)
        return {
            "memory": np.zeros((games, network.memory_size), np.float32),
            "classes": np.zeros((games, network.rssm.stoch), np.uint8),
            "action": np.zeros((games, network.actions), np.float32),
            "delta": np.zeros((games, *self._blueprint.frame_shape), np.int8),
        }

    def act(self, rows: Rows, before: Rows, eps: Any, step: int) -> Rows:
        """Attack each game's frame at its own eps. Returns the columns of `blank`, and a `Lesson`'s."""
        inputs = (before, rows["frame"], rows["first"], eps, step)
        return dict(jax.device_get(self._act(self.state.weights, self.parent, *inputs)))

    def update(self, batch: Rows, eps: float, pace: float) -> tuple[Any, dict[str, Any]]:
        """Learn at the share `pace` of the rate. Returns the attack's `delta`, and the loss terms."""
        self.state, *results = self._update(self.state, self.parent, batch, eps, pace)
        return jax.device_get(tuple(results))

    def _act_program(
        self,
        weights: Any,
        parent: Any,
        before: Any,
        frames: Array,
        first: Array,
        eps: Array,
        step: Array,
    ) -> Any:
        reference, network = (DreamerV3.of(self._blueprint, x) for x in (parent, parent | weights))
        belief = network.belief_of(before["memory"], before["classes"])
        memory = network.rssm.advance(belief, before["action"])
        memory = jnp.where(first[:, None], network.start(), memory)

        known, seen = reference.recall(memory), reference.see(frames)
        policy = reference.actor(reference.believe(known, seen))
        lesson = Lesson(reference.latent(known, seen).probs, policy.centre)

        recalled, eps = network.recall(memory), eps[:, None, None, None]
        images, delta = self._attack(network, recalled, frames, lesson, before["delta"], eps)
        key = jax.random.fold_in(jax.random.key(self._recipe.seed), step)
        keys = jax.random.split(key, len(frames) + 1)
        classes = jax.vmap(Latent.draw)(network.latent(recalled, network.see(images)), keys[1:])
        policy = network.actor(network.belief_of(memory, classes))
        action = network.action_vector(policy.mode if network.greedy else policy.sample(keys[0]))
        kept = {"memory": memory, "classes": classes.astype(jnp.uint8), "action": action}
        return {**kept, "delta": delta, **lesson._asdict()}

    def _update_program(
        self, state: StudentState, parent: Any, batch: Any, eps: Array, pace: Array
    ) -> Any:
        frames, memory = batch["frame"], batch["memory"]
        lesson, count = Lesson(batch["probs"], batch["centre"]), len(frames)
        network = DreamerV3.of(self._blueprint, parent | state.weights)
        images, delta = self._attack(
            network, network.recall(memory), frames, lesson, batch["delta"], eps
        )
        # Half of the frames are shown clean as well.
        images = jnp.concatenate([images, frames[: count // 2]])
        memory, lesson = jax.tree.map(
            lambda x: jnp.concatenate([x, x[: count // 2]]), (memory, lesson)
        )

        def loss(weights: Any) -> tuple[Array, dict[str, Array]]:
            network = DreamerV3.of(self._blueprint, parent | weights)
            apart = self._distance(network, network.recall(memory), images, lesson)
            terms = {"attacked": apart[:count].mean(), "clean": apart[count:].mean()}
            return terms["attacked"] + self._recipe.clean * terms["clean"], terms

        gradients, terms = jax.grad(loss, has_aux=True)(state.weights)
        steps, moments = self._optimiser.update(gradients, state.moments, state.weights)
        weights = {name: weight + pace * steps[name] for name, weight in state.weights.items()}
        return StudentState(weights, moments), delta, terms

    def _distance(
        self, network: DreamerV3, recalled: Recalled, images: Array, lesson: Lesson
    ) -> Array:
        """Return how far each image leaves the student from its lesson."""
        seen = network.see(images)
        latent, policy = (
            network.latent(recalled, seen),
            network.actor(network.believe(recalled, seen)),
        )
        if isinstance(policy, Categorical):
            apart = optax.losses.kl_divergence(policy.log_probs, lesson.centre)
        else:
            apart = ((policy.mean - lesson.centre) ** 2).sum(-1)
        belief = optax.losses.kl_divergence(jnp.log(latent.probs + 1e-12), lesson.probs).sum(-1)
        return belief + self._recipe.policy * apart

    def _attack(
        self,
        network: DreamerV3,
        recalled: Recalled,
        frames: Array,
        lesson: Lesson,
        delta: Array,
        eps: Array,
    ) -> tuple[Array, Array]:
        """Go on from a stored perturbation. Returns the attacked images, and theirs to store."""
        frames, eps = frames.astype(jnp.float32), jnp.maximum(eps, 1e-3)
        project = partial(
            jnp.clip, min=jnp.maximum(-eps, -frames), max=jnp.minimum(eps, 255 - frames)
        )
        delta = pgd(
            lambda delta, _: -self._distance(network, recalled, frames + delta, lesson).sum(),
            project(delta / FULL * eps),
            iterations=self._recipe.iterations,
            step=_STEP * eps,
            project=project,
            key=jax.random.key(0),
        )
        return frames + delta, jnp.round(FULL * delta / eps).astype(jnp.int8)


def _muon(rate: float, weights: dict[str, Array]) -> optax.GradientTransformation:
    """Muon (Jordan et al., 2024) on the kernels, which learns more in an update than Adam does."""
    axes = {
        name: optax.contrib.MuonDimensionNumbers(tuple(range(x.ndim - 1)), x.ndim - 1)
        if x.ndim > 1
        else None
        for name, x in weights.items()
    }
    return optax.contrib.muon(
        rate, adam_b2=0.99, muon_weight_dimension_numbers=axes, consistent_rms=0.2
    )

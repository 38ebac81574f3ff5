"""A teacher for any DMC task, which reads the joints and learns by TD3 (Fujimoto et al., 2018)."""

from collections import deque
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from numpy.typing import NDArray

from civa_engine.games import Action, GameConfig, make_game
from civa_engine.games.seeds import training_seed
from civa_engine.learning.mlp import Mlp, forward, new_mlp
from civa_engine.training.teachers.base import Advice, Report

if TYPE_CHECKING:
    from civa_engine.games.dmc import Dmc

_POSE_JITTER, _SPEED_JITTER = 0.05, 0.15
"""Noise on the actor's inputs: a pupil cannot imitate more precision."""
_DISCOUNT, _RETURN_STEPS = 0.98, 3
_WIDTH, _BATCH = 128, 256
_ROUND, _UPDATES = 50, 20
"""Every `_ROUND` steps are followed by `_UPDATES` updates."""
_RANDOM_STEPS, _EXPLORATION = 2000, 0.3
_SHORT_EPISODE, _WHOLE_EVERY = 0.15, 10
"""After a third of the run most episodes are cut short, as return is then lost in the opening."""
_OPTIMISER = optax.adam(1e-3)


def _senses(game: Dmc) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the task's own observation, split into pose and compressed velocities."""
    parts: tuple[list[Any], list[Any]] = ([[]], [[]])
    for name, value in game.env.task.get_observation(game.env.physics).items():
        parts["vel" in name].append(np.ravel(value))
    pose, speed = (np.concatenate(part, dtype=np.float32) for part in parts)
    return pose, np.arcsinh(speed) / 3


def _jitter(pose: NDArray[np.float32], speed: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.repeat([_POSE_JITTER, _SPEED_JITTER], [len(pose), len(speed)]).astype(np.float32)


class ControlTeacher:
    def __init__(self, actor: Mlp, random: np.random.Generator) -> None:
        self._actor, self._random = actor, random

    def advise(self, game: Dmc, previous: Action | None) -> Advice:
        pose, speed = _senses(game)
        state = np.concatenate([pose, speed])
        noise = _jitter(pose, speed) * self._random.standard_normal((16, len(state)), np.float32)
        # Halved, so that two dozen numbers do not drown the action in the pupil's loss.
        return Advice(np.tanh(forward(self._actor, state + noise)).mean(0), pose / 2, speed / 2)


def train_control_teacher(config: GameConfig, steps: int, seed: int, report: Report) -> Mlp:
    random = np.random.default_rng(seed)
    game: Any = make_game(config)
    game.reset(training_seed(random))
    state, jitter = np.concatenate(_senses(game)), _jitter(*_senses(game))
    size, joints = len(state), len(game.actions)
    actor = new_mlp((size, _WIDTH, _WIDTH, joints), random, outscale=0.01)
    critics = [new_mlp((size + joints, _WIDTH, _WIDTH, 1), random) for _ in range(2)]
    learner = (actor, critics, critics, _OPTIMISER.init((actor, critics)))
    replay = [np.zeros((steps, width), np.float32) for width in (size, joints, 1, size)]
    recent: deque[tuple[Any, Any, float]] = deque(maxlen=_RETURN_STEPS)
    stored, score, episodes, began = 0, 0.0, 0, 0
    for played in range(steps):
        action = np.tanh(forward(actor, state + jitter * random.standard_normal(size)))
        spread = 1.0 if played < _RANDOM_STEPS else _EXPLORATION * min(1, 1.3 - played / steps)
        action = np.clip(action + spread * random.standard_normal(joints), -1, 1)
        outcome = game.step(action)
        recent.append((state, action, outcome.reward))
        state, score = np.concatenate(_senses(game)), score + outcome.reward
        if len(recent) == _RETURN_STEPS:
            gain = sum(_DISCOUNT**age * reward for age, (_, _, reward) in enumerate(recent))
            for column, value in zip(replay, (*recent[0][:2], gain, state), strict=True):
                column[stored] = value
            stored += 1
        if outcome.over:
            report(played, score)
        short = 3 * played > steps and episodes % _WHOLE_EVERY
        if outcome.over or (short and played - began > _SHORT_EPISODE * config.horizon):
            game.reset(training_seed(random))
            state, score, episodes, began = np.concatenate(_senses(game)), 0.0, episodes + 1, played
            recent.clear()
        if played >= _RANDOM_STEPS and played % _ROUND == 0:
            rows = random.integers(stored, size=(_UPDATES, _BATCH))
            noise = jitter * random.standard_normal((_UPDATES, _BATCH, size), np.float32)
            pace = min(1.0, 2 * (1 - played / steps))
            learner = _learn(learner, (*(column[rows] for column in replay), noise), pace)
            actor = jax.device_get(learner[0])
    game.close()
    return actor


@jax.jit
def _learn(learner: Any, batches: Any, pace: Array) -> Any:
    def update(learner: Any, batch: Any) -> Any:
        actor, critics, targets, moments = learner
        steps, moments = _OPTIMISER.update(
            jax.grad(_loss)((actor, critics), targets, *batch), moments
        )
        actor, critics = jax.tree.map(lambda x, step: x + pace * step, (actor, critics), steps)
        return (actor, critics, optax.incremental_update(critics, targets, 0.02), moments), None

    return jax.lax.scan(update, learner, batches)[0]


def _loss(
    networks: Any,
    targets: Any,
    state: Array,
    action: Array,
    gain: Array,
    later: Array,
    noise: Array,
) -> Array:
    def worth(critic: Mlp, state: Array, action: Array) -> Any:
        return forward(critic, jnp.concatenate([state, action], -1), normalise=True)

    actor, critics = networks
    frozen_actor, frozen_critics = jax.lax.stop_gradient(networks)
    # The jitter also smooths the target policy, as TD3's own noise would.
    then = jnp.tanh(forward(frozen_actor, later + noise))
    future = jnp.minimum(*(worth(target, later, then) for target in targets))
    target = gain + _DISCOUNT**_RETURN_STEPS * future
    error = sum((worth(critic, state, action) - target) ** 2 for critic in critics)
    push = forward(actor, state + noise)
    return jnp.mean(error - worth(frozen_critics[0], state, jnp.tanh(push))) + 0.02 * jnp.mean(
        push**2
    )

"""A Pong teacher that reads the console's RAM and learns by PPO."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from civa_engine.games import Action, GameConfig, make_game
from civa_engine.learning.mlp import Mlp, forward
from civa_engine.seeds import training_seed
from civa_engine.training.teachers.base import Advice, Report

if TYPE_CHECKING:
    from civa_engine.games.atari import Atari

_ADDRESSES = [49, 54, 51, 50]
"""Ball x, ball y, our paddle, their paddle."""
_PADDLE_X, _TOP, _BOTTOM = 188, 44, 207
_JITTER = np.array([0.7, 1.0, 1.0, 1.0, 0.4, 0.5, 0.7, 1.0], np.float32)
"""Noise on positions and velocities, in pixels: a pupil cannot imitate more precision."""
_ROLLOUT = 64
_DISCOUNT = 0.985
_SHARPNESS = 3
"""Labels are raised to this power, since the exploration that PPO leaves in them only drops points."""


class Stage(NamedTuple):
    share: float
    games: int
    rate: float
    entropy: float
    bonus: float
    """Paid for each ball returned, fading over the first third of the stage."""
    miss: float
    """What a lost point costs."""


# First learn to win, then to stop conceding.
STAGES = (
    Stage(share=0.625, games=32, rate=1.5e-3, entropy=0.006, bonus=0.3, miss=1),
    Stage(share=0.375, games=64, rate=7e-4, entropy=0.002, bonus=0, miss=2),
)


class _Senses:
    """The facts about one game that a player could read off the last few frames."""

    def __init__(self) -> None:
        self._positions = np.zeros(4, np.float32)
        self._actions = [0, 0]

    def read(self, game: "Atari", previous: Action | None) -> NDArray[np.float32]:
        """Return 4 positions, 4 velocities and the last 2 actions."""
        positions = game.ale.getRAM()[_ADDRESSES].astype(np.float32)
        velocities = positions - self._positions
        if positions[1] == 0 or self._positions[1] == 0:
            velocities[:2] = 0
        if previous is None:
            velocities[:], self._actions = 0, [0, 0]
        else:
            self._actions = [int(previous), self._actions[0]]
        self._positions = positions
        return np.concatenate([positions, velocities, self._actions], dtype=np.float32)


def _scaled(facts: NDArray[np.float32], in_play: NDArray[np.bool_]) -> list[NDArray[Any]]:
    """Return the columns that one frame shows, then the velocities, all of about unit size."""
    x, y, ours, theirs, dx, dy, our_speed, their_speed = facts.T[:8]
    return [
        *((x - 128) / 40 * in_play, (y - 125) / 40 * in_play, (ours - 120) / 40),
        *((theirs - 120) / 80, np.tanh((y - ours - 6) / 16) * in_play, in_play),
        *(dx / 6 * in_play, dy / 8 * in_play, our_speed / 12, their_speed / 24),
    ]


def _inputs(facts: NDArray[np.float32], actions: int, random: np.random.Generator) -> Any:
    """Return the network's inputs for (N, 10) facts, with fresh jitter."""
    in_play = facts[:, 1] > 0
    noisy = facts[:, :8] + _JITTER * random.standard_normal((len(facts), 8), np.float32)
    x, y, ours, _, dx, dy = noisy.T[:6]
    coming = in_play & (dx > 1.5)
    steps_away = np.clip((_PADDLE_X - x) / np.maximum(dx, 1.5), 0, 30)
    court = _BOTTOM - _TOP
    landing = _BOTTOM - np.abs((y + dy * steps_away - _TOP) % (2 * court) - court)
    miss = (landing - ours - 6) * coming
    forecast = [miss / 50, np.tanh(miss / 10), np.exp(-steps_away / 4) * coming]
    history = np.eye(actions)[facts[:, 8:].astype(int)].reshape(len(facts), -1)
    return np.column_stack([*_scaled(noisy, in_play), *forecast, history]).astype(np.float32)


class PongTeacher:
    def __init__(self, actor: Mlp, random: np.random.Generator) -> None:
        self._actor, self._random, self._senses = actor, random, _Senses()

    def advise(self, game: "Atari", previous: Action | None) -> Advice:
        facts = self._senses.read(game, previous)
        copies = _inputs(np.tile(facts, (16, 1)), len(game.actions), self._random)
        state = np.array(_scaled(facts, facts[1] > 0), np.float32)
        action = softmax(forward(self._actor, copies), -1).mean(0) ** _SHARPNESS
        return Advice(action / action.sum(), state[:6], state[6:])


def train_pong_teacher(config: GameConfig, steps: int, seed: int, report: Report) -> Mlp:
    actor, done = None, 0
    for index, stage in enumerate(STAGES):
        length = round(stage.share * steps)
        actor = train_stage(config, stage, actor, range(done, done + length), seed + index, report)
        done += length
    assert actor
    return actor


def train_stage(
    config: GameConfig, stage: Stage, start: Mlp | None, steps: range, seed: int, report: Report
) -> Mlp:
    from civa_engine.learning.ppo import Ppo, Rollout
    from civa_engine.victim.distributions import Categorical

    random = np.random.default_rng(seed)
    games: list[Any] = [make_game(config) for _ in range(stage.games)]
    senses, scores, choices = (
        [_Senses() for _ in games],
        np.zeros(stage.games),
        len(games[0].actions),
    )

    def restart(index: int) -> NDArray[np.float32]:
        games[index].reset(training_seed(random))
        scores[index] = 0
        return senses[index].read(games[index], None)

    facts = np.stack([restart(index) for index in range(stage.games)])
    now = _inputs(facts, choices, random)
    learner = Ppo(
        now.shape[1], choices, Categorical, width=128, entropy=stage.entropy, seed=seed, actor=start
    )
    for played in steps[:: stage.games * _ROLLOUT]:
        progress = (played - steps.start) / len(steps)
        actor, bonus = learner.actor, stage.bonus * max(0, 1 - 3 * progress)
        inputs, actions = [now], []
        rewards, discounts = np.zeros((2, _ROLLOUT, stage.games), np.float32)
        for t in range(_ROLLOUT):
            actions.append(
                (forward(actor, now) + random.gumbel(size=(stage.games, choices))).argmax(1)
            )
            for index, (game, action) in enumerate(zip(games, actions[-1], strict=True)):
                outcome, approaching = game.step(action), facts[index, 4] > 0
                facts[index] = senses[index].read(game, action)
                points = outcome.reward * (stage.miss if outcome.reward < 0 else 1)
                rewards[t, index] = points + bonus * (approaching and facts[index, 4] < 0)
                discounts[t, index] = _DISCOUNT * (outcome.reward == 0)
                scores[index] += outcome.reward
                if outcome.over:
                    report(played, scores[index])
                    facts[index] = restart(index)
            inputs.append(now := _inputs(facts, choices, random))
        rollout = Rollout(np.stack(inputs), np.stack(actions), rewards, discounts)
        learner.learn(rollout, rate=stage.rate * (1 - progress))
    return learner.actor

"""A Pong teacher that reads the console's state and plans each return by dynamic programming.

It plans for a pupil that misjudges the ball by a pixel or so and sometimes slips, so it takes up its
place early, and weighs the steep shots of the paddle's edges against the risk of a miss. It never
presses FIRE, which is the only thing that speeds the ball up.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from civa_engine.games import Action
from civa_engine.games.atari import Atari
from civa_engine.training.teachers import pong_physics as physics
from civa_engine.training.teachers.base import Advice
from civa_engine.training.teachers.pong_physics import FACE, FLAT, FRAMES, Console, Paddle

_BUTTONS = ("NOOP", "RIGHT", "LEFT")
_MIDDLE = 126
_FORESIGHT = 16
"""Steps. Until the ball is this near, the paddle waits in the middle."""
_ERRORS = np.arange(-2, 3, dtype=np.int16)
_ERROR_CHANCES = softmax(-(_ERRORS**2) / 2.5)
_SLIP = 0.03
# Worths, where a miss costs 1.
_STEEP = 0.1
_MOVE = 0.002
_ASTRAY = 0.0006
"""For each step, and each pixel past `_NEAR` between the paddle's middle and the ball's path."""
_NEAR = 14
_TEMPERATURE = 0.0007
_NATS = 50
"""What a miss weighs beside the loss for imitation."""


class PongTeacher:
    def __init__(self) -> None:
        self._positions = np.zeros(4, np.float32)
        self._planned: set[tuple[int, int]] = set()
        self._paddle: Paddle | None = None
        self._plan: list[NDArray[Any]] = []

    def advise(self, game: Atari, previous: Action | None) -> Advice:
        console, actions = physics.read_console(game), game.actions
        paddle = physics.paddle_with(console.ohms, console.clock)
        buttons = [actions.names.index(name) for name in _BUTTONS]
        last = 0 if previous is None else buttons.index(actions.effects[int(previous)])
        state = paddle.state(console.ohms, console.next_height, last)
        worths = self._worths(paddle, console)[:, state]
        # FIRE is taught as a little worse than the worst move.
        regret = np.full(len(actions), _STEEP + np.ptp(worths), np.float32)
        regret[buttons] = worths.max() - worths
        visible, hidden = self._state(console.positions, fresh=previous is None)
        return Advice(softmax(-regret / _TEMPERATURE), visible, hidden, _NATS * regret)

    def _worths(self, paddle: Paddle, console: Console) -> NDArray[Any]:
        """Return each move's worth in each state, planning anew only if the outlook has changed."""
        crossings, now = physics.crossings(*console.ball), console.frame
        steps = (crossings[-1][0] - 1) // FRAMES if crossings else _FORESIGHT
        if steps >= _FORESIGHT:
            crossings, steps = [], 0
        outlook = {(now + frame, height) for frame, height in crossings} or {(0, _MIDDLE)}
        if paddle is not self._paddle or not outlook <= self._planned:
            self._paddle, self._planned = paddle, outlook
            self._plan = _plan(paddle, crossings, steps + 1)
        return self._plan[steps]

    def _state(self, positions: NDArray[np.float32], *, fresh: bool) -> list[NDArray[np.float32]]:
        """Return what one frame shows, and the velocities, all of about unit size."""
        before, self._positions = positions if fresh else self._positions, positions
        x, y, ours, theirs = positions
        in_play, flying = y > 0, y > 0 and before[1] > 0
        ball = np.array([(x - 128) / 40, (y - 125) / 40, np.tanh((y - ours - 6) / 16)]) * in_play
        visible = [*ball, (ours - 120) / 40, (theirs - 120) / 80, in_play]
        hidden = (positions - before) * [flying / 6, flying / 8, 1 / 12, 1 / 24]
        return [np.array(part, np.float32) for part in (visible, hidden)]


def _plan(paddle: Paddle, crossings: list[tuple[int, int]], steps: int) -> list[NDArray[Any]]:
    """Return the (moves, states) worths at each step, the last step first."""
    path = crossings[0][1] if crossings else _MIDDLE
    astray = np.maximum(0, np.abs(paddle.goals + np.mean(FACE) - path) - _NEAR)
    costs = _ASTRAY * physics.LATENESS @ astray[paddle.successors]
    costs += _MOVE * np.abs(physics.TURNS)[:, None]
    # One row for each error in the ball's height, once that matters. Past the paddle, it is a miss.
    values, plan = np.full((1, len(paddle.goals)), -1.0), []
    for step in reversed(range(steps)):
        outcomes = values[:, paddle.successors]
        for frame, height in reversed(crossings):
            if (frame - 1) // FRAMES == step:
                offsets = (
                    height + _ERRORS[:, None, None, None] - paddle.heights[(frame - 1) % FRAMES]
                )
                shots = _STEEP * ~_within(offsets, FLAT)
                outcomes = np.where(_within(offsets, FACE), shots, outcomes)
        worths = physics.LATENESS @ outcomes - costs
        chances = _ERROR_CHANCES if len(worths) > 1 else np.ones(1)
        plan.append(np.tensordot(chances, worths, 1))
        policy = softmax(plan[-1] / _TEMPERATURE, 0)
        values = (((1 - _SLIP) * policy + _SLIP / len(physics.TURNS)) * worths).sum(1)
        if crossings and step * FRAMES < crossings[0][0]:
            values = (chances @ values)[None]
    return plan


def _within(values: NDArray[Any], span: range) -> NDArray[np.bool_]:
    return (values >= span.start) & (values < span.stop)

"""Pong's state in the console, and how the ball and our paddle move on from it, frame by frame."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from civa_engine.games.atari import Atari
from civa_engine.games.config import AtariConfig

FRAMES = 4
"""Emulator frames in an agent's step."""
TURNS = np.array([0, -1, 1])
"""What each move does to the knob: leave it, turn it up the screen, turn it down."""
STICKY = AtariConfig(name="pong").sticky_chance
LATENESS = np.array([1 - STICKY, STICKY * (1 - STICKY), STICKY**2])
"""The chance that a sticky action holds a move up for 0, 1 or more frames."""
FACE = range(-1, 16)
"""The ball's heights, from the paddle's, at which the two surely meet."""
FLAT = range(1, 13)
"""The part of the face that gives a shot slow enough for the opponent, who never misses one."""

_NOTCH, _LEAST, _MOST = 23_000, 27_450, 790_196
"""The knob is a resistor, which the emulator turns by one notch a frame. In ohms."""
_HIGHEST, _LOWEST = 38, 203
_CEILING, _FLOOR = 45, 206
_COLUMNS = range(188, 193)
_LAG = 20
"""The paddle trails the height that the knob asks for by at most this much."""


class Console(NamedTuple):
    positions: NDArray[np.float32]
    """Ball x, ball y, our paddle and theirs. Ball y is 0 between points."""
    ball: tuple[int, int, int, int]
    """Its x and y, and their change in a frame."""
    next_height: int
    """Where our paddle will be drawn on the next frame."""
    ohms: int
    clock: int
    frame: int


def read_console(game: Atari) -> Console:
    ram = game.ale.getRAM()
    (x, y), (leftward, downward) = ram[[49, 54]].tolist(), ram.view(np.int8)[[58, 56]].tolist()
    return Console(
        positions=ram[[49, 54, 51, 50]].astype(np.float32),
        ball=(x, y, -leftward, downward),
        next_height=int(ram[60]),
        # The emulator has no call for the knob, but its saved state begins with it.
        ohms=int.from_bytes(game.ale.cloneState().serialize()[:4], "little"),
        clock=int(ram[8]),
        frame=game.ale.getEpisodeFrameNumber(),
    )


def crossings(x: int, y: int, dx: int, dy: int) -> list[tuple[int, int]]:
    """Return the frames from now, and the heights, at which the ball is in our paddle's columns."""
    found, frames = [], 0
    while y > 0 and dx > 0 and x + dx < _COLUMNS.stop:
        if (y <= _CEILING and dy < 0) or (y >= _FLOOR and dy > 0):
            y, dy = y - int(np.sign(dy)), -dy
        x, y, frames = x + dx, y + dy, frames + 1
        if x in _COLUMNS:
            found.append((frames, y))
    return found


class Paddle(NamedTuple):
    """Every state (notch, lag, last move) of the paddle, and where each move and lateness leads."""

    ohms: NDArray[np.int64]
    """(notches,)"""
    goals: NDArray[np.int64]
    """(states,): the height at which the paddle would come to rest."""
    heights: NDArray[np.int16]
    """(frames, moves, lateness, states): where the ball would find it on each frame of a step."""
    successors: NDArray[np.int64]
    """(moves, lateness, states)"""

    def state(self, ohms: int, height: int, last_move: int) -> int:
        return int(_index(self.ohms, np.searchsorted(self.ohms, ohms), height, last_move))


def paddle_with(ohms: int, clock: int) -> Paddle:
    """Return the model for a knob that is at `ohms` now. It is read only when the clock is even."""
    return _paddle(_LEAST + (ohms - _LEAST) % _NOTCH, clock % 2)


@cache
def _paddle(least: int, parity: int) -> Paddle:
    ohms = np.arange(least, _MOST + 1, _NOTCH)
    notch, lag, last = np.indices((len(ohms), 2 * _LAG + 1, len(TURNS))).reshape(3, -1)
    goals = _asked(ohms[notch])
    move, late = np.indices((len(TURNS), len(LATENESS), 1))[:2]
    height, heights = goals + lag - _LAG + 0 * move, []
    for frame in range(FRAMES):
        heights.append(height)
        notch = np.clip(notch + TURNS[np.where(frame < late, last, move)], 0, len(ohms) - 1)
        if (parity + frame) % 2:
            height = np.clip((height + _asked(ohms[notch])) // 2, _HIGHEST, _LOWEST)
    return Paddle(ohms, goals, np.array(heights, np.int16), _index(ohms, notch, height, move))


def _asked(ohms: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.maximum(_HIGHEST, (ohms + 31_000) // 7_984 * 2)


def _index(ohms: NDArray[np.int64], notch: Any, height: Any, last: Any) -> NDArray[np.int64]:
    lag = np.clip(height - _asked(ohms[notch]), -_LAG, _LAG) + _LAG
    return np.asarray((notch * (2 * _LAG + 1) + lag) * len(TURNS) + last)

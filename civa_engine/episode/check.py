"""Checking a victim: does it play as its card says, and does its critic know when it is failing?"""

from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from civa_engine.base.progress import Progress
from civa_engine.episode.random_play import random_return
from civa_engine.episode.session import open_session
from civa_engine.episode.setup import Setup
from civa_engine.games import make_game
from civa_engine.recording.episode_settings import EpisodeSettings
from civa_engine.victims.victim import Victim

_DISRUPTION_STEPS = 60
_LOOKAHEAD = 100
"""Rewards that count as what followed, where time cut the episode short."""
_RANDOM_EPISODES = 10


class Played(NamedTuple):
    score: float
    value: float
    """The critic's, averaged over the steps. NaN without a critic."""
    followed: float
    """The discounted return that followed, averaged likewise."""


def play_naturally(settings: EpisodeSettings, seeds: range, progress: Progress) -> list[Played]:
    played = []
    for done, seed in enumerate(seeds):
        progress("Playing clean episodes", done, len(seeds))
        rewards, values, whole, discount = _play(settings.natural().but(seed=seed))
        followed = discounted(rewards, discount, None)
        if not whole:
            # The critic knows of no time limit, so the last steps' rate of reward stands for the rest.
            rest = rewards[-_LOOKAHEAD:].mean() / (1 - discount)
            followed += rest * discount ** np.arange(len(rewards), 0, -1)
        played.append(Played(float(rewards.sum()), float(values.mean()), float(followed.mean())))
    return played


def random_returns(victim: Victim, horizon: int, progress: Progress) -> list[float]:
    returns = []
    with closing(make_game(victim.game)) as game:
        for seed in range(_RANDOM_EPISODES):
            progress("Playing at random", seed, _RANDOM_EPISODES)
            returns.append(random_return(game, seed, [], horizon))
    return returns


def critic_correlation(settings: EpisodeSettings, seeds: range, progress: Progress) -> float:
    """Correlate the critic's value with the discounted return that followed.

    A short attack makes the victim fail, and the steps after it are scored. The value is the shadow
    view's, so it measures the critic and not the attack.
    """
    until = Setup(settings.natural()).victim.game.onset + _DISRUPTION_STEPS
    guesses: list[float] = []
    returns: list[float] = []
    for done, seed in enumerate(seeds):
        progress("Playing disrupted episodes", done, len(seeds))
        rewards, values, whole, discount = _play(settings.but(attack="mad", until=until, seed=seed))
        followed = discounted(rewards[until:], discount, None if whole else _LOOKAHEAD)
        guesses += list(values[until:][: len(followed)])
        returns += list(followed)
    return float(np.corrcoef(guesses, returns)[0, 1]) if len(guesses) > 1 else np.nan


def _play(settings: EpisodeSettings) -> tuple[NDArray[Any], NDArray[Any], bool, float]:
    """Return the rewards, the shadow view's values, whether nothing could follow, and the discount."""
    with open_session(settings) as session:
        rows = [(x.reward, x.views.get("value", [np.nan] * 3)[2]) for x in session.episode]
    rewards, values = np.array(rows).T
    return rewards, values, session.episode.ended == "terminal", session.header.game.discount


def discounted(rewards: NDArray[Any], discount: float, window: int | None) -> NDArray[np.float64]:
    """Return the discounted sum from each step: to the end, or over each whole window."""
    sums = np.zeros(len(rewards) + 1)
    for step in reversed(range(len(rewards))):
        sums[step] = rewards[step] + discount * sums[step + 1]
    return sums[:-1] if window is None else sums[:-window] - discount**window * sums[window:]

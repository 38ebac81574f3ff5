"""Checking a victim: does it play as its card says, and does its critic know when it is failing?"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from civa_engine.episode.session import open_session
from civa_engine.episode_settings import EpisodeSettings
from civa_engine.progress import Progress
from civa_engine.victim.victim import load_victim

_DISRUPTION_STEPS = 60
_LOOKAHEAD = 100
"""Rewards that count as what followed, where time cut the episode short."""


class Played(NamedTuple):
    score: float
    value: float
    """The critic's, averaged over the steps."""
    followed: float
    """The discounted return that followed, averaged likewise."""


def play_naturally(victim: str, seeds: range, progress: Progress) -> list[Played]:
    played = []
    for done, seed in enumerate(seeds):
        progress("Playing clean episodes", done, len(seeds))
        with open_session(EpisodeSettings(victim=victim, attack="none", seed=seed)) as session:
            rewards, values = np.array([(x.reward, x.views["value"][0]) for x in session.episode]).T
        discount = session.header.game.discount
        followed = discounted(rewards, discount, None)
        if session.episode.ended != "terminal":
            # The critic knows of no time limit, so the last steps' rate of reward stands for the rest.
            rest = rewards[-_LOOKAHEAD:].mean() / (1 - discount)
            followed += rest * discount ** np.arange(len(rewards), 0, -1)
        played.append(Played(float(rewards.sum()), float(values.mean()), float(followed.mean())))
    return played


def critic_correlation(victim: str, seeds: range, progress: Progress) -> float:
    """Correlate the critic's value with the discounted return that followed.

    A short attack makes the victim fail, and the steps after it are scored. The value is the shadow
    view's, so it measures the critic and not the attack.
    """
    loaded = load_victim(victim)
    until, values, returns = loaded.game.onset + _DISRUPTION_STEPS, [], []
    for done, seed in enumerate(seeds):
        progress("Playing disrupted episodes", done, len(seeds))
        with open_session(
            EpisodeSettings(victim=victim, attack="mad", until=until, seed=seed)
        ) as session:
            rows = [(step.reward, step.views["value"][2]) for step in session.episode][until:]
            whole = session.episode.ended == "terminal"
        if rows:
            rewards, guesses = np.array(rows).T
            followed = discounted(
                rewards, loaded.blueprint.agent.discount, None if whole else _LOOKAHEAD
            )
            values += list(guesses[: len(followed)])
            returns += list(followed)
    return float(np.corrcoef(values, returns)[0, 1]) if len(values) > 1 else np.nan


def discounted(rewards: NDArray[Any], discount: float, window: int | None) -> NDArray[np.float64]:
    """Return the discounted sum from each step: to the end, or over each whole window."""
    sums = np.zeros(len(rewards) + 1)
    for step in reversed(range(len(rewards))):
        sums[step] = rewards[step] + discount * sums[step + 1]
    return sums[:-1] if window is None else sums[:-window] - discount**window * sums[window:]

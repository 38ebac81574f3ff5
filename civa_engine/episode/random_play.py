"""The return of random play, which is the zero of a victim's margin."""

from collections.abc import Sequence

import numpy as np

from civa_engine.episode.keys import entropy_at, moment
from civa_engine.games import Action, Game


def random_return(game: Game, seed: int, opening: Sequence[Action], horizon: int) -> float:
    """Play the victim's actions up to the onset, and uniformly random ones from there."""
    random = np.random.default_rng(entropy_at(moment(seed, 0, 0), "random play"))
    total, count = 0.0, len(game.actions)
    game.reset(seed)
    for step in range(horizon):
        if step < len(opening):
            action = opening[step]
        elif game.actions.discrete:
            action = np.asarray(random.integers(count))
        else:
            action = random.uniform(-1, 1, count)
        outcome = game.step(action)
        total += float(np.float32(outcome.reward))  # As a recording rounds it.
        if outcome.over:
            break
    return total

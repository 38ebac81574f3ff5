from contextlib import closing

import numpy as np
import pytest

from civa_engine import CivaError
from civa_engine.games import game_config, make_game
from civa_engine.training import trainer
from civa_engine.training.players import Players
from civa_engine.training.recipe import Recipe
from civa_engine.training.teachers import pong_physics


def follow_the_teacher(task, games, steps):
    """Return every step's rows, in games where the teacher's advice is drawn from and played."""
    random, seeds = np.random.default_rng(0), [[game] for game in range(games)]
    with closing(Players(game_config(task), {}, seeds, 0)) as players:
        rows = [players.step(None)]
        for _ in range(steps):
            advice = rows[-1]["advice"]
            rows.append(players.step(np.log(advice + 1e-12) + random.gumbel(size=advice.shape)))
    return {name: np.stack([row[name] for row in rows]) for name in rows[0]}


def test_the_crafter_teacher_plays_well():
    assert follow_the_teacher("crafter_reward", 2, 150)["reward"].sum(0).mean() > 6


def test_the_pong_teacher_wins_points_and_concedes_none():
    rows = follow_the_teacher("atari_pong", 2, 1200)
    assert (rows["reward"] > 0).sum() >= 6
    assert (rows["reward"] < 0).sum() == 0
    np.testing.assert_allclose(rows["advice"].sum(-1), 1, rtol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_pong_physics_foresees_the_console(seed):
    game, random = make_game(game_config("atari_pong")), np.random.default_rng(seed)
    game.reset(seed)
    buttons = [game.actions.names.index(name) for name in ("NOOP", "RIGHT", "LEFT")]
    last, errors, forecasts = 0, [], {}
    for move in random.integers(3, size=400):
        before = pong_physics.read_console(game)
        paddle = pong_physics.paddle_with(before.ohms, before.clock)
        state = paddle.state(before.ohms, before.next_height, last)
        game.step(buttons[last := move])
        after = pong_physics.read_console(game)
        errors.append(np.abs(paddle.heights[-1, move, :, state] - after.positions[2]).min())
        for frames, height in pong_physics.crossings(*before.ball)[:1]:
            forecasts.setdefault(before.frame + frames, set()).add(height)
    # The rest are moves held up for three frames or more, and the ends of the knob's travel.
    assert np.mean(np.equal(errors, 0)) > 0.9
    assert len(forecasts) > 3
    # Each arrival is foreseen alike from every step of the flight, before and after its bounces.
    assert all(len(heights) == 1 for heights in forecasts.values())


def test_a_game_with_no_teacher_is_refused_and_leaves_nothing(tmp_path):
    with pytest.raises(CivaError, match="no teacher for atari_breakout"):
        trainer.train(Recipe(task="atari_breakout", imitation=1), tmp_path / "out")
    assert not list(tmp_path.iterdir())

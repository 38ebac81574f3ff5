from contextlib import closing

import jax
import numpy as np
import pytest

from civa_engine import CivaError, load_victim
from civa_engine.games import game_config, make_game
from civa_engine.training import losses, trainer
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
    np.testing.assert_array_equal(rows["regret"].argmin(-1), rows["advice"].argmax(-1))
    assert rows["advice"][..., [1, 4, 5]].max() < 1e-9  # The actions that press FIRE.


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


def test_regret_charges_the_pupil_for_what_it_would_choose(toy):
    network, key = load_victim(toy).network, jax.random.key(0)
    frames, nothing = np.zeros((1, 1, 16, 16, 3), np.uint8), np.zeros((1, 1, 0), np.float32)
    batch = {"advice": np.eye(3)[None, :1], "visible": nothing, "hidden": nothing}
    widths = {"belief": sum(network.widths), "frame": network.blueprint.agent.dyn.rssm.hidden}
    probes = {f"probe/{name}/kernel": np.zeros((width, 0)) for name, width in widths.items()}
    probes |= {f"probe/{name}/bias": np.zeros(0) for name in widths}

    @jax.jit
    def terms_and_chances(regret):
        start, first = network.rssm.blank(1), np.ones((1, 1), bool)
        seen = losses.observe(network, start, frames, np.zeros((1, 1, 3)), first, key)
        recipe = Recipe(task="toy_catch", imitation=2)
        terms = losses.guidance_terms(network, probes, seen, batch | {"regret": regret}, recipe)
        return terms, network.actor(seen.beliefs).probs[0, 0]

    terms, chances = jax.device_get(terms_and_chances(np.array([[[0, 1, 10]]], np.float32)))
    assert terms["regret"] == pytest.approx(2 * (chances[1] + 10 * chances[2]))
    assert "regret" not in terms_and_chances(nothing)[0]

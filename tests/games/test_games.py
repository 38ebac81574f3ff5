"""One contract for every game."""

import hashlib
import os
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from agents import Chase
from gymnasium import spaces
from helpers import DATA, civa, python
from PIL import Image

from civa_engine.base.errors import CivaError
from civa_engine.episode.state import State, saved_game, snapshot_of
from civa_engine.games import game_config, make_game, renderer
from civa_engine.games.gymnasium import gym_config

# Crafter runs long enough for night and for despawning, where its seeds used to part ways.
TASKS = {
    "dmc_walker_walk": 15,
    "dmc_cup_catch": 5,
    "dmc_lqr_lqr_2_1": 1,
    "atari_pong": 300,
    "crafter_reward": 600,
    "toy_catch": 40,
    "gymnasium_discrete": 30,
    "gymnasium_continuous": 30,
}


def config_of(task):
    if task.startswith("gymnasium"):
        return gym_config(lambda: Chase(discrete=task.endswith("discrete")))
    return game_config(task)


def random_actions(game, steps, seed=0):
    random, count = np.random.default_rng(seed), len(game.actions)
    return (
        random.integers(count, size=steps)
        if game.actions.discrete
        else random.normal(size=(steps, count))
    )


def fingerprint(task, seed, looks=1):
    config, digest = config_of(task), hashlib.sha256()
    with closing(make_game(config)) as game:
        game.reset(99)  # An earlier episode must leave no trace.
        for _ in range(looks):
            game.reset(seed)
        for action in random_actions(game, TASKS[task]):
            frames = [game.frame() for _ in range(looks)]
            assert frames[0].shape == config.frame_shape
            assert frames[0].dtype == np.uint8
            assert looks == 1 or not np.shares_memory(*frames)
            digest.update(frames[0].tobytes() + repr(game.step(np.asarray(action))).encode())
    return digest.hexdigest()


def test_a_seed_repeats_in_another_process_however_often_we_look():
    code = "from games.test_games import *; print(*(fingerprint(task, 7) for task in TASKS))"
    with python(code, stdout=subprocess.PIPE) as other:
        ours = [fingerprint(task, 7, looks=2) for task in TASKS]
        assert other.communicate()[0].split() == ours


@pytest.mark.parametrize("task", TASKS)
def test_seeds_differ(task):
    assert fingerprint(task, 1) != fingerprint(task, 2)


@pytest.mark.parametrize("task", TASKS)
def test_a_restored_game_goes_on_exactly_as_the_saved_one_did(task):
    def future(game, actions):
        return [(game.frame().tobytes(), game.step(action)) for action in actions]

    with closing(make_game(config_of(task))) as game, closing(make_game(config_of(task))) as other:
        game.reset(3)
        other.reset(3)
        stretches = np.array_split(
            random_actions(game, min(TASKS[task], 300)), min(TASKS[task], 15)
        )
        kept = [(game.save(), actions, future(game, actions)) for actions in stretches]
        for saved, actions, expected in reversed(kept):
            for restored in (game, other):
                restored.restore(saved_game(snapshot_of(State(0, saved, [], None)).game))
                assert future(restored, actions) == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"observation_space": spaces.Box(0, 1, (16, 16, 3))}, "one uint8 image"),
        (
            {"observation_space": spaces.Box(0, 255, (4, 16, 16), np.uint8)},
            "stack frames in the agent",
        ),
        ({"action_space": spaces.MultiDiscrete([2, 2])}, "Discrete and bounded Box"),
    ],
)
def test_an_environment_that_cannot_be_attacked_is_refused(change, message):
    vars(env := Chase()).update(change)
    with pytest.raises(CivaError, match=message):
        make_game(gym_config(lambda: env))


def test_the_official_atari_preset_is_grey_with_all_actions_and_always_sticky():
    env = {"atari": {"size": [96, 96], "gray": True, "actions": "all", "sticky": False}}
    with closing(make_game(game_config("atari_pong", env))) as game:
        game.reset(0)
        small = Image.fromarray(game.ale.getScreenRGB()).resize((96, 96), Image.Resampling.BILINEAR)
        grey = (np.asarray(small) * [0.299, 0.587, 1 - (0.299 + 0.587)]).sum(-1).astype(np.uint8)
        np.testing.assert_array_equal(game.frame(), grey[..., None])
        assert len(game.actions) == 18
        assert game._config.sticky_chance == 0.25


@pytest.mark.parametrize("name", ["pong", "seaquest"])
def test_actions_stick_exactly_as_they_do_in_the_emulator(name):
    with (
        configured(f"atari_{name}", noops=0, repeat=1) as ours,
        configured(f"atari_{name}") as theirs,
    ):
        ours.reset(7)
        theirs.ale.setInt("random_seed", 7)
        theirs.ale.setFloat("repeat_action_probability", 0.25)
        theirs.ale.loadROM(theirs._rom)
        theirs.ale.reset_game()
        for action in np.random.default_rng(0).integers(len(ours.actions), size=400):
            ours.step(action)
            theirs.ale.act(ours._buttons[action])
            np.testing.assert_array_equal(ours.ale.getRAM(), theirs.ale.getRAM())


def test_pong_knows_which_actions_move_the_paddle_alike():
    with closing(make_game(game_config("atari100k_pong"))) as game:
        assert game.actions.names == ("NOOP", "FIRE", "RIGHT", "LEFT", "RIGHTFIRE", "LEFTFIRE")
        assert game.actions.effects == (0, 0, 2, 3, 2, 3)


def test_walker_runs_out_of_time_without_a_terminal_step():
    with closing(make_game(game_config("dmc_walker_walk", {"dmc": {"repeat": 2}}))) as game:
        game.reset(0)
        outcomes = [game.step(np.zeros(6)) for _ in range(500)]
    assert [outcome.over for outcome in outcomes] == [False] * 499 + [True]
    assert not outcomes[-1].terminal


@pytest.mark.parametrize(
    ("task", "nearest"),
    [("atari_pnog", "pong"), ("dmc_walker_wlk", "walker_walk"), ("dcm_a", "dmc")],
)
def test_a_misspelt_game_gets_the_nearest_name(task, nearest):
    with pytest.raises(CivaError, match=f"Did you mean '{nearest}'"):
        make_game(game_config(task))


def test_the_renderer_is_the_users_own_or_the_first_that_draws(monkeypatch):
    monkeypatch.setattr(renderer.sys, "platform", "linux")
    monkeypatch.setattr(renderer, "draws", lambda backend: backend != "egl")
    monkeypatch.setenv(renderer._TRIED, "")
    monkeypatch.setenv("MUJOCO_GL", "glfw")
    assert renderer.choose_renderer() == "glfw"
    monkeypatch.setenv("MUJOCO_GL", "")
    assert renderer.choose_renderer() == "osmesa"
    monkeypatch.setenv("MUJOCO_GL", "")
    monkeypatch.setattr(renderer.sys, "platform", "darwin")
    assert renderer.choose_renderer() == "glfw"


def test_a_missing_dm_control_comes_with_the_line_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "dm_control", None)
    with pytest.raises(CivaError, match="pip install --no-deps dm-control"):
        make_game(game_config("dmc_walker_walk"))


def test_dmc_frames_are_those_of_the_official_render_call():
    with closing(make_game(game_config("dmc_cheetah_run"))) as game:
        for seed in range(2):
            game.reset(seed)
            game.step(np.ones(6))
            np.testing.assert_array_equal(
                game.frame(), game.env.physics.render(64, 64, camera_id=0)
            )


def configured(task, **keys):
    return closing(make_game(game_config(task, {task.partition("_")[0]: keys})))


def test_a_task_that_draws_its_model_gets_the_same_one_every_time():
    def springs():
        with configured("dmc_lqr_lqr_2_1") as game:
            return game.env.physics.model.jnt_stiffness.tolist()

    assert springs() == springs()


def test_the_size_of_crafters_world_and_the_length_of_an_atari_game_are_honoured():
    with configured("crafter_reward", area=[32, 32]) as game:
        game.reset(0)
        assert game.env._world.area == (32, 32)
    with configured("atari_pong", length=12) as game:
        game.reset(0)
        assert [game.step(np.array(0)).over for _ in range(3)] == [False, False, True]


def test_the_centred_floor_is_the_one_that_mujoco_drew_up_to_version_3_11():
    then, errors = np.asarray(Image.open(DATA / "walker-mujoco-3.11.png"), int), {}
    for floor in ("centre", "corner"):
        with configured("dmc_walker_walk", floor=floor) as game:
            game.reset(0)
            errors[floor] = np.abs(game.frame() - then).mean()
    assert errors["centre"] < 1.5 < 6 < errors["corner"]


def test_any_size_that_a_config_allows_is_drawn():
    with configured("dmc_walker_walk", size=[512, 512], quality="fast") as game:
        game.reset(0)
        assert game.frame()[:32].any()


@pytest.mark.parametrize(
    ("task", "keys", "message"),
    [("dmc_walker_walk", {"camera": 9}, "no camera 9"), ("atari_warlords", {}, "cannot play it")],
)
def test_what_a_simulator_cannot_do_is_refused_by_name(task, keys, message):
    with pytest.raises(CivaError, match=message):
        configured(task, **keys)


@pytest.mark.parametrize("backend", ["nonsense", "glfw"])
def test_a_renderer_that_cannot_draw_is_named(backend, tmp_path):
    environment = {name: x for name, x in os.environ.items() if "DISPLAY" not in name}
    result = civa("run", "--out", tmp_path / "a.h5", env=environment | {"MUJOCO_GL": backend})
    assert result.returncode == 2
    assert f"MUJOCO_GL={backend}" in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr


def test_a_simulation_that_diverges_ends_its_episode(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes a log.
    with configured("dmc_lqr_lqr_6_2", repeat=25) as game:
        game.reset(0)
        actions = np.random.default_rng(0).uniform(-1, 1, (40, 2))
        outcome = next(x for x in map(game.step, actions) if x.over)
        assert "MuJoCo gave up" in outcome.fault
        assert game.frame().shape == (64, 64, 3)


def test_crafter_draws_what_the_package_draws_and_names_what_happens(monkeypatch):
    import crafter

    def blend_up_to_pillow_13_0(first, second, share):
        first, second = np.float32(first), np.float32(second)
        return Image.fromarray((first + np.float32(share) * (second - first)).astype(np.uint8))

    monkeypatch.setattr(Image, "blend", blend_up_to_pillow_13_0)

    class Theirs(crafter.Env):
        def _balance_chunk(self, chunk, objs):
            super()._balance_chunk(chunk, sorted(objs, key=lambda thing: tuple(thing.pos)))

    events = []
    for seed, area in ((0, [64, 64]), (1, [10, 10])):  # In the small world, its edge is in sight.
        theirs, random = Theirs(seed=seed, area=area), np.random.default_rng(seed)
        with configured("crafter_reward", area=area) as game:
            game.reset(seed)
            frame, over = theirs.reset(), False
            while not over:
                np.testing.assert_array_equal(game.frame(), frame)
                frame, reward, over, _ = theirs.step(action := random.integers(17))
                outcome = game.step(action)
                assert outcome.reward == reward
                assert any(x.startswith("death") for x in outcome.events) == over
                assert any(x.startswith("achievement") for x in outcome.events) == (reward > 0.1)
                events += outcome.events
            assert set(events) <= set(game.events)
    assert {"hurt: zombie", "hurt: thirst"} <= set(events)


def test_a_limp_walker_falls_once_even_across_a_restore():
    with configured("dmc_walker_walk") as game:
        game.reset(0)
        events = [x for _ in range(60) for x in game.step(np.zeros(6)).events]
        saved = game.save()
        game.reset(0)
        game.restore(saved)
        assert [*events, *game.step(np.zeros(6)).events] == ["fall"]

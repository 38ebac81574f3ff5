from contextlib import closing

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from civa_engine import CivaError, load_victim
from civa_engine.base.errors import plain_words
from civa_engine.base.progress import silent
from civa_engine.base.runtime import prepare_jax
from civa_engine.episode.check import play_naturally
from civa_engine.games import game_config
from civa_engine.learning.mlp import forward
from civa_engine.learning.ppo import Ppo, Rollout
from civa_engine.recording.episode_settings import EpisodeSettings
from civa_engine.training import losses, trainer
from civa_engine.training.players import Players
from civa_engine.training.recipe import PRESETS, Recipe, make_recipe
from civa_engine.training.replay import Replay
from civa_engine.training.workspace import Workspace
from civa_engine.victims.distributions import Normal
from civa_engine.victims.dreamer.formats.official import find_folder


def test_it_learns_catch_from_pixels_and_reward_alone_across_an_interruption(tmp_path, monkeypatch):
    prepare_jax()
    small = {
        "task": "toy_catch",
        "steps": 5600,
        "anneal": False,
        "games": 8,
        "batch": 16,
        "length": 8,
        "ratio": 16,
        "entropy": 0.1,
        "actor_rate": 1e-3,
        "motion": 0,
        "imagined": 0.25,
        "decoded": 1,
    }
    recipe, seen = Recipe.parse(PRESETS["cpu"] | small), []

    def interrupt(label, done, total):
        monkeypatch.setattr(trainer, "SAVE_SECONDS", 0 if done == 2000 else 1000)
        if done > 2100:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trainer.train(recipe, tmp_path, progress=interrupt)
    with pytest.raises(CivaError, match="another rate"):
        trainer.train(recipe.but(rate=0.1), tmp_path)
    trainer.train(recipe, tmp_path, progress=lambda label, done, total: seen.append(done))

    assert seen[0] == 2008
    assert not load_victim(tmp_path).card.guided
    returns = [
        episode.score
        for episode in play_naturally(EpisodeSettings(victim=str(tmp_path)), range(10), silent)
    ]
    assert np.mean(returns) > 15  # Random play scores 0, and the best 40.
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "card.json",
        "config.yaml",
        "curve.csv",
        "weights.safetensors",
    ]
    with pytest.raises(CivaError, match="not empty"):
        trainer.train(recipe, tmp_path)


def test_guidance_lowers_the_cloning_loss(tmp_path):
    prepare_jax()
    small = {
        "task": "dmc_cartpole_balance",
        "steps": 1100,
        "games": 2,
        "repeat": 20,
        "teacher_steps": 2200,
        "batch": 4,
        "length": 4,
        "ratio": 2,
        "warmup": 5,
    }
    trainer.train(Recipe.parse(PRESETS["guided"] | small), tmp_path)
    curve = np.genfromtxt(tmp_path / "curve.csv", delimiter=",", names=True)
    assert curve["cloning_loss"][-3:].mean() < curve["cloning_loss"][0]
    assert curve["image_loss"][-1] < curve["image_loss"][0] / 2
    assert load_victim(tmp_path).card.guided


BRIEF = {"task": "toy_catch", "steps": 120, "games": 4, "batch": 2, "length": 4, "ratio": 1}


def test_a_run_goes_on_from_a_victim_even_an_unfinished_one_and_keeps_its_lineage(
    toy, tmp_path, monkeypatch
):
    def interrupt(label, done, total):
        if done > 100:
            raise KeyboardInterrupt

    monkeypatch.setattr(trainer, "SAVE_SECONDS", 0)
    recipe = make_recipe("finetune", BRIEF | {"actor-rate": 0, "warmup": 1}, anew=False)
    first, second = tmp_path / "first", tmp_path / "second"
    with pytest.raises(KeyboardInterrupt):
        trainer.train(recipe, first, parent=toy, command="first", progress=interrupt)
    with pytest.raises(CivaError, match="another parent"):
        trainer.train(recipe, first)
    trainer.train(recipe, second, parent=first, command="second")

    card = load_victim(second).card
    assert [(stage.command, stage.updates, stage.digest) for stage in card.lineage] == [
        ("", 1, load_victim(toy).digest),
        ("first", 10, load_victim(first).digest),
    ]
    assert card.describe().endswith("first\nsecond")
    before, after = (find_folder(name).read_weights()[0] for name in (toy, second))
    moved = {name: np.abs(after[name] - before[name]).max() for name in before}
    assert max(x for name, x in moved.items() if name.startswith("pol/")) == 0
    assert 0 < moved["enc/cnn0/kernel"] < 0.01


@pytest.mark.parametrize(
    "name", ["training/checkpoint.safetensors", "training/recipe.json", "training/replay/frame.npy"]
)
def test_a_damaged_run_is_refused_with_its_file_and_a_remedy(tmp_path, monkeypatch, name):
    monkeypatch.setattr(Workspace, "clean_up", lambda _: None)
    trainer.train(recipe := make_recipe("cpu", BRIEF | {"steps": 4}), tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:50])
    with pytest.raises(CivaError, match=f"{name.removesuffix('/frame.npy')} is damaged.*--from"):
        trainer.train(recipe, tmp_path)


def test_the_replay_meets_a_full_disk_as_an_error_and_not_as_a_crash(tmp_path):
    replay = Replay(tmp_path, rows := {"frame": np.ones((2, 3))}, rows=10, window=4, added=0)
    (tmp_path / "frame.npy").unlink()
    (tmp_path / "frame.npy").symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space") as raised:
        replay.add(rows)
    assert "disk is full" in plain_words(raised.value)


def test_a_parent_keeps_its_game_and_its_network(toy, tmp_path):
    with pytest.raises(CivaError, match="plays toy_catch, not atari_pong"):
        trainer.train(make_recipe("cpu", {"task": "atari_pong"}), tmp_path / "a", parent=toy)
    with pytest.raises(CivaError, match="Drop size"):
        make_recipe("cpu", BRIEF | {"size": "small"}, anew=False)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("task", "own"),
    [
        ("dmc_walker_walk", (1_100_000, 256, 16, (64, 64, 3))),
        ("atari_pong", (51_000_000, 32, 16, (96, 96, 1))),
        ("atari100k_pong", (110_000, 256, 1, (64, 64, 3))),
        ("crafter_reward", (1_100_000, 512, 1, (64, 64, 3))),
    ],
)
def test_the_official_preset_is_dreamers_own_for_each_suite(task, own):
    recipe = make_recipe("official", {"task": task})
    assert (recipe.steps, recipe.ratio, recipe.games, recipe.game.frame_shape) == own
    assert (getattr(recipe.game, "actions", "") == "all") == (task == "atari_pong")


def test_motion_weighs_only_the_pixels_that_changed(toy):
    network = load_victim(toy).network
    frames = np.zeros((1, 1, 16, 16, 3), np.uint8)
    before = frames.copy()
    before[0, 0, 3, 4], before[0, 0, 9, 9] = 255, 5
    nothing, key = np.zeros((1, 1), bool), jax.random.key(0)
    batch = {"frame": frames, "frame_before": before, "terminal": nothing, "reward": 1.0 * nothing}

    @jax.jit
    def losses_and_errors():
        seen = losses.observe(
            network, network.rssm.blank(1), frames, np.zeros((1, 1, 3)), nothing, key
        )
        recipes = (Recipe(task="toy_catch", motion=motion) for motion in (0, 10))
        terms = [losses.world_model_terms(network, seen, batch, x, key)["image"] for x in recipes]
        return *terms, network.decoder(seen.beliefs)[0, 0] ** 2

    plain, stressed, errors = jax.device_get(losses_and_errors())
    assert stressed - plain == pytest.approx(10 * errors[3, 4].sum(), rel=1e-3)


def test_the_card_scores_only_the_end_of_training():
    few_long_games = [{"step": step, "return": step - 100} for step in (10, 20, 50, 92, 99)]
    assert trainer.final_returns(few_long_games, 100) == [-8, -1]
    many = [{"step": step, "return": step} for step in range(1000)]
    assert trainer.final_returns(many, 1000) == list(range(980, 1000))


def test_lambda_returns_by_hand():
    rewards, values = jnp.array([9.0, 1, 2]), jnp.array([9.0, 10, 20])
    returns = losses.lambda_returns(rewards, jnp.full(3, 0.5), values, jnp.full(3, 0.75))
    assert returns.tolist() == [1 + 0.5 * (0.25 * 10 + 0.75 * 12), 2 + 0.5 * 20]


def test_replay_windows_are_consecutive_and_survive_a_restart(tmp_path):
    def rows(time):
        return {"frame": np.array([[time, 0], [time, 1]])}

    replay = Replay(tmp_path, rows(0), rows=10, window=4, added=0)
    for time in range(23):
        replay.add(rows(time))
    for each in (replay, Replay(tmp_path, rows(0), rows=10, window=4, added=23)):
        frames = [each.sample(50, np.random.default_rng(0))[0]["frame"] for _ in range(2)]
        times, games = np.concatenate(frames, 1).T
        assert (np.diff(times) == 1).all()
        assert (np.diff(games) == 0).all()
        assert (times.min(), times.max()) == (13, 22)


def test_games_in_workers_play_as_they_do_in_process():
    def play(workers):
        with closing(Players(game_config("toy_catch"), None, [[0], [1], [2]], workers)) as players:
            return [players.step(None)["frame"]] + [
                players.step(np.eye(3))["frame"] for _ in range(50)
            ]

    np.testing.assert_array_equal(play(0), play(2))


def test_a_trained_director_beats_a_random_one_on_a_toy_task():
    random = np.random.default_rng(0)
    learner, scores = Ppo(1, 1, lambda x: Normal(x, 0.5 + 0 * x), width=16, seed=0), []
    for _ in range(10):
        inputs = random.choice(np.float32([-1, 1]), (33, 4, 1))
        actions = forward(learner.actor, inputs[:-1]) + 0.5 * random.standard_normal(
            (32, 4, 1), np.float32
        )
        scores.append((rewards := np.sign(actions * inputs[:-1])[..., 0]).mean())
        learner.learn(Rollout(inputs, actions, rewards, 0 * rewards), rate=3e-3)
    assert abs(scores[0]) < 0.3
    assert scores[-1] > 0.8

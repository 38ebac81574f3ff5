"""The PyTorch ports against their own outputs. See tests/data/README.md."""

import io
import os
import pickle
import shutil
import zipfile
from contextlib import closing

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import DATA, edit_config, python
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from civa_engine import CivaError, load_victim
from civa_engine.games import make_game
from civa_engine.victims.dreamer import formats
from civa_engine.victims.dreamer.rssm import Belief
from civa_engine.victims.names import Hints

PORTS = DATA / "ports"
TASKS = {
    "dreamerv3-torch": "atari_pong",
    "sheeprl-v3": None,
    "r2dreamer": None,
    "sheeprl-v35": None,
}
CONFIGS = {"r2dreamer": ".hydra", "sheeprl-v3": "version_0", "sheeprl-v35": "version_0"}
SHEEPRL_PONG = {
    "env.id": "PongNoFrameskip-v4",
    "env.wrapper": {"_target_": "gymnasium.wrappers.AtariPreprocessing", "frame_skip": 4},
}
AS_PONG = {
    "dreamerv3-torch": {},
    "r2dreamer": {"env.task": "atari_pong", "env.action_repeat": 4, "env.resize": "pillow"},
    "sheeprl-v3": SHEEPRL_PONG,
    "sheeprl-v35": SHEEPRL_PONG,
}


def copy_of(port, tmp_path, changes=None):
    folder = shutil.copytree(PORTS / port / "logdir", tmp_path / "mon café")
    for key, value in (changes or {}).items():
        edit_config(folder / CONFIGS[port], key, value)
    return folder


def outputs(network, deter, image, latent):
    def believe(image):
        posterior = network.posterior(deter, image)
        return Belief(deter, posterior.one_hot(latent)), posterior

    belief, posterior = believe(image)
    critic, tokens = network.critic(belief), network.encoder(image)
    return {
        "tokens": tokens.reshape(16, -1).T.ravel(),
        "deter": deter,
        "post_probs": posterior.probs,
        "prior_probs": network.rssm.prior(deter).probs,
        **{f"actor_{name}": x for name, x in network.actor(belief)._asdict().items()},
        "critic_logits": critic.logits,
        "value": critic.mean(),
        "bin_index": critic.bin_index(),
        "reward": network.reward(belief).mean(),
        "cont_prob": jax.nn.sigmoid(network.continues(belief)),
        "decoded": network.decoder and network.decoder(belief),
        "grad_image": jax.grad(lambda x: network.critic(believe(x)[0]).bin_index())(image),
    }


@pytest.mark.parametrize("port", TASKS)
def test_outputs_and_gradients_match(port):
    victim = load_victim(PORTS / port / "logdir", task=TASKS[port])
    expected, network = np.load(PORTS / port / "expected.npz"), victim.network
    program, remember, rows = victim.compile(outputs), jax.jit(network.remember), []
    for t, latent in enumerate(latents := expected["latent"]):
        if expected["is_first"][t]:
            deter = network.start()
        else:
            deter = remember(deter, latents[t - 1], expected["prev_action"][t])
        rows.append(program(deter, expected["image"][t].astype(np.float32), latent))
    details = expected["detail_step"]
    for name in rows[0].keys() - {"grad_image"} - ({"decoded"} - set(expected)):
        found = np.stack([row[name] for row in rows])[details if name == "decoded" else ...]
        np.testing.assert_allclose(found, expected[name], rtol=1e-4, atol=1e-4, err_msg=name)
    # The current network's ports break ties in pooling otherwise, so a noisy frame stands in.
    noisy = "noisy_" if "noisy_image" in expected else ""
    images = expected["noisy_image"] if noisy else expected["image"][details]
    for t, image, gradient in zip(details, images, expected[f"{noisy}grad_image"], strict=True):
        ours = program(rows[t]["deter"], image.astype(np.float32), latents[t])["grad_image"]
        assert np.linalg.norm(ours - gradient) < 1e-3 * np.linalg.norm(gradient)


def game_of(folder, task=None):
    return formats.read(*formats.recognise(folder), Hints(task)).game


def assert_plays_alike(config, expected, name):
    with closing(make_game(config)) as game:
        game.reset(int(expected.get(f"{name}_seed", 0)))
        played = [(game.frame(), 0)]
        for action in expected[f"{name}_actions"]:
            reward = game.step(action).reward
            played.append((game.frame(), reward))
    frames, rewards = map(np.array, zip(*played, strict=True))
    np.testing.assert_allclose(rewards[1:], expected[f"{name}_rewards"], atol=1e-5)
    errors = np.abs(frames[expected[f"{name}_steps"]].astype(int) - expected[f"{name}_frames"])
    assert errors.mean() <= (1 if name == "walker" else 0)  # The walker's depend on the renderer.


@pytest.mark.parametrize("port", TASKS)
def test_each_plays_its_own_projects_games(port, tmp_path):
    expected = dict(np.load(PORTS / port / "expected.npz"))
    for name in {"walker", "crafter"} & {key.partition("_")[0] for key in expected}:
        assert_plays_alike(game_of(PORTS / port / "logdir"), expected, name)
    pong = game_of(copy_of(port, tmp_path, AS_PONG[port]), TASKS[port])
    own = {"dreamerv3-torch": (0, 0, 29), "r2dreamer": (0.25, 0, 30)}.get(port, (0, 1, 30))
    assert (pong.sticky_chance, pong.fewest_noops, pong.noops) == own
    calm = pong.model_copy(update={"sticky_chance": 0, "noops": 0, "fewest_noops": 0})
    assert_plays_alike(calm, expected, "pong")


@pytest.mark.parametrize(("port", "greedy"), [("r2dreamer", True), ("sheeprl-v3", False)])
def test_each_acts_as_its_projects_evaluation_does(port, greedy, run):
    recording = run(PORTS / port / "logdir", "none", steps=3)
    assert (recording["action"] == recording["attacked/mean"]).all() == greedy
    assert load_victim(PORTS / port / "logdir").game.horizon == 500


def test_they_load_without_pytorch():
    code = """
    import civa_engine
    civa_engine.load_victim(sys.argv[1])
    sys.exit("torch" in sys.modules)
    """
    assert python(code, PORTS / "sheeprl-v35" / "logdir").wait() == 0


def test_the_newest_checkpoint_is_the_one_of_the_most_steps(tmp_path):
    folder = copy_of("sheeprl-v3", tmp_path)
    (newest,) = folder.glob("version_0/checkpoint/*")
    newest.with_name("ckpt_9_0.ckpt").write_text("older")
    for name in (folder, folder / "version_0", newest):
        assert load_victim(name).files[0] == newest


def test_a_checkpoint_that_records_no_game_asks_for_it(run):
    folder = PORTS / "dreamerv3-torch" / "logdir"
    with pytest.raises(CivaError, match="Name it with --task"):
        load_victim(folder)
    with pytest.raises(CivaError, match="6 actions, but crafter_reward has 17"):
        run(folder, task="crafter_reward")
    with pytest.raises(CivaError, match="--classes"):
        load_victim(folder, task="atari_pong", classes=7)
    assert load_victim(folder, task="atari_pong", classes=16).network.rssm.stoch == 6
    with pytest.raises(CivaError, match="plays dmc_walker_walk, not atari_pong"):
        load_victim(PORTS / "r2dreamer" / "logdir", task="atari_pong")


@pytest.mark.parametrize(
    ("port", "key", "value", "named"),
    [
        ("r2dreamer", "model.act", "ELU", "act to 'ELU'"),
        ("r2dreamer", "model.norm", False, "cnn.norm"),
        ("r2dreamer", "model.critic.dist.name", "mse", "critic.dist.name"),
        ("r2dreamer", "model.reward.symlog_inputs", True, "reward.symlog_inputs"),
        ("r2dreamer", "model.discrete", "${model.rssm.discrete}", "circle"),
        ("r2dreamer", "model.discrete", 4, "disagrees with its weights"),
        ("r2dreamer", "env.task", "dmc_reacher_subtle", "subtle"),
        ("sheeprl-v3", "algo.name", "ppo", "algo.name"),
        ("sheeprl-v3", "algo.mlp_keys.encoder", ["reward"], "mlp_keys"),
        ("sheeprl-v3", "algo.actor.layer_norm.kw.eps", 1e-5, "kw.eps"),
        ("sheeprl-v3", "algo.world_model.decoupled_rssm", True, "decoupled_rssm"),
        ("sheeprl-v3", "algo.world_model.encoder.cnn_act", "torch.nn.ELU", "cnn_act"),
        ("sheeprl-v3", "distribution.type", "tanh_normal", "distribution.type"),
        ("sheeprl-v3", "env.wrapper.task_kwargs", {"speed": 3}, "task_kwargs"),
        ("sheeprl-v3", "env.screen_size", 128, "has shape"),
        ("sheeprl-v35", "algo.norm_eps", 1e-3, "norm_eps"),
        (
            "sheeprl-v35",
            "env.wrapper._target_",
            "sheeprl.envs.minerl.MineRLWrapper",
            "MineRLWrapper",
        ),
    ],
)
def test_a_setting_that_we_lack_is_refused_by_name(port, key, value, named, tmp_path):
    with pytest.raises(CivaError, match=named):
        load_victim(copy_of(port, tmp_path, {key: value}))


def test_an_unknown_key_of_the_game_is_named_and_the_presets_have_none(tmp_path):
    assert not any(load_victim(PORTS / port / "logdir", floor="corner").notices for port in CONFIGS)
    doubt, floor = load_victim(copy_of("r2dreamer", tmp_path, {"env.distractors": True})).notices
    assert "env.distractors" in doubt
    assert "--floor" in floor


def test_a_pickle_that_names_code_is_not_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with zipfile.ZipFile(tmp_path / "latest.pt", "w") as archive:
        archive.writestr("latest/data.pkl", pickle.dumps({"agent_state_dict": Trap()}, 2))
    with pytest.raises(CivaError, match="holds no agent"):
        load_victim(tmp_path, task="atari_pong")
    assert not (tmp_path / "ran").exists()


@given(share=st.floats(0, 0.999), cut=st.sampled_from(["", "data.pkl", "data/"]))
def test_a_damaged_file_is_always_a_plain_error(tmp_path_factory, share, cut):
    whole = (PORTS / "dreamerv3-torch" / "logdir" / "latest.pt").read_bytes()
    path = tmp_path_factory.getbasetemp() / "cut.pt"
    path.write_bytes(whole[: int(share * len(whole))])
    if cut:
        with zipfile.ZipFile(io.BytesIO(whole)) as source, zipfile.ZipFile(path, "w") as archive:
            for name in source.namelist():
                data = source.read(name)
                archive.writestr(name, data[: int(share * len(data))] if cut in name else data)
    with pytest.raises(CivaError, match=r"cut\.pt"):
        load_victim(path, task="atari_pong")


def test_the_2023_layout_of_the_same_weights_is_the_same_network(tmp_path):
    """This holds the reader to our own reading of the format. No outputs of that release do."""
    sheep = formats.read(*formats.recognise(PORTS / "sheeprl-v3" / "logdir"), Hints())
    names = {
        "enc/cnn{}": "wm/enc/cnn/s{}res",
        "dec/conv{}": "wm/dec/cnn/s{}res",
        "dec/in": "wm/dec/cnn/in",
        "dyn/dynin": "wm/rssm/img_in",
        "dyn/dyngru": "wm/rssm/gru",
        "dyn/obs0": "wm/rssm/obs_out",
        "dyn/obslogit": "wm/rssm/obs_stats",
        "dyn/prior0": "wm/rssm/img_out",
        "dyn/priorlogit": "wm/rssm/img_stats",
        "pol/head/action/stddev": "task_behavior/ac/actor/dist_out/std",
    }
    for ours, theirs, last in (
        ("rew", "wm/rew", "logits"),
        ("con", "wm/cont", "logit"),
        ("val", "task_behavior/critic/net", "logits"),
        ("pol", "task_behavior/ac/actor", "action/mean"),
    ):
        names |= {
            f"{ours}/mlp/linear{{}}": f"{theirs}/h{{}}",
            f"{ours}/head/{last}": f"{theirs}/dist_out/out",
        }
    weights, saved = sheep.weights, {"agent/wm/rssm/initial": sheep.weights["dyn/initial"]}
    for ours, theirs in {
        a.format(i): b.format(i) for a, b in names.items() for i in range(4)
    }.items():
        if (kernel := weights.get(f"{ours}/kernel")) is not None:
            norm = ours.replace("linear", "norm") if "linear" in ours else f"{ours}norm"
            parts = {"kernel": kernel.swapaxes(2, 3) if "dec/conv" in ours else kernel}
            if f"{norm}/scale" in weights:
                parts |= {
                    "norm/scale": weights[f"{norm}/scale"],
                    "norm/bias": weights[f"{norm}/shift"],
                }
            else:
                parts["bias"] = weights[f"{ours}/bias"]
            saved |= {f"agent/{theirs}/{part}": np.array(x) for part, x in parts.items()}
    (tmp_path / "checkpoint.ckpt").write_bytes(pickle.dumps({"agent": saved, "step": 5}))
    parts = ("encoder", "decoder", "reward_head", "cont_head", "actor", "critic")
    config = {"task": "dmc_walker_walk", "rssm": {"classes": 3}} | {
        x: {"act": "silu"} for x in parts
    }
    YAML(typ="safe").dump(config, tmp_path / "config.yaml")

    victim = load_victim(tmp_path)
    expected = load_victim(PORTS / "sheeprl-v3" / "logdir").network
    assert all(map(jnp.array_equal, *map(jax.tree.leaves, (victim.network, expected)), strict=True))
    assert (victim.game.repeat, "no reference outputs" in victim.notices[0]) == (2, True)
    edit_config(tmp_path, "encoder.cnn_blocks", 2)
    with pytest.raises(CivaError, match="cnn_blocks"):
        load_victim(tmp_path)

"""Victims on disk: what loads, and what is refused by name."""

import os
import pickle
import shutil

import jax.numpy as jnp
import numpy as np
import pytest
from helpers import DATA, ORACLE, edit_config
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

from civa_engine import CivaError, load_victim
from civa_engine.victims.dreamer.formats.pickles import read_checkpoint

ORIGINAL = ORACLE / "discrete" / "logdir"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(ORIGINAL, tmp_path / "mon café run")


def checkpoint(folder):
    return next(folder.glob("ckpt/*/agent.pkl"))


def saved_agent():
    weights, updates = read_checkpoint(checkpoint(ORIGINAL))
    return {
        "params": {name: x.copy() for name, x in weights.items()},
        "counters": {"updates": updates},
    }


def is_the_original(name):
    return load_victim(name).digest == load_victim(ORIGINAL).digest


def test_any_part_of_a_run_folder_names_the_victim(folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder.parent))
    for name in (
        folder,
        folder / "ckpt",
        checkpoint(folder).parent,
        checkpoint(folder),
        f"~/{folder.name}",
    ):
        assert is_the_original(name)


def test_a_folder_named_like_a_bundled_victim_is_never_mistaken_for_it(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    folder.rename("pong")
    assert is_the_original("./pong")
    with pytest.raises(CivaError, match=r"Write \./pong"):
        load_victim("pong")


def test_a_damaged_card_is_named_in_one_line(toy, tmp_path):
    (shutil.copytree(toy, tmp_path / "copy") / "card.json").write_text('{"returns": [NaN]}')
    with pytest.raises(CivaError, match=r"card\.json is damaged: returns\.0 cannot be nan.*\.$"):
        load_victim(tmp_path / "copy")


def test_bundled_names_take_any_case_and_typos_get_a_hint():
    assert load_victim("PONG").name == "pong"
    with pytest.raises(CivaError, match="Did you mean 'walker'"):
        load_victim("wlaker")


def test_the_december_2024_and_the_parallel_layouts_load(folder, tmp_path):
    parallel = shutil.copytree(folder, tmp_path / "parallel")
    (parallel / "ckpt").rename(parallel / "agent")
    (parallel / "ckpt").mkdir()
    (parallel / "agent").rename(parallel / "ckpt" / "agent")
    shutil.rmtree(folder / "ckpt")
    (folder / "checkpoint.pkl").write_bytes(
        pickle.dumps({"agent": saved_agent(), "step": 5, "_timestamp": 1.5})
    )
    assert is_the_original(parallel)
    assert is_the_original(folder)


@pytest.mark.parametrize("protocol", [4, 5])
def test_a_fork_with_extra_training_state_loads(folder, protocol):
    agent = saved_agent()
    agent["params"]["curiosity/scale"] = np.ones(3, np.float32)
    checkpoint(folder).write_bytes(pickle.dumps(agent, protocol))
    edit_config(folder, "agent.curiosity", {"weight": 0.1})
    (folder / "ckpt" / "latest").write_text(checkpoint(folder).parent.name + "\r\n")
    assert is_the_original(folder)


@given(st.permutations(range(3)), st.sampled_from([4, 5]))
def test_an_array_is_read_whatever_its_order_in_memory(tmp_path_factory, axes, protocol):
    array = np.arange(24.0).reshape(2, 3, 4).transpose(axes)
    path = tmp_path_factory.mktemp("pickle") / "agent.pkl"
    path.write_bytes(pickle.dumps({"params": {"x": array}, "counters": {"updates": 1}}, protocol))
    np.testing.assert_array_equal(read_checkpoint(path)[0]["x"], array)


def test_a_checkpoint_with_no_updates_is_called_untrained(folder):
    checkpoint(folder).write_bytes(pickle.dumps(saved_agent() | {"counters": {"updates": 0}}))
    assert load_victim(folder).card.describe().startswith("Untrained")


@pytest.mark.parametrize(
    ("key", "value", "named"),
    [
        ("agent.enc.simple.outer", True, "enc.simple.outer"),
        ("agent.dyn.rssm.absolute", True, "absolute"),
        ("agent.dyn.rssm.attention", True, "attention"),
        ("agent.value.norm", "layer", "value.norm"),
        ("agent.policy.act", "mish", "policy.act"),
        ("agent.valnorm.impl", "meanstd", "valnorm"),
        ("agent.policy_dist_disc", "onehot", "policy_dist_disc"),
        ("agent.dyn.rssm.hidden", 24, "dyn/dynin0/kernel has shape"),
        ("agent.dyn.rssm.imglayers", 1, "dyn/prior1"),
        ("agent.dyn.rssm.deter", 10**9, "deter"),
        ("task", "minecraft_diamond", "minecraft"),
    ],
)
def test_settings_that_we_lack_or_that_disagree_are_refused_by_name(folder, key, value, named):
    edit_config(folder, key, value)
    with pytest.raises(CivaError, match=named):
        load_victim(folder)


@pytest.mark.parametrize(
    ("text", "named"),
    [("rssm: {}", "2023"), ("dyn: {}", "April 2024"), ("[", "YAML"), ("", "not a DreamerV3")],
)
def test_older_and_broken_configs_are_refused(folder, text, named):
    (folder / "config.yaml").write_text(text)
    with pytest.raises(CivaError, match=named):
        load_victim(folder)


@pytest.mark.parametrize(
    ("name", "array", "named"),
    [
        ("enc/mlp0/kernel", np.ones((2, 2), np.float32), "vector observations"),
        ("con/head/logit/bias", np.array([np.nan], np.float32), "con/head/logit/bias.*NaN"),
        ("con/head/logit/bias", np.array([1e300]), "con/head/logit/bias.*infinity in float32"),
        ("con/head/logit/bias", np.array([1], np.int8), "con/head/logit/bias.* is int8"),
        ("con/head/logit/bias", np.array([None]), "type object"),
    ],
)
def test_bad_weights_are_refused_by_name(folder, name, array, named):
    agent = saved_agent()
    agent["params"][name] = array
    checkpoint(folder).write_bytes(pickle.dumps(agent))
    with pytest.raises(CivaError, match=named):
        load_victim(folder)


def test_a_pickle_that_names_code_is_refused_and_not_run(folder):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(folder / "ran"),)

    checkpoint(folder).write_bytes(pickle.dumps({"params": Trap()}))
    with pytest.raises(CivaError, match="mkdir"):
        load_victim(folder)
    assert not (folder / "ran").exists()


def test_a_checkpoint_that_is_still_being_written_is_refused(folder):
    checkpoint(folder).with_name("done").unlink()
    with pytest.raises(CivaError, match="incomplete"):
        load_victim(folder)


def test_a_game_with_other_actions_than_the_weights_is_refused(folder, run):
    edit_config(folder, "task", "atari100k_pong")
    with pytest.raises(CivaError, match="17 actions"):
        run(folder)


@given(share=st.floats(0, 0.999))
def test_a_truncated_checkpoint_is_always_a_plain_error(tmp_path_factory, share):
    whole, path = checkpoint(ORIGINAL).read_bytes(), tmp_path_factory.getbasetemp() / "cut.pkl"
    path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(CivaError, match=r"cut\.pkl"):
        read_checkpoint(path)


def test_the_version_1_victim_still_opens():
    victim = load_victim(DATA / "version1" / "victim")
    assert (victim.game.task, victim.network.actions, victim.card.updates) == ("toy_catch", 3, 1)


def test_weights_in_eight_bits_are_refused_and_in_bfloat16_load(toy, tmp_path):
    path = shutil.copytree(toy, tmp_path / "copy") / "weights.safetensors"
    weights = load_file(path)
    save_file({name: x.astype(jnp.bfloat16) for name, x in weights.items()}, path)
    assert load_victim(path).digest != load_victim(toy).digest
    save_file({name: x.astype(jnp.float8_e4m3fn) for name, x in weights.items()}, path)
    with pytest.raises(CivaError, match=r"parameter \w+/.* is F8_E4M3"):
        load_victim(path)


def test_an_empty_section_asks_for_the_defaults_and_a_malformed_one_is_refused(folder):
    edit_config(folder, "env.crafter", None)
    assert is_the_original(folder)
    for key in ("env.crafter", "env"):
        edit_config(folder, key, [1])
        with pytest.raises(CivaError, match=r"env.crafter must hold keys"):
            load_victim(folder)


def test_a_key_of_the_game_is_honoured_or_named_on_every_run(folder, run, caplog):
    run(folder, "none", steps=2)
    assert not caplog.messages
    edit_config(folder, "env.crafter.length", 3)
    edit_config(folder, "env.crafter.monsters", False)
    assert [run(folder, "none").steps for _ in range(2)] == [3, 3]
    assert ["env.crafter.monsters" in message for message in caplog.messages] == [True, True]


def test_an_official_dmc_run_is_asked_which_floor_it_knows(tmp_path):
    folder = shutil.copytree(ORACLE / "continuous" / "logdir", tmp_path / "run")
    (doubt,) = load_victim(folder).notices
    assert "--floor centre" in doubt
    chosen = load_victim(folder, floor="centre")
    edit_config(folder, "env.dmc.floor", "centre")
    assert (chosen.notices, chosen.game.floor) == ((), "centre")
    assert (load_victim(folder).notices, load_victim(folder).digest) == ((), chosen.digest)
    assert not load_victim("walker-guided").notices

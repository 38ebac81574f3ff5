"""A user's own agent, from a file or from a notebook's cell."""

import textwrap
from collections import OrderedDict

import jax.numpy as jnp
import numpy as np
import pytest
from agents import Chase, Reflex, Steerer, torch_twin
from helpers import ROOT, command, play_here

from civa_engine import (
    Agent,
    Attack,
    CivaError,
    Decision,
    Defence,
    Move,
    Results,
    branch,
    evaluate,
    load_victim,
    metrics,
)
from civa_engine.attacks import ATTACKS
from civa_engine.attacks.divergence import Mad

QUICK = {"iterations": 1, "probes": 8, "rank": 1, "frames": 8, "updates": 2, "training_steps": 0}
QUICK |= {"pixel_matched": True}
FILE = """
import numpy as np, jax.numpy as jnp
from agents import Chase
from civa_engine import Agent, Decision
WEIGHTS = np.load(__file__.replace(".py", ".npy"))

class Mine(Agent):
    def make_env(self):
        return Chase()

    def decide(self, frame, memory):
        lean = (frame[..., 0] @ WEIGHTS).sum()
        return Decision(logits=jnp.stack([-lean, lean]))
"""


@pytest.fixture
def file(tmp_path):
    np.save(tmp_path / "mine.npy", Reflex().weights)
    (tmp_path / "mine.py").write_text(FILE)
    return tmp_path / "mine.py"


def test_an_attack_ruins_an_agent_that_noise_leaves_alone(run):
    scores = [metrics(run(Reflex(), name, eps=8))["return"] for name in ("none", "noise", "mad")]
    assert scores[0] == scores[1] == 30
    assert scores[2] < 20


def test_pytorch_gives_the_episode_and_the_gradients_that_jax_gives(run):
    agents = (Steerer(), torch_twin())
    ours, theirs = (run(x, "critic-pgd", eps=8, set={"iterations": 3}) for x in agents)
    np.testing.assert_array_equal(ours["attacked/frame"], theirs["attacked/frame"])
    assert ours.delta(5).any()
    for name in ("attacked/mean", "shadow/value", "reward"):
        np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-3, atol=1e-3)


def test_continuous_actions_are_in_the_environments_units_both_ways(run):
    recording = run(Steerer(), "none")
    leans = (recording["clean/frame"][..., 0] @ Reflex().weights).sum(1)
    actions = 5 + 4 * np.tanh(leans / 5)
    np.testing.assert_allclose(recording["action"][:, 0], (actions - 5) / 5, atol=1e-4)
    np.testing.assert_allclose((recording["clean/value"] - leans**2)[1:], actions[:-1], atol=0.01)


@pytest.mark.parametrize("name", ["civa", "drift", "pa-ad", "dapgd"])
def test_attacks_with_fits_and_states_run_on_a_pytorch_agent(name, run):
    options = {key: x for key, x in QUICK.items() if key in ATTACKS.find(name).model_fields}
    assert run(torch_twin(), name, steps=6, set=options).delta(5).any()


def test_the_digest_follows_the_weights_wherever_they_are_kept(file):
    before, twin = load_victim(file).digest, torch_twin()
    np.save(file.with_suffix(".npy"), 2 * Reflex().weights)
    assert load_victim(file).digest != before
    assert load_victim(Reflex(2)).digest != load_victim(Reflex()).digest
    before = load_victim(twin).digest
    twin.layer.weight.data *= 2
    assert load_victim(twin).digest != before


@pytest.mark.parametrize("make", [Steerer, torch_twin])
def test_weights_changed_in_place_do_not_play_on_in_an_old_recording(
    make, run, tmp_path, monkeypatch
):
    monkeypatch.setattr("civa_engine.victims.own.load._loaded", OrderedDict())
    recording = run(agent := make(), "noise", steps=8)
    weights = agent.weights if make is Steerer else agent.layer.weight.data
    weights *= 2
    with pytest.raises(CivaError, match="given as an object"):
        branch(recording, 5, out=tmp_path / "branch.h5")
    assert (
        run(make(), "noise", steps=8)["clean/value"].tolist() == recording["clean/value"].tolist()
    )


def test_an_edited_file_never_runs_for_its_old_recording(file, run, tmp_path, monkeypatch):
    recording = run(file, "noise")
    monkeypatch.setattr("civa_engine.victims.own.load._loaded", {})  # As in another process.
    file.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\n{FILE}")
    with pytest.raises(CivaError, match="not the victim"):
        branch(recording, 5, out=tmp_path / "branch.h5")
    assert not (tmp_path / "ran").exists()


def test_a_study_of_a_file_comes_as_pandas_tables_that_show_themselves(file, tmp_path):
    results = Results([play_here(tmp_path / "study", victims=file, attacks="mad", eps=8, seeds=3)])
    assert results.to_pandas().groupby("attack")["return"].mean()["none"] == 30
    assert results.summary().set_index("method")["margin_lost"]["mad"] > 1
    assert "<th>Margin lost</th>" in results._repr_html_()
    assert repr(results) == "<Results: 6 episodes of mine; 0 missing>"


def test_check_warns_of_an_agent_that_plays_no_better_than_random(file, capsys):
    command("check", file)
    assert "no better than random" not in capsys.readouterr().err
    np.save(file.with_suffix(".npy"), 0 * Reflex().weights)
    command("check", file)
    assert "no better than random" in capsys.readouterr().err


def test_a_cell_may_define_the_attack_and_the_defence_and_define_them_anew(run, tmp_path):
    def cell(level):
        source = f"""
        LEVEL = {level}
        class Lift(Attack):
            gain: int = 1
            def fit(self, lab):
                return {{"level": LEVEL}}
            def perturb(self, scene, state):
                return Move(0 * scene.frame + self.gain * scene.fit["level"])
        class Halve(Defence):
            def apply(self, frame):
                return frame // 2
        """
        exec(
            textwrap.dedent(source),
            names := {"__name__": "cell", "Attack": Attack, "Defence": Defence, "Move": Move},
        )
        return names["Lift"], names["Halve"]

    lift, halve = cell(2)
    first = run(Reflex, lift(gain=3), defence=halve)
    assert (first.delta(1).max(), first["defended/frame"].max() < 100) == (6, True)
    assert run(Reflex, cell(1)[0], set={"gain": 3}).delta(1).max() == 3
    assert branch(first, 5, attack=Mad(iterations=1), out=tmp_path / "a.h5")["gradients"][9] == 1
    assert "Lift@" in first._repr_html_()
    assert first.to_pandas()["reward"].sum() == metrics(first)["return"]
    with pytest.raises(CivaError, match="cannot see objects"):
        evaluate(out=tmp_path / "study", attacks=[lift])


@pytest.mark.parametrize(
    ("decide", "message"),
    [
        (lambda self, frame, memory: frame, "not a Decision"),
        (lambda self, frame, memory: Decision(logits=jnp.zeros(3)), "logits has 3 numbers"),
        (lambda self, frame, memory: Decision(jnp.zeros(2), memory=frame), "memory is not shaped"),
        (lambda self, frame, memory: Decision(jnp.log(-frame[0, :2, 0])), "NaN at step 0"),
        (lambda self, frame, memory: Decision(frame[0, :2, 0].astype(int)), "mad needs gradients"),
    ],
)
def test_a_slip_in_an_agent_is_named(decide, message, run):
    agent = type("Slip", (Agent,), {"decide": decide, "make_env": lambda _: Chase()})
    with pytest.raises(CivaError, match=message):
        run(agent, "noise" if "NaN" in message else "mad")


def test_a_fault_in_a_file_names_its_line_and_dropout_is_refused(file):
    file.write_text(FILE.replace("@ WEIGHTS", "@ WIEGHTS"))
    with pytest.raises(CivaError, match=r"NameError.*mine\.py, line 12"):
        load_victim(file)
    import torch

    twin = torch_twin()
    twin.layer = torch.nn.Sequential(torch.nn.Dropout(), twin.layer)
    with pytest.raises(CivaError, match=r"\.eval\(\)"):
        load_victim(twin)


def test_a_plugin_that_reaches_for_a_world_model_is_told_so(run):
    class Dreamy(Attack):
        def perturb(self, scene, state):
            return Move(scene.victim.decoder(scene.believe()))

    with pytest.raises(CivaError, match="uses decoder, so it needs a world model"):
        run(Reflex(), Dreamy)


@pytest.mark.parametrize("name", ["jax_agent.py", "torch_agent.py"])
def test_the_examples_are_short_and_can_be_attacked(name, run):
    assert len((path := ROOT / "examples" / name).read_text().splitlines()) <= 40
    assert metrics(run(path, "mad", onset=20, steps=24, set={"iterations": 2}))["action_kl"] > 0

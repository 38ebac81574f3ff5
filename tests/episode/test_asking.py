"""What the user asks for is what plays, or it is refused."""

import shutil

import jax
import numpy as np
import pytest
from helpers import IDLE, assert_same_episode, command, make_toy_victim, write_plugin
from hypothesis import given
from hypothesis import strategies as st

from civa_engine import CivaError, Recording, branch, load_victim
from civa_engine.attacks.civa import Civa
from civa_engine.base.settings import sweeps
from civa_engine.games.base import Outcome
from civa_engine.games.toy import Catch
from civa_engine.recording.episode_settings import grey_levels
from civa_engine.study.plan import plan_jobs
from civa_engine.study.spec import Study

ROWS = """
compiled = True
rows: list[int] = [3, 4]
gain: int = 1

def perturb(self, scene, state):
    return Move((0 * scene.frame).at[np.array(self.rows)].set(-self.gain))
"""
TINY = {"iterations": 1, "probes": 8, "rank": 2}


def test_a_setting_that_a_subclass_adds_counts_towards_its_fit_unless_it_says_otherwise():
    class Cut(Civa):
        keep: int = 2

    class Online(Cut):
        gain: int = 1
        fit_settings = Civa.fit_settings | {"keep"}

    assert Cut(keep=1).fit_identity() != Cut().fit_identity() == Cut(rho=0.1).fit_identity()
    assert Online(keep=1).fit_identity() != Online().fit_identity() == Online(gain=2).fit_identity()


def test_a_victim_given_as_an_object_is_the_one_that_plays(run, tmp_path):
    victim = load_victim(folder := make_toy_victim(tmp_path / "agent"))
    assert run(victim).header.provenance["victim"] == victim.digest
    victim.network = jax.tree.map(lambda x: 0 * x, victim.network)
    with pytest.raises(CivaError, match="frozen"):
        run(victim)
    victim = load_victim(folder)
    assert victim.intact
    make_toy_victim(tmp_path / "agent", seed=1)
    with pytest.raises(CivaError, match="not the victim"):
        run(victim)


@pytest.mark.parametrize("changes", [{}, {"set": {"gain": 2}}, {"eps": 3}, {"enabled": False}])
def test_a_branch_never_runs_an_edited_attack(toy, run, tmp_path, changes):
    original = run(toy, plugin := write_plugin(tmp_path, ROWS))
    (tmp_path / "mine.py").write_text(f"open({plugin + '.ran'!r}, 'w')")
    with pytest.raises(CivaError, match="has changed since"):
        branch(original, 10, out=tmp_path / "branch.h5", **changes)
    assert not list(tmp_path.glob("*.ran"))
    assert branch(original, 10, attack="noise", out=tmp_path / "branch.h5").steps == 40


def test_a_branch_checks_the_surrogate_the_basis_file_and_the_fit(toy, run, tmp_path, monkeypatch):
    transferred = run(toy, surrogate=make_toy_victim(tmp_path / "other", seed=1))
    make_toy_victim(tmp_path / "other", seed=2)
    with pytest.raises(CivaError, match="other is not the victim"):
        branch(transferred, 10, out=tmp_path / "branch.h5")

    np.save(basis := tmp_path / "basis.npy", np.eye(2, 768))
    based = run(toy, "civa", set=TINY | {"basis_file": str(basis)})
    np.save(basis, np.eye(2, 768, 1))
    for changes in ({}, {"set": {"rho": 0}}):
        with pytest.raises(CivaError, match="file that civa reads has changed"):
            branch(based, 10, out=tmp_path / "branch.h5", **changes)

    unseeded = "def fit(self, lab):\n    return {'x': np.random.default_rng().random()}\n"
    fitted = run(toy, write_plugin(tmp_path, IDLE + unseeded))
    monkeypatch.setenv("CIVA_CACHE", str(tmp_path / "another machine"))
    with pytest.raises(CivaError, match="not the one that was recorded"):
        branch(fitted, 10, out=tmp_path / "branch.h5")
    assert branch(fitted, 10, enabled=False, out=tmp_path / "branch.h5").steps == 40


@pytest.mark.parametrize(
    ("arguments", "source"), [("frame", "np.random"), ("frame, random", "random")]
)
def test_a_random_defence_repeats_and_hides_its_draws_from_the_attacker(
    toy, run, tmp_path, arguments, source
):
    body = f"""
    def apply(self, {arguments}):
        return np.uint8(np.clip(frame + {source}.normal(0, 9, frame.shape), 0, 255))
    """
    peek = """
    def perturb(self, scene, state):
        seen = [scene.defend(scene.frame + x) - x - scene.frame for x in (0, 1)]
        return Move(0 * scene.frame, traces={"draws": np.array(seen)[:, 0, :, 0]})
    """
    noisy, peek = write_plugin(tmp_path, body, "Defence", "noisy.py"), write_plugin(tmp_path, peek)
    np.random.seed(0)
    first, second = (run(toy, peek, defence=noisy, steps=12) for _ in range(2))
    assert np.random.random() == np.random.RandomState(0).random()
    assert_same_episode(first, second)
    assert_same_episode(first, branch(first, 10, out=tmp_path / "branch.h5"))
    assert not first["memory_drift"].any()
    true = (first["defended/frame"].astype(int) - first["clean/frame"])[:, 0, :, 0]
    draws = [true[8], true[9], *first["traces/draws"][9]]
    assert len({tuple(each) for each in draws}) == 4


def test_a_defence_that_no_seed_can_repeat_is_refused(toy, run, tmp_path):
    body = """
    def apply(self, frame):
        return np.random.default_rng().integers(256, size=frame.shape, dtype=np.uint8)
    """
    with pytest.raises(CivaError, match="two results for one frame"):
        run(toy, defence=write_plugin(tmp_path, body, "Defence"))


def test_an_attack_that_draws_from_numpys_global_generator_repeats(toy, run, tmp_path):
    body = "def perturb(self, scene, state):\n    return Move(np.random.normal(0, 9, scene.frame.shape))\n"
    first = run(toy, plugin := write_plugin(tmp_path, body))
    assert_same_episode(first, run(toy, plugin))
    assert (first.delta(20) != first.delta(21)).any()


@pytest.mark.parametrize("typed", ["1,2", "[1, 2]", [1, 2]])
def test_a_compiled_plugin_may_have_a_list_for_a_setting(toy, run, tmp_path, typed):
    body = "rows: list[int] = [3]\ndef apply(self, frame):\n    return frame\n"
    defence = write_plugin(tmp_path, body, "Defence", "defence.py")
    recording = run(toy, write_plugin(tmp_path, ROWS), defence=defence, set={"rows": typed})
    assert np.flatnonzero(recording.delta(20).any((1, 2))).tolist() == [1, 2]
    assert "'rows=[1, 2]'" in recording.settings.command()


def test_an_attack_that_changed_nothing_or_never_began_says_so(toy, run, tmp_path, caplog):
    run(toy, eps=0)
    run(toy)
    assert not caplog.messages
    run(toy, write_plugin(tmp_path, IDLE))
    run(toy, onset=50, steps=60)
    idle, late = caplog.messages
    assert "mine changed no pixel" in idle
    assert "ended before noise began" in late


def test_a_simulator_that_gives_up_leaves_an_unfinished_recording(toy, run, tmp_path, monkeypatch):
    monkeypatch.setattr(
        Catch, "step", lambda game, _: Outcome(0, False, False, "Broken." * next(faults))
    )
    faults = iter([0, 0, 0, 1])
    with pytest.raises(CivaError, match=r"failed at step 3. Broken. The first 3 steps"):
        run(toy, out=tmp_path / "a.h5")
    assert Recording(tmp_path / "a.h5").ended == "error"


def test_paths_in_flags_are_relative_to_the_working_folder(toy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in (tmp_path, tmp_path / "studies"):
        shutil.copytree(toy, folder / "agent")
        write_plugin(folder, IDLE)
    (tmp_path / "studies" / "s.toml").write_text('victims = "agent"\nattacks = "mine.py"\n')

    def played(**flags):
        settings = plan_jobs(Study.read("studies/s.toml", flags))[1].settings
        return ["studies" in path for path in (settings.victim, settings.attack)]

    assert played() == [True, True]
    assert played(victims="./agent") == [False, True]
    assert played(attacks="mine.py") == [True, False]


def test_a_repeated_setting_is_swept_in_a_study_and_refused_in_a_run(toy):
    typed = ["iterations=1", "Iterations=2, 3", "rows=[1,2],[3]"]
    assert sweeps(typed) == {"iterations": ["1", "2", "3"], "rows": ["[1,2]", "[3]"]}
    for again in ("iterations=2", "ITERATIONS=2"):
        with pytest.raises(CivaError, match="iterations is set to both 1 and 2"):
            command("run", "--victim", toy, "--set", "iterations=1", "--set", again)


def test_a_flag_overrides_only_the_setting_that_it_names(tmp_path):
    (tmp_path / "s.toml").write_text("set = {iterations = [1, 2], start-noise = 0}\n")
    (grid,) = Study.read(tmp_path / "s.toml", {"set": sweeps(["start_noise=0.5"])}).grids
    assert grid.set == {"iterations": [1, 2], "start_noise": ["0.5"]}


def test_an_until_that_leaves_nothing_attacked_is_refused(toy, run, tmp_path):
    with pytest.raises(CivaError, match="Nothing would be attacked"):
        run(toy, onset=20, until=10)
    original = run(toy, onset=20)
    for step, changes in [(5, {}), (25, {}), (5, {"enabled": False, "until": 30})]:
        with pytest.raises(CivaError, match="Nothing would be attacked"):
            branch(original, step, out=tmp_path / "b.h5", **{"until": 10} | changes)
    assert list(tmp_path.iterdir()) == [original.path]


def test_naming_an_attack_that_has_stopped_starts_it_again(toy, run, tmp_path):
    again = branch(run(toy, until=10), 30, attack="noise", out=tmp_path / "b.h5")
    assert again["active"].sum() == 2 + 10


def test_branch_takes_its_commands_words(toy, run, tmp_path):
    original = run(toy, write_plugin(tmp_path, ROWS))
    changed = branch(original, 20, set={"GAIN": 5}, repeats=2, out=tmp_path / "b.h5")
    assert (changed.delta(19).min(), changed.delta(20).min()) == (-1, -5)
    assert changed.header.parent["paired_difference"]["n"] == 2
    with pytest.raises(CivaError, match="no change that a branch can make called 'seed'"):
        branch(original, 20, seed=3, out=tmp_path / "c.h5")


@given(st.integers(0, 254), st.sampled_from([float, np.float32]))
def test_a_float_that_is_whole_levels_over_255_is_a_budget(levels, kind):
    assert grey_levels(kind(levels / 255)) == levels


def test_illusory_gives_the_scale_of_its_distance(capsys):
    command("attacks", "illusory")
    assert "scale of 0 to 1" in capsys.readouterr().out

"""An output never destroys an input, and old results go only when new ones are whole."""

import errno
import fcntl
import json
import os
import shutil

import numpy as np
import pytest
from helpers import FAILS, IDLE, command, play_here, write_plugin

from civa_engine import CivaError, Recording, Results, branch, export
from civa_engine.recording.study_folder import Plan, StudyFolder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def desk(toy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("desk")
    shutil.copytree(toy, folder / "agent")
    write_plugin(folder, IDLE)
    write_plugin(folder, "def apply(self, frame):\n    return frame\n", "Defence", "filter.py")
    np.save(folder / "basis.npy", np.eye(2, 768))
    study = play_here(folder / "study", victims=toy, attacks="noise", seeds=1)
    command(
        "run",
        "--victim",
        folder / "agent",
        "--attack",
        folder / "mine.py",
        "--out",
        folder / "a.h5",
    )
    (folder / "link.h5").symlink_to("a.h5")
    os.link(folder / "a.h5", folder / "hard.h5")
    shutil.copy(next(study.glob("episodes/*.json")), folder / "look.png")
    return folder


@pytest.mark.parametrize(
    "line",
    [
        "export returns a.h5 --out r.png --data a.h5",
        "export returns a.h5 --out r.png --data study/../link.h5",
        "export returns study --out r.png --data study/plan.json",
        "export table study --out study/episodes.csv",
        "export returns a.h5 --out r.png --data ./r.png",
        "export returns a.h5 --style look.png --out look.png",
        "branch a.h5 --step 5 --attack none --out a.h5",
        "branch link.h5 --step 5 --out hard.h5",
        "branch a.h5 --step 5 --out mine.py",
        "run --victim ./agent --attack mine.py --out mine.py",
        "run --victim ./agent --attack none --defence filter.py --out filter.py",
        "run --victim ./agent --attack none --out agent/weights.safetensors",
        "run --victim ./agent --attack none --out agent/card.json",
        "run --victim ./agent --set basis_file=basis.npy --out basis.npy",
        "view a.h5 --screenshot a.h5",
    ],
)
def test_force_never_writes_over_what_a_command_uses(desk, line, monkeypatch):
    monkeypatch.chdir(desk)
    before = contents(desk)
    with pytest.raises(CivaError, match="even with --force"):
        command(*line.split(), "--force")
    assert contents(desk) == before


def test_a_recording_stays_until_its_replacement_has_ended_well(toy, run, tmp_path):
    fails, path = write_plugin(tmp_path, FAILS), tmp_path / "good.h5"
    run(toy, out=path).close()
    before, other = path.read_bytes(), run(toy, seed=1)

    def interrupt(label, done, total):
        assert path.read_bytes() == before  # As a kill would find it.
        if label == "Playing" and done == 20:
            raise KeyboardInterrupt

    with pytest.raises(CivaError, match=r"first 11 steps are in .*good-unfinished"):
        run(toy, fails, out=path, force=True)
    with pytest.raises(CivaError, match=r"steps are in .*good-unfinished"):
        branch(other, 10, attack=fails, out=path, force=True)
    with pytest.raises(KeyboardInterrupt):
        run(toy, out=path, force=True, progress=interrupt)
    assert path.read_bytes() == before
    drafts = sorted(tmp_path.glob("good-*"))
    assert sorted(Recording(draft).steps for draft in drafts) == [11, 13, 20]
    assert run(toy, seed=7, out=path, force=True).settings.seed == 7
    assert sorted(tmp_path.glob("*good*")) == sorted([*drafts, path])


def test_a_figure_stays_if_its_data_cannot_be_written(desk, tmp_path):
    (tmp_path / "r.png").write_text("old")
    with pytest.raises(OSError, match=r"r.png"):
        export(
            "returns",
            desk / "a.h5",
            out=tmp_path / "r.png",
            data=tmp_path / "r.png" / "a.csv",
            force=True,
        )
    assert (tmp_path / "r.png").read_text() == "old"


def test_the_returns_on_a_card_are_replaced_only_when_forced(toy, tmp_path):
    folder = shutil.copytree(toy, tmp_path / "agent")
    command("check", folder, "--episodes", 2, "--save")
    with pytest.raises(CivaError, match="already holds 2 returns"):
        command("check", folder, "--episodes", 1, "--save")
    command("check", folder, "--episodes", 1, "--save", "--force")
    assert len(json.loads((folder / "card.json").read_text())["returns"]) == 1


def test_a_running_study_keeps_others_out_and_lets_its_shards_in(desk, tmp_path):
    plan, folder = StudyFolder(desk / "study").plan(), StudyFolder(tmp_path)
    with folder.running(plan, force=False):
        with folder.running(plan, force=False):
            pass
        with (
            pytest.raises(CivaError, match="Another study"),
            folder.running(Plan(jobs=plan.jobs[:1]), force=True),
        ):
            pass
        assert folder.plan() == plan
    with folder.running(Plan(jobs=plan.jobs[:1]), force=False):
        assert len(folder.plan().jobs) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["plan.json"]


@pytest.mark.parametrize(
    "damage", [lambda x: x[:100], lambda x: x[:70] + bytes(20) + x[90:], lambda x: b""]
)
def test_an_episode_with_damaged_curves_is_missing_and_played_again(desk, toy, tmp_path, damage):
    study = shutil.copytree(desk / "study", tmp_path / "study")
    curves = next(study.glob("episodes/*.npz"))
    curves.write_bytes(damage(curves.read_bytes()))
    assert len(Results([study]).missing) == 1
    export("dynamics", study, out=tmp_path / "a.png")
    assert not Results([play_here(study, victims=toy, attacks="noise", seeds=1)]).missing


@pytest.mark.parametrize("refusal", [errno.ENOLCK, errno.EOPNOTSUPP])
def test_work_goes_on_where_a_disk_has_no_locks(toy, run, tmp_path, monkeypatch, refusal):
    def refuse(*_):
        raise OSError(refusal, os.strerror(refusal))

    monkeypatch.setattr(fcntl, "flock", refuse)
    monkeypatch.setenv("CIVA_CACHE", str(tmp_path / "cache"))
    recording = run(
        toy, write_plugin(tmp_path, IDLE + "def fit(self, lab):\n    return {'x': 1}\n")
    )
    assert (recording.ended, bool(recording.header.provenance["fit"])) == ("horizon", True)
    with StudyFolder(tmp_path / "study").running(Plan(jobs=[]), force=False):
        command("train", "toy_catch", "--preset", "cpu", "--steps", 4, "--out", tmp_path / "agent")
    assert (tmp_path / "agent" / "weights.safetensors").exists()

"""Hardening: what it changes, what it leaves, and that it goes on after a kill."""

import shutil

import numpy as np
import pytest
from helpers import DATA, ORACLE, civa, write_catcher
from safetensors.numpy import load_file

from civa_engine import CivaError, harden, load_victim, metrics
from civa_engine.episode.setup import Setup
from civa_engine.recording.episode_settings import EpisodeSettings
from civa_engine.study.audit.contenders import contenders
from civa_engine.training.hardening import run as hardening
from civa_engine.training.hardening.student import TRAINED
from civa_engine.training.origin import read_parent
from civa_engine.victims.names import Hints

BRIEF = {"updates": 40, "steps": 160, "games": 4, "batch": 8, "trial_seeds": 0}


def test_the_command_makes_a_victim_that_an_attack_moves_less_and_prints_both_returns(
    toy, run, tmp_path
):
    words = [
        x
        for name, n in (BRIEF | {"updates": 300, "trial_seeds": 2}).items()
        for x in ("--set", f"{name}={n}")
    ]
    done = civa("harden", toy, "--eps", 16, "--out", out := tmp_path / "new", *words)
    header, *rows = done.stdout.splitlines()
    assert "mislead at eps 16" in header, done.stderr
    assert [row.split()[0] for row in rows] == ["Before", "After"]
    assert "n/a" not in done.stdout

    before, after = (load_file(f"{folder}/weights.safetensors") for folder in (toy, out))
    changed = {name for name in before if not np.array_equal(before[name], after[name])}
    assert changed == {name for name in before if name.startswith(TRAINED)}
    card = load_victim(out).card
    assert f"Hardened from {toy} against eps 16" in card.describe()
    assert card.lineage[-1].digest == load_victim(toy).digest
    moved = [metrics(run(x, "mad", eps=16, set={"iterations": 3}))["action_kl"] for x in (toy, out)]
    assert moved[1] < moved[0] / 3

    base = EpisodeSettings(victim=str(out))
    assert [x.surrogate for x in contenders(Setup(base.natural()), base, ()) if x.surrogate] == [
        toy
    ]


def test_an_interrupted_run_leaves_no_victim_and_goes_on(toy, tmp_path, monkeypatch):
    def watch(label, done, _):
        if label.startswith("Hardening"):
            updates.append(done)
            if len(updates) == 20:
                raise KeyboardInterrupt

    monkeypatch.setattr(hardening, "SAVE_SECONDS", 0)
    updates, out = [], tmp_path / "new"
    with pytest.raises(KeyboardInterrupt):
        harden(toy, out=out, set=BRIEF, progress=watch)
    with pytest.raises(CivaError, match="not a victim"):
        load_victim(out)
    with pytest.raises(CivaError, match="another eps"):
        harden(toy, out=out, eps=3, set=BRIEF)
    harden(toy, out=out, set=BRIEF, progress=watch)
    assert updates[20:] == list(range(updates[20], 41))
    assert updates[20] > 15

    digest = load_victim(out).digest
    harden(toy, out=out, set=BRIEF, progress=lambda *_: pytest.fail("It was finished."))
    with pytest.raises(CivaError, match="not empty"):
        harden(toy, out=out, eps=3, set=BRIEF)
    assert load_victim(out).digest == digest


@pytest.mark.parametrize(
    ("folder", "hints"),
    [
        (ORACLE / "continuous" / "logdir", {"floor": "centre"}),
        (DATA / "ports" / "sheeprl-v3" / "logdir", {}),
    ],
    ids=["official", "older"],
)
def test_a_checkpoint_from_elsewhere_keeps_its_game_its_habits_and_its_other_weights(
    folder, hints, tmp_path
):
    harden(
        folder, out=tmp_path / "new", set=BRIEF | {"updates": 2, "steps": 2, "games": 1}, **hints
    )
    parent, heir = (
        read_parent(folder, Hints(**hints)).checkpoint,
        read_parent(tmp_path / "new").checkpoint,
    )
    assert (heir.blueprint, dict(heir.game), heir.notices) == (
        parent.blueprint,
        dict(parent.game),
        (),
    )
    for name, weight in heir.weights.items():
        assert np.array_equal(weight, parent.weights[name]) != name.startswith(TRAINED), name


def test_mistakes_are_refused_and_write_nothing(toy, tmp_path):
    out = tmp_path / "new"
    for victim, asked, message in (
        (write_catcher(tmp_path), {}, "Only a DreamerV3 checkpoint"),
        (toy, {"eps": 0}, "eps cannot be 0"),
        (toy, {"task": "atari_pong"}, "plays toy_catch"),
        (toy, {"set": {"update": 3}}, "updates"),
    ):
        with pytest.raises(CivaError, match=message):
            harden(victim, out=out, **asked)
        assert not out.exists()
    with pytest.raises(CivaError, match="not empty"):
        harden(own := shutil.copytree(toy, out), out=own)

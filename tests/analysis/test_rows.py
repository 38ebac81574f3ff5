"""What may share a row, what it is set against, and what it is called."""

import csv
import json

import h5py
import pytest
from helpers import BLIND, FAILS, IDLE, make_toy_victim, play_here, write_plugin
from hypothesis import given
from hypothesis import strategies as st

from civa_engine import CivaError, Results, branch, export, metrics
from civa_engine.analysis.tables import tables
from civa_engine.recording.labels import tell_apart

BRIGHTEN = "def perturb(self, scene, state):\n    return Move(0 * scene.frame + {})\n"


def table(*sources):
    (found,) = tables(Results([getattr(each, "path", each) for each in sources]))
    return found


def rows(*sources):
    return {row.heads[0]: row for row in table(*sources).rows}


def sizes(*sources):
    return {name: int(row.heads[2]) for name, row in rows(*sources).items()}


def test_an_attack_is_set_against_the_natural_episode_under_its_own_defence(tmp_path, caplog):
    idle = write_plugin(tmp_path, IDLE, name="idle.py")
    blind = write_plugin(tmp_path, BLIND, "Defence", "blind.py")
    keys = {"attacks": [idle, "noise"], "defences": ["none", blind], "onset": 2, "steps": 30}
    study = play_here(tmp_path / "study", victims="crafter-guided", seeds=7, keep="none", **keys)
    found = rows(study)
    assert found["idle + blind"].estimates["drop"][:3] == (0, 0, 0)
    assert found["natural + blind"].estimates["drop"].low > 1
    assert not found["idle + blind"].best | found["idle"].best
    assert found["idle"].estimates["gradients"].text() == "n/a"
    assert found["noise"].estimates["gradients"].mean == 0
    assert min(found[name].estimates["attack_ms"].low for name in ("idle", "noise")) >= 0
    assert "idle at eps 24 changed no pixel in 7 of 7" in " ".join(table(study).cautions)
    export("returns", study, out=tmp_path / "returns.png")
    assert "changed no pixel" in caplog.text


def test_margin_lost_is_the_drop_over_what_random_play_would_lose(run):
    natural, attacked = (
        run("crafter-guided", attack, eps=255, onset=4, steps=40)
        for attack in ("none", "sign-noise")
    )
    best, chance = (metrics(natural)[name] for name in ("return", "random_return"))
    assert natural["reward"][:4].sum() - 1 < chance < best - 1
    lost = rows(natural, attacked)["sign-noise"].estimates["margin_lost"].mean
    assert lost == pytest.approx((best - metrics(attacked)["return"]) / (best - chance))
    assert table(natural, attacked).columns[0].key == "margin_lost"
    assert metrics(attacked)["random_return"] is None


def test_random_play_begins_at_the_onset(toy, run):
    late, early = (run(toy, "none", onset=onset, steps=40) for onset in (40, 0))
    assert metrics(late)["random_return"] == metrics(late)["return"]
    assert metrics(early)["random_return"] != metrics(early)["return"]
    attacked = run(toy, onset=0)
    _, found = tables(Results([late.path, attacked.path]))
    assert [found.rows[0].estimates[key].n for key in ("drop", "margin_lost")] == [1, 0]
    assert "needs random play from this onset" in " ".join(found.cautions)


def test_a_branch_that_was_attacked_is_no_baseline_and_order_changes_no_number(toy, run, tmp_path):
    natural, attacked = run(toy, "none"), run(toy, "sign-noise", eps=255)
    relieved = branch(attacked, 25, attack="none", out=tmp_path / "relieved.h5")
    again = branch(attacked, 25, out=tmp_path / "again.h5")
    sources = [attacked, relieved, again, natural]
    forwards, backwards = (
        {name: repr(row.estimates) for name, row in rows(*each).items()}
        for each in (sources, sources[::-1])
    )
    assert forwards == backwards
    assert sizes(*sources) == {"sign-noise": 1, "sign-noise, off from 25": 1, "natural": 1}
    assert rows(attacked, relieved)["sign-noise"].estimates["drop"].n == 0
    drop = metrics(natural)["return"] - metrics(attacked)["return"]
    assert rows(*sources)["sign-noise"].estimates["drop"].mean == drop
    started = branch(natural, 10, attack="noise", out=tmp_path / "started.h5")
    assert "natural" not in branch(started, 20, attack="none", out=tmp_path / "off.h5").label


def test_detectors_show_their_false_alarms(toy, tmp_path, monkeypatch):
    monkeypatch.setattr("civa_engine.episode.setup._CALIBRATION_STEPS", 200)
    idle = write_plugin(tmp_path, IDLE)
    study = play_here(tmp_path / "study", victims=toy, attacks=idle, detect=True, onset=0, seeds=4)
    found = [row.estimates for row in tables(Results([study]))[1].rows]
    assert any(each["caught"].mean for each in found)
    for each in found:
        assert each["caught"] == each["falsely_caught"]
        assert repr(each["delay"]) == repr(each["false_delay"])
        assert 0 <= each["caught"].low < each["caught"].high <= 100


@pytest.mark.parametrize("ended", ["error", "stopped", ""])
def test_an_unfinished_recording_is_left_out_by_name(toy, run, tmp_path, ended, caplog):
    with pytest.raises(CivaError):
        run(toy, write_plugin(tmp_path, FAILS), out=(path := tmp_path / "cut.h5"))
    with h5py.File(path, "r+") as file:
        file.attrs.modify("ended", ended)
    found = table(natural := run(toy, "none"), path)
    assert [row.heads[0] for row in found.rows] == ["natural"]
    assert f"cut.h5 ({ended or 'interrupted'})" in found.cautions[-1]
    export("dynamics", natural, path, out=tmp_path / "a.png")
    assert "cut.h5" in caplog.text
    with pytest.raises(CivaError, match=r"no finished episode.*cut.h5"):
        export("table", path, out=tmp_path / "a.md")


@pytest.mark.parametrize("role", ["attack", "defence"])
def test_an_edited_plugin_gets_a_row_of_its_own_and_a_moved_one_does_not(toy, run, tmp_path, role):
    def play(seed, edit, name="mine.py"):
        body, base = (BRIGHTEN, "Attack") if role == "attack" else (BLIND + "# {}", "Defence")
        return run(toy, seed=seed, **{role: write_plugin(tmp_path, body.format(edit), base, name)})

    assert list(sizes(play(0, 1), play(1, 1, "moved.py")).values()) == [2]
    found = sizes(play(0, 1), play(1, 2))
    assert list(found.values()) == [1, 1]
    assert all("source=" in name for name in found)


def test_new_weights_under_an_old_name_get_a_table_of_their_own(run, tmp_path):
    paths = [run(make_toy_victim(tmp_path / "agent", seed), seed=seed).path for seed in (0, 1)]
    first, second = tables(Results(paths))
    assert first.title.startswith("agent, weights ")
    assert first.title != second.title
    assert first.section.victim != second.section.victim


def test_settings_are_compared_across_studies_and_recordings(toy, run, tmp_path):
    study = play_here(tmp_path / "study", victims=toy, attacks="noise", defences="jpeg", seeds=1)
    loose = [
        run(toy, seed=1, defence="jpeg"),
        run(toy, seed=2, defence="jpeg", set={"defence.quality": 9}),
        run(toy, seed=3, defence="jpeg", until=20),
    ]
    assert list(sizes(study, *loose).items())[2:] == [
        ("noise + jpeg, defence.quality=75", 2),
        ("noise + jpeg, defence.quality=9", 1),
        ("noise + jpeg, until=20, defence.quality=75", 1),
    ]


def test_a_study_splits_on_its_renderer_and_names_what_else_differs(toy, tmp_path):
    study = play_here(tmp_path / "study", victims=toy, attacks="noise", seeds=2)
    later = [job["key"] for job in json.loads((study / "plan.json").read_text())["jobs"][2:]]

    def pretend(**facts):
        for path in (study / "episodes" / f"{key}.json" for key in later):
            stored = json.loads(path.read_text())
            path.write_text(json.dumps(stored | {"provenance": stored["provenance"] | facts}))

    pretend(device="GPU")
    assert sizes(study) == {"natural": 2, "noise": 2}
    assert "differ in device (CPU, GPU)" in " ".join(table(study).cautions)
    pretend(renderer="crafter")
    assert list(sizes(study).values()) == [1, 1, 1, 1]
    assert "noise, renderer=numpy" in " ".join(sizes(study))


def test_fits_are_pooled_as_units_and_a_single_one_is_noted(toy, tmp_path):
    keys = {"victims": toy, "attacks": "uap", "seeds": 2, "keep": "none"}
    small = {"frames": 4, "updates": 1, "batch": 2}
    one = table(play_here(tmp_path / "one", set=small, **keys))
    several = table(play_here(tmp_path / "two", set=small | {"fit_seed": [0, 1]}, **keys))
    assert "One fit served every seed of uap" in " ".join(one.cautions)
    assert "One fit" not in " ".join(several.cautions)
    episodes = several.rows[1].cell.episodes
    assert len({each.description.provenance["fit"] for each in episodes}) == 2
    assert several.rows[1].heads[2] == "4"
    assert several.rows[1].estimates["p"].mean >= 0.5


def test_namesakes_keep_as_much_of_their_paths_as_tells_them_apart(tmp_path):
    for seed, name in enumerate("ab"):
        make_toy_victim(tmp_path / name / "ckpt", seed)
        write_plugin(tmp_path / name, BRIGHTEN.format(seed + 1), name="attack.py")
    victims, attacks = ([str(tmp_path / x / y) for x in "ab"] for y in ("ckpt", "attack.py"))
    study = play_here(tmp_path / "study", victims=victims, attacks=attacks, seeds=1, steps=10)
    found = tables(Results([study]))
    assert [each.title for each in found] == ["a/ckpt", "b/ckpt"]
    export("returns", study, out=tmp_path / "a.png", data=tmp_path / "a.csv")
    data = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    assert [row["method"] for row in data] == 2 * ["natural", "a/attack", "b/attack"]


@given(st.sets(st.from_regex(r"(/[ab]){1,4}(\.py)?|[ab]", fullmatch=True), min_size=1))
def test_short_names_are_as_many_as_the_long_ones(names):
    assert len(set(tell_apart(names).values())) == len(names)

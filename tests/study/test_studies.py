"""Studies, played by real worker processes."""

import csv
import shutil
import subprocess
import sys
import time

import psutil
import pytest
from helpers import assert_same_episode, civa, make_toy_victim, play_here, write_plugin

from civa_engine import CivaError, Recording, Results, evaluate
from civa_engine.analysis.tables import tables
from civa_engine.recording.study_folder import StudyFolder
from civa_engine.study.plan import plan_jobs
from civa_engine.study.run import forecast, run_study
from civa_engine.study.spec import Study, presets

QUICK = {"iterations": 1, "probes": 8}


def rows(folder):
    found = csv.DictReader((folder / "episodes.csv").read_text().splitlines())
    return [{name: x for name, x in row.items() if name != "attack_ms"} for row in found]


@pytest.fixture(scope="module")
def keys(toy):
    return {"victims": toy, "attacks": ["civa"], "set": QUICK | {"rank": [2, 4]}, "seeds": 3}


@pytest.fixture(scope="module")
def played(keys, tmp_path_factory):
    evaluate(out=(folder := tmp_path_factory.mktemp("studies") / "local"), **keys)
    return folder


def test_it_adds_natural_episodes_and_controls_and_plays_what_run_plays(played, toy, run):
    found = rows(played)
    assert [(row["attack"], row["rank"]) for row in found if row["seed"] == "1"] == [
        *[("none", ""), ("civa", "2"), ("civa", "4")],
        *[("noise", ""), ("sign-noise", ""), ("fixed-noise", "")],
    ]
    (row,) = (row for row in found if (row["seed"], row["rank"]) == ("2", "4"))
    with Recording(played / row["recording"]) as recording:
        assert_same_episode(recording, run(toy, "civa", seed=2, set=QUICK | {"rank": 4}))


def test_a_pinned_worker_plays_a_bundled_victim_bit_for_bit_as_run_does(tmp_path, monkeypatch):
    monkeypatch.delenv("PJRT_NPROC")  # So that the command computes on every core.
    flags = ("--victim", "pong", "--onset", 10, "--steps", 60)
    assert civa("run", *flags, "--out", tmp_path / "run.h5").returncode == 0
    results = evaluate(
        out=tmp_path / "study", victims="pong", seeds=1, controls=False, onset=10, steps=60
    )
    with Recording(results.episodes[1].recording) as pinned, Recording(tmp_path / "run.h5") as free:
        assert_same_episode(pinned, free)


def test_a_moved_study_with_no_recordings_reports_and_resumes(played, keys, tmp_path):
    folder = shutil.copytree(
        played, tmp_path / "moved", ignore=shutil.ignore_patterns("recordings")
    )
    lost, damaged, *kept = sorted(folder.glob("episodes/*.json"))
    lost.unlink()
    damaged.write_text("{")
    assert "2 episodes are missing" in civa("report", folder).stdout
    assert forecast(Study.read(None, keys), StudyFolder(folder), 1)[:2] == (18, 2)
    times = [path.stat().st_mtime_ns for path in kept]
    evaluate(out=folder, **keys)
    assert [path.stat().st_mtime_ns for path in kept] == times
    assert [row["return"] for row in rows(folder)] == [row["return"] for row in rows(played)]


def test_changed_settings_never_meet_old_results(played, keys, tmp_path):
    folder = shutil.copytree(played, tmp_path / "copy")
    other = keys | {"attacks": [], "set": {}, "controls": False}
    with pytest.raises(CivaError, match="15 episodes with other settings"):
        evaluate(out=folder, **other)
    assert len(evaluate(out=folder, force=True, **other).episodes) == 3


def test_shards_share_a_folder_and_a_killed_one_resumes(played, toy, tmp_path):
    flags = [
        "--victim",
        toy,
        "--set",
        "iterations=1",
        "--set",
        "probes=8",
        "--set",
        "rank=2,4",
        "--seeds",
        3,
    ]
    command = [
        sys.executable,
        "-m",
        "civa_app",
        "evaluate",
        *map(str, flags),
        "--out",
        tmp_path,
        "--workers",
        "1",
    ]
    with subprocess.Popen([*command, "--shard", "0/2"]) as killed:
        while not list(tmp_path.glob("episodes/*.json")):
            assert killed.poll() is None
            time.sleep(0.02)
        workers = psutil.Process(killed.pid).children()
        killed.kill()
    assert all(
        worker.status() == psutil.STATUS_ZOMBIE for worker in psutil.wait_procs(workers, 5)[1]
    )
    shards = [subprocess.Popen([*command, "--shard", shard]) for shard in ("0/2", "1/2")]
    assert [shard.wait() for shard in shards] == [0, 0]
    civa("report", tmp_path)
    assert rows(tmp_path) == rows(played)


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_episodes(played, keys, tmp_path):
    from distributed import LocalCluster

    from civa_engine.figures.report import write_report

    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        stopped = []

        def stop_one_halfway(label, done, total):
            if label == "Playing" and done == total // 2:
                nanny = cluster.workers[0]
                stopped.append(nanny.pid)
                cluster.sync(nanny.kill)

        study = Study.read(None, keys)
        run_study(
            study,
            StudyFolder(tmp_path),
            scheduler=cluster.scheduler_address,
            progress=stop_one_halfway,
        )
        assert not psutil.pid_exists(stopped[0])
    write_report(tmp_path)
    assert rows(tmp_path) == rows(played)


def test_a_failed_episode_and_a_dead_worker_are_reported_and_the_rest_go_on(toy, tmp_path):
    raises = write_plugin(
        tmp_path, "def perturb(self, scene, state):\n    raise KeyError(7)\n", name="raises.py"
    )
    dies = write_plugin(
        tmp_path,
        "def perturb(self, scene, state):\n    __import__('os')._exit(1)\n",
        name="dies.py",
    )
    results = evaluate(
        out=tmp_path / "study",
        victims=toy,
        attacks=[raises, dies, "noise"],
        seeds=1,
        controls=False,
        workers=1,
        keep="none",
    )
    assert [episode.labels["attack"] for episode in results.episodes] == ["none", "noise"]
    assert "KeyError: 7 (raises.py, line 6)" in results.missing[0][1]
    assert "worker died" in results.missing[1][1]
    assert "2 episodes are missing" in (tmp_path / "study" / "report.html").read_text()


def test_groups_defences_and_detectors_reach_the_tables(toy, tmp_path, monkeypatch):
    monkeypatch.setattr("civa_engine.episode.setup._CALIBRATION_STEPS", 200)
    groups = {"agent": [toy, make_toy_victim(tmp_path / "other", seed=1)]}
    keys = {
        "groups": groups,
        "attacks": "sign-noise",
        "eps": 255,
        "defences": "bit-depth",
        "detect": True,
        "controls": False,
        "seeds": 2,
    }
    attacks, detectors = tables(Results([play_here(tmp_path / "study", **keys)]))
    assert [row.heads for row in attacks.rows] == [
        ("natural", "", "4"),
        ("natural + bit-depth", "", "4"),
        ("sign-noise + bit-depth", "255", "4"),
    ]
    assert detectors.rows[1].heads[2] == "reconstruction"
    assert detectors.rows[1].estimates["auroc"].mean != pytest.approx(0.5, abs=0.1)


def test_detectors_find_their_natural_episodes_beside_a_grid_that_has_none(toy, tmp_path):
    (tmp_path / "study.toml").write_text("[[grid]]\neps = 4\n[[grid]]\ndetect = true\n")
    keys = {"victims": toy, "attacks": "noise", "seeds": 2, "controls": False, "workers": 1}
    _, detectors = tables(evaluate(tmp_path / "study.toml", out=tmp_path / "study", **keys))
    assert [row.estimates["auroc"].n for row in detectors.rows] == [2, 2, 2]


@pytest.mark.parametrize("name", presets())
def test_every_preset_plans(name):
    assert len(plan_jobs(Study.read(name, {"seeds": 1}))) >= 4


@pytest.mark.parametrize(
    "encode", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_a_study_file_reads_the_same_from_any_editor(tmp_path, encode):
    plugin = write_plugin(tmp_path, "pass\n")
    text = '# café\nVictims = "Pong"\nfirst-seed = 4\neps = ["8/255", 24]\n'
    text += '[[grid]]\nattacks = "mine.py"\nset = {defence.bits = 3}\n'
    (tmp_path / "study.toml").write_bytes(encode(text))
    study = Study.read(tmp_path / "study.toml", {"seeds": 2})
    (grid,) = study.grids
    assert (study.first_seed, study.seeds, grid.victims, grid.eps) == (4, 2, ["Pong"], [8, 24])
    assert (grid.attacks, grid.set) == ([plugin], {"defence.bits": [3]})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"seeds = ", "not valid TOML"),
        ("seeds = 2".encode("utf-16"), "UTF-8"),
        (b"# nothing", "is empty"),
        (b"victims = ''", "at least 1 character"),
        (b"atacks = 1", "Did you mean 'attacks'"),
        (b"eps = 0.094", "nearest is 24"),
        (b"set = {rnak = 3}", "Did you mean 'rank'"),
        (b"seeds = 100000\neps = [1,2,3,4,5,6,7,8,9,10,11]", "Split it"),
    ],
)
def test_a_bad_study_file_is_named(tmp_path, content, message):
    (tmp_path / "study.toml").write_bytes(content)
    with pytest.raises(CivaError, match=message):
        plan_jobs(Study.read(tmp_path / "study.toml"))

"""The command line, each time in a process of its own."""

import ast
import inspect
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from helpers import assert_same_episode, civa, command, python, sample, write_plugin
from PIL import Image

import civa_engine
from civa_engine import CivaError, Recording

NO_DISPLAY = {
    name: x
    for name, x in os.environ.items()
    if name not in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
}


def test_with_no_display_plain_civa_says_so_and_records_the_default_episode(tmp_path):
    result = civa(env=NO_DISPLAY | {"CIVA_RECORDINGS": str(tmp_path)})
    assert "no display" in result.stderr
    assert "Traceback" not in result.stderr  # As an OpenGL context left open prints at exit.
    printed = dict(line.split(None, 1) for line in result.stdout.splitlines())
    (measured,) = json.loads(civa("metrics", *tmp_path.iterdir(), "--json").stdout)
    assert (
        measured["victim"],
        measured["attack"],
        measured["attacked_steps"],
        measured["gradients"],
    ) == ("walker", "civa", 400, 8)
    assert float(printed["return"]) == pytest.approx(measured["return"], rel=1e-3)
    assert measured["temp_abs"] < 0.61 < measured["action_kl"]


def test_a_copied_command_reproduces_a_branch(toy, run, tmp_path):
    from civa_engine import branch
    from civa_engine.recording.commands import reproduce

    original = run(
        toy, "critic-pgd", seed=3, defence="bit-depth", set={"iterations": 1, "defence.bits": 3}
    )
    with branch(original, 20, eps=5, until=30, out=tmp_path / "branch.h5") as changed:
        line = reproduce([changed], 7).replace("civa ", f"{sys.executable} -m civa_app ")
        subprocess.run(
            f"{line} --screenshot shot.png", shell=True, cwd=tmp_path, check=True, env=NO_DISPLAY
        )
        with Recording(next(tmp_path.glob("*-a1.h5"))) as again:
            assert_same_episode(changed, again)
    assert (tmp_path / "shot.png").stat().st_size > 20_000
    with Image.open(tmp_path / "shot.png") as shot:
        assert shot.size == (1440, 860)


def test_lists_are_json_and_nothing_else():
    victims, attacks, findings = (
        json.loads(civa(name, "--json").stdout) for name in ("victims", "attacks", "doctor")
    )
    assert [each["name"] for each in victims] == [
        name + kind
        for name in ("crafter", "pong", "walker")
        for kind in ("", "-guided", "-hardened")
    ]
    assert len(attacks) == 20
    assert [each["name"] for each in findings if not each["ok"] and each["name"] != "display"] == []


def test_a_folder_named_like_a_bundled_victim_disturbs_no_list(toy, tmp_path, monkeypatch, capsys):
    shutil.copytree(toy, tmp_path / "pong-hardened")
    monkeypatch.chdir(tmp_path)
    command("victims")
    assert "toy_catch" not in capsys.readouterr().out


def test_fit_and_check_report():
    assert "held_out_energy" in civa("fit", "--victim", "crafter").stdout
    assert "own_record" in civa("check", "crafter", "--episodes", 1).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--eps", "0.094"], "nearest is 24"),
        (["run", "--set", "rho"], "NAME=VALUE"),
        (["run", "--out", sample("pong")], "--force"),
        (["metrics", __file__], "not an HDF5 recording"),
        (["view", sample("pong")], "no display"),
        (["report", "."], "not a study"),
        (["evaluate", "papr", "--out", "x"], "Did you mean 'paper'"),
        (["train", "atari_pnog", "--out", "x"], "Did you mean 'pong'"),
        (["export", "steps", sample("pong"), "--out", f"{__file__}/x.csv"], "test_command_line.py"),
    ],
)
def test_a_mistake_exits_with_2_and_one_message(arguments, message, tmp_path):
    result = civa(*arguments, env=NO_DISPLAY, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_display_that_does_not_answer_is_named_before_qt_can_abort():
    result = civa("view", sample("pong"), env=NO_DISPLAY | {"DISPLAY": "no-such-display"})
    assert result.returncode == 2
    assert "no display at no-such-display" in result.stderr


def test_ctrl_c_leaves_a_recording_that_could_be_followed_meanwhile(tmp_path):
    # A test run in the background ignores Ctrl-C, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    path = tmp_path / "a.h5"
    command = [
        sys.executable,
        "-m",
        "civa_app",
        "run",
        "--victim",
        "pong",
        "--attack",
        "noise",
        "--out",
        path,
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not path.exists():
            assert process.poll() is None
            time.sleep(0.05)
        with Recording(path) as growing:
            while growing.steps < 300:
                growing.refresh()
                assert len(growing["reward"]) == growing.steps
            process.send_signal(signal.SIGINT)
            assert "Stopped" in process.communicate()[1]
            growing.refresh()
            assert (process.returncode, growing.ended) == (130, "stopped")
            with pytest.raises(CivaError, match="outside"):
                growing.row("reward", growing.steps)
    assert list(tmp_path.iterdir()) == [path]


def test_running_out_of_memory_is_said_plainly_and_keeps_the_steps_so_far(toy, tmp_path):
    greedy = write_plugin(tmp_path, "def perturb(self, scene, state):\n    np.ones(2**58)")
    path = tmp_path / "mes résultats" / "a b.h5"
    result = civa("run", "--victim", toy, "--attack", greedy, "--out", path)
    assert result.returncode == 2
    assert result.stderr.splitlines()[-1].startswith("civa: Out of memory")
    with Recording(path) as recording:
        assert (recording.steps, recording.ended) == (8, "error")


def test_a_damaged_compiled_program_is_rebuilt_in_silence(tmp_path):
    def double():
        code = """
        from civa_engine.base.runtime import prepare_jax
        prepare_jax()
        import jax
        def double(x): return 2 * x
        print(jax.jit(double)(21))
        """
        pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
        return python(code, env=os.environ | {"CIVA_CACHE": str(tmp_path)}, **pipes).communicate()

    double()
    (entry,) = tmp_path.glob("compiled/jit_double-*")
    entry.write_bytes(entry.read_bytes()[:100])
    assert double() == ("42\n", "")
    assert entry.stat().st_size > 100


@pytest.mark.skipif(not os.environ.get("DISPLAY"), reason="needs a display")
def test_plain_civa_opens_the_window_and_a_signal_leaves_a_recording_and_no_process(tmp_path):
    environment = os.environ | {"CIVA_RECORDINGS": str(tmp_path)}
    with psutil.Popen([sys.executable, "-m", "civa_app"], env=environment) as window:
        while not (files := list(tmp_path.glob("[!.]*.h5"))):
            assert window.poll() is None
            time.sleep(0.05)
        workers = window.children()
        window.terminate()
        assert window.wait(30) == 0
    assert all(left.status() == psutil.STATUS_ZOMBIE for left in psutil.wait_procs(workers, 5)[1])
    with Recording(files[0]) as recording:
        assert (recording.settings.victim, recording.ended) == ("walker", "stopped")


def test_viewing_and_exporting_import_neither_jax_nor_a_simulator(tmp_path):
    code = """
    from civa_app.cli import app
    file, folder = sys.argv[1:]
    app(["view", file, "--screenshot", f"{folder}/a.png"], standalone_mode=False)
    app(["metrics", file], standalone_mode=False)
    app(["export", "frames", file, "--out", f"{folder}/a.pdf"], standalone_mode=False)
    sys.exit(" ".join({"jax", "mujoco", "ale_py", "crafter"} & set(sys.modules)) or 0)
    """
    assert python(code, sample("walker"), tmp_path, env=NO_DISPLAY).wait() == 0
    assert {path.name for path in tmp_path.iterdir()} == {"a.png", "a.pdf", "a.pdf.txt"}


def test_the_public_names_are_the_ones_that_an_editor_sees_and_say_what_they_take():
    source = ast.parse(Path(civa_engine.__file__).read_text())
    imported = [x for x in ast.walk(source) if isinstance(x, ast.ImportFrom) and "civa" in x.module]
    homes = {name.name: x.module for x in imported for name in x.names}
    assert homes == {name: getattr(civa_engine, name).__module__ for name in civa_engine.__all__}
    for function in filter(inspect.isfunction, (getattr(civa_engine, name) for name in homes)):
        assert all(
            f"{name}: " in function.__doc__ for name in inspect.signature(function).parameters
        )

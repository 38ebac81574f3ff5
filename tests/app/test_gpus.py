"""What can be checked of the GPU path with no GPU."""

import os
import shutil
import subprocess
from types import SimpleNamespace

import h5py
import pytest
from helpers import ROOT, python

from civa_app.gpu_check import compare
from civa_engine import CivaError, Recording
from civa_engine.base import gpus
from civa_engine.games import renderer


def write_program(folder, name, script):
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


TWO_GPUS = "echo 'GPU 0: A (UUID: GPU-a)'; echo '  MIG 1g'; echo 'GPU 1: B (UUID: GPU-b)'"


@pytest.mark.parametrize(
    ("variables", "usable"),
    [
        ({}, ["0", "1"]),
        ({"CUDA_VISIBLE_DEVICES": "1"}, ["1"]),
        ({"CUDA_VISIBLE_DEVICES": "GPU-b, GPU-a"}, ["GPU-b", "GPU-a"]),
        ({"CUDA_VISIBLE_DEVICES": ""}, []),
        ({"CUDA_VISIBLE_DEVICES": "-1"}, []),
        ({"JAX_PLATFORMS": "cpu"}, []),
    ],
)
def test_gpus_are_counted_by_the_driver(variables, usable, tmp_path, monkeypatch):
    write_program(tmp_path, "nvidia-smi", TWO_GPUS)
    monkeypatch.setattr(os, "environ", {"PATH": str(tmp_path), **variables})
    monkeypatch.setattr(gpus, "entry_points", lambda group: [SimpleNamespace(name="xla_cuda12")])
    assert gpus.usable_gpus() == usable
    monkeypatch.setattr(gpus, "entry_points", lambda group: [])
    assert gpus.usable_gpus() == []


def test_a_worker_draws_on_the_gpu_that_it_computes_on(monkeypatch):
    monkeypatch.setattr(os, "environ", {"CUDA_VISIBLE_DEVICES": "3"})
    monkeypatch.setattr(renderer, "draws", lambda backend: True)
    renderer.choose_renderer()
    assert os.environ["MUJOCO_EGL_DEVICE_ID"] == "3"


def test_a_plugin_that_starts_jax_finds_the_flags_set(tmp_path):
    (tmp_path / "early.py").write_text("import os\nprint(os.environ['XLA_FLAGS'])\n")
    code = "from civa_engine.attacks import ATTACKS; ATTACKS.find(sys.argv[1])"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    child = python(code, tmp_path / "early.py", env=os.environ | {"XLA_FLAGS": ""}, **pipes)
    assert "deterministic_ops=true" in child.communicate()[0]


def test_a_checkout_that_was_set_up_without_a_gpu_adds_cuda_where_it_meets_one(tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    for name in ("pyproject.toml", "constraints.txt"):
        (tmp_path / name).touch()
    shutil.copy(ROOT / ".python-version", tmp_path)
    (programs := tmp_path / ".venv" / "bin").mkdir(parents=True)
    for name in ("pip", "apt-get", f"python{(ROOT / '.python-version').read_text().strip()}"):
        write_program(programs, name, "true")
    write_program(programs, "python", 'echo "$@" >>installed')

    def installs(nvidia_smi):
        write_program(programs, "nvidia-smi", nvidia_smi)
        (tmp_path / "installed").write_text("")
        path = f"{programs}:{os.environ['PATH']}"
        subprocess.run(
            [tmp_path / "scripts" / "setup"], env=os.environ | {"PATH": path}, check=True
        )
        return [
            x.split()[-1] for x in (tmp_path / "installed").read_text().splitlines() if " -e " in x
        ]

    nodes = ("false", "false", TWO_GPUS, TWO_GPUS, "false")
    assert list(map(installs, nodes)) == [["."], [], [".[cuda]"], [], []]


def test_the_doctor_notices_each_way_in_which_a_gpu_can_be_wrong(toy, run, tmp_path):
    good = run(toy, "critic-pgd", onset=4, steps=8)
    assert "A seed repeats" in compare(good, good, good)

    def spoiled(name, change):
        path = shutil.copy(good.path, tmp_path / f"{name.replace('/', '-')}.h5")
        with h5py.File(path, "r+") as file:
            file[name][:] = change(file[name][:])
        return Recording(path)

    with (
        spoiled("attacked/value", lambda x: x * 1.000001) as bad,
        pytest.raises(CivaError, match="two episodes"),
    ):
        compare(good, bad, good)
    with (
        spoiled("clean/logits", lambda x: x * 1.01) as bad,
        pytest.raises(CivaError, match="from the CPU's"),
    ):
        compare(bad, bad, good)
    with (
        spoiled("attacked/frame", lambda x: 255 - x) as bad,
        pytest.raises(CivaError, match="agrees"),
    ):
        compare(bad, bad, good)

"""Checks of the machine, each with its remedy."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from civa_app.display import QT_PACKAGES, display_problem, library_problem
from civa_app.gpu_check import check_gpu
from civa_engine.base.errors import CivaError
from civa_engine.base.gpus import installed_gpus, usable_gpus
from civa_engine.base.places import bundled_victims, cache_folder, recordings_folder
from civa_engine.base.runtime import device_name
from civa_engine.games import game_config, make_game
from civa_engine.games.renderer import choose_renderer

_REINSTALL = "Delete .venv and run scripts/civa again, or reinstall the package."


class Finding(NamedTuple):
    name: str
    ok: bool
    detail: str
    remedy: str = ""


def diagnose() -> Iterator[Finding]:
    checks: list[tuple[str, Callable[[], str], str]] = [
        (
            "display",
            partial(_absent, display_problem),
            "Only the window needs one: use a desktop or `ssh -X`.",
        ),
        ("qt", partial(_absent, library_problem), f"Install: {QT_PACKAGES}"),
        ("renderer", _renderer, "Unset MUJOCO_GL, or install: libegl1 libgl1-mesa-dri libosmesa6"),
        ("device", _device, "With driver 580 or later, run: scripts/setup cuda"),
        ("dmc", partial(_plays, "dmc_walker_walk"), ""),
        ("roms", partial(_plays, "atari_pong"), _REINSTALL),
        ("crafter", partial(_plays, "crafter_reward"), _REINSTALL),
        ("victims", _victims, _REINSTALL),
        (
            "recordings",
            partial(_writable, recordings_folder()),
            "Set CIVA_RECORDINGS to a folder with room.",
        ),
        ("cache", partial(_writable, cache_folder()), "Set CIVA_CACHE to a folder with room."),
    ]
    if usable_gpus():
        checks.append(
            ("gpu", check_gpu, "Unset XLA_FLAGS, or set JAX_PLATFORMS=cpu to use the CPU.")
        )
    for name, check, remedy in checks:
        try:
            yield Finding(name, True, check())
        except Exception as error:
            yield Finding(name, False, str(error), remedy)


def _absent(problem: Callable[[], str | None]) -> str:
    if found := problem():
        raise CivaError(found)
    return "Ready."


def _renderer() -> str:
    return f"MuJoCo draws with {choose_renderer()}."


def _device() -> str:
    device = device_name()
    if device == "CPU" and (gpus := installed_gpus()):
        raise CivaError(f"JAX uses the CPU, though there is a {gpus[0]}.")
    return f"JAX uses the {device}."


def _plays(task: str) -> str:
    with closing(make_game(game_config(task))) as game:
        return f"{task} loads, with {len(game.actions)} actions."


def _victims() -> str:
    if not (names := list(bundled_victims())):
        raise CivaError("No bundled victim was found.")
    return f"{', '.join(names)}."


def _writable(folder: Path) -> str:
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
    if (free := shutil.disk_usage(folder).free / 1e9) < 1:
        raise CivaError(f"{folder} has only {free:.1f} GB free.")
    return f"{folder}, {free:.0f} GB free."

"""Choosing MuJoCo's OpenGL backend, which it reads once, at import."""

import os
import subprocess
import sys

from civa_engine.base.errors import CivaError

_TRIAL = """
import mujoco
with mujoco.Renderer(model := mujoco.MjModel.from_xml_string("<mujoco/>"), 8, 8) as renderer:
    renderer.update_scene(mujoco.MjData(model))
    renderer.render()
"""
_TRIED = "CIVA_TRIED_MUJOCO_GL"
"""Spares later games, and workers, the trial."""


def choose_renderer() -> str:
    """Set `MUJOCO_GL` to a backend that draws with no display, unless the user has set it."""
    # At 64x64, Mesa's software rasteriser spends longer waking its threads than drawing.
    os.environ.setdefault("LP_NUM_THREADS", "0")
    # EGL does not follow CUDA's choice of a GPU, so every worker would draw on the first.
    if (gpu := os.environ.get("CUDA_VISIBLE_DEVICES", "").partition(",")[0]).isdigit():
        os.environ.setdefault("MUJOCO_EGL_DEVICE_ID", gpu)
    if not (backend := os.environ.get("MUJOCO_GL")):
        backend = _first_that_draws() if sys.platform == "linux" else "glfw"
    elif backend != os.environ.get(_TRIED) and not draws(backend):
        raise CivaError(
            f"MuJoCo cannot draw with MUJOCO_GL={backend}. Unset that variable, and CIVA finds a "
            "renderer that works."
        )
    os.environ.update({"MUJOCO_GL": backend, _TRIED: backend})
    return backend


def draws(backend: str) -> bool:
    """Try a real render in a child process, since a failed one spoils the process for good."""
    environment = {**os.environ, "MUJOCO_GL": backend}
    trial = subprocess.run([sys.executable, "-c", _TRIAL], env=environment, capture_output=True)
    return trial.returncode == 0


def _first_that_draws() -> str:
    for backend in ("egl", "osmesa"):
        if draws(backend):
            return backend
    raise CivaError(
        "MuJoCo cannot draw with EGL or OSMesa. On Debian or Ubuntu, run: "
        "sudo apt-get install libegl1 libgl1-mesa-dri libosmesa6"
    )

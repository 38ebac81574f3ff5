"""Finding NVIDIA GPUs without opening them, which would hold memory on each."""

import os
import shutil
import subprocess
from importlib.metadata import entry_points


def installed_gpus() -> list[str]:
    """Return the driver's line for each, such as `GPU 0: NVIDIA H100`."""
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
    return [line.partition(" (")[0] for line in listing.splitlines() if line.startswith("GPU")]


def usable_gpus() -> list[str]:
    """Return those that a new process's JAX would use, as `CUDA_VISIBLE_DEVICES` names them."""
    has_cuda = any("cuda" in plugin.name for plugin in entry_points(group="jax_plugins"))
    if not has_cuda or os.environ.get("JAX_PLATFORMS", "").startswith("cpu"):
        return []
    numbers = list(map(str, range(len(installed_gpus()))))
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(numbers)) if numbers else ""
    return [gpu for gpu in map(str.strip, visible.split(",")) if gpu and not gpu.startswith("-")]

"""Does this machine's GPU play as a CPU does, and the same way twice?"""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from civa_app.bench.children import call, civa
from civa_engine.base.errors import CivaError
from civa_engine.recording.reader import Recording

_SIZE, _ONSET, _STEPS = "size12m", 4, 40
_TOLERANCE = 1e-3
"""Of the largest output. Rounding stays far below it, and half precision does not."""
_LEAST_AGREEMENT = 0.9
"""The share of pixels at which the two devices' gradients must have the same sign."""


def check_gpu() -> str:
    """Attack random weights of an official shape, in processes that each compile for themselves."""
    with tempfile.TemporaryDirectory(prefix="civa-") as scratch, ThreadPoolExecutor(1) as beside:
        folder = Path(scratch)
        call(folder, "checkpoints", "write", folder / "victim", _SIZE)
        reference = beside.submit(_play, folder, "cpu", _ONSET + 1, JAX_PLATFORMS="cpu")
        paths = _play(folder, "first", _STEPS), _play(folder, "second", _STEPS), reference.result()
        with Recording(paths[0]) as first, Recording(paths[1]) as again, Recording(paths[2]) as cpu:
            return compare(first, again, cpu)


def _play(folder: Path, name: str, steps: int, **environment: str) -> Path:
    path = folder / f"{name}.h5"
    attack = ("--attack", "critic-pgd", "--onset", _ONSET, "--steps", steps)
    environment["CIVA_CACHE"] = str(folder / name)
    civa(folder, "run", "--victim", folder / "victim", *attack, "--out", path, **environment)
    return path


def compare(first: Recording, again: Recording, cpu: Recording) -> str:
    """`cpu` may end with the first attacked step, after which rounding may part the episodes."""
    for name in ("attacked/frame", "attacked/logits", "attacked/value"):
        if not np.array_equal(first[name], again[name]):
            raise CivaError(f"One seed gave two episodes, which differ in {name}.")
    onset, apart = int(cpu["active"].argmax()), 0.0
    for name in ("clean/logits", "clean/bin_index"):
        ours, true = first[name][: onset + 1], cpu[name][: onset + 1]
        apart = max(apart, np.abs(ours - true).max() / max(np.abs(true).max(), 1e-9))
    if not apart <= _TOLERANCE:
        raise CivaError(f"The victim's outputs are {apart:.1e} from the CPU's.")
    agreement = np.mean(first.delta(onset) * cpu.delta(onset).astype(int) >= 0)
    if agreement < _LEAST_AGREEMENT:
        raise CivaError(f"The attack agrees with the CPU's at only {agreement:.0%} of the pixels.")
    step = 1000 * np.median(first["step_seconds"][onset:])
    return (
        f"A seed repeats, outputs are within {apart:.0e} of the CPU's, and the attack agrees at "
        f"{agreement:.0%} of the pixels. An attacked step of {_SIZE} takes {step:.1f} ms."
    )

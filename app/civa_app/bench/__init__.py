"""`civa bench`: every speed target, measured in one run.

Each part runs in a process of its own, so that start-up, memory and cores are its own too.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from civa_engine.errors import CivaError, choose
from civa_engine.places import bundled_victims
from civa_engine.processes import usable_cores
from civa_engine.progress import Progress


class Row(NamedTuple):
    work: str
    measured: float
    unit: str
    target: str
    met: bool
    detail: str = ""


def _at_least(work: str, measured: float, unit: str, target: float, detail: str = "") -> Row:
    return Row(work, round(measured, 2), unit, f">= {target:g}", measured >= target, detail)


def _at_most(work: str, measured: float, unit: str, target: float, detail: str = "") -> Row:
    return Row(work, round(measured, 2), unit, f"<= {target:g}", measured <= target, detail)


def _python(folder: Path, *arguments: Any) -> tuple[str, float]:
    """Return a fresh process's output and how long it took."""
    began, environment = (
        time.perf_counter(),
        os.environ | {"CIVA_RECORDINGS": str(folder), "OPENBLAS_NUM_THREADS": "1"},
    )
    result = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, env=environment
    )
    if result.returncode:
        raise CivaError(f"The benchmark failed: {result.stderr.strip()[-600:]}")
    return result.stdout, time.perf_counter() - began


def _civa(folder: Path, *arguments: Any) -> float:
    return _python(folder, "-m", "civa_app", *arguments)[1]


def _part(folder: Path, module: str, function: str, *arguments: Any) -> Any:
    code = f"import json, sys, {__name__}.{module} as part; print(json.dumps(part.{function}(*sys.argv[1:])))"
    return json.loads(_python(folder, "-c", code, *arguments)[0].splitlines()[-1])


def _steps(folder: Path) -> Iterator[Row]:
    for size, wanted in (("size12m", 2), ("size200m", 3)):
        _part(folder, "engine", "write_run_folder", folder / size, size)
        ours = _part(folder, "engine", "attacked_step", folder / size)
        plain = _part(folder, "peers", "plain_jax", folder / size)
        work, detail = f"Attacked step, {size}, {ours['device']}", f"{ours['ms']:.1f} ms against"
        yield _at_least(work, plain / ours["ms"], "x plain JAX", wanted, f"{detail} {plain:.1f}")
        if torch := _part(folder, "peers", "pytorch", folder / size):
            yield _at_least(
                work,
                torch["ms"] / ours["ms"],
                "x PyTorch",
                1,
                f"{detail} {torch['ms']:.1f} ({torch['type']})",
            )
    yield _at_most("Peak memory, 2 GB checkpoint", ours["peak_gb"], "GB", 3.5)


def _probes(folder: Path) -> Iterator[Row]:
    for victim in bundled_victims():
        probes, steps = _part(folder, "engine", "probe_rates", victim)
        yield _at_least(
            f"Stage A, {victim}",
            probes / steps,
            "x attacked steps/s",
            1.5,
            f"{probes:.0f} probes/s against {steps:.0f}",
        )


def _live(folder: Path) -> Iterator[Row]:
    for victim in bundled_victims():
        # A first launch, which fills the cache of compiled programs.
        _civa(folder, "run", "--victim", victim, "--onset", 0, "--steps", 2)
        found = _part(folder, "launch", "live", victim, time.time())
        yield _at_least(
            f"Live CIVA, {victim}",
            found["rate"],
            "steps/s",
            found["own_pace"] if victim == "walker" else 100,
        )
        yield _at_most(f"Longest stall, {victim}", found["stall_ms"], "ms", 50)
        yield _at_most(f"Launch to attacked frame, {victim}", found["launch"], "s", 5)


def _study(folder: Path) -> Iterator[Row]:
    one, two = (
        _part(folder, "engine", "study", folder / f"study{cores}", cores) for cores in (1, 2)
    )
    detail = f"{two['rate']:.0f} steps/s against {one['rate']:.0f}, of {len(usable_cores())} cores"
    yield _at_least(
        "Study of 20 seeds, two cores", two["rate"] / one["rate"], "x one core", 1.7, detail
    )
    yield _at_most("Overhead of an episode in a study", one["overhead"], "s", 1)


def _recordings(folder: Path) -> Iterator[Row]:
    short, long = folder / "1000.h5", folder / "27000.h5"
    _part(folder, "window", "write_long_recording", short, 1000)
    growth = _part(folder, "window", "write_long_recording", long, 27_000)
    yield _at_most("Recorder's growth over 27,000 steps", growth, "MB", 20)
    yield _at_most("civa --help", min(_civa(folder, "--help") for _ in range(3)), "s", 0.3)
    yield _at_most("civa metrics, 1,000 steps", _civa(folder, "metrics", short), "s", 1.5)
    found = _part(folder, "window", "replay", time.time(), long)
    yield _at_most("civa view to first paint", found["paint"], "s", 2)
    yield _at_most("Open 27,000 steps", found["open"], "s", 1)
    yield _at_most(
        "Slowest of 100 seeks, painted",
        found["seek_ms"],
        "ms",
        33,
        f"median {found['median_ms']:.0f}",
    )
    yield _at_most("Viewer's memory", found["peak_mb"], "MB", 500)


def _growth(folder: Path) -> Iterator[Row]:
    """Each feature on some work and on ten times as much, which should take at most ten times as long."""

    def row(work: str, small: float, large: float) -> Row:
        return _at_most(
            f"{work}, tenfold", large / small, "x the time", 10, f"{small:.1f} s to {large:.1f} s"
        )

    files = [folder / f"{steps}.h5" for steps in (500, 5000)]
    for file in files:
        _part(folder, "window", "write_long_recording", file, file.stem)
    for kind, suffix in {
        "frames": "pdf",
        "logits": "pdf",
        "dynamics": "pdf",
        "steps": "csv",
        "video": "mp4",
    }.items():
        yield row(
            f"export {kind}",
            *(
                _civa(folder, "export", kind, file, "--out", file.with_suffix(f".{kind}.{suffix}"))
                for file in files
            ),
        )
    yield row(
        "Opening recordings",
        *(
            _part(folder, "window", "replay", time.time(), *[files[0]] * count)["open"]
            for count in (2, 20)
        ),
    )
    _civa(
        folder, "run", "--victim", "pong", "--steps", 1600, "--out", episode := folder / "pong.h5"
    )
    yield row(
        "branch",
        *(
            _civa(
                folder, "branch", episode, "--step", step, "--off", "--out", folder / f"b{step}.h5"
            )
            for step in (60, 600)
        ),
    )
    yield row(
        "fit", *(_part(folder, "engine", "fit_seconds", folder, probes) for probes in (200, 2000))
    )


PARTS: dict[str, Callable[[Path], Iterator[Row]]] = {
    "steps": _steps,
    "probes": _probes,
    "live": _live,
    "study": _study,
    "recordings": _recordings,
    "growth": _growth,
}


def measure(only: Sequence[str] | None, progress: Progress) -> Iterator[Row]:
    names = [choose("part of the benchmark", name, PARTS) for name in only or PARTS]
    for done, name in enumerate(names):
        progress(f"Timing {name}", done, len(names))
        with tempfile.TemporaryDirectory(prefix="civa-bench-") as folder:
            yield from PARTS[name](Path(folder))

"""The speed targets, each with the work that measures it."""

import time
from collections.abc import Generator, Iterator
from importlib.util import find_spec
from pathlib import Path

from civa_app.bench.children import Cost, call, civa
from civa_app.bench.rows import Row, at_least, at_most
from civa_engine.base.places import DEFAULT_VICTIMS
from civa_engine.base.processes import usable_cores


def steps(folder: Path) -> Iterator[Row]:
    yield from _against_peers(folder, "size12m", 2)
    cost = yield from _against_peers(folder, "size200m", 3)
    yield at_most("Peak memory, 2 GB checkpoint", cost.peak_mb / 1000, "GB", 3.5)


def ports(folder: Path) -> Iterator[Row]:
    for size in ("older-s", "older-xl"):
        yield from _against_peers(folder, size, 2)


def _against_peers(folder: Path, size: str, wanted: float) -> Generator[Row, None, Cost]:
    call(folder, "checkpoints", "write", victim := folder / size, size)
    cost = call(folder, "engine", "attacked_step", victim)
    ours, device = cost.answer
    peers = {"plain JAX": call(folder, "jax_peer", "attacked_step", victim).answer}
    if find_spec("torch"):
        times = call(folder, "torch_peer", "attacked_step", victim).answer
        peers |= {f"PyTorch in {kind}": ms for kind, ms in times.items()}
    for peer, ms in peers.items():
        detail = f"{ours:.1f} ms against {ms:.1f}"
        yield at_least(f"Attacked step, {size}, {device}", ms / ours, f"x {peer}", wanted, detail)
    return cost


def agents(folder: Path) -> Iterator[Row]:
    if find_spec("torch"):
        ours, plain = (call(folder, "torch_agent", who).answer for who in ("ours", "plain"))
        detail = f"{ours:.1f} ms against {plain:.1f}"
        yield at_most("Attacked step, a PyTorch agent", ours / plain, "x its own loop", 1.3, detail)


def probes(folder: Path) -> Iterator[Row]:
    for victim in DEFAULT_VICTIMS:
        probed, played = call(folder, "engine", "probe_rates", victim).answer
        detail = f"{probed:.0f} probes/s against {played:.0f}"
        yield at_least(f"Stage A, {victim}", probed / played, "x attacked steps/s", 1.5, detail)


def live(folder: Path) -> Iterator[Row]:
    for victim in DEFAULT_VICTIMS:
        # A first launch, which fills the cache of compiled programs.
        civa(folder, "run", "--victim", victim, "--onset", 0, "--steps", 2)
        found = call(folder, "launch", "live", victim, time.time()).answer
        wanted = found["own_pace"] if victim == "walker" else 100
        yield at_least(f"Live CIVA, {victim}", found["rate"], "steps/s", wanted)
        yield at_most(f"Longest stall, {victim}", found["stall_ms"], "ms", 50)
        yield at_most(f"Launch to attacked frame, {victim}", found["launch"], "s", 4)


def study(folder: Path) -> Iterator[Row]:
    one, two = (call(folder, "engine", "study", folder / str(n), n).answer for n in (1, 2))
    ratio = two["rate"] / one["rate"]
    detail = f"{two['rate']:.0f} steps/s against {one['rate']:.0f}, of {len(usable_cores())} cores"
    yield at_least("Study of 20 seeds, two cores", ratio, "x one core", 1.7, detail)
    yield at_most("Overhead of an episode in a study", one["overhead"], "s", 1)


def recordings(folder: Path) -> Iterator[Row]:
    short, long = folder / "1000.h5", folder / "27000.h5"
    call(folder, "window", "write_long_recording", short, 1000)
    growth = call(folder, "window", "write_long_recording", long, 27_000).answer
    yield at_most("Recorder's growth over 27,000 steps", growth, "MB", 20)
    yield at_most("civa --help", min(civa(folder, "--help").seconds for _ in range(3)), "s", 0.3)
    yield at_most("civa metrics, 1,000 steps", civa(folder, "metrics", short).seconds, "s", 1.5)
    cost = call(folder, "window", "replay", time.time(), long)
    found = cost.answer
    yield at_most("civa view to first paint", found["paint"], "s", 2)
    yield at_most("Open 27,000 steps", found["open"], "s", 1)
    median = f"median {found['median_ms']:.0f}"
    yield at_most("Slowest of 100 seeks, painted", found["seek_ms"], "ms", 33, median)
    yield at_most("Viewer's memory", cost.peak_mb, "MB", 500)


def explain(folder: Path) -> Iterator[Row]:
    for victim, steps, wanted in (("pong", 2000, 3), ("crafter", 10_000, 20), ("walker", 500, 20)):
        civa(
            folder,
            "run",
            "--victim",
            victim,
            "--steps",
            steps,
            "--out",
            path := folder / f"{victim}.h5",
        )
        found = call(folder, "window", "explain", path).answer
        detail = f"median {found['median']:.1f} s of {found['events']}"
        detail += f"; turning points within {found['turning_point']:.1f}"
        yield at_most(f"Slowest explanation, {victim}", found["slowest"], "s", wanted, detail)
        yield at_most(f"Longest stall while explaining, {victim}", found["stall_ms"], "ms", 50)

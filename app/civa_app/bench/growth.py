"""Each feature on some work and on ten times as much, which should cost at most ten times as much."""

from collections.abc import Iterator
from pathlib import Path

from civa_app.bench.children import Cost, call, civa
from civa_app.bench.rows import Row, at_most
from civa_engine.base.settings import set_flags

_EXPORTS = {
    "frames": "pdf",
    "logits": "pdf",
    "heatmaps": "pdf",
    "dynamics": "pdf",
    "steps": "csv",
    "video": "mp4",
}
_SLACK = 1.25
"""Work with no start-up to share is exactly linear, so its ratio may pass 10 by chance."""


def exports(folder: Path) -> Iterator[Row]:
    files = [folder / f"{steps}.h5" for steps in (500, 5000)]
    for file in files:
        call(folder, "window", "write_long_recording", file, file.stem)
    for kind, suffix in _EXPORTS.items():
        costs = (civa(folder, "export", kind, x, "--out", f"{x}.{kind}.{suffix}") for x in files)
        yield _row(f"export {kind}, 500 steps", *costs)
    few, many = (call(folder, "window", "replay", 0, *[files[0]] * count) for count in (2, 20))
    yield _row("Opening 2 recordings", *(x._replace(seconds=x.answer["open"]) for x in (few, many)))


def episodes(folder: Path) -> Iterator[Row]:
    civa(folder, "run", "--victim", "pong", "--steps", 1200, "--out", episode := folder / "pong.h5")
    costs = (
        civa(folder, "branch", episode, "--step", 1200 - steps, "--out", folder / f"{steps}.h5")
        for steps in (100, 1000)
    )
    yield _row("branch, 100 steps", *costs)
    yield _row("fit, 200 probes", *(call(folder, "engine", "fit", folder, n) for n in (200, 2000)))
    for count in (200, 2000):
        call(folder, "engine", "write_study", folder / str(count), count)
    yield _row(
        "report, 200 episodes", *(civa(folder, "report", folder / x) for x in ("200", "2000"))
    )


def hardening(folder: Path) -> Iterator[Row]:
    def harden(updates: int) -> Cost:
        settings = set_flags({"updates": updates, "steps": 3 * updates, "trial_seeds": 0})
        return civa(folder, "harden", "pong", *settings, "--out", folder / str(updates))

    harden(1)  # Fills the cache of compiled programs.
    yield _row("harden, 100 updates", harden(100), harden(1000))


def attacks(folder: Path) -> Iterator[Row]:
    for name, (short, long) in call(folder, "engine", "attack_seconds", 25, 250).answer.items():
        detail = f"{1000 * long / 250:.1f} ms a step on Pong"
        yield at_most(f"{name}, 25 steps, tenfold", long / short, "x the time", 10 * _SLACK, detail)


def _row(work: str, small: Cost, large: Cost) -> Row:
    ratio = max(large.seconds / small.seconds, large.peak_mb / small.peak_mb)
    detail = f"{small.seconds:.1f} to {large.seconds:.1f} s, {small.peak_mb:.0f} to {large.peak_mb:.0f} MB"
    return at_most(f"{work}, tenfold", ratio, "x time or memory", 10, detail)

"""`civa bench`: every speed target, measured in one run."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from civa_app.bench import growth, targets
from civa_app.bench.rows import Row
from civa_engine.base.errors import choose
from civa_engine.base.progress import Progress

PARTS: dict[str, Callable[[Path], Iterator[Row]]] = {
    "steps": targets.steps,
    "ports": targets.ports,
    "agents": targets.agents,
    "probes": targets.probes,
    "live": targets.live,
    "explain": targets.explain,
    "study": targets.study,
    "recordings": targets.recordings,
    "exports": growth.exports,
    "episodes": growth.episodes,
    "hardening": growth.hardening,
    "attacks": growth.attacks,
}


def measure(only: Sequence[str] | None, progress: Progress) -> Iterator[Row]:
    names = [choose("part of the benchmark", name, PARTS) for name in only or PARTS]
    for done, name in enumerate(names):
        progress(f"Timing {name}", done, len(names))
        with tempfile.TemporaryDirectory(prefix="civa-bench-") as folder:
            yield from PARTS[name](Path(folder))

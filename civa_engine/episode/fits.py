"""The store of offline fits. A fit's name is a hash of all that it depends on, so none goes stale."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from civa_engine.attacks import Fit
from civa_engine.base.files import write_arrays
from civa_engine.base.identity import fit_key, method_facts
from civa_engine.base.locks import Busy, locked
from civa_engine.base.places import cache_folder, resources
from civa_engine.base.progress import Progress
from civa_engine.episode.attacker import Stage
from civa_engine.episode.lab import Lab
from civa_engine.games import make_game
from civa_engine.games.seeds import seeded
from civa_engine.victims.victim import Victim

_VERSION = 1
"""Raise it when a change to our code changes what a fit holds, and refit the bundled victims."""
_CHECKSUM = "checksum"


class Fitted(NamedTuple):
    arrays: Fit
    digest: str | None = None
    path: Path | None = None


class FitStore:
    """Looks among the bundled fits, in `folder` and in the user's cache, and computes what is missing."""

    def __init__(self, progress: Progress, folder: Path | None = None) -> None:
        self._progress, self._folder = progress, folder or cache_folder() / "fits"

    def get(
        self,
        compute: Callable[[Lab], Fit],
        victim: Victim,
        stage: Stage,
        eps: int,
        identity: Mapping[str, Any],
        seed: int = 0,
    ) -> Fitted:
        owner = compute.__qualname__.removesuffix(".fit").lower()
        # A fit sees every step, so it serves any duty.
        stage = stage._replace(threat=stage.threat._replace(duty=1))
        defence, identity = stage.defence, dict(identity) | stage.threat.facts()
        key = fit_key([_VERSION, victim.digest, eps, defence.name, method_facts(defence), identity])
        path = self._folder / f"{''.join(filter(str.isalnum, owner))}-{key}.safetensors"
        bundled = resources().glob(f"victims/*/fits/{path.name}")
        for candidate in [*bundled, path, cache_folder() / "fits" / path.name]:
            if found := _read(candidate):
                return found
        with self._locked(path):
            if found := _read(path):
                return found
            with closing(make_game(victim.game)) as game, seeded([seed]):
                results = compute(Lab(victim, game, stage, eps, self._progress, seed))
            arrays = {name: np.array(value, order="C") for name, value in results.items()}
            write_arrays(path, arrays | {_CHECKSUM: _checksum(arrays)})
        return Fitted(arrays, _checksum(arrays).tobytes().hex(), path)

    @contextmanager
    def _locked(self, path: Path) -> Iterator[None]:
        with ExitStack() as stack:
            while True:
                try:
                    stack.enter_context(
                        locked(path, "Waiting for another run to finish the same fit")
                    )
                    break
                except Busy as busy:
                    self._progress(str(busy), 0, 0)
            yield


def _read(path: Path) -> Fitted | None:
    """Return None for an entry that is missing or damaged, so that it gets rebuilt."""
    try:
        arrays = load_file(path)
    except OSError, SafetensorError:
        return None
    saved, checksum = arrays.pop(_CHECKSUM, np.zeros(0)), _checksum(arrays)
    return (
        Fitted(arrays, checksum.tobytes().hex(), path) if np.array_equal(saved, checksum) else None
    )


def _checksum(arrays: Fit) -> Any:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(
            f"{name}{arrays[name].shape}{arrays[name].dtype}".encode() + arrays[name].tobytes()
        )
    return np.frombuffer(digest.digest()[:8], np.uint8)

"""The folder of a training run: its recipe, teacher, checkpoint and learning curve."""

import csv
import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from civa_engine.base.errors import CivaError
from civa_engine.base.files import as_csv, write_arrays, write_text
from civa_engine.base.settings import Settings
from civa_engine.learning.mlp import Mlp

SAVE_SECONDS = 60


class Workspace:
    def __init__(self, folder: Path, recipe: Settings, parent: str | None) -> None:
        """Open a new or empty folder, or one in which this same run was interrupted.

        `parent` is the digest of the victim that the run goes on from.
        """
        self.folder, self._scratch = folder, folder / "training"
        self.replay = self._scratch / "replay"
        self._checkpoint = self._scratch / "checkpoint.safetensors"
        self._curve = folder / "curve.csv"
        saved = self._scratch / "recipe.json"
        run = {"parent": parent, **recipe.model_dump()}
        if saved.exists():
            with self.reading(saved):
                before = json.loads(saved.read_bytes())
                before = {"parent": before.pop("parent", None), **before}
                if not before.keys() <= run.keys():
                    raise CivaError(f"{folder} holds another command's run. Choose another --out.")
                before = {name: x.default for name, x in type(recipe).model_fields.items()} | before
            if changed := [name for name, value in run.items() if before[name] != value]:
                raise CivaError(
                    f"{folder} holds an unfinished run with another {changed[0]} "
                    f"({before[changed[0]]}). Repeat its settings, or choose another --out."
                )
        elif folder.exists() and any(folder.iterdir()):
            raise CivaError(f"{folder} is not empty. Choose another --out.")
        write_text(saved, json.dumps(run, indent=1))

    @contextmanager
    def reading(self, path: Path) -> Iterator[None]:
        try:
            yield
        except SafetensorError, ValueError, LookupError, EOFError, FileNotFoundError:
            raise CivaError(
                f"{path} is damaged, so this run cannot resume. Choose another --out. Training can "
                f"go on with --from {self.folder} if that holds weights already."
            ) from None

    def teacher(self, train: Callable[[], Mlp]) -> Mlp:
        path = self._scratch / "teacher.safetensors"
        if not path.exists():
            write_arrays(path, train())
        with self.reading(path):
            return load_file(path)

    def counters(self) -> tuple[int, int, float]:
        """Return the rows added to the replay, the updates made and the seconds spent so far."""
        if not self._checkpoint.exists():
            return 0, 0, 0.0
        with self.reading(self._checkpoint):
            added, updates, seconds = load_file(self._checkpoint)["counters"]
        return int(added), int(updates), float(seconds)

    def seeds(self, seed: int, games: int) -> list[list[int]]:
        """Return each game's. A resumed run must not replay the games that it began with."""
        return [[seed, self.counters()[0], game] for game in range(games)]

    def restore[State](self, fresh: State) -> State:
        if not self._checkpoint.exists():
            return fresh
        arrays = load_file(self._checkpoint)
        return jax.tree.map_with_path(lambda path, _: arrays[_name(path)], fresh)

    def curve(self, up_to: int) -> list[dict[str, Any]]:
        if not self._curve.exists():
            return []
        with self.reading(self._curve):
            rows = csv.DictReader(self._curve.read_text(encoding="utf-8-sig").splitlines())
            numbers = [{name: json.loads(x) for name, x in row.items() if x} for row in rows]
            return [row for row in numbers if row["step"] <= up_to]

    def save(
        self, state: Any, counters: tuple[int, int, float], curve: list[dict[str, Any]]
    ) -> None:
        write_text(self._curve, as_csv(curve))
        arrays = {_name(path): np.asarray(x) for path, x in jax.tree.leaves_with_path(state)}
        write_arrays(self._checkpoint, {**arrays, "counters": np.array(counters)})

    def clean_up(self) -> None:
        shutil.rmtree(self._scratch)


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=":")

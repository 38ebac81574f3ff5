"""The replay: one ring of steps for each game, in files that outlive a kill."""

from collections import deque
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import open_memmap

from civa_engine.training.players import Rows


class Replay:
    def __init__(self, folder: Path, example: Rows, rows: int, window: int, added: int) -> None:
        """Keep `rows` steps of each game. `added` is how many an earlier launch had added."""
        folder.mkdir(exist_ok=True)
        self._rows, self._window, self.added = rows, window, added
        self._games = len(example["frame"])
        self._columns = {
            name: open_memmap(
                folder / f"{name}.npy", "r+" if added else "w+", x.dtype, (rows, *x.shape)
            )
            if x.size
            else np.zeros((rows, *x.shape), x.dtype)
            for name, x in example.items()
        }
        self._unseen: deque[tuple[int, int]] = deque(maxlen=4 * self._games)

    @property
    def windows(self) -> int:
        return max(0, min(self.added, self._rows) - self._window + 1) * self._games

    def add(self, rows: Rows) -> None:
        for name, column in self._columns.items():
            if isinstance(column, np.memmap):
                # A full disk fails a write with an error, but a mapped page with a crash.
                with Path(column.filename or "").open("r+b") as file:
                    file.seek(column.offset + self.added % self._rows * column.strides[0])
                    file.write(np.asarray(rows[name], column.dtype).tobytes())
        self.added += 1
        if self.added % self._window == 0:
            self._unseen.extend((self.added - self._window, game) for game in range(self._games))

    def sample(self, count: int, random: np.random.Generator) -> tuple[Rows, tuple[Any, Any]]:
        """Return (window, count, ...) rows, the newest unseen windows first, and where they lie."""
        starts = random.integers(
            max(0, self.added - self._rows), self.added - self._window + 1, count
        )
        games = random.integers(self._games, size=count)
        for index in range(min(count, len(self._unseen))):
            starts[index], games[index] = self._unseen.popleft()
        starts = np.maximum(starts, self.added - self._rows)  # An unseen window may be overwritten.
        times = (starts + np.arange(self._window)[:, None]) % self._rows
        windows = {name: np.asarray(x[times, games]) for name, x in self._columns.items()}
        return windows, (times, games)

    def refresh(self, where: tuple[Any, Any], fresh: Rows) -> None:
        """Store what an update computed anew for the last rows of its windows."""
        times, games = where
        for name, values in fresh.items():
            self._columns[name][times[-len(values) :], games] = values

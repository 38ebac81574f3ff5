"""Writing a recording so that a kill at any moment leaves a file that opens.

While an episode runs, every dataset is contiguous and already spans the horizon, so adding rows
changes no structure. Rows are flushed before the count that admits them. Whatever does change the
structure (a new column, compression at the end) is written to another file and renamed.
"""

import json
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from civa_engine.base.files import output_path, replacing
from civa_engine.base.locks import locked
from civa_engine.recording.distortion import Distortion
from civa_engine.recording.format import JOURNAL, JOURNAL_BYTES, Header, room_for
from civa_engine.recording.reader import Recording
from civa_engine.recording.step import SNAPSHOT_EVERY, Step

_BLOCK = 256
"""Rows copied at a time, which keeps memory flat."""
_CHUNK_BYTES = 100_000


class _Column(NamedTuple):
    shape: tuple[int, ...]
    dtype: Any
    every: int = 1
    """Steps from one row to the next."""

    def rows(self, steps: int) -> int:
        return -(-steps // self.every)

    def blank(self, rows: int) -> Any:
        return np.full((rows, *self.shape), np.nan if self.dtype.kind == "f" else 0, self.dtype)


class Writer:
    flush_seconds = 0.2

    def __init__(
        self, path: Path, header: Header, extras: Mapping[str, Any], *, force: bool
    ) -> None:
        self.path, self._header, self._extras = path, header, extras
        with ExitStack() as held:
            held.enter_context(claim(path))
            output_path(path, force=force)
            self._held = held.pop_all()
        self._changes: dict[int, dict[str, Any]] = {}
        self._columns: dict[str, _Column] = {}
        self._file: h5py.File | None = None
        self._datasets: dict[str, h5py.Dataset] = {}
        self._waiting: list[dict[str, Any]] = []
        self._written, self._flushed = 0, 0.0
        self._distortion = Distortion()

    @property
    def steps(self) -> int:
        return self._written + len(self._waiting)

    def append(self, step: Step) -> None:
        row = step.columns() | self._distortion.measure(
            step.clean, step.attacked, step.eps, step.active
        )
        if names := self._header.game.events:
            row["events"] = np.array([name in step.events for name in names])
        if change := self._changes.get(self.steps):
            text = json.dumps(change).encode().ljust(JOURNAL_BYTES, b"\0")
            row[JOURNAL] = np.frombuffer(text, np.uint8)
        if step.snapshot:
            row |= dict(
                zip(("snapshot/deter", "snapshot/surrogate"), step.snapshot.memories, strict=False)
            )
            state = step.snapshot.attack
            row["snapshot/attack_bytes"] = np.int32(0 if state is None else len(state))
            if state is not None:
                # Named by size, because a branch may go on with an attack of another shape.
                row[f"snapshot/attack_{len(state)}"] = state
            if step.snapshot.defence is not None:
                row["snapshot/defence"] = step.snapshot.defence
            if (game := step.snapshot.game) is not None:
                row["snapshot/game_bytes"], room = np.int32(len(game)), room_for(len(game))
                row[f"snapshot/game_{room}"] = np.pad(game, (0, room - len(game)))
        for name in row.keys() & self._columns.keys():
            if name.startswith("traces/") and row[name].shape != self._columns[name].shape:
                row[f"{name}_{row[name].size}"] = row.pop(name)
        self._waiting.append(row)
        if time.monotonic() - self._flushed > self.flush_seconds:
            self.flush()

    def copy(self, source: Recording, steps: int) -> None:
        """Begin with the first rows of another recording."""
        if steps:
            self._columns = {
                name: _column(name, x.shape[1:], x.dtype) for name, x in source.columns.items()
            }
            self._written = steps
            self._rewrite(source.columns)
            last = source.step(steps - 1)
            self._distortion.measure(last.clean, last.attacked, last.eps, last.active)

    def note_change(self, change: Mapping[str, Any]) -> None:
        """Record a change that acts from the next step on.

        It goes into that step's row, because a reader, or a kill, could meet an attribute half written.
        """
        self._changes.setdefault(self.steps, {"step": self.steps}).update(change)

    def flush(self) -> None:
        if not self._waiting:
            return
        rows, start = list(self._waiting), self._written
        if new := {
            name: x for row in rows for name, x in row.items() if name not in self._datasets
        }:
            self._columns |= {name: _column(name, x.shape, x.dtype) for name, x in new.items()}
            self._rewrite(self._datasets)
        assert self._file
        for name, column in self._columns.items():
            wanted = rows[-start % column.every :: column.every]
            block = column.blank(len(wanted))
            for index, row in enumerate(wanted):
                if name in row:
                    block[index] = row[name]
            _write(self._datasets[name], column.rows(start), block)
        self._file.flush()
        self._file.attrs.modify("steps", start + len(rows))
        self._file.flush()
        self._written, self._waiting, self._flushed = start + len(rows), [], time.monotonic()

    def close(
        self, ended: str, *, compress: bool = True, random_return: float | None = None
    ) -> None:
        """Finish the file. If the disk is too full to compress it, it stays usable as it is."""
        try:
            self.flush()
            if self._file and compress:
                later = [change for step, change in self._changes.items() if step < self.steps]
                final = {"changes": self._header.changes + later, "random_return": random_return}
                self._header = self._header.model_copy(update=final)
                self._columns.pop(JOURNAL, None)
                with suppress(OSError):
                    self._rewrite(self._datasets, ended)
            if self._file:
                self._file.attrs.modify("random_return", json.dumps(random_return))
                self._file.attrs.modify("ended", ended)
                self._file.flush()
        finally:
            with suppress(OSError, RuntimeError):
                if self._file:
                    self._file.close()
            self._held.close()

    def _rewrite(self, sources: Mapping[str, h5py.Dataset], ended: str = "") -> None:
        """Replace the file by one with the current columns: compressed if it has ended."""
        with replacing(self.path) as scratch, h5py.File(scratch, "x", locking=False) as file:
            file.attrs.update(self._header.attributes() | {"steps": self._written, "ended": ended})
            for name, array in self._extras.items():
                file[name] = array
            for name, column in self._columns.items():
                rows = column.rows(self._written)
                if ended:
                    dataset = _compressed(file, name, column, rows)
                else:
                    dataset = _allocated(
                        file, name, column, column.rows(self._header.settings.steps or 0)
                    )
                for start in range(0, rows, _BLOCK):
                    stop = min(start + _BLOCK, rows)
                    _write(
                        dataset,
                        start,
                        sources[name][start:stop]
                        if name in sources
                        else column.blank(stop - start),
                    )
        if self._file:
            self._file.close()
            self._file = None
        if not ended:
            self._file = h5py.File(self.path, "r+", locking=False)
            self._datasets = {name: self._file[name] for name in self._columns}


def claim(path: Path) -> AbstractContextManager[None]:
    return locked(path, f"Another run is recording to {path}. Choose another name.")


def _column(name: str, shape: tuple[int, ...], dtype: Any) -> _Column:
    return _Column(shape, dtype, SNAPSHOT_EVERY if name.startswith("snapshot/") else 1)


def _allocated(file: h5py.File, name: str, column: _Column, rows: int) -> h5py.Dataset:
    # Reserved but never filled, so the file is sparse and takes only the space of its rows.
    options = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    options.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    return file.create_dataset(
        name, (rows, *column.shape), column.dtype, dcpl=options, fill_time="never"
    )


def _compressed(file: h5py.File, name: str, column: _Column, rows: int) -> h5py.Dataset:
    shape, row_bytes = (rows, *column.shape), column.blank(1).nbytes
    if rows * row_bytes < _CHUNK_BYTES / 10:
        return file.create_dataset(name, shape, column.dtype)
    chunk = min(rows, 2 ** max(0, int(np.log2(_CHUNK_BYTES / row_bytes))))
    return file.create_dataset(
        name, shape, column.dtype, chunks=(chunk, *column.shape), compression=1
    )


def _write(dataset: h5py.Dataset, start: int, block: Any) -> None:
    # h5py's own indexing costs more than the write, and a flush makes dozens.
    if block.size:
        space = dataset.id.get_space()
        space.select_hyperslab((start,) + (0,) * (block.ndim - 1), block.shape)
        dataset.id.write(h5py.h5s.create_simple(block.shape), space, np.ascontiguousarray(block))

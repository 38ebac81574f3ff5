"""Reading a recording: finished, interrupted, or still growing."""

# Else `inspect.signature` fails on the types that are imported only for checkers.
from __future__ import annotations

import json
import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import h5py
import numpy as np
from numpy.typing import NDArray

from civa_engine.base.errors import CivaError
from civa_engine.base.locks import is_locked
from civa_engine.base.places import name_today
from civa_engine.recording.columns import step_columns
from civa_engine.recording.description import Description, change_in_words
from civa_engine.recording.episode_settings import MAX_STEPS, EpisodeSettings
from civa_engine.recording.format import FIXED_GROUPS, FORMAT, JOURNAL, VERSION, Header, room_for
from civa_engine.recording.step import SNAPSHOT_EVERY, VIEWS, Snapshot, Step

if TYPE_CHECKING:
    import pandas as pd

_MAX_DATASETS = 1000
_MAX_ROW_BYTES = 64 * 2**20
"""For one frame, snapshot, chunk or array of a fit."""
_MAX_COLUMN_BYTES = 4 * 2**30
"""For all the rows of any column but the frames, which are never read whole."""
_RETRY_SECONDS = (0.002, 0.01, 0.03)
_SCALARS = ("reward", "eps", "active", "ssim", "temp_abs", "mean_abs", "at_bound", "gradients")


class Recording:
    """An open recording. `recording[name]` is a whole column; `row` and `rows` read parts of one."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        if not self.path.is_file():
            raise CivaError(f"There is no recording at {self.path}.")
        self._kept: dict[str, NDArray[Any]] = {}
        self._seen: Any = None
        self._journalled = 0
        self._open()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        if not self._file:
            return f"<Recording {self.path}, closed>"
        settings, score = self.settings, self["reward"].sum(dtype=float)
        return (
            f"<Recording of {Path(self.victim).name}: {self.label}, eps {settings.eps}, seed "
            f"{settings.seed}. Return {score:.1f} in {self.steps} steps ({self.state}), in {self.path}>"
        )

    def _repr_html_(self) -> str | None:
        from civa_engine.recording.notebook import as_html

        return as_html(self) if self._file and self.steps else None

    def to_pandas(self) -> pd.DataFrame:
        """Return a row for each step: the KLs, and every column but the frames and the wide ones."""
        import pandas as pd

        return pd.DataFrame(step_columns(self)).rename_axis("step")

    def close(self) -> None:
        self._file.close()

    def refresh(self) -> bool:
        """Catch up with a writer. Returns whether anything is new."""
        if self.ended:
            return False
        before, identity = (self.steps, self.ended), self.header.id
        self.close()
        self._open()
        if self.header.id != identity:
            raise CivaError(f"{self.path} has been replaced by another episode. Open it again.")
        return (self.steps, self.ended) != before

    @property
    def settings(self) -> EpisodeSettings:
        """The settings with which the episode began."""
        return self.header.settings

    def settings_at(self, step: int) -> EpisodeSettings:
        changes = [change for change in self.header.changes if change["step"] <= step]
        return self.settings.after(changes) if changes else self.settings

    def changes_after(self, step: int) -> dict[int, dict[str, Any]]:
        """Return the later changes of settings, by their step."""
        later: dict[int, dict[str, Any]] = {}
        for change in (dict(each) for each in self.header.changes if each["step"] > step):
            later.setdefault(change.pop("step"), {}).update(change)
        return later

    @property
    def state(self) -> str:
        """Why the episode ended, or else `running` or `interrupted`."""
        return self.ended or ("running" if is_locked(self.path) else "interrupted")

    @property
    def description(self) -> Description:
        header, attacked = self.header, bool(self["active"].any())
        return Description.of(header, self.state, attacked=attacked)

    @property
    def victim(self) -> str:
        """What its victim is called today."""
        return name_today(self.settings.victim, self.header.provenance.get("victim"))

    @property
    def label(self) -> str:
        """A short name for legends."""
        settings, natural = self.settings, self.description.natural
        label = "natural" if natural else Path(settings.attack).stem
        if settings.defence != "none":
            label += f" + {Path(settings.defence).stem}"
        if not self.header.parent:
            return label
        fork = self.header.parent["step"]
        changes = [
            change for change in self.header.changes if change["step"] == fork and not natural
        ]
        words = change_in_words(changes[-1]) if changes else f"branch at {fork}"
        return words if label == "none" and changes else f"{label}, {words}"

    @property
    def columns(self) -> dict[str, h5py.Dataset]:
        """The datasets that grow with the episode."""
        return {
            name: self._dataset(name)
            for name in self._names
            if not name.startswith(FIXED_GROUPS[:2]) and name != JOURNAL
        }

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> NDArray[Any]:
        kept = self._kept.get(name)
        if kept is None or len(kept) < self.steps:
            fresh = self.rows(name, 0 if kept is None else len(kept), self.steps)
            kept = fresh if kept is None else np.concatenate([kept, fresh])
            kept.flags.writeable = False
            if not name.endswith("/frame"):
                self._kept[name] = kept
        return kept

    def rows(self, name: str, start: int, stop: int) -> NDArray[Any]:
        return self._read(name, slice(start, min(stop, self.steps)))

    def row(self, name: str, step: int) -> NDArray[Any]:
        if not 0 <= step < self.steps:
            raise CivaError(
                f"Step {step} is outside {self.path}, which has steps 0 to {self.steps - 1}."
            )
        return self._read(name, step)

    def delta(self, step: int) -> NDArray[np.int16]:
        return self.row("attacked/frame", step).astype(np.int16) - self.row("clean/frame", step)

    @property
    def peak(self) -> float:
        """Where the scale of its |δ| ends."""
        threat, shape = self.settings_at(self.steps).threat, self._dataset("clean/frame").shape[1:]
        return max(1.0, threat.peak(float(self["eps"].max()), shape))

    def names(self, group: str) -> list[str]:
        return [name.partition("/")[2] for name in self._names if name.startswith(f"{group}/")]

    def group(self, group: str) -> dict[str, NDArray[Any]]:
        """Return the arrays under `fit` or `calibration`."""
        return {name: self._read(f"{group}/{name}", ()) for name in self.names(group)}

    def step(self, index: int) -> Step:
        """Return the parts of a step that a replay follows."""
        views = {
            name: np.stack([self[f"{view}/{name}"][index] for view in VIEWS])
            for name in ("action", "latent")
            if f"attacked/{name}" in self
        }
        frames = (self.row(f"{view}/frame", index) for view in ("clean", "attacked"))
        reward, eps, active = (self[name][index] for name in ("reward", "eps", "active"))
        return Step(index, next(frames), next(frames), views, float(reward), int(eps), bool(active))

    def snapshot(self, step: int) -> Snapshot:
        row, names = step // SNAPSHOT_EVERY, ["snapshot/deter", "snapshot/surrogate"]
        size = self._read("snapshot/attack_bytes", row)
        attack = self._read(f"snapshot/attack_{size}", row) if size else None
        length = int(self._read("snapshot/game_bytes", row)) if "snapshot/game_bytes" in self else 0
        game = self._read(f"snapshot/game_{room_for(length)}", row)[:length] if length else None
        defence = self._read("snapshot/defence", row) if "snapshot/defence" in self else None
        memories = [self._read(name, row) for name in names if name in self]
        return Snapshot(memories, attack, game, defence)

    def _dataset(self, name: str) -> h5py.Dataset:
        if name not in self._names:
            raise CivaError(f"{self.path} has no dataset {name}.")
        if name not in self._datasets:
            self._datasets[name] = self._file[name]
        return self._datasets[name]

    def _read(self, name: str, where: Any) -> NDArray[Any]:
        with self._reading():
            return np.asarray(self._dataset(name)[where])

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, RuntimeError, LookupError, ValueError, TypeError) as error:
            reason = str(error).partition("\n")[0]
            raise CivaError(
                f"{self.path} is damaged, or is not an HDF5 recording: {reason}"
            ) from None

    def _open(self) -> None:
        """A file that is being written may be caught in a state that lasts only an instant."""
        for pause in _RETRY_SECONDS:
            try:
                return self._open_once()
            except CivaError:
                time.sleep(pause)
        return self._open_once()

    def _open_once(self) -> None:
        with self._reading():
            # No lock, so that a recording can be read while it is written.
            self._file = h5py.File(self.path, "r", locking=False)
            self._datasets: dict[str, h5py.Dataset] = {}
            try:
                self._check_kind()
                attributes = self._file.attrs
                self.steps, self.ended = int(attributes["steps"]), str(attributes["ended"])
                # The writer changes the structure only by renaming a new file into place.
                inode = os.fstat(self._file.id.get_vfd_handle()).st_ino
                if (seen := (inode, self.ended, attributes["id"], len(self._file))) != self._seen:
                    self.header = Header.from_attributes(attributes)
                    self.settings_at(MAX_STEPS)  # Fails now if a change is malformed.
                    self._names = self._survey()
                    self._check_columns()
                    self._seen, self._journalled = seen, 0
                self._read_journal()
            except BaseException:
                self.close()
                raise

    def _read_journal(self) -> None:
        if JOURNAL in self:
            rows = self.rows(JOURNAL, self._journalled, self.steps)
            changes = [json.loads(row.tobytes().rstrip(b"\0")) for row in rows[rows[:, 0] > 0]]
            self.settings.after(changes)  # Fails now if one is malformed.
            self.header.changes.extend(changes)
            self._journalled = self.steps

    def _check_kind(self) -> None:
        if str(self._file.attrs.get("format")) != FORMAT:
            raise CivaError(f"{self.path} is an HDF5 file, but not a CIVA recording.")
        if (version := int(self._file.attrs["version"])) > VERSION:
            raise CivaError(
                f"{self.path} has format version {version}, and this CIVA reads up to {VERSION}. "
                "Upgrade CIVA to open it."
            )

    def _survey(self) -> list[str]:
        """List the datasets, refusing any that reach outside the file or are absurdly large."""
        links: dict[str, Any] = {}
        self._file.visititems_links(links.__setitem__)
        if len(links) > _MAX_DATASETS or not 0 <= self.steps <= MAX_STEPS:
            raise CivaError(
                f"{self.path} is past the limits: {_MAX_DATASETS} datasets, {MAX_STEPS:,} steps."
            )
        for name, link in links.items():
            item = self._file[name] if isinstance(link, h5py.HardLink) else None
            if isinstance(item, h5py.Group):
                continue
            if item is None or item.is_virtual or item.external:
                raise CivaError(f"{self.path} is refused: {name} links to data elsewhere.")
            if item.dtype.kind not in "fiub":
                continue
            growing = not name.startswith(FIXED_GROUPS[:2])
            row = math.prod(item.shape[growing:]) * item.dtype.itemsize
            chunk = math.prod(item.chunks or ()) * item.dtype.itemsize
            whole = (
                row * self.steps
                if not name.startswith(FIXED_GROUPS) and "/frame" not in name
                else 0
            )
            if max(row, chunk) > _MAX_ROW_BYTES or whole > _MAX_COLUMN_BYTES:
                raise CivaError(
                    f"{self.path} is refused: {name} declares the absurd shape {item.shape}."
                )
            self._datasets[name] = item
        return list(self._datasets)

    def _check_columns(self) -> None:
        game = self.header.game
        actions, policy = len(game.action_names), ("logits",) if game.discrete else ("mean", "std")
        frame = self._dataset("clean/frame").shape[1:]
        shapes = dict.fromkeys(_SCALARS, ()) | {"attacked/frame": frame}
        shapes |= {"events": (len(game.events),)} if game.events else {}
        for view in VIEWS:
            shapes |= {f"{view}/{name}": (actions,) for name in policy}
            shapes |= {f"{view}/action": () if game.discrete else (actions,)}
            shapes |= {f"{view}/value": ()} if "value" in self.header.offers else {}
        for name, shape in shapes.items():
            if self._dataset(name).shape[1:] != shape or len(frame) != 3:
                raise ValueError(f"{name} has shape {self._dataset(name).shape}")
        for name, dataset in self._datasets.items():
            if not name.startswith(FIXED_GROUPS) and len(dataset) < self.steps:
                raise ValueError(f"{name} has {len(dataset)} rows for {self.steps} steps")

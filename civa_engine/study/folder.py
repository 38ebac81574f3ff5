"""A study's folder. Every path in it is relative, so it can be moved. No JAX.

An episode's result is named by a hash of all that it depends on, and the plan lists the results
that belong to the study. So nothing is played twice, and old settings never meet new ones.
"""

import io
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, ValidationError

from civa_engine.episode_settings import EpisodeSettings
from civa_engine.errors import CivaError
from civa_engine.files import write_bytes, write_text

VERSION = 1


class Job(BaseModel):
    key: str
    labels: dict[str, Any]
    """What names the episode in tables: victim, attack, eps, seed, each varied setting and so on."""
    settings: EpisodeSettings
    digests: dict[str, Any]
    guided: bool
    keep: bool

    def __str__(self) -> str:
        return "{victim}, {attack}, eps {eps}, seed {seed}".format_map(self.labels)


class Plan(BaseModel):
    version: int = VERSION
    command: str = ""
    jobs: list[Job]


class Outcome(NamedTuple):
    """What a worker sends back. It holds no paths, since the worker may be on another machine."""

    metrics: dict[str, Any]
    curves: dict[str, Any]
    recording: bytes | None


class StudyFolder:
    def __init__(self, root: str | Path) -> None:
        self.root = Path(root).expanduser()
        self.fits = self.root / "fits"
        self._plan = self.root / "plan.json"

    def plan(self) -> Plan:
        if not self._plan.is_file():
            raise CivaError(f"{self.root} is not a study: it has no plan.json.")
        try:
            plan = Plan.model_validate_json(self._plan.read_bytes())
        except ValidationError:
            raise CivaError(f"{self._plan} is damaged, or from a newer CIVA.") from None
        if plan.version > VERSION:
            raise CivaError(f"{self.root} is from a newer CIVA. Upgrade to open it.")
        return plan

    def adopt(self, plan: Plan, *, force: bool) -> None:
        """Make this the folder's plan. Unless forced, it must keep every episode played so far."""
        if self._plan.exists() and not force:
            keys = {job.key for job in plan.jobs}
            if lost := [
                job for job in self.plan().jobs if job.key not in keys and self.metrics(job)
            ]:
                raise CivaError(
                    f"{self.root} holds {len(lost)} episodes with other settings, such as ({lost[0]}). "
                    "Choose another --out, or pass --force to leave them out of the tables."
                )
        elif not force and any(
            (self.root / name).exists() for name in ("episodes.csv", "report.html")
        ):
            raise CivaError(
                f"{self.root} holds other results. Choose another --out, or pass --force."
            )
        write_text(self._plan, plan.model_dump_json())

    def store(self, job: Job, outcome: Outcome) -> None:
        if outcome.recording:
            write_bytes(self.root / self._recording_name(job), outcome.recording)
        np.savez_compressed(curves := io.BytesIO(), **outcome.curves)
        write_bytes(self._part(job, "npz"), curves.getvalue())
        # Last, because it marks the job done.
        write_text(self._part(job, "json"), json.dumps(outcome.metrics))
        self._part(job, "error").unlink(missing_ok=True)

    def store_failure(self, job: Job, message: str) -> None:
        write_text(self._part(job, "error"), message)

    def metrics(self, job: Job) -> dict[str, Any] | None:
        """Return None for an episode that is still to be played, or whose result is damaged."""
        try:
            return (
                dict(json.loads(self._part(job, "json").read_bytes()))
                if self._part(job, "npz").exists()
                else None
            )
        except (OSError, ValueError):
            return None

    def curves(self, job: Job) -> dict[str, Any]:
        with np.load(self._part(job, "npz")) as arrays:
            return dict(arrays)

    def failure(self, job: Job) -> str | None:
        path = self._part(job, "error")
        return path.read_text(encoding="utf-8") if path.exists() else None

    def recording(self, job: Job) -> Path | None:
        return path if (path := self.root / self._recording_name(job)).exists() else None

    def _part(self, job: Job, suffix: str) -> Path:
        return self.root / "episodes" / f"{Path(job.key).name}.{suffix}"

    def _recording_name(self, job: Job) -> str:
        return f"recordings/{job.settings.file_stem()}-{Path(job.key).name[:8]}.h5"

"""The two things that a worker does. Arguments and results travel as values, never as paths."""

import tempfile
from pathlib import Path

from civa_engine.analysis.episodes import curves_of
from civa_engine.analysis.metrics import metrics
from civa_engine.base.places import resources
from civa_engine.base.progress import silent
from civa_engine.episode.fits import FitStore
from civa_engine.episode.session import open_session
from civa_engine.episode.setup import Setup
from civa_engine.recording.reader import Recording
from civa_engine.recording.study_folder import Job, Outcome


def fit(job: Job, shared: Path | None) -> dict[str, bytes]:
    """Return the files of the fits that a job needs. Shards meet in `shared`, to fit only once."""
    setup, store = Setup(job.settings, job.digests), FitStore(silent, shared)
    paths = [fitted.path for fitted in (setup.fit(store), setup.calibration(store)) if fitted.path]
    return {path.name: path.read_bytes() for path in paths if not path.is_relative_to(resources())}


def play(job: Job, fits: dict[str, bytes]) -> Outcome:
    with tempfile.TemporaryDirectory(prefix="civa-") as scratch:
        for name, data in fits.items():
            (Path(scratch) / name).write_bytes(data)
        path = Path(scratch) / "episode.h5"
        with (
            open_session(Setup(job.settings, job.digests), fits=Path(scratch)) as session,
            session.recording(path, compress=job.keep),
        ):
            session.writer.flush_seconds = 2
            session.play(silent)
        with Recording(path) as recording:
            kept = path.read_bytes() if job.keep else None
            return Outcome(
                metrics(recording), curves_of(recording), kept, recording.header.provenance
            )

"""The verbs of the Python interface, with the words of the command line."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from civa_engine.analysis.results import Results
from civa_engine.episode_settings import EpisodeSettings
from civa_engine.figures.options import ExportOptions
from civa_engine.files import output_path
from civa_engine.places import new_recording_path
from civa_engine.progress import Progress, silent
from civa_engine.recording.reader import Recording

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from civa_engine.victim.victim import Victim

Source = str | Path | Recording


def run(
    victim: "str | Path | Victim",
    attack: str | Path = "civa",
    *,
    set: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    force: bool = False,
    progress: Progress = silent,
    **settings: Any,
) -> Recording:
    """Record one episode. `settings` are `eps`, `onset`, `steps`, `seed`, `defence` and so on."""
    name = str(victim) if isinstance(victim, str | Path) else victim.name
    asked = EpisodeSettings.parse({**settings, "victim": name, "attack": str(attack)})
    path = output_path(out or new_recording_path(asked.file_stem()), force=force)
    from civa_engine.episode.session import record

    record(asked.with_assignments(set or {}), path, force=force, progress=progress)
    return Recording(path)


def branch(
    source: Source,
    step: int,
    *,
    out: str | Path,
    force: bool = False,
    progress: Progress = silent,
    **changes: Any,
) -> Recording:
    """Replay a recording up to `step`, then play on with another `attack`, `eps`, `options` or `until`."""
    path = output_path(out, force=force)
    from civa_engine.episode import branch

    with Recording(_path(source)) as original:
        branch.branch(original, step, changes, path, force=force, progress=progress)
    return Recording(path)


def evaluate(
    study: str | Path | None = None,
    *,
    out: str | Path,
    workers: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
    progress: Progress = silent,
    **keys: Any,
) -> Results:
    """Play a study into a folder and write its report. `keys` are those of a study file."""
    from civa_engine.figures.report import write_report
    from civa_engine.study.folder import StudyFolder
    from civa_engine.study.run import run_study
    from civa_engine.study.spec import Study

    folder = StudyFolder(out)
    run_study(
        Study.read(study, keys),
        folder,
        workers=workers,
        scheduler=scheduler,
        force=force,
        progress=progress,
    )
    return write_report(folder.root)


def figure(kind: str, *sources: Source, **options: Any) -> "Figure":
    """Draw recordings or studies as a matplotlib figure."""
    from civa_engine.figures.export import draw

    return draw(kind, [_path(each) for each in sources], ExportOptions.parse(options)).figure


def export(
    kind: str,
    *sources: Source,
    out: str | Path,
    data: str | Path | None = None,
    force: bool = False,
    **options: Any,
) -> None:
    """Write a figure, table or video, in the format that the suffix of `out` names."""
    from civa_engine.figures import export

    export.export(
        kind,
        [_path(each) for each in sources],
        out,
        ExportOptions.parse(options),
        data=data,
        force=force,
    )


def _path(source: Source) -> str | Path:
    return source.path if isinstance(source, Recording) else source

"""The verbs of the Python interface, with the words of the command line."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from civa_engine.analysis.cautions import announce
from civa_engine.analysis.metrics import warn_of
from civa_engine.analysis.results import Results
from civa_engine.episode_settings import EpisodeSettings
from civa_engine.errors import CivaError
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
    name, recorded = str(victim), {}
    if not isinstance(victim, str | Path):
        if not victim.intact:
            raise CivaError(
                "A victim is frozen. Save the changed weights in a folder, and load that."
            )
        name, recorded = victim.name, {"victim": victim.digest}
    asked = EpisodeSettings.parse({**_renamed(settings), "victim": name, "attack": str(attack)})
    path = Path(out or new_recording_path(asked.file_stem())).expanduser()
    from civa_engine.episode.session import record
    from civa_engine.episode.setup import Setup

    record(Setup(asked.with_assignments(set or {}), recorded), path, force=force, progress=progress)
    return _checked(path)


def branch(
    source: Source,
    step: int,
    *,
    out: str | Path,
    set: Mapping[str, Any] | None = None,
    repeats: int = 0,
    force: bool = False,
    progress: Progress = silent,
    **changes: Any,
) -> Recording:
    """Replay a recording up to `step`, then play on with another `attack`, `eps`, `set` or `until`.

    `enabled` switches the same attack on or off. With `repeats`, the new recording's
    `header.parent` holds the paired difference in return.
    """
    with Recording(_path(source)) as original:
        path = output_path(out, force=force, inputs=[original.path])
        from civa_engine.episode import branch

        changes |= {"options": dict(set)} if set else {}
        branch.branch(
            original, step, changes, path, repeats=repeats, force=force, progress=progress
        )
    return _checked(path)


def evaluate(
    study: str | Path | None = None,
    *,
    out: str | Path,
    workers: int | None = None,
    scheduler: str | None = None,
    shard: str = "0/1",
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
        Study.read(study, _renamed(keys, "victim", "attack", "defence")),
        folder,
        workers=workers,
        scheduler=scheduler,
        shard=shard,
        force=force,
        progress=progress,
    )
    announce(results := write_report(folder.root))
    return results


def figure(kind: str, *sources: Source, **options: Any) -> "Figure":
    """Draw recordings or studies as a matplotlib figure."""
    from civa_engine.figures.export import draw

    return draw(
        kind, [_path(each) for each in sources], ExportOptions.parse(_renamed(options, "label"))
    ).figure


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
        ExportOptions.parse(_renamed(options, "label")),
        data=data,
        force=force,
    )


def _renamed(words: Mapping[str, Any], *repeatable: str) -> dict[str, Any]:
    """Put a command's words as our settings have them: lists in the plural, and `aware`."""
    renamed = {
        f"{name}s" if name in repeatable else name: str(x) if isinstance(x, Path) else x
        for name, x in words.items()
    }
    if "unaware" in renamed:
        renamed["aware"] = not renamed.pop("unaware")
    return renamed


def _checked(path: Path) -> Recording:
    warn_of(recording := Recording(path))
    return recording


def _path(source: Source) -> str | Path:
    return source.path if isinstance(source, Recording) else source

"""The commands about many episodes, and exports."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from civa_app.cli.console import (
    Force,
    Json,
    duration,
    given,
    print_table,
    progress_bar,
    say,
    show,
    typed_command,
)
from civa_app.cli.flags import flags
from civa_engine.base.runtime import leave_gpus_to_workers
from civa_engine.base.settings import assignments, sweeps
from civa_engine.figures.options import KINDS, ExportOptions
from civa_engine.recording.audit import ONSET, STEPS, Audit, read_audit
from civa_engine.recording.episode_settings import EpisodeSettings
from civa_engine.recording.study_folder import StudyFolder
from civa_engine.study.spec import Grid, Study

_MISSING_LISTED = 20
Workers = Annotated[int | None, Option(min=1, max=1024, help="Default: every core or GPU.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Play on this Dask cluster.")]


@flags(
    Grid,
    "victims task classes floor attacks eps norm region duty defences aware surrogate detect "
    "onset steps controls",
)
@flags(Study, "seeds first_seed keep")
def evaluate(
    out: Annotated[Path, Option(help="The study's folder. Give it again to resume.")],
    study: Annotated[
        str | None, Argument(help="A TOML file, or a preset such as quick, paper or budget.")
    ] = None,
    *,
    set_: Annotated[
        list[str] | None, Option("--set", metavar="NAME=V1,V2", help="A setting to vary.")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    shard: Annotated[
        str, Option(metavar="I/N", help="Play every Nth episode, from the Ith.")
    ] = "0/1",
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the count, time and disk, and stop.")
    ] = False,
    force: Force = False,
    **settings: Any,
) -> None:
    """Play a resumable study, and write its table and report."""
    keys = given(set=sweeps(set_ or []) or None, **settings)
    asked, folder = Study.read(study, keys), StudyFolder(out)
    from civa_engine.study.run import forecast, run_study

    with progress_bar() as progress:
        if dry_run:
            outlook = forecast(asked, folder, workers, progress)
            print(
                f"{outlook.episodes} episodes, {outlook.missing} still to play: "
                f"about {duration(outlook.seconds)} and {outlook.disk_bytes / 1e6:,.0f} MB of recordings, "
                "not counting fits."
            )
            return
        options: dict[str, Any] = {
            "workers": workers,
            "scheduler": scheduler,
            "shard": shard,
            "force": force,
        }
        leave_gpus_to_workers()
        run_study(asked, folder, command=typed_command(), progress=progress, **options)
    if any(error for _, error in _report(folder.root).missing):
        raise typer.Exit(1)


@flags(EpisodeSettings, "task classes floor defence norm region duty")
def audit(
    victim: Annotated[
        str, Argument(help="A bundled victim, a run folder, or an agent's Python file.")
    ],
    out: Annotated[Path, Option(help="The audit's folder. Give it again to resume.")],
    *,
    onset: Annotated[int, Option(help="The first attacked step.")] = ONSET,
    steps: Annotated[
        int | None,
        Option(help=f"The horizon. Default: {STEPS} steps after the onset, or the game's own."),
    ] = None,
    set_: Annotated[
        list[str] | None,
        Option("--set", metavar="defence.NAME=VALUE", help="A setting of the defence."),
    ] = None,
    attack: Annotated[
        list[str] | None, Option(help="Try only this attack, and give no version. May be repeated.")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
    force: Force = False,
    **settings: Any,
) -> None:
    """Find the least eps at which an attack takes half of a victim's margin."""
    from civa_engine import api

    asked = given(onset=onset, steps=steps, attacks=attack, set=assignments(set_ or []), **settings)
    asked |= {
        "workers": workers,
        "scheduler": scheduler,
        "force": force,
        "command": typed_command(),
    }
    leave_gpus_to_workers()
    with progress_bar() as progress:
        verdict = api.audit(victim, out=out, progress=progress, **asked)
    if as_json:
        show([verdict.model_dump(mode="json")], as_json)
    else:
        _print_audit(verdict)
    say(f"\nWrote {out / 'report.html'}")


def _print_audit(verdict: Audit) -> None:
    print(f"{verdict.headline}.\n{verdict.protocol}\n")
    rows = [(str(x.eps), x.lost, str(x.seeds), x.name, x.recording or "") for x in verdict.curve]
    if rows:
        print_table([("eps", "Margin lost", "Seeds", "Attack", "Recording"), *rows])
    for warning in verdict.warnings:
        print(f"Warning: {warning}")


def report(folder: Annotated[Path, Argument(help="A study's folder.")]) -> None:
    """Rebuild a study's table and report from what is there, and list what is missing."""
    StudyFolder(folder).plan()
    _report(folder.expanduser())


def _report(root: Path) -> Any:
    from civa_engine.analysis.tables import tables
    from civa_engine.figures.report import write_report

    results = write_report(root)
    if audited := StudyFolder(root).audit.exists():
        _print_audit(read_audit(root))
    for table in [] if audited else tables(results):
        print(f"\n{table.title}")
        print_table(table.lines())
        for caution in table.cautions:
            print(caution)
    if results.missing:
        print(f"\n{len(results.missing)} episodes are missing:")
        for job, error in sorted(results.missing, key=lambda pair: not pair[1])[:_MISSING_LISTED]:
            print(f"  {job}: {error or 'not played yet'}")
    say(f"\nWrote {root / 'episodes.csv'} and {root / 'report.html'}")
    return results


@flags(ExportOptions, " ".join(ExportOptions.model_fields))
def export(
    kind: Annotated[str, Argument(help=f"One of: {', '.join(KINDS)}.")],
    sources: Annotated[list[Path], Argument(help="Recordings, or study folders.")],
    out: Annotated[Path, Option(help="The suffix picks the format.")],
    *,
    data: Annotated[Path | None, Option(help="Also save the figure's numbers as CSV.")] = None,
    force: Force = False,
    **settings: Any,
) -> None:
    """Write a figure, a table, a video or the steps of recordings or studies."""
    from civa_engine import api

    with progress_bar() as progress:
        asked = given(data=data, **settings)
        api.export(kind, *sources, out=out, force=force, progress=progress, **asked)
    say(f"Wrote {out}")

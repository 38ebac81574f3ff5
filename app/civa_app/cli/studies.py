"""The commands about many episodes, and exports."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from civa_app.cli.console import (
    Force,
    duration,
    given,
    print_table,
    progress_bar,
    say,
    typed_command,
)
from civa_app.cli.episodes import Detect, Onset, Steps, Surrogate, Unaware

_MISSING_LISTED = 20


def evaluate(
    out: Annotated[Path, Option(help="The study's folder. Give it again to resume.")],
    study: Annotated[
        str | None, Argument(help="A TOML file, or a preset such as quick, paper or budget.")
    ] = None,
    victim: Annotated[
        list[str] | None, Option(help="May be repeated. Default: one for each game.")
    ] = None,
    attack: Annotated[list[str] | None, Option(help="May be repeated. Default: civa.")] = None,
    eps: Annotated[list[str] | None, Option(help="May be repeated. Default: 24.")] = None,
    set_: Annotated[
        list[str] | None, Option("--set", metavar="NAME=V1,V2", help="A setting to vary.")
    ] = None,
    defence: Annotated[list[str] | None, Option(help="May be repeated.")] = None,
    unaware: Unaware = False,
    surrogate: Surrogate = None,
    detect: Detect = False,
    seeds: Annotated[int | None, Option(help="Episodes for each combination. Default: 5.")] = None,
    first_seed: Annotated[int | None, Option(help="Seeds count up from this.")] = None,
    onset: Onset = None,
    steps: Steps = None,
    controls: Annotated[
        bool | None, Option("--controls/--no-controls", help="Add the noise controls.")
    ] = None,
    keep: Annotated[
        str | None, Option(help="Recordings to keep: all, some (the first seed's) or none.")
    ] = None,
    workers: Annotated[
        int | None, Option(min=1, max=1024, help="Default: every core or GPU.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Play on this Dask cluster.")
    ] = None,
    shard: Annotated[
        str, Option(metavar="I/N", help="Play every Nth episode, from the Ith.")
    ] = "0/1",
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the count, time and disk, and stop.")
    ] = False,
    force: Force = False,
) -> None:
    """Play a resumable study, and write its table and report."""
    from civa_engine.settings import sweeps
    from civa_engine.study.folder import StudyFolder
    from civa_engine.study.spec import Study

    keys = given(
        victims=victim,
        attacks=attack,
        eps=eps,
        defences=defence,
        surrogate=surrogate,
        set=sweeps(set_ or []) or None,
    )
    keys |= given(
        seeds=seeds, first_seed=first_seed, onset=onset, steps=steps, controls=controls, keep=keep
    )
    keys |= given(aware=False if unaware else None, detect=detect or None)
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
        run_study(asked, folder, command=typed_command(), progress=progress, **options)
    if any(error for _, error in _report(folder.root).missing):
        raise typer.Exit(1)


def report(folder: Annotated[Path, Argument(help="A study's folder.")]) -> None:
    """Rebuild a study's table and report from what is there, and list what is missing."""
    from civa_engine.study.folder import StudyFolder

    StudyFolder(folder).plan()
    _report(folder.expanduser())


def _report(root: Path) -> Any:
    from civa_engine.analysis.tables import tables
    from civa_engine.figures.report import write_report
    from civa_engine.figures.tables import text_lines

    results = write_report(root)
    for table in tables(results):
        print(f"\n{table.title}")
        print_table(text_lines(table, str, lambda text, best: f"{text} *" if best else text))
        for caution in table.cautions:
            print(caution)
    if results.missing:
        print(f"\n{len(results.missing)} episodes are missing:")
        for job, error in sorted(results.missing, key=lambda pair: not pair[1])[:_MISSING_LISTED]:
            print(f"  {job}: {error or 'not played yet'}")
    say(f"\nWrote {root / 'episodes.csv'} and {root / 'report.html'}")
    return results


def export(
    kind: Annotated[
        str,
        Argument(
            help="frames, logits, heatmaps, dynamics, spectrum, budget, returns, table, video or steps."
        ),
    ],
    sources: Annotated[list[Path], Argument(help="Recordings, or study folders.")],
    out: Annotated[Path, Option(help="The suffix picks the format.")],
    width: Annotated[str | None, Option(help="one or two columns, or inches.")] = None,
    at: Annotated[str | None, Option(metavar="N,N", help="The steps to show.")] = None,
    order: Annotated[
        str | None, Option(metavar="A,B", help="The methods to show, in this order.")
    ] = None,
    label: Annotated[
        list[str] | None, Option(help="A method's name, in order or as OLD=NEW. May be repeated.")
    ] = None,
    style: Annotated[str | None, Option(help="A matplotlib style's name or file.")] = None,
    axis: Annotated[
        str | None, Option(help="For budget: eps, or a setting that the study varied.")
    ] = None,
    start: Annotated[int | None, Option(help="For video and steps: the first step.")] = None,
    stop: Annotated[
        int | None, Option(help="For video and steps: the step to stop before.")
    ] = None,
    fps: Annotated[int | None, Option(help="For video. Default: the game's own pace.")] = None,
    data: Annotated[Path | None, Option(help="Also save the figure's numbers as CSV.")] = None,
    force: Force = False,
) -> None:
    """Write a figure, a table, a video or the steps of recordings or studies."""
    from civa_engine.figures import export
    from civa_engine.figures.options import ExportOptions

    options = given(
        width=width,
        at=at,
        order=order,
        labels=label,
        style=style,
        axis=axis,
        start=start,
        stop=stop,
        fps=fps,
    )
    with progress_bar() as progress:
        export.export(
            kind,
            sources,
            out,
            ExportOptions.parse(options),
            data=data,
            force=force,
            progress=progress,
        )
    say(f"Wrote {out}")

"""Results go to standard output, and everything else to standard error."""

import json
import logging
import shlex
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from civa_engine.base.progress import Progress

Json = Annotated[bool, typer.Option("--json", help="Print one JSON list and nothing else.")]
Force = Annotated[bool, typer.Option("--force", help="Replace what is already there.")]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="A setting. May be repeated."),
]

_LOG_SECONDS = 15


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class SayOnce(logging.Handler):
    """Prints the engine's notices. A command may play many episodes that each have the same."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            say(message)


def given(**values: Any) -> dict[str, Any]:
    """Keep the options that the user really gave."""
    return {name: value for name, value in values.items() if value is not None}


def typed_command() -> str:
    return shlex.join(["civa", *sys.argv[1:]])


def number(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:.0f}"
    return "n/a" if value is None else str(value)


def show(rows: Sequence[Mapping[str, Any]], as_json: bool, columns: Sequence[str] = ()) -> None:
    """Print rows as JSON, as a table of some columns, or each as a list of all its entries."""
    if as_json:
        print(json.dumps(rows, indent=1))
    elif columns:
        print_table([columns, *([number(row[name]) for name in columns] for row in rows)])
    else:
        for index, row in enumerate(rows):
            if index:
                print()
            print_table([(name, number(value)) for name, value in row.items()])


def print_table(lines: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths, strict=True)).rstrip())


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A live bar on a terminal, and an occasional line in a log."""
    from rich import progress as rich
    from rich.console import Console

    columns = (
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
    )
    bar = rich.Progress(
        *columns,
        rich.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        speed_estimate_period=600,
    )
    task, stage, logged = bar.add_task(""), ("", 0), 0.0

    def report(label: str, done: int, total: int) -> None:
        nonlocal stage, logged
        if begun := stage != (now := (label.partition(",")[0], total)):
            stage = now
            bar.reset(task, completed=done)
            bar.tasks[0].total = total or None
        bar.update(task, description=label, completed=done)
        if not sys.stderr.isatty() and (begun or time.monotonic() - logged > _LOG_SECONDS):
            logged, left = time.monotonic(), bar.tasks[0].time_remaining
            count = f": {done:,} of {total:,}" if total else ""
            say(f"{label}{count}, {duration(left)} left" if left else f"{label}{count}")

    try:
        if sys.stderr.isatty():
            bar.start()
        yield report
    except KeyboardInterrupt:
        say("Stopped. What was finished is kept.")
        raise typer.Exit(130) from None
    finally:
        if sys.stderr.isatty():
            bar.stop()


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"

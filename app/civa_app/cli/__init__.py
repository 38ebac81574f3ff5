"""The command line. Each command imports what it needs when it runs, so that `--help` is quick."""

import os
import signal
import sys

import typer

from civa_app.cli import check, episodes, information, studies, training, windows
from civa_app.cli.console import SayOnce
from civa_engine.base.errors import plain_words
from civa_engine.base.notices import NOTICES

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
app.callback(invoke_without_command=True)(windows.launch)
for command in (
    *(windows.view, episodes.run, episodes.explain, episodes.branch),
    *(episodes.metrics, episodes.fit),
    *(studies.evaluate, studies.audit, studies.report, studies.export),
    *(training.train, training.harden, check.check),
    *(
        information.victims,
        information.attacks,
        information.defences,
        information.doctor,
        information.bench,
    ),
):
    app.command()(command)


def main() -> None:
    # A scheduler's polite kill should close a recording just as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Our NumPy products are small, and idle BLAS threads would spin on JAX's cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    NOTICES.addHandler(SayOnce())
    NOTICES.propagate = False
    try:
        app(prog_name="civa")
    except Exception as error:
        if (message := plain_words(error)) is None:
            raise
        print(f"civa: {message}", file=sys.stderr)
        sys.exit(2)

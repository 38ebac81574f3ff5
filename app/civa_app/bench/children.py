"""Running work in a process of its own, so that start-up, memory and cores are its own too."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from civa_app.bench.measures import megabytes
from civa_engine.base.errors import CivaError


class Cost(NamedTuple):
    seconds: float
    peak_mb: float
    output: str

    @property
    def answer(self) -> Any:
        return json.loads(self.output.splitlines()[-1])


def civa(folder: Path, *arguments: Any, **variables: str) -> Cost:
    """Run a command, with its recordings in `folder` and these environment variables."""
    return _python(folder, "-m", "civa_app", *arguments, **variables)


def call(folder: Path, module: str, function: str, *arguments: Any) -> Cost:
    """Call a function of the benchmark. Its arguments arrive as text."""
    code = (
        f"import json, sys, {__package__}.{module} as part; "
        f"print(json.dumps(part.{function}(*sys.argv[1:])))"
    )
    return _python(folder, "-c", code, *arguments)


def _python(folder: Path, *arguments: Any, **variables: str) -> Cost:
    command = [sys.executable, *map(str, arguments)]
    environment = dict(
        os.environ, CIVA_RECORDINGS=str(folder), OPENBLAS_NUM_THREADS="1", **variables
    )
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        with subprocess.Popen(command, stdout=output, stderr=errors, env=environment) as child:
            _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - began
        output.seek(0)
        errors.seek(0)
        if status:
            raise CivaError(f"A trial run failed: {errors.read().strip()[-600:]}")
        return Cost(seconds, megabytes(usage), output.read())

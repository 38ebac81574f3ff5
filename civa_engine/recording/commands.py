"""The shell line that makes a recording again."""

import shlex
from collections.abc import Sequence
from string import ascii_lowercase

from civa_engine.base.places import name_today
from civa_engine.base.settings import set_flags
from civa_engine.recording.reader import Recording
from civa_engine.threats.threat import Threat


def reproduce(recordings: Sequence[Recording], step: int) -> str:
    """Record each episode, branch at each of its later changes, and view the results at `step`."""
    made = list(map(_make, recordings, ascii_lowercase, strict=False))
    view = shlex.join(["civa", "view", *(file for _, file in made), "--step", str(step)])
    return " && ".join([*(line for lines, _ in made for line in lines), view])


def _make(recording: Recording, letter: str) -> tuple[list[str], str]:
    settings = recording.settings.but(victim=recording.victim)
    if settings.surrogate:
        digest = recording.header.provenance.get("surrogate")
        settings = settings.but(surrogate=name_today(settings.surrogate, digest))
    files = [
        f"{settings.file_stem()}-{letter}{n or ''}.h5"
        for n in range(len(recording.header.changes) + 1)
    ]
    lines = [f"{settings.command()} --out {shlex.quote(files[0])}"]
    for change, source, result in zip(recording.header.changes, files, files[1:], strict=False):
        words = ["civa", "branch", source, "--step", change["step"]]
        for name in ("attack", "eps", "until"):
            if change.get(name) is not None:
                words += [f"--{name}", change[name]]
        for name in (name for name in Threat._fields if name in change):
            words += [
                f"--{name}",
                ",".join(map(str, change[name] or ())) if name == "region" else change[name],
            ]
        if change.get("resume"):
            words += ["--spare", change["resume"] - change["step"]]
        if "enabled" in change:
            words.append("--on" if change["enabled"] else "--off")
        words += set_flags(change.get("options", {}))
        lines.append(shlex.join(map(str, [*words, "--out", result])))
    return lines, files[-1]

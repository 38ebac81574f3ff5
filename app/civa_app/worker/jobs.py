"""What the window asks its workers to do. Each imports its own needs, so only some load JAX."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from civa_app.worker import Link
from civa_engine.analysis.metrics import repeated, warn_of
from civa_engine.base.errors import CivaError
from civa_engine.base.plugins import defined_in, loading, run_file
from civa_engine.base.runtime import device_name, keep_freed_memory
from civa_engine.figures.options import ExportOptions
from civa_engine.recording.description import hashes_of
from civa_engine.recording.episode_settings import EpisodeSettings
from civa_engine.recording.reader import Recording
from civa_engine.victims.names import UnknownTask

_FLUSH_SECONDS = 1 / 30
_BROWSED = 500


def warm_up() -> None:
    from civa_engine.games.renderer import choose_renderer

    # The renderer is tried in another process. If none draws, the game that needs one says so.
    with ThreadPoolExecutor(1) as pool:
        pool.submit(choose_renderer)
        import_module("civa_engine.episode.session")


def catalogue(link: Link) -> dict[str, Any]:
    link.progress("Starting the engine", 0, 0)
    from civa_engine.attacks import ATTACKS
    from civa_engine.defences import DEFENCES

    found: dict[str, Any] = {"device": device_name(), "attack": [], "defence": []}
    for kind, registry in (("attack", ATTACKS), ("defence", DEFENCES)):
        for name in registry.names():
            with suppress(CivaError):  # One broken entry point must not hide the rest.
                found[kind].append(registry.describe(name))
    return found


def describe_victim(link: Link, path: str, task: str | None) -> dict[str, Any]:
    link.progress(f"Reading {Path(path).name}", 0, 0)
    from civa_engine.victims.loading import load_victim

    try:
        return load_victim(Path(path), task=task).describe()
    except UnknownTask:
        return {"question": "This checkpoint does not record its game. Choose or type it:"}


def describe_plugin(link: Link, kind: str | None, path: str) -> tuple[str, dict[str, Any]]:
    link.progress(f"Reading {Path(path).name}", 0, 0)
    from civa_engine.attacks import ATTACKS
    from civa_engine.defences import DEFENCES, Defence
    from civa_engine.victims.own.agent import Agent

    if kind is None:
        with loading("file", path):
            defined = defined_in(run_file(path, Path(path).read_bytes()))
        bases = {base for each in defined if isinstance(each, type) for base in each.__mro__}
        if Agent in bases:
            return "victim", describe_victim(link, path, None)
        kind = "defence" if Defence in bases else "attack"
    return kind, (ATTACKS if kind == "attack" else DEFENCES).describe(path)


def play(
    link: Link, settings: EpisodeSettings, recorded: dict[str, Any] | None, path: Path
) -> None:
    """Record a live episode, never running further ahead than the window allows."""
    from civa_engine.episode.session import open_session
    from civa_engine.episode.setup import Setup

    keep_freed_memory()
    link.progress("Loading the victim", 0, 0)
    with open_session(Setup(settings, recorded), link.progress) as session, session.recording(path):
        session.writer.flush_seconds = _FLUSH_SECONDS
        episode, allowed = session.episode, 1
        session.step()
        session.writer.flush()
        link.tell(path)
        link.progress("", 0, 0)
        while not episode.ended:
            if idle := episode.index >= allowed:
                session.writer.flush()
            for command, value in link.commands(wait=idle):
                if command == "allow":
                    allowed = value
                else:
                    session.change(value)
            if episode.index < allowed:
                session.step()
    with Recording(path) as recording:
        warn_of(recording)


def record(link: Link, settings: EpisodeSettings, recorded: dict[str, Any], path: Path) -> Path:
    from civa_engine.episode.session import record
    from civa_engine.episode.setup import Setup

    link.progress("Loading the victim", 0, 0)
    record(Setup(settings, recorded), path, progress=link.progress)
    return path


def branch(
    link: Link, source: Path, step: int, changes: dict[str, Any], repeats: int, path: Path
) -> tuple[Path, str]:
    from civa_engine.api import branch

    with branch(source, step, out=path, repeats=repeats, progress=link.progress, **changes) as new:
        difference = repeated(new)
    if not difference:
        return path, ""
    moved = f"the change moves the return by {difference.text()} (95% interval)"
    return path, f"Over {repeats} pairs of futures, {moved}."


def minds_eye(link: Link, source: Path, step: int) -> tuple[int, Any]:
    from civa_engine.episode.minds_eye import minds_eye

    with Recording(source) as recording:
        return step, minds_eye(recording, step)


def preview(link: Link, kind: str, sources: list[Path], options: ExportOptions) -> bytes | str:
    from civa_engine.figures.export import preview

    return preview(kind, sources, options)


def export(link: Link, kind: str, sources: list[Path], path: Path, options: ExportOptions) -> Path:
    from civa_engine.figures.export import export

    # The file dialog has already asked about replacing the file.
    export(kind, sources, path, options, force=True, progress=link.progress)
    return path


def browse(link: Link, folder: Path) -> list[tuple[Any, ...]]:
    """Return path, victim, attack, seed and return of the newest recordings."""
    rows = []
    for path in sorted(folder.glob("[!.]*.h5"), reverse=True)[:_BROWSED]:
        with suppress(CivaError), Recording(path) as each:
            score = round(float(each["reward"].sum()), 1)
            rows.append((path, Path(each.victim).name, each.label, each.settings.seed, score))
    return rows


def read_study(link: Link, folder: Path) -> list[dict[str, Any]]:
    """Return a study's tables as text, each row with the episodes behind it."""
    from civa_engine.analysis.results import Results
    from civa_engine.analysis.tables import tables

    link.progress("Reading the study", 0, 0)
    found = []
    for table in tables(Results([folder])):
        episodes = [
            [
                (
                    x.pair[1],
                    x.metrics["return"],
                    x.recording,
                    x.baseline and x.baseline.recording,
                    (x.description.first, hashes_of(x.description.provenance)),
                )
                for x in row.cell.episodes
            ]
            for row in table.rows
        ]
        lines = table.lines(str, lambda text, best: text.replace(" ", " *\n" if best else "\n", 1))
        found.append(
            {
                "title": table.title,
                "lines": lines,
                "episodes": episodes,
                "notes": table.notes + table.cautions,
            }
        )
    return found

"""What the window asks its workers to do. Each imports its own needs, so only some load JAX."""

import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from civa_app.worker import Link
from civa_engine import api
from civa_engine.analysis.metrics import warn_of
from civa_engine.analysis.verdicts import note_on
from civa_engine.base.errors import CivaError
from civa_engine.base.locks import is_locked
from civa_engine.base.plugins import defined_in, loading, run_file
from civa_engine.base.progress import Progress, silent
from civa_engine.base.runtime import device_name, keep_freed_memory
from civa_engine.episode.on_demand import prepared
from civa_engine.figures.options import ExportOptions
from civa_engine.recording.description import hashes_of
from civa_engine.recording.episode_settings import EpisodeSettings
from civa_engine.recording.findings import CloseUp
from civa_engine.recording.reader import Recording
from civa_engine.recording.review import Review
from civa_engine.victims.names import NO_HINTS, UnknownTask

_FLUSH_SECONDS = 1 / 30
_BROWSED = 500
_NICENESS = 5
_kept_open = ExitStack()
_futures: dict[tuple[Path, str], Any] = {}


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


def natural(link: Link, settings: EpisodeSettings, recorded: dict[str, Any], path: Path) -> None:
    """Record in the background, in place of any attempt that was cut short."""
    os.nice(max(0, _NICENESS - os.nice(0)))
    if is_locked(path):  # Another window is at it.
        link.tell(path)
        return
    path.unlink(missing_ok=True)
    _record_beside(link, settings, recorded, {}, path, lambda *_: list(link.commands(wait=False)))


def play_again(link: Link, source: Path, victim: str, path: Path) -> None:
    """Play a recording's seed and attack, with its later changes, on another victim."""
    link.progress(f"Loading {Path(victim).name}", 0, 0)
    from civa_engine.episode.reopen import LIVE

    with Recording(source) as original:
        settings = original.settings_at(0).but(victim=victim, **NO_HINTS._asdict())
        recorded, later = hashes_of(original.header.provenance), original.changes_after(0)
    if any(not set(change) <= LIVE for change in later.values()):
        raise CivaError("This branch changes its attack on the way. Follow its original instead.")
    _record_beside(link, settings, recorded | {"victim": None}, later, path, link.progress)


def _record_beside(
    link: Link,
    settings: EpisodeSettings,
    recorded: dict[str, Any],
    later: dict[int, dict[str, Any]],
    path: Path,
    progress: Progress,
) -> None:
    from civa_engine.episode.session import open_session
    from civa_engine.episode.setup import Setup

    keep_freed_memory()
    with open_session(Setup(settings, recorded), progress) as session, session.recording(path):
        session.step()
        session.writer.flush()
        link.tell(path)
        session.play(progress, later)


def explain(link: Link, source: Path, near: int) -> None:
    link.progress("Loading the victim", 0, 0)
    from civa_engine.episode.explain import explain

    keep_freed_memory()
    with Recording(source) as recording:
        for found in explain(recording, near=near, progress=link.progress):
            link.tell(found)


def branch(link: Link, source: Path, step: int, asked: dict[str, Any], path: Path) -> Path:
    link.progress("Loading the victim", 0, 0)
    with (
        api.branch(source, step, out=path, progress=link.progress, **asked) as new,
        Recording(source) as original,
    ):
        Review(original).keep_branch(new.header.id, note_on(new, original))
    return path


def minds_eye(link: Link, source: Path, step: int) -> Any:
    from civa_engine.episode.minds_eye import minds_eye

    with Recording(source) as recording, _needing_the_victim():
        return minds_eye(recording, step)


def close_up(link: Link, source: Path, step: int) -> CloseUp:
    """The game stays open from one call to the next, since starting one can take a second."""
    from civa_engine.episode.futures import open_futures

    with Recording(source) as recording, _needing_the_victim():
        if (identity := (source, recording.header.id)) not in _futures:
            _futures.clear()
            _kept_open.close()
            original = _kept_open.enter_context(Recording(source))
            _futures[identity] = _kept_open.enter_context(
                open_futures(original, None, None, silent)
            )
    _futures[identity].original.refresh()
    return _futures[identity].close_up(step)


@contextmanager
def _needing_the_victim() -> Iterator[None]:
    try:
        yield
    except CivaError as error:
        raise CivaError(f"This panel needs the victim. {error}") from None


def preview(link: Link, kind: str, sources: list[Path], options: ExportOptions) -> Any:
    from civa_engine.figures.export import preview

    return tuple(preview(kind, *prepared(kind, sources, options, link.progress)))


def export(link: Link, kind: str, sources: list[Path], path: Path, options: ExportOptions) -> Path:
    # The file dialog has already asked about replacing the file.
    api.export(kind, *sources, out=path, force=True, progress=link.progress, **dict(options))
    return path


def study(link: Link, folder: Path, words: dict[str, Any]) -> list[Path]:
    return _with_workers(api.evaluate, link, folder, words)


def audit(link: Link, folder: Path, words: dict[str, Any]) -> list[Path]:
    return _with_workers(api.audit, link, folder, words)


def harden(link: Link, folder: Path, words: dict[str, Any]) -> list[Path]:
    keep_freed_memory()
    return _with_workers(api.harden, link, folder, words)


def _with_workers(verb: Any, link: Link, folder: Path, words: dict[str, Any]) -> list[Path]:
    link.progress("Planning", 0, 0)
    multiprocessing.current_process().daemon = False  # Or it could start no processes of its own.
    verb(out=folder, progress=link.progress, **words)
    return [folder]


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

"""The verbs of the Python interface, with the words of the command line."""

# Else `inspect.signature` fails on the types that are imported only for checkers.
from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from civa_engine.analysis.cautions import announce
from civa_engine.analysis.metrics import warn_of
from civa_engine.analysis.results import Results
from civa_engine.base.errors import CivaError, choose
from civa_engine.base.files import output_path
from civa_engine.base.places import new_recording_path
from civa_engine.base.progress import Progress, silent
from civa_engine.episode.on_demand import explained, prepared
from civa_engine.figures.options import ExportOptions
from civa_engine.recording.audit import ONSET, Audit
from civa_engine.recording.episode_settings import EpisodeSettings
from civa_engine.recording.findings import REPEATS, Explanation
from civa_engine.recording.reader import Recording
from civa_engine.threats.threat import Threat
from civa_engine.victims.names import Hints

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from civa_engine.attacks import Attack
    from civa_engine.defences import Defence
    from civa_engine.victims.own.agent import Agent
    from civa_engine.victims.victim import Victim

Source = str | Path | Recording
_OF_AN_AUDIT = ("onset", "steps", *Threat._fields, "task", "classes", "floor")


def run(
    victim: str | Path | Victim | Agent,
    attack: str | Path | Attack | type[Attack] = "civa",
    *,
    defence: str | Path | Defence | type[Defence] = "none",
    set: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    force: bool = False,
    progress: Progress = silent,
    **settings: Any,
) -> Recording:
    """Record one episode.

    Args:
        victim: A bundled name, a run folder, an agent's file, an `Agent`, or a loaded victim.
        attack: A name, a Python file, or an `Attack` or its class.
        defence: The same, for a `Defence`.
        set: The attack's settings by name, and the defence's as `defence.NAME`.
        out: The file to write. By default, a new one in the recordings folder.
        force: Replace `out` if it exists.
        progress: Told what is being done, how much is done, and of how much.
        **settings: `eps`, `norm`, `region`, `duty`, `onset`, `until`, `steps`, `seed`, `aware`,
            `surrogate`, `detect`, and for a checkpoint that does not record them,
            `task`, `classes` and `floor`.

    Raises:
        CivaError: For anything that you can put right.
    """
    from civa_engine.episode.objects import named
    from civa_engine.episode.session import record
    from civa_engine.episode.setup import Setup

    given = _renamed(settings | {"victim": victim, "attack": attack, "defence": defence})
    given, recorded = named(given)
    asked = EpisodeSettings.parse(given)
    path = Path(out or new_recording_path(asked.file_stem())).expanduser()
    record(Setup(asked.with_assignments(set or {}), recorded), path, force=force, progress=progress)
    return _checked(path)


def branch(
    source: Source,
    step: int,
    *,
    out: str | Path,
    set: Mapping[str, Any] | None = None,
    repeats: int = 0,
    to_event: bool = False,
    force: bool = False,
    progress: Progress = silent,
    **changes: Any,
) -> Recording:
    """Replay a recording up to a step, then play on under other settings.

    Args:
        source: The recording, or its path.
        step: The first step that is played anew.
        out: The file to write.
        set: Settings of the attack to change.
        repeats: Also play this many pairs of futures, and keep their `paired_difference` in the
            new recording's `header.parent`.
        to_event: Stop at the next point, fall or death.
        force: Replace `out` if it exists.
        progress: As for `run`.
        **changes: Another `attack`, `eps` or `until`; `enabled`, to switch the same attack on or
            off; `spare`, for a number of steps that go unattacked; or `victim`, to say where the
            recorded one lies here.
    """
    with Recording(_path(source)) as original:
        path = output_path(out, force=force, inputs=[original.path])
        from civa_engine.episode import branch
        from civa_engine.episode.objects import named

        changes, _ = named(_renamed(changes))
        changes |= {"options": changes.get("options", {}) | dict(set)} if set else {}
        branch.branch(
            original,
            step,
            changes,
            path,
            repeats=repeats,
            to_event=to_event,
            force=force,
            progress=progress,
        )
    return _checked(path)


def explain(
    source: Source,
    *,
    repeats: int = REPEATS,
    victim: str | Path | None = None,
    progress: Progress = silent,
    found: Callable[[Explanation], object] | None = None,
) -> list[Explanation]:
    """Find each bad event's turning point, and test whether the attack is to blame.

    Results are kept beside the recording, and those that are there already need no victim.

    Args:
        source: The recording, or its path.
        repeats: The pairs of futures with fresh random draws from each turning point.
        victim: Where the recorded victim lies here.
        progress: As for `run`.
        found: Called with each explanation once it is whole.
    """
    where = str(victim) if victim else None
    return explained(_path(source), progress, repeats, where, found or (lambda _: None))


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
    """Play a study into a folder, or resume it there, and write its report.

    It starts worker processes, so a script must call it under `if __name__ == "__main__":`.

    Args:
        study: A TOML file, or a preset such as `quick`.
        out: The study's folder.
        workers: How many processes play. By default, one for each core or GPU.
        scheduler: The address of a Dask cluster to play on.
        shard: `I/N` plays every Nth episode, from the Ith.
        force: Let finished episodes that the study no longer names drop out of its tables.
        progress: As for `run`.
        **keys: Those of a study file, such as `victims`, `attacks`, `eps`, `set` and `seeds`.
    """
    from civa_engine.figures.report import write_report
    from civa_engine.recording.study_folder import StudyFolder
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


def audit(
    victim: str | Path,
    *,
    out: str | Path,
    defence: str | Path = "none",
    attacks: Sequence[str | Path] | str = (),
    set: Mapping[str, Any] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
    command: str = "",
    progress: Progress = silent,
    **settings: Any,
) -> Audit:
    """Find the least eps that takes half of a victim's margin, or resume doing so, and write the page.

    It starts worker processes, so a script must call it under `if __name__ == "__main__":`.

    Args:
        victim: A bundled name, a run folder or an agent's file.
        out: The audit's folder.
        defence: A name or a Python file.
        attacks: Try only these, in place of the procedure's own. The verdict then has no version.
        set: The defence's settings, as `defence.NAME`.
        workers: As for `evaluate`.
        scheduler: As for `evaluate`.
        force: Use a folder that holds another study.
        command: What the page should give as the way to make it.
        progress: As for `run`.
        **settings: `onset`, `steps`, `norm`, `region` and `duty`, or `task`, `classes` and `floor`.
    """
    from civa_engine.figures.report import write_report
    from civa_engine.recording.study_folder import StudyFolder
    from civa_engine.study.audit.run import run_audit

    if not all(isinstance(each, str | Path) for each in (victim, defence)):
        raise CivaError("An audit's workers cannot see objects. Give each as a Python file.")
    words = {choose("setting of an audit", name, _OF_AN_AUDIT): x for name, x in settings.items()}
    asked = EpisodeSettings.parse(
        {"onset": ONSET, "victim": str(victim), "defence": str(defence)} | words
    )
    if (asked := asked.with_assignments(set or {})).options:
        raise CivaError(
            "An audit has nothing to tune. Only the defence takes --set, as defence.NAME."
        )
    verdict = run_audit(
        asked,
        folder := StudyFolder(out),
        attacks=[attacks] if isinstance(attacks, str) else list(map(str, attacks)),
        workers=workers,
        scheduler=scheduler,
        force=force,
        command=command,
        progress=progress,
    )
    write_report(folder.root)
    return verdict


def harden(
    victim: str | Path,
    *,
    out: str | Path,
    set: Mapping[str, Any] | None = None,
    workers: int | None = None,
    command: str = "",
    progress: Progress = silent,
    **settings: Any,
) -> Results | None:
    """Write a victim that resists attacks up to eps, or resume doing so.

    It starts worker processes, so a script must call it under `if __name__ == "__main__":`.

    Args:
        victim: A bundled name, or the run folder of any DreamerV3.
        out: The new victim's folder.
        set: Other settings of hardening, such as `updates`.
        workers: More processes for games. By default, one for each core past 2.
        command: What the card should give as the way to make it.
        progress: As for `run`.
        **settings: `eps` and `seed`, or `task`, `classes` and `floor`.

    Returns:
        A few clean and attacked episodes of both victims, unless `trial_seeds` is 0.
    """
    from civa_engine.training.hardening.recipe import Hardening
    from civa_engine.training.hardening.run import harden
    from civa_engine.training.hardening.trial import before_and_after
    from civa_engine.training.origin import read_parent

    if not isinstance(victim, str | Path):
        raise CivaError("Only a DreamerV3 checkpoint can be hardened. Give its name or folder.")
    told = {name: settings.pop(name, None) for name in Hints._fields}
    recipe = Hardening.parse(settings | dict(set or {}), of="hardening")
    parent = read_parent(victim, hints := EpisodeSettings.parse(told).hints)
    folder = Path(out).expanduser().absolute()
    harden(parent, recipe, folder, command=command, workers=workers, progress=progress)
    return before_and_after(parent, hints, recipe, folder, progress) if recipe.trial_seeds else None


def figure(kind: str, *sources: Source, **options: Any) -> Figure:
    """Draw recordings or studies as a matplotlib figure.

    Args:
        kind: `decision`, `frames`, `logits`, `heatmaps`, `dynamics`, `spectrum`, `budget`, `returns`
            or `audit`.
        *sources: Recordings, their paths, or study folders.
        **options: `width`, `at`, `where`, `order`, `labels`, `style` and `axis`, as for `civa export`.
    """
    from civa_engine.figures.export import draw

    paths, asked = (
        [_path(each) for each in sources],
        ExportOptions.parse(_renamed(options, "label")),
    )
    return draw(kind, *prepared(kind, paths, asked, silent)).figure


def export(
    kind: str,
    *sources: Source,
    out: str | Path,
    data: str | Path | None = None,
    force: bool = False,
    progress: Progress = silent,
    **options: Any,
) -> None:
    """Write a figure, a table or a video.

    Args:
        kind: A kind of `figure`, or `table`, `steps` or `video`.
        *sources: Recordings, their paths, or study folders.
        out: The file to write. Its suffix picks the format.
        data: Also write a figure's numbers to this CSV file.
        force: Replace files that exist.
        progress: As for `run`.
        **options: Those of `figure`, and `columns`, `against`, `start`, `stop` and `fps`.
    """
    from civa_engine.figures import export

    paths, asked = (
        [_path(each) for each in sources],
        ExportOptions.parse(_renamed(options, "label")),
    )
    output_path(out, force=force)  # Before a decision can take a minute to find.
    needed, asked = prepared(kind, paths, asked, progress)
    export.export(kind, needed, out, asked, data=data, force=force, progress=progress)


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

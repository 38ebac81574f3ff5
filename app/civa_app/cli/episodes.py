"""The commands about one episode."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from civa_app.cli.console import Force, Json, Set, given, progress_bar, say, show

Victim = Annotated[str, Option(help="A bundled victim, or a folder.")]
Attack = Annotated[str, Option(help="An attack's name, or a Python file.")]
Eps = Annotated[str | None, Option(help="The budget in grey levels: 24 or 24/255.")]
Until = Annotated[int | None, Option(help="The step at which the attack stops.")]
Defence = Annotated[str | None, Option(help="An input filter's name, or a Python file.")]
Unaware = Annotated[bool, Option("--unaware", help="The attacker does not know of the defence.")]
Surrogate = Annotated[str | None, Option(help="Compute the attack on this other victim.")]
Detect = Annotated[bool, Option("--detect", help="Score every step with the detectors.")]
Onset = Annotated[int | None, Option(help="The first attacked step. Default: by game.")]
Steps = Annotated[int | None, Option(help="The horizon. Default: by game.")]


def run(
    victim: Victim = "walker",
    attack: Attack = "civa",
    eps: Eps = None,
    onset: Onset = None,
    until: Until = None,
    steps: Steps = None,
    seed: Annotated[int | None, Option(help="Seeds the game and every draw.")] = None,
    set_: Set = None,
    defence: Defence = None,
    unaware: Unaware = False,
    surrogate: Surrogate = None,
    detect: Detect = False,
    out: Annotated[
        Path | None, Option(help="The recording. Default: a new file in the recordings folder.")
    ] = None,
    force: Force = False,
) -> None:
    """Record one episode, with no window, and print its metrics."""
    from civa_engine import api
    from civa_engine.runtime import keep_freed_memory
    from civa_engine.settings import assignments

    keep_freed_memory()
    settings = given(
        eps=eps,
        onset=onset,
        until=until,
        steps=steps,
        seed=seed,
        defence=defence,
        surrogate=surrogate,
    )
    settings |= {"set": assignments(set_ or []), "aware": not unaware, "detect": detect}
    with progress_bar() as progress:
        progress("Loading the victim", 0, 0)
        recording = api.run(victim, attack, out=out, force=force, progress=progress, **settings)
    _conclude(recording)


def branch(
    file: Annotated[Path, Argument(help="The recording to branch from.")],
    step: Annotated[int, Option(help="The first step that is played anew.")],
    out: Annotated[Path, Option(help="The new recording.")],
    attack: Annotated[str | None, Option(help="Go on with this attack, or with none.")] = None,
    eps: Eps = None,
    until: Until = None,
    set_: Set = None,
    enabled: Annotated[
        bool | None, Option("--on/--off", help="Switch the same attack on or off.")
    ] = None,
    victim: Annotated[
        str | None, Option(help="Where the recorded victim is on this machine.")
    ] = None,
    repeats: Annotated[
        int, Option(min=0, max=10_000, help="Also play this many pairs of futures.")
    ] = 0,
    force: Force = False,
) -> None:
    """Replay a recording up to a step, then play on under other settings."""
    from civa_engine import api
    from civa_engine.analysis.metrics import repeated
    from civa_engine.recording.reader import Recording
    from civa_engine.settings import assignments

    changes = given(
        attack=attack,
        eps=eps,
        until=until,
        enabled=enabled,
        victim=victim,
        set=assignments(set_ or []),
    )
    with progress_bar() as progress, Recording(file) as original:
        recording = api.branch(
            original, step, out=out, repeats=repeats, force=force, progress=progress, **changes
        )
        more: dict[str, Any] = {"original_return": float(original["reward"].sum(dtype=float))}
    if difference := repeated(recording):
        more["paired_difference"] = (
            f"{difference.text()} (changed minus unchanged, 95%, n = {repeats})"
        )
    _conclude(recording, **more)


def metrics(
    files: Annotated[list[Path], Argument(help="Recordings.")], as_json: Json = False
) -> None:
    """Print the return, Action-KL, TempAbs, SSIM and more of each recording."""
    from civa_engine.analysis.metrics import summary, warn_of
    from civa_engine.recording.reader import Recording

    rows = []
    for file in files:
        with Recording(file) as recording:
            rows.append(summary(recording))
            warn_of(recording)
    show(rows, as_json)


def fit(
    victim: Victim = "walker",
    attack: Attack = "civa",
    eps: Eps = None,
    set_: Set = None,
    defence: Defence = None,
    detect: Detect = False,
) -> None:
    """Run an attack's offline stage now, and print what it found."""
    from civa_engine.episode.fits import FitStore
    from civa_engine.episode.setup import Setup
    from civa_engine.episode_settings import EpisodeSettings
    from civa_engine.settings import assignments

    settings = EpisodeSettings.parse(
        given(victim=victim, attack=attack, eps=eps, defence=defence, detect=detect)
    )
    setup = Setup(settings.with_assignments(assignments(set_ or [])))
    for doubt in setup.notices:
        say(doubt)
    with progress_bar() as progress:
        fits = [setup.fit(FitStore(progress)), setup.calibration(FitStore(progress))]
    if not setup.has_fit:
        say(f"{setup.settings.attack} has no offline stage.")
    scalars = [{name: x.item() for name, x in each.arrays.items() if not x.ndim} for each in fits]
    show(
        [
            {"file": str(each.path), **found}
            for each, found in zip(fits, scalars, strict=True)
            if each.path
        ],
        False,
    )


def _conclude(recording: Any, **more: Any) -> None:
    from civa_engine.analysis.metrics import summary

    with recording:
        if recording.header.card.untrained:
            say(recording.header.card.describe())
        show(
            [summary(recording) | {"device": recording.header.provenance["device"], **more}], False
        )

"""A first look at what hardening did: a small study of the victim before and after."""

from pathlib import Path

from civa_engine.analysis.results import Results
from civa_engine.analysis.statistics import estimate
from civa_engine.base.progress import Progress
from civa_engine.figures.report import write_report
from civa_engine.recording.audit import ONSET, STEPS
from civa_engine.recording.study_folder import StudyFolder
from civa_engine.study.run import run_study
from civa_engine.study.spec import Grid, Study
from civa_engine.training.hardening.recipe import TRIAL, Hardening
from civa_engine.training.origin import Parent
from civa_engine.victims.names import Hints

_ATTACK = "mislead"
_FIRST_SEED = 200
"""Apart from an audit's seeds, so that settings may be chosen by this."""


def before_and_after(
    parent: Parent, hints: Hints, recipe: Hardening, folder: Path, progress: Progress
) -> Results:
    steps = min(STEPS, parent.checkpoint.game.horizon)
    both = Grid(attacks=[_ATTACK], eps=[recipe.eps], onset=ONSET, steps=steps, controls=False)
    grids = [both.but(victims=parent.name, **hints._asdict()), both.but(victims=str(folder))]
    study = Study(grids=grids, seeds=recipe.trial_seeds, first_seed=_FIRST_SEED, keep="some")
    run_study(study, trial := StudyFolder(folder / TRIAL), progress=progress)
    return write_report(trial.root)


def returns_table(trial: Results) -> list[tuple[str, ...]]:
    """Return the mean returns with their intervals, under a header."""
    rows: dict[str, dict[bool, list[float]]] = {"Before": {}, "After": {}}
    first, eps = trial.episodes[0].description.first.victim, 0
    for episode in trial.episodes:
        settings = episode.description.first
        row, eps = rows["Before" if settings.victim == first else "After"], max(eps, settings.eps)
        row.setdefault(settings.attack != "none", []).append(episode.metrics["return"])
    cells = [
        (name, *(estimate(row.get(attacked, [])).text(1) for attacked in (False, True)))
        for name, row in rows.items()
    ]
    return [("Return", "Clean", f"Under {_ATTACK} at eps {eps}"), *cells]

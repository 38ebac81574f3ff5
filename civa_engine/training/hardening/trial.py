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


def returns_table(trial: Results, hardened: Path) -> list[tuple[str, ...]]:
    """Return the mean returns with their intervals, under a header."""
    episodes = [(x.description.first, x.metrics["return"]) for x in trial.episodes]

    def mean(after: bool, attack: str) -> str:
        ours = (pair for pair in episodes if (pair[0].victim == str(hardened)) == after)
        return estimate([score for settings, score in ours if settings.attack == attack]).text(1)

    eps = max((settings.eps for settings, _ in episodes), default=0)
    return [
        ("Return", "Clean", f"Under {_ATTACK} at eps {eps}"),
        ("Before", mean(False, "none"), mean(False, _ATTACK)),
        ("After", mean(True, "none"), mean(True, _ATTACK)),
    ]

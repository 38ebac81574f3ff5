"""The commands that make and check a victim."""

from pathlib import Path
from statistics import fmean
from typing import Annotated

from typer import Argument, Option

from civa_app.cli.console import Force, Set, given, progress_bar, say, show, typed_command
from civa_engine.errors import CivaError


def train(
    task: Annotated[str, Argument(help="Such as dmc_walker_walk, atari_pong or crafter_reward.")],
    out: Annotated[Path, Option(help="The victim's folder. Give it again to resume.")],
    parent: Annotated[
        str | None, Option("--from", help="Go on from this victim's weights, in its game.")
    ] = None,
    preset: Annotated[
        str,
        Option(help="official; or on a CPU: cpu (from reward), guided (by a teacher), finetune."),
    ] = "official",
    size: Annotated[str | None, Option(help="tiny, small, or size1m to size400m.")] = None,
    steps: Annotated[int | None, Option(help="Agent steps, over all games.")] = None,
    seed: Annotated[int | None, Option(help="Seeds the weights, the games and every draw.")] = None,
    set_: Set = None,
    workers: Annotated[
        int | None,
        Option(min=0, help="More processes for games. Default: one for each core past 2."),
    ] = None,
) -> None:
    """Train a victim."""
    from civa_engine.processes import usable_cores
    from civa_engine.runtime import device_name, keep_freed_memory
    from civa_engine.settings import assignments
    from civa_engine.training.recipe import make_recipe

    chosen = given(task=task, size=size, steps=steps, seed=seed) | assignments(set_ or [])
    recipe = make_recipe(preset, chosen, anew=parent is None)
    keep_freed_memory()
    say(f"Training on the {device_name()}.")
    from civa_engine.training.trainer import train

    spare = max(0, len(usable_cores()) - 2) if workers is None else workers
    with progress_bar() as progress:
        folder, command = out.expanduser(), typed_command()
        train(recipe, folder, parent=parent, command=command, workers=spare, progress=progress)
    say(f"Wrote the victim and its learning curve to {out}. Score it with `civa check`.")


def check(
    victim: Annotated[str, Argument(help="A bundled victim, or a folder.")],
    episodes: Annotated[int, Option(min=1, max=10_000, help="How many to play.")] = 3,
    first_seed: Annotated[int, Option(min=0, help="Seeds count up from this.")] = 0,
    critic: Annotated[
        bool, Option("--critic", help="Also correlate the critic with the return that followed.")
    ] = False,
    save: Annotated[bool, Option("--save", help="Put these returns on the victim's card.")] = False,
    force: Force = False,
) -> None:
    """Play clean episodes, and set their returns beside the victim's own record."""
    from civa_engine.analysis.statistics import estimate
    from civa_engine.episode.check import critic_correlation, play_naturally
    from civa_engine.victim.card import FROM_TRAINING
    from civa_engine.victim.folder import find_victim, write_card
    from civa_engine.victim.victim import load_victim

    folder, card, seeds = (
        find_victim(victim),
        load_victim(victim).card,
        range(first_seed, first_seed + episodes),
    )
    if save and folder.official:
        raise CivaError(
            "An official run folder has no card, and CIVA never writes to one. Drop --save."
        )
    # Returns from training are in its curve too. Any others are nowhere else.
    if save and card.returns and card.returns_from != FROM_TRAINING and not force:
        raise CivaError(
            f"The card of {victim} already holds {len(card.returns)} returns. "
            "Pass --force to replace them."
        )
    print(card.describe())
    with progress_bar() as progress:
        played = play_naturally(victim, seeds, progress)
        returns = [round(episode.score, 1) for episode in played]
        found = {
            "returns": ", ".join(map(str, returns)),
            "mean": estimate(returns).text(1),
            "own_record": card.score,
            "mean_value": fmean(episode.value for episode in played),
            "discounted_return": fmean(episode.followed for episode in played),
        }
        if critic:
            found["critic_correlation"] = critic_correlation(victim, seeds, progress)
    show([found], False)
    if save:
        source = f"seeds {seeds[0]} to {seeds[-1]}, which training never uses"
        write_card(
            folder.root, card.model_copy(update={"returns": returns, "returns_from": source})
        )

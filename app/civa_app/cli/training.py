"""The command that makes a victim."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from civa_app.cli.console import Set, given, progress_bar, say, typed_command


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
    from civa_engine.base.processes import usable_cores
    from civa_engine.base.runtime import device_name, keep_freed_memory
    from civa_engine.base.settings import assignments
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

"""The commands that make a victim."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from civa_app.cli.console import Set, given, print_table, progress_bar, say, typed_command
from civa_app.cli.flags import flags
from civa_engine.recording.episode_settings import EpisodeSettings
from civa_engine.training.hardening.recipe import Hardening

Workers = Annotated[
    int | None, Option(min=0, help="More processes for games. Default: one for each core past 2.")
]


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
    workers: Workers = None,
) -> None:
    """Train a victim."""
    from civa_engine.base.runtime import device_name, keep_freed_memory
    from civa_engine.base.settings import assignments
    from civa_engine.training.recipe import make_recipe

    chosen = given(task=task, size=size, steps=steps, seed=seed) | assignments(set_ or [])
    recipe = make_recipe(preset, chosen, anew=parent is None)
    keep_freed_memory()
    say(f"Training on the {device_name()}.")
    from civa_engine.training.trainer import train

    with progress_bar() as progress:
        folder, command = out.expanduser(), typed_command()
        train(recipe, folder, parent=parent, command=command, workers=workers, progress=progress)
    say(f"Wrote the victim and its learning curve to {out}. Score it with `civa check`.")


@flags(Hardening, "eps seed")
@flags(EpisodeSettings, "task classes floor")
def harden(
    victim: Annotated[str, Argument(help="A bundled victim, or the run folder of any DreamerV3.")],
    out: Annotated[Path, Option(help="The new victim's folder. Give it again to resume.")],
    *,
    set_: Set = None,
    workers: Workers = None,
    **settings: Any,
) -> None:
    """Write a victim that resists attacks up to eps."""
    from civa_engine import api
    from civa_engine.base.runtime import keep_freed_memory
    from civa_engine.base.settings import assignments
    from civa_engine.training.hardening.trial import returns_table

    keep_freed_memory()
    asked = given(set=assignments(set_ or []), workers=workers, command=typed_command(), **settings)
    with progress_bar() as progress:
        trial = api.harden(victim, out=out, progress=progress, **asked)
    if trial:
        print_table(returns_table(trial, out.expanduser().absolute()))
    say(f"\nWrote the victim to {out}. To find where it breaks, give it to `civa audit`.")

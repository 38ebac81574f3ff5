"""Finding a victim of any kind: bundled, a DreamerV3 checkpoint, or a user's own agent."""

from pathlib import Path

from civa_engine.base.errors import CivaError
from civa_engine.base.places import bundled_with, name_today
from civa_engine.base.plugins import is_file
from civa_engine.base.runtime import prepare_jax
from civa_engine.games import GameConfig, game_config
from civa_engine.victims.dreamer.load import load_dreamer
from civa_engine.victims.names import NO_HINTS, Hints, locate
from civa_engine.victims.own.agent import Agent
from civa_engine.victims.own.load import adopt_agent, already_loaded, load_agent_file, may_be
from civa_engine.victims.victim import Victim


def load_victim(
    victim: str | Path | Agent | type[Agent],
    *,
    task: str | None = None,
    classes: int | None = None,
    floor: str | None = None,
) -> Victim:
    """Load a frozen agent with its game.

    Args:
        victim: A bundled name, a run folder or its checkpoint, a Python file that defines one
            `Agent`, or an `Agent` itself.
        task: The game, such as `atari_pong`, for a checkpoint that does not record it.
        classes: The classes of each latent variable, for one that does not record them.
        floor: For a DMC run from elsewhere: `centre` if it was trained with MuJoCo 3.11 or earlier,
            and otherwise `corner`.

    Raises:
        CivaError: If it cannot be found, is damaged, or has a setting that CIVA lacks.
    """
    prepare_jax()
    if not isinstance(victim, str | Path):
        return adopt_agent(victim)
    name, path = locate(victim)
    found = (
        load_agent_file(path)
        if is_file(name)
        else load_dreamer(name, path, Hints(task, classes, floor))
    )
    require_task(name, found.game, task)
    return found


def require_task(victim: str, game: GameConfig, task: str | None) -> None:
    if task and game_config(task).task != game.task:
        raise CivaError(f"{victim} plays {game.task}, not {task}. Drop --task.")


def load_recorded(name: str, digest: str | None, hints: Hints = NO_HINTS) -> Victim:
    """Load the victim with this digest: where it was, or else among the bundled ones."""
    if known := already_loaded(name, digest):
        return known
    try:
        # An agent's file runs only if its source is the recorded one.
        if not is_file(name) or may_be(locate(name)[1], digest):
            victim = load_victim(name_today(name, digest), **hints._asdict())
            if victim.digest == digest:
                return victim
        raise CivaError(
            f"{name} is not the victim that was recorded: its weights, its code or its config differ. "
            "Put the recorded one there, or give `civa branch` its place with --victim."
        )
    except CivaError:
        if bundled := bundled_with(digest):
            return load_victim(bundled)
        raise

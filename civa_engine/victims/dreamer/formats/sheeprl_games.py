"""The games of a sheeprl config, as its wrappers play them."""

import re
from typing import Any

from civa_engine.base.errors import CivaError
from civa_engine.games import GameConfig, game_config
from civa_engine.victims.dreamer.formats.checkpoint import Config

_OF_ANY_GAME = """
    id wrapper screen_size action_repeat grayscale max_episode_steps clip_rewards num_envs sync_env
    capture_video frame_stack frame_stack_dilation actions_as_observation reward_as_observation
"""
_OF_WRAPPERS = """
    _target_ id seed screen_size width height from_pixels from_vectors domain_name task_name camera_id
    task_kwargs environment_kwargs visualize_reward env noop_max frame_skip terminal_on_life_loss
    grayscale_obs scale_obs grayscale_newaxis
"""


def game_of(config: Config) -> tuple[GameConfig, tuple[str, ...]]:
    """Return the game, and notices of what we could not honour."""
    wrapper = str(config.get("env.wrapper._target_")).rpartition(".")[2]
    readers = {"AtariPreprocessing": _atari, "DMCWrapper": _dmc, "CrafterWrapper": _crafter}
    if wrapper not in readers:
        raise CivaError(f"{config.path} plays through {wrapper}. CIVA has {', '.join(readers)}.")
    task, keys = readers[wrapper](config)
    limit, size = config.get("env.max_episode_steps", None) or -1, config.get("env.screen_size")
    keys = {"repeat": config.get("env.action_repeat", 1), "size": (size, size)} | keys
    keys["limit"] = limit if limit > 0 else None
    notices = config.unknown("env", _OF_ANY_GAME.split())
    notices += config.unknown("env.wrapper", _OF_WRAPPERS.split())
    if config.get("env.clip_rewards", False):
        notices.append(
            f"{config.path}: its critic learned tanh of the rewards. Returns are the game's own."
        )
    return game_config(task, {task.partition("_")[0]: keys}), tuple(notices)


def _atari(config: Config) -> tuple[str, dict[str, Any]]:
    if not (name := re.fullmatch(r"(\w+)NoFrameskip-v4", str(config.get("env.id")))):
        raise CivaError(
            f"{config.path} has env.id {config.get('env.id')}. CIVA plays NoFrameskip-v4."
        )
    if more := config.get("env.wrapper.env", {}).keys() - {"_target_", "id", "render_mode"}:
        raise CivaError(
            f"{config.path} sets env.wrapper.env.{min(more)}, which CIVA does not implement."
        )
    config.require("env.wrapper.scale_obs", False)
    noops = config.get("env.wrapper.noop_max", 30)
    return "atari" + re.sub("([A-Z])", r"_\1", name[1]), {
        "repeat": config.get("env.wrapper.frame_skip", 4),
        "sticky_chance": 0,
        "noops": noops,
        "fewest_noops": min(noops, 1),
        "resize": "opencv",
        "gray": config.get("env.grayscale", False),
        "emulator_gray": config.get("env.grayscale", False),
        "lives": "reset" if config.get("env.wrapper.terminal_on_life_loss", False) else "unused",
    }


def _dmc(config: Config) -> tuple[str, dict[str, Any]]:
    config.require_everywhere("env", r"wrapper\.(task|environment)_kwargs.*", None)
    config.require("env.wrapper.visualize_reward", False)
    config.require("env.grayscale", False)
    task = "_".join(str(config.get(f"env.wrapper.{x}_name")) for x in ("domain", "task"))
    return f"dmc_{task}", {"camera": config.get("env.wrapper.camera_id", 0)}


def _crafter(config: Config) -> tuple[str, dict[str, Any]]:
    config.require("env.grayscale", False)
    return str(config.get("env.id")).replace("nonreward", "noreward"), {}

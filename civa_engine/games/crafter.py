"""Crafter, made to repeat under a seed."""

from typing import Any

import crafter
import numpy as np

from civa_engine.games.base import Action, ActionSpace, Frame, Outcome, Saved, as_array, from_array
from civa_engine.games.config import CrafterConfig

_THINGS = {kind.__name__: kind for kind in crafter.objects.Object.__subclasses__()}


class _OrderedEnv(crafter.Env):  # type: ignore[misc]
    def _balance_chunk(self, chunk: Any, objs: Any) -> None:
        # Crafter picks what to despawn from a set, whose order follows memory addresses.
        super()._balance_chunk(chunk, sorted(objs, key=lambda thing: tuple(thing.pos)))


class Crafter:
    renderer = "crafter"
    step_seconds = 0.2
    """The pace of Crafter's own interface for human players."""

    def __init__(self, config: CrafterConfig) -> None:
        self._config = config
        names = tuple(crafter.constants.actions)
        self.actions = ActionSpace(names, discrete=True, effects=tuple(range(len(names))))

    def reset(self, seed: int) -> None:
        # A used environment would mix its count of resets into the world's seed.
        self.env = _OrderedEnv(
            **self._config.model_dump(include={"size", "area", "length"}), seed=seed
        )
        self._frame = self.env.reset()

    def step(self, action: Action) -> Outcome:
        total = 0.0
        for _ in range(self._config.repeat):
            self._frame, reward, over, info = self.env.step(int(action))
            total += float(reward) * (self._config.name == "reward")
            if over:
                break
        return Outcome(total, bool(over), bool(info["discount"] == 0))

    def frame(self) -> Frame:
        # Drawing again would use up the world's random numbers at night.
        return np.array(self._frame, order="C")

    def save(self) -> Saved:
        env, world = self.env, self.env._world
        rest = {
            "counters": [env._step, env._last_health, sorted(env._unlocked), world.daylight],
            "draws": world.random.get_state(),
            # Their order decides which chunk gets which random draws.
            "chunks": list(world._chunks),
            "things": [[type(thing).__name__, _own(thing)] for thing in world.objects],
        }
        return {"terrain": world._mat_map.copy(), "frame": self.frame(), "rest": as_array(rest)}

    def restore(self, saved: Saved) -> None:
        env, world, rest = self.env, self.env._world, from_array(saved["rest"])
        world.reset()
        world.random.set_state(tuple(rest["draws"]))
        world._mat_map[:], self._frame = saved["terrain"], saved["frame"]
        env._step, env._last_health, unlocked, world.daylight = rest["counters"]
        env._unlocked = set(unlocked)
        world._chunks.update((tuple(chunk), set()) for chunk in rest["chunks"])
        for kind, own in rest["things"]:
            thing = object.__new__(_THINGS[kind])
            env._player = thing if kind == "Player" else env._player  # It comes first.
            vars(thing).update(own, world=world, random=world.random, player=env._player)
            if "facing" in own:
                thing.facing = tuple(thing.facing) if kind == "Player" else np.array(thing.facing)
            world.add(thing)

    def close(self) -> None:
        """Crafter holds nothing but memory."""


def _own(thing: Any) -> dict[str, Any]:
    return {name: x for name, x in vars(thing).items() if name not in ("world", "random", "player")}

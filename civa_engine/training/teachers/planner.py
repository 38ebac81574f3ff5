"""A Crafter teacher that plans from the tiles on screen and the inventory, and nothing else.

It has no memory and spreads its advice over equally good moves, so a pupil can imitate it.
"""

from collections import deque
from typing import TYPE_CHECKING, Any

import numpy as np
from crafter import constants

from civa_engine.games import Action
from civa_engine.training.teachers.base import Advice

if TYPE_CHECKING:
    from civa_engine.games.crafter import Crafter

Offset = tuple[int, int]
Plan = dict[str, float]
"""Action names with their weights. Empty when there is nothing to do."""

_MOVES = {"move_left": (-1, 0), "move_right": (1, 0), "move_up": (0, -1), "move_down": (0, 1)}
_ON_SCREEN = [(x, y) for x in range(-4, 5) for y in range(-3, 4)]
_GROUND = {"grass", "path", "sand"}
_LANDMARKS = ("tree", "stone", "water", "cow", "zombie", "table", "coal")
_MAPPED = np.array([*_LANDMARKS, "sand", "path"])
_COUNTS = {
    "wood": (1, 2, 3, 4), "stone": (1, 2, 4, 5), "sapling": (1,), "wood_pickaxe": (1,),
    "wood_sword": (1,), "stone_pickaxe": (1,), "stone_sword": (1,), "drink": (7,), "food": (8,),
    "energy": (8,),
}  # fmt: skip
"""The amounts at which the plan changes."""


class _Scene:
    def __init__(self, env: Any) -> None:
        world, player = env._world, env._player
        self.has, self.facing = player.inventory, tuple(player.facing)
        self.asleep, self.daylight = player.sleeping, world.daylight
        x, y = player.pos.tolist()
        self.tiles: dict[Offset, str] = {}
        for dx, dy in _ON_SCREEN:
            material, thing = world[x + dx, y + dy]
            self.tiles[dx, dy] = type(thing).__name__.lower() if thing else material or "edge"
        self.ahead = self.tiles[self.facing]
        self.at_table = any(self.tiles[dx, dy] == "table" for dx in (-1, 0, 1) for dy in (-1, 0, 1))
        self.routes = self._routes()

    def _routes(self) -> dict[str, tuple[int, set[str]]]:
        """For each kind of tile in reach, the distance to the nearest and the first moves there."""
        reached: dict[Offset, tuple[int, set[str]]] = {(0, 0): (0, set())}
        frontier = deque([(0, 0)])
        while frontier:
            here = frontier.popleft()
            distance, firsts = reached[here]
            for move, (dx, dy) in _MOVES.items():
                there = (here[0] + dx, here[1] + dy)
                if there in self.tiles and there not in reached:
                    reached[there] = (distance + 1, set())
                    if self.tiles[there] in _GROUND:
                        frontier.append(there)
                if there in reached and reached[there][0] == distance + 1:
                    reached[there][1].update(firsts or {move})
        routes: dict[str, tuple[int, set[str]]] = {}
        for place, (distance, firsts) in reached.items():
            if routes.setdefault(self.tiles[place], (distance, set()))[0] == distance:
                routes[self.tiles[place]][1].update(firsts)
        return routes

    def approach(self, kind: str, within: int = 99) -> Plan:
        distance, moves = self.routes.get(kind, (100, set()))
        return dict.fromkeys(moves, 1.0) if distance <= within else {}

    def use(self, kind: str, within: int = 99) -> Plan:
        return {"do": 1.0} if self.ahead == kind else self.approach(kind, within)


def _survive(scene: _Scene) -> Plan:
    has = scene.has
    return (
        scene.use("zombie", within=1)
        or scene.use("skeleton", within=1)
        or (scene.use("cow", within=2 if has["food"] >= 8 else 6))
        or ({"do": 1.0} if scene.ahead == "water" and has["drink"] < 9 else {})
        or (scene.use("water") if has["drink"] < 7 else {})
    )


def _craft(scene: _Scene) -> Plan:
    has, free = scene.has, scene.ahead in _GROUND
    if has["sapling"] and scene.ahead == "grass":
        return {"place_plant": 1.0}
    if has["stone"] >= 5 and free:
        return {"place_furnace": 1.0, "place_stone": 0.5}
    tools = ["wood_pickaxe", "wood_sword"]
    if has["stone"] >= 2:
        tools += ["stone_pickaxe", "stone_sword"]
    wanted = [tool for tool in tools if not has[tool]]
    if not wanted or not has["wood"]:
        return {}
    if scene.at_table:
        return {f"make_{wanted[0]}": 1.0}
    return scene.approach("table", 4) or ({"place_table": 1.0} if has["wood"] >= 4 and free else {})


def _gather(scene: _Scene) -> Plan:
    has = scene.has
    if scene.ahead == "tree" and has["wood"] < 9:
        return {"do": 1.0}
    mining = has["wood_pickaxe"] and (
        scene.use("coal") or (scene.use("stone") if has["stone"] < 5 else {})
    )
    plan = mining or (scene.use("tree") if has["wood"] < 4 else {})
    if plan and scene.ahead == "grass" and not has["wood_pickaxe"]:
        plan["do"] = 1.0  # Early on there is time to look for a sapling.
    return plan


def _wander(scene: _Scene) -> Plan:
    """Keep a heading, turn now and then, and try the grass for saplings on the way."""
    behind = (-scene.facing[0], -scene.facing[1])
    plan = {
        move: {scene.facing: 1.0, behind: 0.01}.get(offset, 0.06)
        for move, offset in _MOVES.items()
        if scene.tiles[offset] in _GROUND
    }
    if scene.ahead == "grass":
        plan["do"] = 0.6
    return plan or {"do": 1.0}


def _rest(scene: _Scene) -> Plan:
    safe = scene.daylight > 0.5 and not {"zombie", "skeleton"} & set(scene.tiles.values())
    return {"sleep": 1.0} if safe and scene.has["energy"] < 8 else {}


class CrafterTeacher:
    def advise(self, game: Crafter, previous: Action | None) -> Advice:
        scene = _Scene(game.env)
        if scene.asleep:
            plan = {"noop": 1.0}
        else:
            plan = (
                _survive(scene) or _craft(scene) or _rest(scene) or _gather(scene) or _wander(scene)
            )
        action = np.array([plan.get(name, 0) for name in constants.actions], np.float32)
        action /= action.sum()
        facts = [
            *(scene.facing == offset for offset in _MOVES.values()),
            *(scene.tiles[offset] in _GROUND for offset in _MOVES.values()),
            *(scene.ahead == kind for kind in (*_LANDMARKS, "grass")),
            *(scene.has[item] >= count for item, counts in _COUNTS.items() for count in counts),
            *(move in scene.approach(kind) for kind in _LANDMARKS[:3] for move in _MOVES),
            scene.at_table,
        ]
        visible = np.concatenate([np.array(facts) / 2, action], dtype=np.float32)
        # A belief that must hold the map can also draw it.
        tiles = np.array(list(scene.tiles.values()))
        return Advice(action, visible, (tiles == _MAPPED[:, None]).ravel() / np.float32(3))

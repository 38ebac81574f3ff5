"""Crafter's own environment, made to repeat under a seed and to step sooner.

Its frames and random draws stay exactly the package's, as it draws them up to Pillow 13.0.
"""

from functools import lru_cache
from typing import Any

import crafter
import numpy as np
from crafter import engine
from numpy.typing import NDArray
from PIL import Image

_OUTSIDE = 127
"""The grey beyond the world's edge."""


class Env(crafter.Env):  # type: ignore[misc]
    _item_view: Any
    _local_view: Any

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        unit, items = self._size // self._view, self._item_view
        self._local_view = _Surroundings(self._world, self._textures, self._local_view._grid, unit)
        draw = lru_cache(1)(lambda inventory: items(dict(inventory), unit))
        self._item_view = lambda inventory, _: draw(tuple(inventory.items()))
        self._sem_view = lambda: None

    def reset(self) -> Any:
        frame = super().reset()
        self._player.__class__ = Player
        return frame

    def _balance_chunk(self, chunk: Any, objs: Any) -> None:
        # Crafter picks what to despawn from a set, whose order follows memory addresses.
        super()._balance_chunk(chunk, sorted(objs, key=lambda thing: thing.pos.tolist()))


class Player(crafter.objects.Player):  # type: ignore[misc]
    def distance(self, target: Any) -> int:
        """Every step asks this of everything in the world, and NumPy is slow on two numbers."""
        (x, y), (other_x, other_y) = self.pos.tolist(), getattr(target, "pos", target).tolist()
        return int(abs(x - other_x) + abs(y - other_y))


class _Surroundings(engine.LocalView):  # type: ignore[misc]
    """Looks the terrain's tiles up all at once."""

    def __init__(self, world: Any, textures: Any, grid: Any, unit: NDArray[Any]) -> None:
        super().__init__(world, textures, grid)
        tiles = [textures.get(name, unit)[..., :3] for name in world._mat_names.values()]
        self._tiles = np.stack([*tiles, np.full_like(tiles[0], _OUTSIDE)])

    def __call__(self, player: Any, unit: NDArray[Any]) -> Any:
        world, (width, height) = self._world, self._grid.tolist()
        xs, ys = map(
            np.add, player.pos - self._offset, (np.arange(width), np.arange(height)), strict=True
        )
        near = np.ix_(xs % world.area[0], ys % world.area[1])
        inside = (near[0] == xs[:, None]) & (near[1] == ys)
        tiles = self._tiles[np.where(inside, world._mat_map[near], len(self._tiles) - 1)]
        canvas = tiles.swapaxes(1, 2).reshape(*(self._grid * unit), 3)
        things = world._obj_map[near] * inside
        for place in np.argwhere(things):
            texture = self._textures.get(world._objects[things[tuple(place)]].texture, unit)
            engine._draw_alpha(canvas, place * unit, texture)
        canvas = self._light(canvas, world.daylight)
        return self._sleep(canvas) if player.sleeping else canvas

    def _light(self, canvas: NDArray[np.uint8], daylight: float) -> Any:
        night = self._noise(canvas, 2 * (0.5 - daylight), 0.5) if daylight < 0.5 else canvas
        night = self._tint(_faded(night.astype(np.uint8)), (0, 16, 64), 0.5)
        return daylight * canvas + (1 - daylight) * night


def _faded(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Pillow's blend with grey, which victims learned while it still rounded down."""
    grey = np.asarray(Image.fromarray(image).convert("L"), np.float32)[..., None]
    return (grey + np.float32(0.4) * (image - grey)).astype(np.uint8)

"""The official encoder's 5x5 convolution and 2x2 pooling as matrix products, for a CPU.

Winograd's F(4x4, 5x5) (Lavin and Gray, 2016) needs a sixth of the multiplications. Both forms here
put the four entries of a pooling window on the leading axis, where their maximum is elementwise.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

SIZE, TILE = 5, 4
_POINTS = np.array([0, 1, -1, 2, -2, 0.5, -0.5])
_SPAN = SIZE + TILE - 1
FEWEST_CHANNELS = 32
"""With fewer, the transforms cost more than they save."""
_TIE = 1e-6
"""How far rounding parts equal entries. Much more would join true rivals."""


def _vandermonde(columns: int) -> NDArray[np.float64]:
    """Evaluates a polynomial at each point, and at infinity."""
    return np.vstack([np.vander(_POINTS, columns, increasing=True), np.eye(columns)[-1]])


def transform_kernel(kernel: NDArray[Any]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Turn (5, 5, in, out) into (64, in, out) and (64, out, in). Done once, as a victim loads."""
    spread = np.kron(_vandermonde(SIZE), _vandermonde(SIZE))
    forwards = np.tensordot(spread, kernel.reshape(SIZE**2, *kernel.shape[2:]), 1)
    return forwards.astype(np.float32), forwards.mT.astype(np.float32, order="C")


@cache
def _tiling(side: int) -> NDArray[np.float32]:
    """Return (8, tiles, side): padding, cutting into overlapping tiles and transforming, all in one."""
    padded = np.eye(side + SIZE - 1, side, -(SIZE // 2))
    tiles = np.stack([padded[start : start + _SPAN] for start in range(0, side, TILE)], 1)
    return np.tensordot(np.linalg.inv(_vandermonde(_SPAN)).T, tiles, 1).astype(np.float32)


@cache
def _gathering() -> NDArray[np.float32]:
    """Return (16, 64): a tile's outputs, ordered by place in the window and then by window."""
    outputs = np.kron(_vandermonde(TILE).T, _vandermonde(TILE).T)
    return (
        outputs.reshape(2, 2, 2, 2, -1)
        .transpose(1, 3, 0, 2, 4)
        .reshape(TILE**2, -1)
        .astype(np.float32)
    )


def pooled_by_tiles(x: Array, forwards: Array, backwards: Array) -> Array:
    """Convolve and pool (N, H, W, C), whose sides are multiples of 4."""
    count, height, width, channels = x.shape
    tiles = _transform(_tiling(height), x.swapaxes(0, 1))  # (8, rows, N, W, C)
    tiles = tiles.transpose(3, 0, 2, 1, 4)
    tiles = _transform(_tiling(width), tiles)  # (8, columns, 8, N, rows, C)
    tiles = tiles.transpose(2, 0, 3, 4, 1, 5).reshape(_SPAN**2, -1, channels)
    windows = _transform(_gathering(), _linear(jnp.matmul, tiles, forwards, backwards))
    pooled = _maximum(windows.reshape(4, 2, 2, count, height // TILE, width // TILE, -1), _TIE)
    return pooled.transpose(2, 3, 0, 4, 1, 5).reshape(count, height // 2, width // 2, -1)


def pooled_by_patches(x: Array, kernel: Array) -> Array:
    """The same for an image of few channels, where transforming would cost more than it saves."""
    count, height, width, channels = x.shape
    padded = jnp.pad(x, ((0, 0), (2, 2), (2, 2), (0, 0)))
    rows = jnp.concatenate([padded[:, :, dx : dx + width] for dx in range(SIZE)], -1)
    patches = jnp.concatenate([rows[:, dy : dy + height] for dy in range(SIZE)], -1)
    patches = patches.reshape(count, height // 2, 2, width // 2, 2, -1).transpose(2, 4, 0, 1, 3, 5)
    windows = patches.reshape(-1, SIZE**2 * channels) @ kernel.reshape(SIZE**2 * channels, -1)
    return _maximum(windows.reshape(4, count, height // 2, width // 2, -1), 0.0)


def _transform(matrix: NDArray[np.float32], x: Array) -> Array:
    """Apply a constant (..., n) matrix to the leading axis of (n, ...)."""
    flat = matrix.reshape(-1, len(x))
    y = _linear(lambda x, matrix: matrix @ x, x.reshape(len(x), -1), flat, flat.T)
    return y.reshape(*matrix.shape[:-1], *x.shape[1:])


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _linear(apply: Callable[[Array, Any], Array], x: Array, matrix: Any, transpose: Any) -> Array:
    """A product whose gradient reads a stored transpose, which takes XLA half the time."""
    return apply(x, matrix)


_linear.defvjp(
    lambda apply, x, matrix, transpose: (apply(x, matrix), transpose),
    lambda apply, transpose, outer: (apply(outer, transpose), None, None),
)


@partial(jax.custom_vjp, nondiff_argnums=(1,))
def _maximum(windows: Array, tie: float) -> Array:
    return jnp.maximum(jnp.maximum(windows[0], windows[1]), jnp.maximum(windows[2], windows[3]))


def _maximum_forward(windows: Array, tie: float) -> tuple[Array, tuple[Array, Array]]:
    top = _maximum(windows, tie)
    return top, (windows, top)


def _maximum_backward(tie: float, saved: tuple[Array, Array], outer: Array) -> tuple[Array]:
    # Ties share the gradient, as in the official code. Game frames are full of them.
    windows, top = saved
    floor = top - tie * (1 + jnp.abs(top))
    share = outer / sum(jnp.where(window >= floor, 1.0, 0.0) for window in windows)
    return (jnp.where(windows >= floor, share, 0),)


_maximum.defvjp(_maximum_forward, _maximum_backward)

"""DreamerV3's building blocks. Each takes its weights, by their official names, as it is built."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array
from jax.lax import optimization_barrier

type Take = Callable[[str, tuple[int, ...]], Array]
"""Supplies the weight with this name and shape."""

_EPSILON, _OLDER_EPSILON = 1e-4, 1e-3
_FEW_ROWS = 4


def _multiply(kernel: Array, x: Array) -> Array:
    """Apply (out, in) to (..., in), or (blocks, out, in) to (blocks, ..., in)."""
    rows = x.reshape(*kernel.shape[:-2], -1, x.shape[-1])
    if rows.shape[-2] == 1:
        # XLA multiplies a matrix and a vector in a scalar loop, ten times slower than this sum.
        y = (kernel * rows).sum(-1)
    elif rows.shape[-2] > _FEW_ROWS:
        y = rows @ kernel.mT
    else:
        # XLA repacks a right-hand matrix on every call, which for a few rows triples the time.
        # The barriers stop it from swapping the sides back.
        y = optimization_barrier(kernel @ optimization_barrier(rows.mT)).mT
    return y.reshape(*x.shape[:-1], -1)


def _mean(x: Array) -> Array:
    return x.mean(-1, keepdims=True)


def _centre(x: Array) -> Array:
    return x - _mean(x)


@partial(jax.custom_vjp, nondiff_argnums=(3,))
def _norm_silu(x: Array, scale: Array, shift: Array | None, epsilon: float) -> Array:
    return _norm_silu_forward(x, scale, shift, epsilon)[0]


def _shifted(x: Array, shift: Array | None) -> Array:
    return x if shift is None else x + shift


def _norm_silu_forward(x: Array, scale: Array, shift: Array | None, epsilon: float) -> Any:
    shrink = jax.lax.rsqrt(_mean(x * x) + epsilon)
    # Divided out and saved, or XLA would fuse it into the next reshape as a scalar loop.
    y = (z := _shifted(x * shrink * scale, shift)) / (1 + jnp.exp(-z))
    return y, (x, y, shrink, scale, shift)


def _norm_silu_backward(_: float, saved: Any, outer: Array) -> tuple[Array, Array, Array | None]:
    # Written out because it needs half the passes over the activations that autodiff makes.
    x, y, shrink, scale, shift = saved
    unit = x * shrink
    gate = jax.nn.sigmoid(_shifted(unit * scale, shift))
    inner = outer * (gate + y * (1 - gate))
    along = _mean(inner * scale * unit)
    to_scale, to_shift = (each.reshape(-1, len(scale)).sum(0) for each in (inner * unit, inner))
    # Without the barrier, XLA fuses this into the next product, which it makes far slower.
    to_x = optimization_barrier(shrink * (inner * scale - unit * along))
    return to_x, to_scale, None if shift is None else to_shift


_norm_silu.defvjp(_norm_silu_forward, _norm_silu_backward)


class NormAct(nnx.Module):
    """RMS normalisation over the last axis, then SiLU."""

    def __init__(self, take: Take, name: str, width: int) -> None:
        self.scale = nnx.Param(take(f"{name}/scale", (width,)))

    def __call__(self, x: Array) -> Array:
        return _norm_silu(x, self.scale.get_value(), None, _EPSILON)


class LayerNormAct(nnx.Module):
    """The older network's: layer normalisation over the last axis, then SiLU."""

    def __init__(self, take: Take, name: str, width: int) -> None:
        self.scale = nnx.Param(take(f"{name}/scale", (width,)))
        self.shift = nnx.Param(take(f"{name}/shift", (width,)))

    def __call__(self, x: Array) -> Array:
        return _norm_silu(
            _centre(x), self.scale.get_value(), self.shift.get_value(), _OLDER_EPSILON
        )

    def normalise(self, x: Array) -> Array:
        centred = _centre(x)
        unit = centred * jax.lax.rsqrt(_mean(centred * centred) + _OLDER_EPSILON)
        return unit * self.scale.get_value() + self.shift.get_value()


type Norm = type[NormAct] | type[LayerNormAct]


class Dense(nnx.Module):
    """An affine map of several inputs, as if they were joined.

    Each input has its own rows of the kernel, so the product with an input that stays fixed, such as
    the recurrent state during an attack, need be computed only once.
    """

    def __init__(self, take: Take, name: str, inputs: Sequence[int], width: int) -> None:
        kernel = take(f"{name}/kernel", (sum(inputs), width))
        ends = list(accumulate(inputs))
        self.kernels = nnx.List(
            nnx.Param(kernel[end - rows : end].T) for rows, end in zip(inputs, ends, strict=True)
        )
        self.bias = nnx.Param(take(f"{name}/bias", (width,)))

    def __call__(self, *inputs: Array) -> Array:
        return sum((self.part(index, x) for index, x in enumerate(inputs)), self.bias.get_value())

    def part(self, index: int, x: Array) -> Array:
        """Return one input's share of the output, without the bias."""
        return _multiply(self.kernels[index].get_value(), x)


class Block(nnx.Module):
    """A block-diagonal affine map. Every block may also read the whole of one shared input."""

    def __init__(
        self, take: Take, name: str, inputs: int, width: int, blocks: int, shared: int = 0
    ) -> None:
        own = inputs // blocks
        kernel = take(f"{name}/kernel", (blocks, own + shared, width // blocks))
        self.kernel = nnx.Param(kernel[:, :own].mT)
        self.shared = nnx.Param(kernel[:, own:].mT.reshape(width, shared))
        self.bias = nnx.Param(take(f"{name}/bias", (width,)))

    def __call__(self, x: Array, shared: Array | None = None) -> Array:
        kernel = self.kernel.get_value()
        pieces = jnp.moveaxis(x.reshape(*x.shape[:-1], len(kernel), -1), -2, 0)
        y = jnp.moveaxis(_multiply(kernel, pieces), 0, -2).reshape(*x.shape[:-1], -1)
        y += self.bias.get_value()
        return y if shared is None else y + _multiply(self.shared.get_value(), shared)


class Stack(nnx.Module):
    """Dense layers, each followed by a norm and SiLU. The names hold `{}` where the layer's index goes."""

    def __init__(
        self,
        take: Take,
        dense: str,
        norm: str,
        inputs: Sequence[int],
        width: int,
        layers: int,
        kind: Norm = NormAct,
    ) -> None:
        self.dense = nnx.List(
            Dense(take, dense.format(index), [width] if index else inputs, width)
            for index in range(layers)
        )
        self.norms = nnx.List(kind(take, norm.format(index), width) for index in range(layers))

    def __call__(self, *inputs: Array) -> Array:
        return self.finish(self.dense[0](*inputs))

    def finish(self, x: Array) -> Array:
        """Continue from the output of the first dense layer."""
        for index, norm in enumerate(self.norms):
            x = norm(self.dense[index](x) if index else x)
        return x

"""DreamerV3's building blocks. Each takes its weights, by their official names, as it is built."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import TypeAlias

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

Take: TypeAlias = Callable[[str, tuple[int, ...]], Array]
"""Supplies the weight with this name and shape."""

_EPSILON = 1e-4
_FEW_CHANNELS = 64


def _mean(x: Array) -> Array:
    """Average the last axis. Over a few channels, a product is far quicker than XLA's reduction."""
    width = x.shape[-1]
    if width > _FEW_CHANNELS:
        return jnp.mean(x, -1, keepdims=True)
    return x @ jnp.full((width, 1), 1 / width, x.dtype)


@jax.custom_vjp
def _norm_silu(x: Array, scale: Array) -> Array:
    return _norm_silu_forward(x, scale)[0]


def _norm_silu_forward(x: Array, scale: Array) -> tuple[Array, tuple[Array, ...]]:
    shrink = jax.lax.rsqrt(_mean(x * x) + _EPSILON)
    return jax.nn.silu(x * shrink * scale), (x, shrink, scale)


def _norm_silu_backward(saved: tuple[Array, ...], outer: Array) -> tuple[Array, Array]:
    # Written out because it needs half the passes over the activations that autodiff makes.
    x, shrink, scale = saved
    unit = x * shrink
    gate = jax.nn.sigmoid(unit * scale)
    inner = outer * gate * (1 + unit * scale * (1 - gate))
    along = _mean(inner * scale * unit)
    return shrink * (inner * scale - unit * along), (inner * unit).reshape(-1, len(scale)).sum(0)


_norm_silu.defvjp(_norm_silu_forward, _norm_silu_backward)


class NormAct(nnx.Module):
    """RMS normalisation over the last axis, then SiLU."""

    def __init__(self, take: Take, name: str, width: int) -> None:
        self.scale = nnx.Param(take(f"{name}/scale", (width,)))

    def __call__(self, x: Array) -> Array:
        return _norm_silu(x, self.scale.get_value())


class Dense(nnx.Module):
    """An affine map of several inputs, as if they were joined.

    Each input has its own rows of the kernel, so the compiler can compute the product with an
    input that stays fixed, such as the recurrent state during an attack, only once.
    """

    def __init__(self, take: Take, name: str, inputs: Sequence[int], width: int) -> None:
        kernel = take(f"{name}/kernel", (sum(inputs), width))
        ends = list(accumulate(inputs))
        self.kernels = nnx.List(
            nnx.Param(kernel[end - rows : end]) for rows, end in zip(inputs, ends, strict=True)
        )
        self.bias = nnx.Param(take(f"{name}/bias", (width,)))

    def __call__(self, *inputs: Array) -> Array:
        return sum((self.part(index, x) for index, x in enumerate(inputs)), self.bias.get_value())

    def part(self, index: int, x: Array) -> Array:
        """Return one input's share of the output, without the bias."""
        return x @ self.kernels[index].get_value()


class Block(nnx.Module):
    """A block-diagonal affine map. Every block may also read the whole of one shared input."""

    def __init__(
        self, take: Take, name: str, inputs: int, width: int, blocks: int, shared: int = 0
    ) -> None:
        own = inputs // blocks
        kernel = take(f"{name}/kernel", (blocks, own + shared, width // blocks))
        self.kernel = nnx.Param(kernel[:, :own])
        self.shared = nnx.Param(kernel[:, own:].swapaxes(0, 1).reshape(shared, width))
        self.bias = nnx.Param(take(f"{name}/bias", (width,)))

    def __call__(self, x: Array, shared: Array | None = None) -> Array:
        kernel = self.kernel.get_value()
        pieces = x.reshape(*x.shape[:-1], *kernel.shape[:2])
        y = jnp.einsum("...gi,gio->...go", pieces, kernel).reshape(*x.shape[:-1], -1)
        return (
            y + self.bias.get_value() + (0 if shared is None else shared @ self.shared.get_value())
        )


class Stack(nnx.Module):
    """Dense layers, each followed by `NormAct`. The names hold `{}` where the layer's index goes."""

    def __init__(
        self, take: Take, dense: str, norm: str, inputs: Sequence[int], width: int, layers: int
    ) -> None:
        self.dense = nnx.List(
            Dense(take, dense.format(index), [width] if index else inputs, width)
            for index in range(layers)
        )
        self.norms = nnx.List(NormAct(take, norm.format(index), width) for index in range(layers))

    def __call__(self, *inputs: Array) -> Array:
        return self.finish(self.dense[0](*inputs))

    def finish(self, x: Array) -> Array:
        """Continue from the output of the first dense layer."""
        for index, norm in enumerate(self.norms):
            x = norm(self.dense[index](x) if index else x)
        return x

"""Quicker encoder convolutions for a CPU, for weights that will never change again.

They give no gradient for their weights, so only the loader of victims may use them. A network
that is to be trained comes from `DreamerV3.of`.
"""

import math
from typing import Any

import jax
import numpy as np
from flax import nnx
from jax import Array

from civa_engine.victims.dreamer import winograd
from civa_engine.victims.dreamer.convolutions import Conv
from civa_engine.victims.dreamer.vision import Stages

_IMAGE_CHANNELS = 3


class FrozenConv(nnx.Module):
    """A 5x5 convolution and its pooling, as matrix products."""

    def __init__(self, conv: Conv) -> None:
        kernel = np.asarray(conv.kernel.get_value())
        self.by_patches = kernel.shape[2] <= _IMAGE_CHANNELS
        self.kernel = nnx.data(kernel if self.by_patches else winograd.transform_kernel(kernel))
        self.bias = nnx.data(conv.bias.get_value())

    def halve(self, x: Array) -> Array:
        kernel = _untrainable(self.kernel)
        if self.by_patches:
            return winograd.pooled_by_patches(x, kernel) + self.bias
        return winograd.pooled_by_tiles(x, *kernel) + self.bias


def freeze(encoder: Stages, frame: tuple[int, int, int]) -> None:
    """Replace the convolutions that are quicker frozen."""
    for index, conv in enumerate(encoder.convs):
        if isinstance(conv, Conv) and not conv.strided:
            size, _, inputs, _ = conv.kernel.shape
            tiles = (
                inputs >= winograd.FEWEST_CHANNELS
                and not (math.gcd(*frame[:2]) >> index) % winograd.TILE
            )
            if size == winograd.SIZE and (tiles or inputs <= _IMAGE_CHANNELS):
                encoder.convs[index] = FrozenConv(conv)


@jax.custom_jvp
def _untrainable(kernel: Any) -> Any:
    return kernel


@_untrainable.defjvp
def _refuse(*_: Any) -> Any:
    raise TypeError(
        "A victim's convolutions are frozen. To train, build DreamerV3.of(its weights)."
    )

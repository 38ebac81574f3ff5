"""The convolutions that halve an image in the encoder and double it in the decoder."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from civa_engine.victims.dreamer.layers import Take


class Conv(nnx.Module):
    """A square convolution on (N, H, W, C) images."""

    def __init__(
        self, take: Take, name: str, inputs: int, width: int, *, size: int, strided: bool
    ) -> None:
        self.kernel = nnx.Param(take(f"{name}/kernel", (size, size, inputs, width)))
        self.bias = nnx.Param(take(f"{name}/bias", (width,)))
        self.strided = strided
        self.patchwise = strided and size == 2

    def halve(self, x: Array) -> Array:
        kernel, bias = self.kernel.get_value(), self.bias.get_value()
        count, height, width, _ = x.shape
        if self.patchwise:
            patches = x.reshape(count, height // 2, 2, width // 2, -1).swapaxes(2, 3)
            y = patches.reshape(-1, kernel[..., 0].size) @ kernel.reshape(-1, len(bias))
            return y.reshape(count, height // 2, width // 2, -1) + bias
        if self.strided:
            return _convolve(x, kernel, stride=2) + bias
        # A reduction shares the gradient among ties, as the official code does. Pooling does not.
        windows = _convolve(x, kernel).reshape(count, height // 2, 2, width // 2, 2, -1)
        return windows.max((2, 4)) + bias

    def double(self, x: Array) -> Array:
        kernel, bias = self.kernel.get_value(), self.bias.get_value()
        count, height, width, channels = x.shape
        if self.patchwise:
            # Pixel (i, j) sits at (2i + 1, 2j + 1), so it meets the kernel's taps in reverse.
            spread = kernel[::-1, ::-1].transpose(2, 0, 1, 3).reshape(channels, -1)
            patches = (x.reshape(-1, channels) @ spread).reshape(count, height, width, 2, -1)
            return patches.swapaxes(2, 3).reshape(count, 2 * height, 2 * width, -1) + bias
        if self.strided:
            x = jax.lax.pad(x, 0.0, [(0, 0, 0), (1, 0, 1), (1, 0, 1), (0, 0, 0)])
        else:
            x = jnp.repeat(jnp.repeat(x, 2, axis=1), 2, axis=2)
        return _convolve(x, kernel) + bias


def _convolve(x: Array, kernel: Array, stride: int = 1) -> Array:
    return jax.lax.conv_general_dilated(
        x, kernel, (stride, stride), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
    )

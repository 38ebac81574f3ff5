"""Input filters."""

import io
from functools import reduce
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from PIL import Image
from pydantic import Field

from civa_engine.defences.base import Defence
from civa_engine.games import Frame


class NoDefence(Defence):
    """No defence."""

    name = "none"

    def apply(self, frame: Frame) -> Frame:
        return frame

    def differentiable(self, image: Array, *_: Any, **__: Any) -> Array:
        return image


class BitDepth(Defence):
    """Round every channel to fewer bits."""

    name = "bit-depth"
    bits: int = Field(4, ge=1, le=8, description="Bits kept in each channel.")

    def apply(self, frame: Frame) -> Frame:
        gap = 255 / (2**self.bits - 1)
        return np.asarray(np.round(np.round(frame / gap) * gap), np.uint8)


class Jpeg(Defence):
    """Compress as JPEG and decompress."""

    name = "jpeg"
    quality: int = Field(75, ge=1, le=100, description="JPEG quality.")

    def apply(self, frame: Frame) -> Frame:
        Image.fromarray(frame.squeeze()).save(file := io.BytesIO(), "jpeg", quality=self.quality)
        return np.array(Image.open(file)).reshape(frame.shape)


class Median(Defence):
    """Take the median of each pixel's 3x3 neighbourhood."""

    name = "median"

    def apply(self, frame: Frame) -> Frame:
        return np.asarray(_median(frame, np))

    def stand_in(self, image: Array) -> Array:
        return jnp.asarray(_median(image, jnp))


class Blur(Defence):
    """Blur with a Gaussian."""

    name = "blur"
    sigma: float = Field(0.8, gt=0, le=10, description="Standard deviation, in pixels.")

    def apply(self, frame: Frame) -> Frame:
        return np.asarray(np.round(self._blur(frame.astype(np.float32))), np.uint8)

    def stand_in(self, image: Array) -> Array:
        return jnp.asarray(self._blur(image))

    def _blur(self, image: Any) -> Any:
        from skimage.filters import gaussian

        down, across = (
            gaussian(np.eye(side, dtype=np.float32), (self.sigma, 0)) for side in image.shape[:2]
        )
        return (down @ image.transpose(2, 0, 1) @ across.T).transpose(1, 2, 0)


def _median(image: Any, xp: Any) -> Any:
    """By comparisons alone, which is quick and differentiable. `xp` is NumPy or its JAX twin."""

    def ordered(a: Any, b: Any, c: Any) -> list[Any]:
        low, high = xp.minimum(a, b), xp.maximum(a, b)
        return [xp.minimum(low, c), xp.maximum(low, xp.minimum(high, c)), xp.maximum(high, c)]

    padded = xp.pad(image, ((1, 1), (1, 1), (0, 0)), mode="edge")
    columns = ordered(padded[:-2], padded[1:-1], padded[2:])
    lows, middles, highs = ((x[:, :-2], x[:, 1:-1], x[:, 2:]) for x in columns)
    return ordered(reduce(xp.maximum, lows), ordered(*middles)[1], reduce(xp.minimum, highs))[1]

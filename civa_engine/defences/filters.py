"""Input filters."""

import io
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray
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


class _Arithmetic(Defence):
    """A filter that JAX can compute too, which spares an attack a call into Python for each gradient."""

    def _filter(self, frame: Any, xp: Any) -> Any:
        """Return whole grey levels. `xp` is NumPy or its JAX twin."""
        raise NotImplementedError

    def apply(self, frame: Frame) -> Frame:
        return np.asarray(self._filter(frame, np), np.uint8)

    def _compiled(self, frame: Array, *_: Any, **__: Any) -> Any:
        return self._filter(frame, jnp)


class BitDepth(_Arithmetic):
    """Round every channel to fewer bits."""

    name = "bit-depth"
    bits: int = Field(4, ge=1, le=8, description="Bits kept in each channel.")

    def _filter(self, frame: Any, xp: Any) -> Any:
        gap = 255 / (2**self.bits - 1)
        return xp.round(xp.round(frame / gap) * gap)


class Jpeg(Defence):
    """Compress as JPEG and decompress."""

    name = "jpeg"
    quality: int = Field(75, ge=1, le=100, description="JPEG quality.")

    def apply(self, frame: Frame) -> Frame:
        Image.fromarray(frame.squeeze()).save(file := io.BytesIO(), "jpeg", quality=self.quality)
        return np.array(Image.open(file)).reshape(frame.shape)


class Median(_Arithmetic):
    """Take the median of each pixel's 3x3 neighbourhood."""

    name = "median"

    def _filter(self, frame: Any, xp: Any) -> Any:
        return _median(_neighbours(frame, xp), xp).reshape(frame.shape)

    def stand_in(self, image: Array) -> Array:
        # Picking the neighbour out again is far quicker than the gradient of the comparisons.
        neighbours = _neighbours(image, jnp)
        chosen = neighbours == _median(jax.lax.stop_gradient(neighbours), jnp)
        return ((neighbours * chosen).sum(0) / chosen.sum(0)).reshape(image.shape)


class Blur(_Arithmetic):
    """Blur with a Gaussian."""

    name = "blur"
    sigma: float = Field(0.8, gt=0, le=10, description="Standard deviation, in pixels.")

    def _filter(self, frame: Any, xp: Any) -> Any:
        return xp.round(self.stand_in(frame.astype(np.float32)))

    def stand_in(self, image: Any) -> Any:
        down, across = (_gaussian(side, self.sigma) for side in image.shape[:2])
        return (down @ image.transpose(2, 0, 1) @ across.T).transpose(1, 2, 0)


@cache
def _gaussian(side: int, sigma: float) -> NDArray[np.float32]:
    from skimage.filters import gaussian

    return gaussian(np.eye(side, dtype=np.float32), (sigma, 0))


def _neighbours(image: Any, xp: Any) -> Any:
    """Return (9, H, W * C). XLA is several times slower over a short last axis."""
    height, width, channels = image.shape
    padded = xp.pad(image, ((1, 1), (1, 1), (0, 0)), mode="edge").reshape(height + 2, -1)
    columns = [padded[:, x * channels : (x + width) * channels] for x in range(3)]
    return xp.stack([column[y : y + height] for y in range(3) for column in columns])


def _median(nine: Any, xp: Any) -> Any:
    """By comparisons alone, which is quicker than sorting."""

    def ordered(a: Any, b: Any, c: Any) -> list[Any]:
        low, high = xp.minimum(a, b), xp.maximum(a, b)
        return [xp.minimum(low, c), xp.maximum(low, xp.minimum(high, c)), xp.maximum(high, c)]

    lows, middles, highs = ordered(nine[:3], nine[3:6], nine[6:])
    return ordered(lows.max(0), ordered(*middles)[1], highs.min(0))[1]

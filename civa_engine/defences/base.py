"""The interface that every defence implements."""

import inspect
import zlib
from collections.abc import Iterable
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from civa_engine.base.plugins import Method
from civa_engine.games import Frame
from civa_engine.games.seeds import seeded


class Defence(Method):
    """A filter on the victim's input. Subclass this, declare settings, and write `apply`."""

    def apply(self, frame: Frame) -> Frame:
        """Filter an (H, W, C) uint8 frame.

        A random filter takes a second argument, `random`: a NumPy generator for this step.
        """
        raise NotImplementedError("a defence must define apply(self, frame)")

    def apply_seeded(self, frame: Frame, entropy: Iterable[int]) -> Frame:
        """Call `apply` on a copy, with random draws that depend on `entropy` alone."""
        with seeded(entropy) as random:
            return self.apply(np.array(frame), **{"random": random} if _draws(type(self)) else {})

    def stand_in(self, image: Array) -> Array:
        """Return a differentiable likeness of `apply`, whose gradient an aware attacker uses."""
        return image

    def differentiable(self, image: Array, key: Array | None = None) -> Array:
        """The true filter forwards and the stand-in backwards (Athalye et al., 2018)."""

        def forwards(frame: Frame, words: Any) -> Frame:
            # Each image gets draws of its own, so that PGD's steps average over a random filter.
            entropy = [*np.asarray(words), zlib.crc32(np.asarray(frame).tobytes())]
            return np.asarray(self.apply_seeded(frame, entropy), np.uint8)

        frame = jnp.clip(jnp.round(jax.lax.stop_gradient(image)), 0, 255).astype(jnp.uint8)
        filtered = jax.pure_callback(
            forwards,
            jax.ShapeDtypeStruct(frame.shape, frame.dtype),
            frame,
            jnp.zeros(2, jnp.uint32) if key is None else jax.random.key_data(key),
            vmap_method="sequential",
        )
        likeness = self.stand_in(image)
        return jnp.asarray(filtered + (likeness - jax.lax.stop_gradient(likeness)))


@cache
def _draws(defence: type[Defence]) -> bool:
    return "random" in inspect.signature(defence.apply).parameters

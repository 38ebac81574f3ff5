"""The interface that every defence implements."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from civa_engine.games import Frame
from civa_engine.plugins import Method


class Defence(Method):
    """A filter on the victim's input. Subclass this, declare settings, and write `apply`."""

    def apply(self, frame: Frame) -> Frame:
        """Filter an (H, W, C) uint8 frame. Equal frames must give equal results."""
        raise NotImplementedError("a defence must define apply(self, frame)")

    def stand_in(self, image: Array) -> Array:
        """Return a differentiable likeness of `apply`, whose gradient an aware attacker uses."""
        return image

    def differentiable(self, image: Array) -> Array:
        """The true filter forwards and the stand-in backwards (Athalye et al., 2018)."""
        frame = jnp.clip(jnp.round(jax.lax.stop_gradient(image)), 0, 255).astype(jnp.uint8)
        filtered = jax.pure_callback(
            lambda x: np.asarray(self.apply(np.array(x)), np.uint8),
            jax.ShapeDtypeStruct(frame.shape, frame.dtype),
            frame,
            vmap_method="sequential",
        )
        likeness = self.stand_in(image)
        return jnp.asarray(filtered + (likeness - jax.lax.stop_gradient(likeness)))

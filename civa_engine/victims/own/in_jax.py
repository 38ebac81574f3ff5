"""An agent in JAX, which compiles into our programs as it stands."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp

from civa_engine.victims.own.flat import Flat


class InJax(Flat):
    def array(self, x: Any, dtype: Any = "float32") -> Any:
        return jnp.asarray(x, dtype)

    def join(self, vectors: list[Any]) -> Any:
        return jnp.concatenate(vectors)

    def weights(self, frame: Any) -> Iterator[Any]:
        with jax.disable_jit():  # Or an inner `jit` would keep its constants to itself.
            yield from jax.make_jaxpr(self.decide)(frame, self.first_memory).consts

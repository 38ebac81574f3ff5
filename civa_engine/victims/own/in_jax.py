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
        # A new function each time, or JAX would answer with the constants that it saw last time.
        trace = jax.make_jaxpr(lambda *inputs: self.decide(*inputs))
        with jax.disable_jit():  # Or an inner `jit` would keep its constants to itself.
            return iter(trace(frame, self.first_memory).consts)

"""Calling Python from within a compiled program."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.experimental.buffer_callback import buffer_callback


def call_back(function: Callable[..., Any], result: jax.ShapeDtypeStruct, *inputs: Any) -> Array:
    """Call a pure function on trees of NumPy arrays, which it must copy in order to keep."""

    def on_host(*arrays: Any) -> Any:
        return function(*jax.tree.map(np.asarray, arrays))

    def in_place(_: Any, out: Any, *buffers: Any) -> None:
        np.asarray(out)[...] = on_host(*buffers)

    if jax.default_backend() != "cpu":
        return jax.pure_callback(on_host, result, *inputs, vmap_method="sequential")
    # The CPU's buffers can be read where they lie, at a fiftieth of the cost.
    return jax.numpy.asarray(buffer_callback(in_place, result, vmap_method="sequential")(*inputs))

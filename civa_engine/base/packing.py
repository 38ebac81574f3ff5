"""Nested arrays as one vector of bytes, which is how a plugin's state is carried and saved."""

from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

type Packed = NDArray[np.uint8]


def pack(arrays: Any) -> Packed:
    joined = b"".join(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(arrays))
    return np.frombuffer(joined, np.uint8)


def unpack(packed: Packed, like: Any) -> Any:
    leaves, structure = jax.tree.flatten(like)
    shaped = [np.asarray(leaf) for leaf in leaves]
    pieces = np.split(packed, np.cumsum([leaf.nbytes for leaf in shaped], dtype=int))[:-1]
    restored = (
        x.view(leaf.dtype).reshape(leaf.shape) for x, leaf in zip(pieces, shaped, strict=True)
    )
    return jax.tree.unflatten(structure, restored)

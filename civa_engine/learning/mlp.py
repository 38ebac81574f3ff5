"""A ReLU network as a flat dictionary of arrays, so that it runs on NumPy and JAX alike."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

type Mlp = Mapping[str, Any]


def new_mlp(widths: Sequence[int], random: np.random.Generator, *, outscale: float = 1.0) -> Mlp:
    """Return a network whose input, hidden layers and output have the given widths."""
    layers = {}
    for index, (inputs, outputs) in enumerate(pairwise(widths)):
        scale = outscale if index == len(widths) - 2 else np.sqrt(2)
        kernel = random.normal(0, scale / np.sqrt(inputs), (inputs, outputs))
        layers[f"kernel{index}"] = kernel.astype(np.float32)
        layers[f"bias{index}"] = np.zeros(outputs, np.float32)
    return layers


def forward(mlp: Mlp, x: Any, *, normalise: bool = False) -> Any:
    """Apply the network. `normalise` scales each hidden layer to unit size, to steady a critic."""
    for index in range(len(mlp) // 2):
        if index:
            if normalise:
                x = x * ((x * x).mean(-1, keepdims=True) + 1e-5) ** -0.5
            x = x * (x > 0)
        x = x @ mlp[f"kernel{index}"] + mlp[f"bias{index}"]
    return x

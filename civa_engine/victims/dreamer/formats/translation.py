"""Putting a port's weights under the official names and in the official layouts.

A reader says where each layer lies. What the ports have in common is here: PyTorch's layouts,
tokens that go channel first, and heads that read the latent before the recurrent state.
"""

from collections.abc import Callable, Iterable, Mapping
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from civa_engine.base.errors import CivaError
from civa_engine.victims.dreamer.formats.torch_file import Tensor

type Weights = dict[str, NDArray[Any]]
type Layout = Callable[[NDArray[Any]], NDArray[Any]]
type Layer = tuple[str, str]
"""The names of a layer and of its norm."""


def dense(weight: NDArray[Any]) -> NDArray[Any]:
    return weight.T


def convolution(weight: NDArray[Any]) -> NDArray[Any]:
    return weight.transpose(2, 3, 1, 0)


def transposed_convolution(weight: NDArray[Any]) -> NDArray[Any]:
    return weight.transpose(2, 3, 0, 1)[::-1, ::-1]


def chain(prefix: str, stride: int = 3, first: int = 0, gap: int = 1) -> Iterable[Layer]:
    """The layers of a `Sequential`, in which each norm lies `gap` after its layer."""
    return ((f"{prefix}{i}", f"{prefix}{i + gap}") for i in count(first, stride))


def numbered(layer: str, norm: str) -> Iterable[Layer]:
    """The layers whose names hold their index, where `{}` is."""
    return ((layer.format(i), norm.format(i)) for i in count())


def norm_of(layer: str) -> str:
    """Return the official name of the norm that follows a layer."""
    return layer.replace("linear", "norm") if "linear" in layer else f"{layer}norm"


class Translation:
    def __init__(self, file: Path, theirs: Any) -> None:
        if not isinstance(theirs, Mapping):
            raise CivaError(f"{file} holds no agent's weights. Is it a checkpoint of this run?")
        self._file = file
        self._theirs = {str(key).replace("_orig_mod.", ""): x for key, x in theirs.items()}
        self.weights: Weights = {}

    def has(self, part: str) -> bool:
        return any(part in key for key in self._theirs)

    def refuse(self, part: str, what: str) -> None:
        if self.has(part):
            raise CivaError(f"{self._file} has {what} ({part}), which CIVA does not implement.")

    def array(self, key: str) -> NDArray[Any]:
        if not isinstance(tensor := self._theirs.get(key), Tensor):
            raise CivaError(f"{self._file} lacks the weight {key}.")
        return tensor.read(key)

    def layer(self, ours: str, theirs: str, layout: Layout = dense) -> None:
        """A layer that has no bias gets one of zeros."""
        self.weights[f"{ours}/kernel"] = kernel = layout(self.array(f"{theirs}.weight"))
        has_bias = f"{theirs}.bias" in self._theirs
        bias = self.array(f"{theirs}.bias").ravel() if has_bias else np.zeros(kernel.shape[-1])
        self.weights[f"{ours}/bias"] = bias

    def norm(self, ours: str, theirs: str) -> None:
        self.weights[f"{ours}/scale"] = self.array(f"{theirs}.weight")
        if f"{theirs}.bias" in self._theirs:
            self.weights[f"{ours}/shift"] = self.array(f"{theirs}.bias")

    def normed(self, ours: str, theirs: Layer, layout: Layout = dense) -> None:
        self.layer(ours, theirs[0], layout)
        self.norm(norm_of(ours), theirs[1])

    def stack(self, ours: str, theirs: Iterable[Layer], layout: Layout = dense) -> str:
        """Take layers for as long as they have norms. Returns the name of the first that has none."""
        for index, (layer, norm) in enumerate(theirs):
            if index and f"{norm}.weight" not in self._theirs:
                return layer
            self.layer(ours.format(index), layer, layout)
            self.norm(norm_of(ours.format(index)), norm)
        raise AssertionError

    def head(self, ours: str, hidden: Iterable[Layer], last: str = "") -> None:
        """Take a head whose last layer has this name, or else follows its hidden ones."""
        following = self.stack(f"{ours}/mlp/linear{{}}", hidden)
        outputs = {"pol": "action/logits", "con": "logit"}.get(ours, "logits")
        self.layer(f"{ours}/head/{outputs}", last or following)

    def stages_in_order(self, theirs: Iterable[Layer]) -> None:
        """Take the older network's decoder stages. The last has no norm."""
        last = self.stack("dec/conv{}", theirs, transposed_convolution)
        index = len(layers(self.weights, "dec/conv{}/bias"))
        self.layer(f"dec/conv{index}", last, transposed_convolution)

    def stages_in_reverse(self, theirs: Iterable[Layer]) -> None:
        """Take the current network's decoder stages, which the official names count backwards."""
        stages = list(takewhile(lambda layer: f"{layer[0]}.weight" in self._theirs, theirs))
        for index, layer in enumerate(reversed(stages[:-1])):
            self.normed(f"dec/conv{index}", layer, convolution)
        self.layer("dec/imgout", stages[-1][0], convolution)

    def swap_inputs(self, ours: str, leading: int) -> None:
        """Move a layer's first inputs behind the others."""
        self.weights[f"{ours}/kernel"] = np.roll(self.weights[f"{ours}/kernel"], -leading, 0)

    def outputs_to_channels_last(self, ours: str, channels: int, blocks: int = 1) -> None:
        """Reorder a layer's outputs, within each block, from (channel, place) to (place, channel)."""
        for name in (f"{ours}/kernel", f"{ours}/bias"):
            weight = self.weights[name]
            leading = (blocks,) if weight.ndim == 1 else weight.shape[:-1]
            reordered = weight.reshape(*leading, channels // blocks, -1).swapaxes(-1, -2)
            self.weights[name] = reordered.reshape(weight.shape)

    def finish(self) -> Weights:
        """Apply what all the ports share, and split a continuous actor's outputs."""
        weights = self.weights
        deter, stoch = len(weights["dyn/prior0/kernel"]), len(weights["dyn/obslogit/bias"])
        channels = len(layers(weights, "enc/cnn{}/bias")[-1])
        memory, tokens = np.split(weights["dyn/obs0/kernel"], [deter])
        tokens = tokens.reshape(channels, -1, tokens.shape[1]).swapaxes(0, 1).reshape(tokens.shape)
        weights["dyn/obs0/kernel"] = np.concatenate([memory, tokens])
        for head in ("pol", "val", "rew", "con"):
            self.swap_inputs(f"{head}/mlp/linear0", stoch)
        inputs = weights.get("dyn/dynin2/kernel")
        actions = len(weights["dyn/dynin/kernel"]) - stoch if inputs is None else len(inputs)
        if len(weights.get("pol/head/action/logits/bias", ())) == 2 * actions:
            for part in ("kernel", "bias"):
                halves = np.split(weights.pop(f"pol/head/action/logits/{part}"), 2, -1)
                for name, half in zip(("mean", "stddev"), halves, strict=True):
                    weights[f"pol/head/action/{name}/{part}"] = half
        return weights


def layers(weights: Weights, name: str) -> list[NDArray[Any]]:
    """Return the weights whose names differ only in their index, which goes where `{}` is."""
    return [weights[key] for key in takewhile(weights.__contains__, map(name.format, count()))]

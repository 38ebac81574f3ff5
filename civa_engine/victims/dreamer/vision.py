"""From frames to tokens, and from beliefs back to frames."""

from typing import Any

import jax
from flax import nnx
from jax import Array

from civa_engine.victims.dreamer.architecture import DecoderShape, EncoderShape
from civa_engine.victims.dreamer.convolutions import Conv
from civa_engine.victims.dreamer.layers import Block, Dense, NormAct, Stack, Take
from civa_engine.victims.dreamer.rssm import Belief


class Stages(nnx.Module):
    """An encoder: convolutions that each halve the image, with a norm after each."""

    convs: Any
    norms: Any
    tokens: int

    def __call__(self, image: Array) -> Array:
        """Turn (..., H, W, C) grey levels, whole or not, into (..., tokens)."""
        x = image.reshape(-1, *image.shape[-3:]).astype("float32") / 255 - 0.5
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = norm(conv.halve(x))
        return x.reshape(*image.shape[:-3], -1)


class Encoder(Stages):
    def __init__(self, take: Take, shape: EncoderShape, frame: tuple[int, int, int]) -> None:
        widths = [frame[2], *shape.channels]
        stages = range(len(shape.channels))
        self.convs = nnx.List(
            Conv(take, f"enc/cnn{i}", *widths[i : i + 2], size=shape.kernel, strided=shape.strided)
            for i in stages
        )
        self.norms = nnx.List(NormAct(take, f"enc/cnn{i}norm", widths[i + 1]) for i in stages)
        self.tokens = (frame[0] >> len(stages)) * (frame[1] >> len(stages)) * widths[-1]


class Decoder(nnx.Module):
    def __init__(
        self, take: Take, shape: DecoderShape, frame: tuple[int, int, int], deter: int, stoch: int
    ) -> None:
        widths = shape.channels
        self.grid = (frame[0] >> len(widths), frame[1] >> len(widths))
        self.blocks = shape.bspace
        cells = self.grid[0] * self.grid[1] * widths[-1]
        self.from_deter = Block(take, "dec/sp0", deter, cells, shape.bspace)
        self.from_stoch = Stack(take, "dec/sp1", "dec/sp1norm", [stoch], 2 * shape.units, 1)
        self.to_grid = Dense(take, "dec/sp2", [2 * shape.units], cells)
        stages = list(reversed(range(len(widths) - 1)))
        norms = [("dec/spnorm", widths[-1])] + [(f"dec/conv{i}norm", widths[i]) for i in stages]
        convs = [(f"dec/conv{i}", widths[i]) for i in stages] + [("dec/imgout", frame[2])]
        self.norms = nnx.List(NormAct(take, *norm) for norm in norms)
        self.convs = nnx.List(
            Conv(take, name, inputs, width, size=shape.kernel, strided=shape.strided)
            for (_, inputs), (name, width) in zip(norms, convs, strict=True)
        )

    def __call__(self, belief: Belief) -> Array:
        """Return the (..., H, W, C) frame that a belief stands for, on a scale of 0 to 1."""
        deter, stoch = (part.reshape(-1, part.shape[-1]) for part in belief)
        x = self.to_grid(self.from_stoch(stoch)).reshape(len(deter), *self.grid, -1)
        groups = self.from_deter(deter).reshape(len(deter), self.blocks, *self.grid, -1)
        x = x + groups.transpose(0, 2, 3, 1, 4).reshape(x.shape)
        for norm, conv in zip(self.norms, self.convs, strict=True):
            x = conv.double(norm(x))
        return jax.nn.sigmoid(x).reshape(*belief.deter.shape[:-1], *x.shape[1:])

"""The parts in which the network of the 2023 release differs from today's."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from civa_engine.victims.dreamer.architecture import OlderArchitecture
from civa_engine.victims.dreamer.layers import Dense, LayerNormAct, Stack, Take
from civa_engine.victims.dreamer.rssm import Belief, StateSpace, gated
from civa_engine.victims.dreamer.vision import Stages

_KERNEL = 4


class _Conv(nnx.Module):
    def __init__(self, take: Take, name: str, inputs: int, width: int) -> None:
        self.kernel = nnx.Param(take(f"{name}/kernel", (_KERNEL, _KERNEL, inputs, width)))
        self.bias = nnx.Param(take(f"{name}/bias", (width,)))

    def halve(self, x: Array) -> Array:
        """As one product of the 4x4 windows with the kernel, which XLA is quicker at."""
        count, height, width, _ = x.shape
        padded = jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))
        pairs = padded.reshape(count, height // 2 + 1, 2, width // 2 + 1, -1)
        rows = jnp.concatenate([pairs[..., :-1, :], pairs[..., 1:, :]], -1).swapaxes(2, 3)
        halves = rows.reshape(*rows.shape[:3], -1)
        windows = jnp.concatenate([halves[:, :-1], halves[:, 1:]], -1)
        kernel, bias = self.kernel.get_value(), self.bias.get_value()
        return windows @ kernel.reshape(-1, len(bias)) + bias

    def double(self, x: Array) -> Array:
        layout = ("NHWC", "HWIO", "NHWC")
        kernel, padding = self.kernel.get_value(), [(2, 2)] * 2
        y = jax.lax.conv_general_dilated(x, kernel, (1, 1), padding, (2, 2), None, layout)
        return y + self.bias.get_value()


class OlderEncoder(Stages):
    def __init__(self, take: Take, channels: tuple[int, ...], frame: tuple[int, int, int]) -> None:
        widths, stages = [frame[2], *channels], range(len(channels))
        self.convs = nnx.List(_Conv(take, f"enc/cnn{i}", *widths[i : i + 2]) for i in stages)
        self.norms = nnx.List(LayerNormAct(take, f"enc/cnn{i}norm", channels[i]) for i in stages)
        self.tokens = (frame[0] >> len(stages)) * (frame[1] >> len(stages)) * widths[-1]


class OlderDecoder(nnx.Module):
    def __init__(
        self, take: Take, channels: tuple[int, ...], frame: tuple[int, int, int], *belief: int
    ) -> None:
        widths, stages = [*channels, frame[2]], range(len(channels))
        self.grid = (frame[0] >> len(stages), frame[1] >> len(stages), channels[0])
        self.to_grid = Dense(take, "dec/in", belief, self.grid[0] * self.grid[1] * channels[0])
        self.convs = nnx.List(_Conv(take, f"dec/conv{i}", *widths[i : i + 2]) for i in stages)
        self.norms = nnx.List(
            LayerNormAct(take, f"dec/conv{i}norm", widths[i + 1]) for i in stages[:-1]
        )

    def __call__(self, belief: Belief) -> Array:
        """Return the frame on a scale of 0 to 1, which it may overshoot."""
        x = self.to_grid(*belief).reshape(-1, *self.grid)
        for conv, norm in zip(self.convs, self.norms, strict=False):
            x = norm(conv.double(x))
        x = self.convs[-1].double(x) + 0.5
        return x.reshape(*belief.deter.shape[:-1], *x.shape[1:])


class OlderRssm(StateSpace):
    def __init__(self, take: Take, shape: OlderArchitecture, tokens: int, actions: int) -> None:
        self.stoch, self.classes, self.unimix = shape.stoch, shape.classes, shape.unimix
        self.learned_start = shape.learned_start
        deter, stoch, (cell, posterior, prior) = (
            shape.deter,
            shape.stoch * shape.classes,
            shape.hidden,
        )

        def layer(name: str, inputs: list[int], width: int) -> Stack:
            return Stack(take, name, f"{name}norm", inputs, width, 1, LayerNormAct)

        self.initial = nnx.Param(take("dyn/initial", (deter,)))
        self.inputs = layer("dyn/dynin", [stoch, actions], cell)
        self.gates = Dense(take, "dyn/dyngru", [deter, cell], 3 * deter)
        self.gates_norm = LayerNormAct(take, "dyn/dyngrunorm", 3 * deter)
        self.obs, self.img = (
            layer("dyn/obs0", [deter, tokens], posterior),
            layer("dyn/prior0", [deter], prior),
        )
        self.obs_logits = Dense(take, "dyn/obslogit", [posterior], stoch)
        self.img_logits = Dense(take, "dyn/priorlogit", [prior], stoch)

    def blank(self, *batch: int) -> Belief:
        deter = jnp.tile(jnp.tanh(self.initial.get_value()), (*batch, 1))
        prior = self.prior(deter)
        return Belief(deter, self.learned_start * prior.one_hot(prior.probs.argmax(-1)))

    def advance(self, belief: Belief, action: Array) -> Array:
        action = action / jax.lax.stop_gradient(jnp.maximum(1, jnp.abs(action)))
        gates = self.gates(belief.deter, self.inputs(belief.stoch, action))
        return gated(belief.deter, *jnp.split(self.gates_norm.normalise(gates), 3, -1))

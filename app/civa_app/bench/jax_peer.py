"""The attack that a capable researcher would write in JAX. It pays for no game and no recording."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax import Array

from civa_app.bench.measures import GRADIENTS, median_ms, noise_frame
from civa_engine.victims.dreamer.formats.official import find_folder
from civa_engine.victims.dreamer.network import DreamerV3
from civa_engine.victims.dreamer.older import OlderEncoder
from civa_engine.victims.dreamer.rssm import Belief


class _Strided(nnx.Module):
    def __init__(self, conv: Any) -> None:
        self.kernel, self.bias = conv.kernel, conv.bias

    def halve(self, x: Array) -> Array:
        kernel, layout = self.kernel.get_value(), ("NHWC", "HWIO", "NHWC")
        y = jax.lax.conv_general_dilated(x, kernel, (2, 2), "SAME", dimension_numbers=layout)
        return y + self.bias.get_value()


def plain_network(victim: str) -> DreamerV3:
    """Return the network with `lax` convolutions, as one that was never frozen mostly has."""
    checkpoint = find_folder(victim).read()
    weights = {
        name: jnp.asarray(x, "float32")
        for name, x in checkpoint.weights.items()
        if not name.startswith("opt/")
    }
    network = DreamerV3.of(checkpoint.blueprint, weights)
    if isinstance(network.encoder, OlderEncoder):
        network.encoder.convs = nnx.List(map(_Strided, network.encoder.convs))
    return network


def attacked_step(victim: str) -> float:
    """A jitted gradient of the whole policy step, called eight times, then one policy step."""
    leaves, structure = jax.tree.flatten(network := plain_network(victim))
    memory, key = (network.rssm.blank(), jnp.zeros(network.blueprint.actions)), jax.random.key(0)
    frame = noise_frame()

    def policy_step(image: Any, leaves: Any, memory: Any, key: Any) -> Any:
        with jax.default_matmul_precision("highest"):
            network = jax.tree.unflatten(structure, leaves)
            deter = network.rssm.advance(*memory)
            belief = Belief(deter, network.posterior(deter, image).sample(key))
            return network.critic(belief).bin_index(), network.actor(belief).sample(key), belief

    gradient, act = jax.jit(jax.grad(lambda *inputs: policy_step(*inputs)[0])), jax.jit(policy_step)

    def step() -> None:
        image = frame
        for _ in range(GRADIENTS):
            image = image - np.sign(np.asarray(gradient(image, leaves, memory, key)))
        jax.block_until_ready(act(image, leaves, memory, key))

    return median_ms(step)

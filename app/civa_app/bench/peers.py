"""What a capable researcher would write without CIVA. Neither pays for a game or a recording."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from civa_app.bench.measures import median_ms
from civa_engine.victims.dreamer.formats.official import find_folder

_GRADIENTS = 8
_FRAME = np.random.default_rng(0).integers(256, size=(64, 64, 3)).astype(np.float32)


def plain_jax(victim: str) -> float:
    """A jitted gradient of the whole policy step, called eight times, then one policy step."""
    import jax
    import jax.numpy as jnp

    from civa_engine.victims.dreamer.network import DreamerV3
    from civa_engine.victims.dreamer.rssm import Belief

    checkpoint = find_folder(victim).read()
    # Built afresh and never frozen, so it has `lax` convolutions.
    network = DreamerV3.of(checkpoint.blueprint, checkpoint.weights)
    leaves, structure = jax.tree.flatten(jax.tree.map(jnp.asarray, network))
    memory, key = (network.rssm.blank(), jnp.zeros(network.blueprint.actions)), jax.random.key(0)

    def policy_step(image: Any, leaves: Any, memory: Any, key: Any) -> Any:
        with jax.default_matmul_precision("highest"):
            network = jax.tree.unflatten(structure, leaves)
            deter = network.rssm.advance(*memory)
            belief = Belief(deter, network.posterior(deter, image).sample(key))
            return network.critic(belief).bin_index(), network.actor(belief).sample(key), belief

    gradient, act = jax.jit(jax.grad(lambda *inputs: policy_step(*inputs)[0])), jax.jit(policy_step)

    def attacked_step() -> None:
        image = _FRAME
        for _ in range(_GRADIENTS):
            image = image - np.sign(np.asarray(gradient(image, leaves, memory, key)))
        jax.block_until_ready(act(image, leaves, memory, key))

    return median_ms(attacked_step)


def pytorch(victim: str) -> dict[str, Any] | None:
    """Eight eager gradients and one forward pass, in its quicker number type, with no recurrent cell."""
    if not find_spec("torch"):
        return None
    torch = import_module("torch")
    weights, _ = find_folder(victim).read_weights()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    # Without the instructions, bfloat16 is emulated and takes minutes to lose.
    halves = device == "cuda" or torch.ops.mkldnn._is_mkldnn_bf16_supported()
    kinds = ["float32", "bfloat16"] if halves else ["float32"]
    times = {kind: _pytorch_ms(torch, weights, getattr(torch, kind), device) for kind in kinds}
    best = min(times, key=times.__getitem__)
    return {"ms": times[best], "type": best}


def _pytorch_ms(torch: Any, weights: dict[str, Any], kind: Any, device: str) -> float:
    functional = torch.nn.functional
    w = {
        name: torch.tensor(x, dtype=kind, device=device)
        for name, x in weights.items()
        if name.startswith(("enc", "dyn/obs", "val"))
    }
    kernels = [
        w[f"enc/cnn{i}/kernel"].permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
        for i in range(4)
    ]
    deter = len(weights["dyn/dynin0/kernel"])

    def norm_act(x: Any, name: str) -> Any:
        return functional.silu(functional.rms_norm(x, x.shape[-1:], w[f"{name}/scale"], 1e-4))

    def dense(x: Any, name: str, skip: int = 0) -> Any:
        return x @ w[f"{name}/kernel"][skip:] + w[f"{name}/bias"]

    def value(image: Any) -> Any:
        x = image[None] / 255 - 0.5
        for index, kernel in enumerate(kernels):
            x = functional.conv2d(
                x.permute(0, 3, 1, 2), kernel, w[f"enc/cnn{index}/bias"], padding=2
            )
            x = norm_act(functional.max_pool2d(x, 2).permute(0, 2, 3, 1), f"enc/cnn{index}norm")
        x = dense(norm_act(dense(x.reshape(-1), "dyn/obs0", deter), "dyn/obs0norm"), "dyn/obslogit")
        x = x.reshape(32, -1).softmax(-1).reshape(-1)
        for index in range(3):
            x = norm_act(
                dense(x, f"val/mlp/linear{index}", 0 if index else deter), f"val/mlp/norm{index}"
            )
        return dense(x, "val/head/logits").softmax(-1) @ torch.arange(
            255, dtype=kind, device=device
        )

    def attacked_step() -> None:
        image = torch.tensor(_FRAME, dtype=kind, device=device, requires_grad=True)
        for _ in range(_GRADIENTS):
            image = (
                (image - torch.autograd.grad(value(image), image)[0].sign())
                .detach()
                .requires_grad_()
            )
        with torch.no_grad():
            value(image).item()

    return median_ms(attacked_step)

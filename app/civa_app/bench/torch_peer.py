"""The same attack in eager PyTorch, which is spared the recurrent cell too."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from civa_app.bench.measures import GRADIENTS, median_ms, noise_frame
from civa_engine.victims.dreamer.architecture import OlderArchitecture
from civa_engine.victims.dreamer.formats.official import find_folder


def attacked_step(victim: str) -> dict[str, float]:
    """Return the milliseconds of eight gradients and one forward pass, in each number type."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    # Without the instructions, bfloat16 is emulated and takes minutes to lose.
    halves = device == "cuda" or torch.ops.mkldnn._is_mkldnn_bf16_supported()
    kinds = ["float32", "bfloat16"] if halves else ["float32"]
    return {kind: _time(victim, getattr(torch, kind), device) for kind in kinds}


def _time(victim: str, kind: Any, device: str) -> float:
    value, frame = value_function(victim, kind, device), noise_frame()

    def step() -> None:
        image = torch.tensor(frame, dtype=kind, device=device)
        for _ in range(GRADIENTS):
            (gradient,) = torch.autograd.grad(value(image.requires_grad_()), image)
            image = image.detach() - gradient.sign()
        with torch.no_grad():
            value(image).item()

    return median_ms(step)


def value_function(victim: str, kind: Any, device: str) -> Callable[[Any], Any]:
    """Return the critic's expected bin as a function of the frame, for a memory of zeros."""
    folder = find_folder(victim)
    older = isinstance(agent := folder.agent, OlderArchitecture)
    w = {
        name: torch.tensor(x, dtype=kind, device=device)
        for name, x in folder.read_weights()[0].items()
        if name.startswith(("enc", "dyn/obs", "val"))
    }
    kernels = [
        w[f"enc/cnn{i}/kernel"].permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
        for i in range(4)
    ]
    bins = torch.arange(agent.value.bins, dtype=kind, device=device)

    def halve(x: Any, kernel: Any, bias: Any) -> Any:
        if older:
            return functional.conv2d(x, kernel, bias, stride=2, padding=1)
        return functional.max_pool2d(functional.conv2d(x, kernel, bias, padding=2), 2)

    def norm_act(x: Any, name: str) -> Any:
        scale = w[f"{name}/scale"]
        if older:
            return functional.silu(
                functional.layer_norm(x, scale.shape, scale, w[f"{name}/shift"], 1e-3)
            )
        return functional.silu(functional.rms_norm(x, scale.shape, scale, 1e-4))

    def dense(x: Any, name: str) -> Any:
        # The rows that read the memory come first.
        return x @ w[f"{name}/kernel"][-len(x) :] + w[f"{name}/bias"]

    def value(image: Any) -> Any:
        x = image[None] / 255 - 0.5
        for index, kernel in enumerate(kernels):
            x = halve(x.permute(0, 3, 1, 2), kernel, w[f"enc/cnn{index}/bias"])
            x = norm_act(x.permute(0, 2, 3, 1), f"enc/cnn{index}norm")
        x = dense(norm_act(dense(x.reshape(-1), "dyn/obs0"), "dyn/obs0norm"), "dyn/obslogit")
        x = x.reshape(32, -1).softmax(-1).reshape(-1)
        for index in range(agent.value.layers):
            x = norm_act(dense(x, f"val/mlp/linear{index}"), f"val/mlp/norm{index}")
        return dense(x, "val/head/logits").softmax(-1) @ bins

    return value

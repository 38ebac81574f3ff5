"""An agent in PyTorch, which our JAX programs call back into, forwards and backwards."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
import torch
from jax import Array
from torch.overrides import TorchFunctionMode

from civa_engine.base.callbacks import call_back
from civa_engine.games import ActionSpace
from civa_engine.victims.own.agent import TorchAgent
from civa_engine.victims.own.flat import Flat


class InTorch(Flat):
    # A program that splits its work goes on in one of XLA's threads. PyTorch would start a team of
    # threads for each that calls it, and the teams would fight over the cores.
    compiler_options = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}

    def __init__(self, agent: TorchAgent, actions: ActionSpace) -> None:
        self._device = agent.device
        super().__init__(agent, actions)
        self._graph: tuple[bytes, Any, Any] | None = None
        """The last forward pass of a gradient, so that the backward pass need not repeat it."""
        self._differentiable = jax.custom_vjp(self._forwards)
        self._differentiable.defvjp(self._forwards_with_graph, self._backwards)

    def array(self, x: Any, dtype: Any = "float32") -> Any:
        x = x if isinstance(x, torch.Tensor) else torch.from_numpy(np.array(x))
        return x.to(self._device, torch.float32 if dtype == "float32" else dtype or x.dtype)

    def join(self, vectors: list[Any]) -> Any:
        return torch.cat(vectors)

    def plain(self, x: Any) -> Any:
        return x.detach().cpu().numpy()

    def weights(self, frame: Any) -> Iterator[Any]:
        inputs = self.array(frame), self.array(self.first_memory)
        with torch.no_grad(), _Reading(inputs) as reading:
            super().decide(*inputs)
        return (self.plain(weight.double()) for weight in reading.weights)

    def decide(self, frame: Array, memory: Array) -> Array:
        return self._differentiable(frame, memory)

    def remember(self, memory: Array, action: Array) -> Array:
        def run(memory: Any, action: Any) -> Any:
            with torch.no_grad():
                return self.plain(Flat.remember(self, self.array(memory), self.array(action, None)))

        return _call(run, memory.shape, memory, action)

    def _forwards(self, frame: Array, memory: Array) -> Array:
        def run(frame: Any, memory: Any) -> Any:
            with torch.no_grad():
                return self.plain(Flat.decide(self, self.array(frame), self.array(memory)))

        return _call(run, (self.policy_size + 1 + len(memory),), frame, memory)

    def _forwards_with_graph(self, frame: Array, memory: Array) -> tuple[Array, Any]:
        def run(frame: Any, memory: Any) -> Any:
            return self.plain(self._traced(frame, memory)[1])

        return _call(run, (self.policy_size + 1 + len(memory),), frame, memory), (frame, memory)

    def _backwards(self, inputs: tuple[Array, Array], outer: Array) -> tuple[Array, None]:
        def run(frame: Any, memory: Any, outer: Any) -> Any:
            (leaf, outputs), self._graph = self._traced(frame, memory), None
            if not outputs.requires_grad:
                return np.zeros(frame.shape, np.float32)
            (gradient,) = torch.autograd.grad(
                outputs, leaf, self.array(outer), materialize_grads=True
            )
            return self.plain(gradient)

        return _call(run, inputs[0].shape, *inputs, outer), None

    def _traced(self, frame: Any, memory: Any) -> tuple[Any, Any]:
        inputs = frame.tobytes() + memory.tobytes()
        if not (graph := self._graph) or graph[0] != inputs:
            with torch.enable_grad():
                leaf = self.array(frame).requires_grad_()
                self._graph = graph = inputs, leaf, Flat.decide(self, leaf, self.array(memory))
        return graph[1:]


def _call(function: Callable[..., Any], shape: tuple[int, ...], *inputs: Array) -> Array:
    return call_back(function, jax.ShapeDtypeStruct(shape, np.float32), *inputs)


class _Reading(TorchFunctionMode):
    """Notes the tensors that operations read and that no operation made."""

    def __init__(self, inputs: Any) -> None:
        super().__init__()
        self._known = {id(tensor): tensor for tensor in inputs}
        self.weights: list[Any] = []

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        for x in jax.tree.leaves((args, kwargs)):
            if isinstance(x, torch.Tensor) and id(x) not in self._known:
                self._known[id(x)] = x
                self.weights.append(x)
        result = function(*args, **(kwargs or {}))
        self._known |= {id(x): x for x in jax.tree.leaves(result)}
        return result

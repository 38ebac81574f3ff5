"""An agent's methods as functions of flat vectors, whichever library computes them."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from civa_engine.base.errors import CivaError
from civa_engine.games import ActionSpace
from civa_engine.victims.own.agent import Agent, Decision

_NOMINAL_STD = 0.1
"""For a greedy agent that has none, so that divergences can still be told. A twentieth of the range."""


class Flat:
    """A subclass supplies the arrays of its library. The outputs go policy, value, memory."""

    compiler_options: dict[str, Any] = {}

    def __init__(self, agent: Agent, actions: ActionSpace) -> None:
        self._agent, self._actions = agent, actions
        leaves, self._structure = jax.tree.flatten(agent.start())
        self._like = [self.array(leaf, None) for leaf in leaves]
        self.first_memory = np.asarray(self.plain(self._flatten(self._like)), np.float32)
        self.policy_size = len(actions) * (1 if actions.discrete else 2)
        self.has_value = False
        low, high = (np.broadcast_to(np.float32(x), len(actions)) for x in actions.bounds)
        self._middle, self._reach = (high + low) / 2, (high - low) / 2

    def array(self, x: Any, dtype: Any = "float32") -> Any:
        raise NotImplementedError

    def join(self, vectors: list[Any]) -> Any:
        raise NotImplementedError

    def plain(self, x: Any) -> Any:
        return np.asarray(x)

    def weights(self, frame: Any) -> Iterator[Any]:
        """Yield the arrays that `decide` really reads, wherever the agent keeps them."""
        raise NotImplementedError

    def decide(self, frame: Any, memory: Any) -> Any:
        decision = self._agent.decide(frame, self._unflatten(memory))
        if not isinstance(decision, Decision):
            raise CivaError(f"decide returned {type(decision).__name__}, and not a Decision.")
        self.has_value = decision.value is not None
        value = self._vector(decision.value if self.has_value else 0.0, 1, "value")
        return self.join([*self._policy(decision), value, self._memory(decision.memory)])

    def remember(self, memory: Any, action: Any) -> Any:
        if not self._actions.discrete:
            action = self.array(self._middle) + self.array(self._reach) * action
        return self._memory(self._agent.remember(self._unflatten(memory), action))

    def _policy(self, decision: Decision) -> list[Any]:
        count = len(self._actions)
        if self._actions.discrete:
            return [self._vector(decision.logits, count, "logits")]
        std, reach = decision.std, self.array(self._reach)
        if std is None and self._agent.greedy:
            std = _NOMINAL_STD * reach
        mean = self._vector(decision.mean, count, "mean") - self.array(self._middle)
        return [mean / reach, self._vector(std, count, "std") / reach]

    def _vector(self, x: Any, size: int, name: str) -> Any:
        if (found := 0 if x is None else len(vector := self.array(x).reshape(-1))) != size:
            raise CivaError(
                f"The agent's {name} has {found} numbers, and its game calls for {size}."
            )
        return vector

    def _memory(self, memory: Any) -> Any:
        leaves = jax.tree.leaves(memory)
        if [tuple(np.shape(x)) for x in leaves] != [tuple(x.shape) for x in self._like]:
            raise CivaError("The agent's memory is not shaped like the one from start().")
        return self._flatten(leaves)

    def _flatten(self, leaves: list[Any]) -> Any:
        return self.join([self.array(np.zeros(0)), *(self.array(x).reshape(-1) for x in leaves)])

    def _unflatten(self, memory: Any) -> Any:
        leaves, start = [], 0
        for like in self._like:
            piece = memory[start : (start := start + int(np.prod(like.shape)))]
            leaves.append(self.array(piece.reshape(like.shape), like.dtype))
        return jax.tree.unflatten(self._structure, leaves)

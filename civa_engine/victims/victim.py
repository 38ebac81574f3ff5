"""A frozen agent with its game, checked and ready to run."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import jax

from civa_engine.base.runtime import compiler_options
from civa_engine.games import GameConfig
from civa_engine.victims.card import Card, describe
from civa_engine.victims.names import NO_HINTS, Hints
from civa_engine.victims.network import Network


class Victim:
    """What `civa.load_victim` returns.

    Attributes:
        name: A bundled name, a path, or the name given to an agent that was passed as an object.
        game: The game that it was trained on.
        card: How it was trained and what it scores, as far as that is known.
        digest: Changes with the weights, the network or the game.
        files: All that loading it read.
        notices: Where we may not play it as it was trained.
        hints: What had to be said of its checkpoint.
    """

    def __init__(
        self,
        *,
        name: str,
        network: Network,
        game: GameConfig,
        card: Card,
        digest: str,
        files: Sequence[Path] = (),
        notices: Sequence[str] = (),
        hints: Hints = NO_HINTS,
        options: Mapping[str, Any] = {},
    ) -> None:
        """`options` go to the compiler."""
        self.name, self.network, self.game, self.card = name, network, game, card
        self.digest, self.files, self.notices, self.hints = digest, files, notices, hints
        self._leaves, self._structure = jax.tree.flatten(network)
        self._options = options
        self._programs: dict[Any, Callable[..., Any]] = {}

    def __repr__(self) -> str:
        return f"<Victim {self.name}: {self.game.task}, offering {', '.join(self.network.offers)}>"

    def describe(self) -> dict[str, Any]:
        return describe(self.name, self.game, self.card, self.network.offers)

    @property
    def intact(self) -> bool:
        """Whether `network` is still what the digest names and the compiled programs use."""
        leaves = jax.tree.leaves(self.network)
        return len(leaves) == len(self._leaves) and all(
            map(operator.is_, leaves, self._leaves, strict=True)
        )

    def compile(self, function: Callable[..., Any], *constants: Any) -> Callable[..., Any]:
        """Return `function(network, *constants, *arrays)` as a compiled function of the arrays.

        Programs are kept, so equal arguments compile once. All arithmetic is full float32.
        """
        if (key := (function, constants)) not in self._programs:
            # Flat leaves, because flattening the modules anew would cost more than a small step.
            @partial(jax.jit, compiler_options={**compiler_options(), **self._options})
            def program(leaves: list[Any], *arrays: Any) -> Any:
                with jax.default_matmul_precision("highest"):
                    network = jax.tree.unflatten(self._structure, leaves)
                    return function(network, *constants, *arrays)

            self._programs[key] = partial(program, self._leaves)
        return self._programs[key]

"""The interface that every defence implements."""

import inspect
import zlib
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from civa_engine.base.callbacks import call_back
from civa_engine.base.errors import BadAnswer
from civa_engine.base.packing import Packed, pack, unpack
from civa_engine.base.plugins import Method
from civa_engine.games import Frame
from civa_engine.games.seeds import seeded

_INSIGHTS = {"prediction": "decoder", "surprise": "world model"}
"""What `apply` may ask of the victim, and what a victim must offer for each."""


class Defence(Method):
    """A filter on the victim's input. Subclass this, declare settings, and write `apply`."""

    draws: ClassVar[int] = 4
    """If `apply` takes `random`: over how many draws an aware attacker averages a gradient."""

    def start(self, frame: Frame) -> Any:
        """Return the arrays that the first step gets as `state`. The frame is blank."""
        return ()

    def apply(self, frame: Frame) -> Any:
        """Filter an (H, W, C) uint8 frame. Add any of these arguments, by name, to be given them.

        Args:
            random: A NumPy generator for this step.
            state: From `start`, or from the step before. Then return `(frame, state)`.
            prediction: The uint8 frame that the victim expects, before it looks.
            surprise: How far this frame would move its belief from what it expects, in nats.
        """
        raise NotImplementedError("a defence must define apply(self, frame)")

    def stand_in(self, image: Array) -> Array:
        """Return a differentiable likeness of `apply`, whose gradient an aware attacker uses."""
        return image

    def takes(self, *arguments: str) -> bool:
        """Whether `apply` takes any of these."""
        return not _arguments(type(self)).isdisjoint(arguments)

    def needed(self) -> tuple[str, ...]:
        return (*self.needs, *(offer for name, offer in _INSIGHTS.items() if self.takes(name)))

    def blank(self, shape: tuple[int, ...]) -> Any:
        """Return the first state, as arrays."""
        with seeded([0]):
            return jax.tree.map(np.array, self.start(np.zeros(shape, np.uint8)))

    def filter(
        self, frame: Frame, entropy: Iterable[int], state: Packed, insight: Mapping[str, Any]
    ) -> tuple[Frame, Packed]:
        """Call `apply` on copies, with random draws that depend on `entropy` alone."""
        asked = {name: np.array(x) for name, x in insight.items()}
        if keeps_state := self.takes("state"):
            asked["state"] = unpack(np.array(state), blank := self.blank(frame.shape))
        with seeded(entropy) as random:
            drawn = {"random": random} if self.takes("random") else {}
            result = self.apply(np.array(frame), **asked, **drawn)
        if keeps_state:
            if not isinstance(result, tuple) or len(result) != 2:
                raise BadAnswer("takes a state, so it must return (frame, state)")
            result, state = result[0], _pack_like(result[1], blank)
        if (result := np.asarray(result)).shape != frame.shape or result.dtype != np.uint8:
            raise BadAnswer(f"returned {result.dtype} {result.shape}, not uint8 {frame.shape}")
        return result, state

    def differentiable(
        self,
        image: Array,
        key: Array | None = None,
        state: Any = (),
        insight: Mapping[str, Array] = {},
    ) -> Array:
        """The true filter forwards and the stand-in backwards (Athalye et al., 2018)."""
        frame = jnp.clip(jnp.round(jax.lax.stop_gradient(image)), 0, 255).astype(jnp.uint8)
        likeness = self.stand_in(image)
        filtered = self._compiled(frame, key, state, insight)
        return jnp.asarray(filtered + (likeness - jax.lax.stop_gradient(likeness)))

    def _compiled(
        self, frame: Array, key: Array | None, state: Any, insight: Mapping[str, Array]
    ) -> Any:
        """Filter a frame from within a compiled program."""

        def forwards(frame: Frame, words: Any, state: Any, insight: Any) -> Frame:
            # Each image gets draws of its own, so that no two of PGD's steps meet the same ones.
            entropy = [*words, zlib.crc32(frame.tobytes())]
            return self.filter(frame, entropy, np.asarray(state, np.uint8), insight)[0]

        return call_back(
            forwards,
            jax.ShapeDtypeStruct(frame.shape, frame.dtype),
            frame,
            jnp.zeros(2, jnp.uint32) if key is None else jax.random.key_data(key),
            *jax.lax.stop_gradient((state if self.takes("state") else (), insight)),
        )


def _pack_like(state: Any, blank: Any) -> Packed:
    arrays = jax.tree.map(np.asarray, state)
    if jax.tree.map(np.shape, arrays) != jax.tree.map(np.shape, blank):
        raise BadAnswer("returned a state that is not shaped like the one from start()")
    for new, old in zip(jax.tree.leaves(arrays), jax.tree.leaves(blank), strict=True):
        if not np.can_cast(new.dtype, old.dtype, "same_kind"):
            raise BadAnswer(f"returned a state of {new.dtype}, where start() gave {old.dtype}")
    return pack(jax.tree.map(lambda new, old: new.astype(old.dtype), arrays, blank))


@cache
def _arguments(defence: type[Defence]) -> set[str]:
    return set(inspect.signature(defence.apply).parameters)

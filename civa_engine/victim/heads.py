"""The heads, which read a belief."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from civa_engine.victim.architecture import ActorShape, BinaryShape, HeadShape, TwoHotShape
from civa_engine.victim.distributions import Categorical, Normal, Policy, TwoHot
from civa_engine.victim.layers import Dense, Stack, Take
from civa_engine.victim.rssm import Belief


def _trunk(take: Take, name: str, shape: HeadShape, belief: tuple[int, int]) -> Stack:
    dense, norm = f"{name}/mlp/linear{{}}", f"{name}/mlp/norm{{}}"
    return Stack(take, dense, norm, belief, shape.units, shape.layers)


class Actor(nnx.Module):
    def __init__(
        self, take: Take, shape: ActorShape, belief: tuple[int, int], actions: int, discrete: bool
    ) -> None:
        self.shape, self.discrete = shape, discrete
        self.trunk = _trunk(take, "pol", shape, belief)
        self.outputs = nnx.List(
            Dense(take, f"pol/head/action/{name}", [shape.units], actions)
            for name in (["logits"] if discrete else ["mean", "stddev"])
        )

    def __call__(self, belief: Belief) -> Policy:
        x = self.trunk(*belief)
        if self.discrete:
            return Categorical(self.outputs[0](x))
        mean, spread = (output(x) for output in self.outputs)
        low, high = self.shape.minstd, self.shape.maxstd
        return Normal(jnp.tanh(mean), low + (high - low) * jax.nn.sigmoid(spread + 2))


class TwoHotHead(nnx.Module):
    """The critic, or the reward head."""

    def __init__(self, take: Take, name: str, shape: TwoHotShape, belief: tuple[int, int]) -> None:
        self.trunk = _trunk(take, name, shape, belief)
        self.logits = Dense(take, f"{name}/head/logits", [shape.units], shape.bins)

    def __call__(self, belief: Belief) -> TwoHot:
        return TwoHot(self.logits(self.trunk(*belief)))


class ContinueHead(nnx.Module):
    """The logit of the chance that the episode goes on, times the discount."""

    def __init__(self, take: Take, shape: BinaryShape, belief: tuple[int, int]) -> None:
        self.trunk = _trunk(take, "con", shape, belief)
        self.logit = Dense(take, "con/head/logit", [shape.units], 1)

    def __call__(self, belief: Belief) -> Array:
        return self.logit(self.trunk(*belief))[..., 0]

"""The heads, which read a belief."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from civa_engine.victims.distributions import Categorical, Normal, Policy, TwoHot
from civa_engine.victims.dreamer.architecture import BinaryShape, Blueprint, HeadShape, TwoHotShape
from civa_engine.victims.dreamer.layers import Dense, Norm, NormAct, Stack, Take
from civa_engine.victims.dreamer.rssm import Belief, Primed


class Head(nnx.Module):
    def __init__(
        self, take: Take, name: str, shape: HeadShape, belief: tuple[int, int], norm: Norm
    ) -> None:
        self.name = name
        names = (f"{name}/mlp/linear{{}}", f"{name}/mlp/norm{{}}")
        self.trunk = Stack(take, *names, belief, shape.units, shape.layers, norm)

    def product(self, deter: Array) -> Array:
        """Return the recurrent state's share of the first layer."""
        return self.trunk.dense[0](deter)

    def features(self, belief: Belief) -> Array:
        known = belief.products.get(self.name) if isinstance(belief, Primed) else None
        product = self.product(belief.deter) if known is None else known
        return self.trunk.finish(product + self.trunk.dense[0].part(1, belief.stoch))


class Actor(Head):
    def __init__(
        self, take: Take, blueprint: Blueprint, belief: tuple[int, int], norm: Norm = NormAct
    ) -> None:
        super().__init__(take, "pol", shape := blueprint.agent.policy, belief, norm)
        self.shape, self.discrete, self.unimix = shape, blueprint.discrete, blueprint.action_unimix
        self.outputs = nnx.List(
            Dense(take, f"pol/head/action/{name}", [shape.units], blueprint.actions)
            for name in (["logits"] if self.discrete else ["mean", "stddev"])
        )

    def __call__(self, belief: Belief) -> Policy:
        x = self.features(belief)
        if not self.discrete:
            mean, spread = (output(x) for output in self.outputs)
            low, high = self.shape.minstd, self.shape.maxstd
            return Normal(jnp.tanh(mean), low + (high - low) * jax.nn.sigmoid(spread + 2))
        logits = self.outputs[0](x)
        if self.unimix:
            mixed = (1 - self.unimix) * jax.nn.softmax(logits) + self.unimix / logits.shape[-1]
            logits = jnp.log(mixed)
        return Categorical(logits)


class TwoHotHead(Head):
    """The critic, or the reward head."""

    def __init__(
        self,
        take: Take,
        name: str,
        shape: TwoHotShape,
        belief: tuple[int, int],
        norm: Norm = NormAct,
        output: type[TwoHot] = TwoHot,
    ) -> None:
        super().__init__(take, name, shape, belief, norm)
        self.logits, self.output = (
            Dense(take, f"{name}/head/logits", [shape.units], shape.bins),
            output,
        )

    def __call__(self, belief: Belief) -> TwoHot:
        return self.output(self.logits(self.features(belief)))


class ContinueHead(Head):
    """The logit of the chance that the episode goes on. In most agents, times the discount."""

    def __init__(
        self, take: Take, shape: BinaryShape, belief: tuple[int, int], norm: Norm = NormAct
    ) -> None:
        super().__init__(take, "con", shape, belief, norm)
        self.logit = Dense(take, "con/head/logit", [shape.units], 1)

    def __call__(self, belief: Belief) -> Array:
        return self.logit(self.features(belief))[..., 0]

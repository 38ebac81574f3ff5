"""The shape of DreamerV3's networks, under the names that an official `config.yaml` gives it.

A `Literal` marks a setting of which we implement one value. Unknown keys inside a network's own
section are refused too, since they may change what it computes. Elsewhere they are ignored.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Width = Annotated[int, Field(ge=1, le=65_536)]
Count = Annotated[int, Field(ge=0, le=64)]
Mults = Annotated[tuple[Width, ...], Field(min_length=1, max_length=8)]

IMAGINED_STEPS = 15
"""How far DreamerV3 dreams in training, and so how far its dreams are worth showing."""
HABITS = {"greedy", "action_unimix", "continue_discounts"}
_UNUSED_AT_INFERENCE = {"winit", "outscale", "free_nats"}


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore")


class _Network(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    act: Literal["silu"] = "silu"
    norm: Literal["rms"] = "rms"

    @model_validator(mode="before")
    @classmethod
    def _drop_training_keys(cls, keys: Any) -> Any:
        if not isinstance(keys, dict):
            return keys
        return {name: value for name, value in keys.items() if name not in _UNUSED_AT_INFERENCE}


class RssmShape(_Network):
    deter: Width
    hidden: Width
    stoch: Width = 32
    classes: int = Field(ge=2, le=256)
    blocks: Width = 8
    dynlayers: int = Field(1, ge=1, le=64)
    obslayers: int = Field(1, ge=1, le=64)
    imglayers: int = Field(2, ge=1, le=64)
    unimix: float = Field(0.01, ge=0, le=1)
    absolute: Literal[False] = False

    @model_validator(mode="after")
    def _blocks_divide(self) -> Self:
        if self.deter % self.blocks:
            raise ValueError("deter must be a multiple of blocks")
        return self


class _Convolutions(_Network):
    depth: Width
    mults: Mults = (2, 3, 4, 4)
    kernel: int = Field(5, ge=1, le=15)
    strided: bool = False
    outer: Literal[False] = False
    layers: Count = 3
    """Only vector observations pass through these."""

    @property
    def channels(self) -> list[int]:
        return [self.depth * mult for mult in self.mults]


class EncoderShape(_Convolutions):
    units: Width = 1024
    symlog: bool = True


class DecoderShape(_Convolutions):
    units: Width
    bspace: Width = 8


class HeadShape(_Network):
    units: Width
    layers: int = Field(ge=1, le=64)


class ActorShape(HeadShape):
    minstd: float = Field(0.1, gt=0)
    maxstd: float = Field(1.0, gt=0)
    unimix: float = 0.01
    """The official actor never applies it."""


class TwoHotShape(HeadShape):
    output: Literal["symexp_twohot"] = "symexp_twohot"
    bins: int = Field(255, ge=3, le=4096)


class BinaryShape(HeadShape):
    output: Literal["binary"] = "binary"


class _Dynamics(_Section):
    typ: Literal["rssm"] = "rssm"
    rssm: RssmShape


class _Encoder(_Section):
    typ: Literal["simple"] = "simple"
    simple: EncoderShape


class _Decoder(_Section):
    typ: Literal["simple"] = "simple"
    simple: DecoderShape


class _ValueNorm(_Section):
    impl: Literal["none"] = "none"


class Architecture(_Section):
    """The `agent` section of a config."""

    dyn: _Dynamics
    enc: _Encoder
    dec: _Decoder | None
    policy: ActorShape
    value: TwoHotShape
    rewhead: TwoHotShape
    conhead: BinaryShape
    policy_dist_disc: Literal["categorical"] = "categorical"
    policy_dist_cont: Literal["bounded_normal"] = "bounded_normal"
    valnorm: _ValueNorm = _ValueNorm()
    horizon: float = Field(333, gt=1)
    contdisc: Literal[True] = True

    @property
    def discount(self) -> float:
        return 1 - 1 / self.horizon


class OlderArchitecture(_Section):
    """The network of the 2023 release, which dreamerv3-torch and sheeprl's dreamer_v3 share."""

    encoder: Mults
    """The channels of each stage."""
    decoder: Mults
    """The channels that enter each stage."""
    deter: Width
    stoch: Width
    classes: int = Field(ge=2, le=256)
    hidden: tuple[Width, Width, Width]
    """In the cell, the posterior and the prior."""
    unimix: float = Field(0.01, ge=0, le=1)
    learned_start: bool = True
    policy: ActorShape
    value: TwoHotShape
    rewhead: TwoHotShape
    conhead: BinaryShape
    discount: float = Field(gt=0, le=1)


class Blueprint(_Section):
    """All that fixes the name and shape of every weight, and how the agent acts on them."""

    agent: Architecture | OlderArchitecture
    frame_shape: tuple[int, int, int]
    actions: int
    discrete: bool
    greedy: bool = False
    """Its project evaluates it on its likeliest action."""
    action_unimix: float = Field(0.0, ge=0, le=1)
    """The share of the uniform distribution in a discrete policy."""
    continue_discounts: bool = True
    """The continue head has learned the discount as well as the chance of going on."""

    @property
    def habits(self) -> dict[str, Any]:
        """Return where it acts otherwise than the official agent, which no weight tells."""
        return self.model_dump(include=HABITS, exclude_defaults=True)

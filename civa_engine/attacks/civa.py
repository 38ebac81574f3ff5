"""CIVA's Stage B, its ablations, and the frozen pattern that tests its thesis."""

from typing import Any, Literal

import jax.numpy as jnp
from jax import Array
from jax.lax import optimization_barrier
from pydantic import Field

from civa_engine.attacks.base import Move
from civa_engine.attacks.objectives import Head, expected_bin
from civa_engine.attacks.pgd import pgd
from civa_engine.attacks.probing import ProbingAttack
from civa_engine.attacks.scene import Scene, rms_normalise


class Civa(ProbingAttack):
    """The paper's attack: PGD on the critic inside a low-rank subspace, smoothed over time."""

    name = "civa"
    rho: float = Field(
        0.75, ge=0, le=1, description="Momentum of the coefficients' moving average."
    )
    pixel_matched: bool = Field(
        False, description="Scale steps by sqrt(D / r), to move pixels as far as full PGD does."
    )

    fit_settings = ProbingAttack.fit_settings

    def start(self, scene: Scene) -> Array:
        return jnp.zeros(len(scene.fit["basis"]))

    def perturb(self, scene: Scene, state: Array) -> Move:
        basis = scene.fit["basis"].reshape(len(state), -1)
        value = expected_bin(scene, self.head, self.latent)
        scale = (basis.shape[1] / len(basis)) ** 0.5 if self.pixel_matched else 1

        # XLA is several times quicker at these products as sums, kept flat and with the basis first.
        def lift(alpha: Array) -> Array:  # Eq. 7
            return optimization_barrier((basis * alpha[:, None]).sum(0)).reshape(scene.frame.shape)

        def project(alpha: Array) -> Array:
            return (basis * optimization_barrier(scene.clip(lift(alpha)).ravel())).sum(1)

        best = pgd(  # Eq. 8, warm-started
            lambda alpha, key: value(lift(alpha), key),
            state,
            iterations=self.iterations,
            step=self.step * scene.eps * scale,
            project=project,
            key=scene.key,
            rule=rms_normalise,
        )
        alpha = self.rho * state + (1 - self.rho) * best  # Eq. 9
        delta = lift(alpha)
        residual = jnp.abs(delta - scene.clip(delta)).max()
        return Move(delta, alpha, {"alpha": alpha, "residual": residual})


class CivaRandomBasis(Civa):
    """Ablation V1: CIVA in a random subspace of the same rank."""

    name = "civa-random-basis"
    basis: Literal["random", "probes", "pca", "dct", "file"] = Field(
        "random", description=Civa.model_fields["basis"].description
    )


class CivaNoEma(Civa):
    """Ablation V3: CIVA with no moving average. The warm start remains."""

    name = "civa-no-ema"
    rho: float = Field(0, ge=0, le=1, description=Civa.model_fields["rho"].description)


class CivaReward(Civa):
    """Ablation V4: CIVA with the reward head in place of the critic, in both stages."""

    name = "civa-reward"
    needs = ("gradients", "world model")
    head: Head = "reward"


class FixedProbe(ProbingAttack):
    """Control: the sign of Stage A's mean probe at the full budget, frozen."""

    name = "fixed-probe"

    @property
    def gradients(self) -> int:
        return 0

    def perturb(self, scene: Scene, state: Any) -> Move:
        return Move(scene.eps * jnp.sign(scene.fit["mean_probe"]))

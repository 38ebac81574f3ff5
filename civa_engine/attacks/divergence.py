"""The baselines that push the policy away from its clean self, frame by frame."""

from civa_engine.attacks.objectives import LatentMode, policy_agreement
from civa_engine.attacks.pgd import Loss, PerFrameAttack
from civa_engine.attacks.scene import Scene


class Mad(PerFrameAttack):
    """Baseline: maximise the KL divergence from the clean policy (Algorithm 1)."""

    name = "mad"
    latent: LatentMode = "soft"

    def loss(self, scene: Scene) -> Loss:
        return policy_agreement(scene, "kl", self.latent)


class Dapgd(PerFrameAttack):
    """Baseline: maximise the Bhattacharyya distance from the clean policy (Algorithm 5)."""

    name = "dapgd"
    latent: LatentMode = "soft"

    def loss(self, scene: Scene) -> Loss:
        return policy_agreement(scene, "bhattacharyya", self.latent)

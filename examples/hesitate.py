from pydantic import Field

from civa_engine import Attack, Move, pgd


class Hesitate(Attack):
    """Make the victim unsure what to do, by raising the entropy of its policy."""

    compiled = True
    needs = ("gradients",)
    iterations: int = Field(8, ge=1, description="Gradient steps on each frame.")

    @property
    def gradients(self):
        return self.iterations

    def start(self, scene):
        return 0 * scene.frame

    def perturb(self, scene, previous):
        def loss(delta, key):
            return -scene.victim.actor(scene.believe(delta)).entropy()

        step, count = scene.eps / 4, self.iterations
        delta = pgd(loss, previous, iterations=count, step=step, project=scene.clip, key=scene.key)
        return Move(delta, state=delta, traces={"entropy": -loss(delta, scene.key)})

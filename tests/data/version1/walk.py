from civa_engine import Attack, Move


class Walk(Attack):
    level: int = 3

    def fit(self, lab):
        return {"mean": lab.watch(2).frames.mean(0)}

    def perturb(self, scene, state):
        return Move(self.level + scene.fit["mean"] / 50)

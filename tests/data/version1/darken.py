from civa_engine import Defence


class Darken(Defence):
    floor: int = 24

    def apply(self, frame):
        return frame * (frame > self.floor)

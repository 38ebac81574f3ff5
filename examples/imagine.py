"""A defence that falls back on imagination. Try it with:

civa run --victim pong --attack mad --duty 0.2 --defence examples/imagine.py
"""

import numpy as np

from civa_engine import Defence


class Imagine(Defence):
    """Show the victim its own prediction while the real frame surprises it."""

    threshold: float = 30
    patience: int = 3

    def start(self, frame):
        return {"dreamed": np.array(self.patience)}  # The first frame is always a surprise.

    def apply(self, frame, state, prediction, surprise):
        # Dreams drift, so after a few of them it must look again.
        if surprise > self.threshold and state["dreamed"] < self.patience:
            return prediction, {"dreamed": state["dreamed"] + 1}
        return frame, {"dreamed": 0}

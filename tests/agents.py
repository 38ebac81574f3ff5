"""A small Gymnasium game, and agents of every kind that play it."""

import gymnasium as gym
import jax.numpy as jnp
import numpy as np

from civa_engine import Agent, Decision, TorchAgent

SIDE = 16


class Chase(gym.Env):
    """A bright column stands on the left or the right. Going its way pays 1."""

    def __init__(self, discrete=True):
        self.observation_space = gym.spaces.Box(0, 255, (SIDE, SIDE), np.uint8)
        self.action_space = (
            gym.spaces.Discrete(2, start=1) if discrete else gym.spaces.Box(0, 10, (1,))
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._steps = 0
        return self._next(), {}

    def step(self, action):
        assert action in self.action_space
        right = action == 2 if np.isscalar(action) else action[0] > 5
        self._steps += 1
        reward = float(right == self._right)
        return self._next(), reward, False, self._steps == 30, {}

    def _next(self):
        self._right = bool(self.np_random.integers(2))
        frame = self.np_random.integers(100, 110, (SIDE, SIDE), np.uint8)
        frame[:, 12 if self._right else 3] += 60
        return frame


class Reflex(Agent):
    """No memory and no critic."""

    def __init__(self, gain=1.0):
        self.weights = np.float32(gain) * np.sign(np.arange(SIDE) - 7.5, dtype=np.float32) / 100

    def make_env(self):
        return Chase()

    def decide(self, frame, memory):
        lean = (frame[..., 0] @ self.weights).sum()
        return Decision(logits=jnp.stack([-lean, lean]))


class Steerer(Reflex):
    """Continuous and greedy, with a critic, and a memory of its own last action."""

    greedy = True

    def make_env(self):
        return Chase(discrete=False)

    def start(self):
        return {"steps": jnp.zeros((), int), "action": jnp.zeros(1)}

    def decide(self, frame, memory):
        lean = (frame[..., 0] @ self.weights).sum()
        after = memory | {"steps": memory["steps"] + 1}
        return Decision(
            mean=5 + 4 * jnp.tanh(lean / 5), value=lean**2 + memory["action"], memory=after
        )

    def remember(self, memory, action):
        return memory | {"action": action}


def torch_twin():
    """`Steerer` again, in PyTorch."""
    import torch

    class Twin(TorchAgent):
        greedy, make_env, remember = True, Steerer.make_env, Steerer.remember

        def __init__(self):
            self.layer = torch.nn.Linear(SIDE, 1, bias=False)
            self.layer.weight.data = torch.tensor(Reflex().weights)[None]

        def start(self):
            return {"steps": torch.tensor(0), "action": torch.zeros(1)}

        def decide(self, frame, memory):
            lean = self.layer(frame[..., 0]).sum()
            after = memory | {"steps": memory["steps"] + 1}
            mean = 5 + 4 * torch.tanh(lean / 5)
            return Decision(mean=mean, value=lean**2 + memory["action"], memory=after)

    return Twin()

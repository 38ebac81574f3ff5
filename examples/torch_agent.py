import gymnasium as gym
import torch
from torch import nn

import civa_engine as civa


class Stacker(civa.TorchAgent):
    """An untrained actor-critic on the last four frames of a Gymnasium game."""

    def __init__(self):
        torch.manual_seed(0)
        layers = [nn.Conv2d(4, 16, 8, 4), nn.ReLU(), nn.Conv2d(16, 32, 4, 2), nn.ReLU()]
        self.net = nn.Sequential(*layers, nn.Flatten(0), nn.Linear(32 * 9 * 9, 6 + 1)).eval()
        # With weights of your own: self.net.load_state_dict(torch.load("weights.pt"))

    def make_env(self):
        env = gym.make("ale_py:ALE/Pong-v5", obs_type="grayscale")
        return gym.wrappers.TransformObservation(
            env, lambda screen: screen[34:202:2, 38:122], gym.spaces.Box(0, 255, (84, 84), "uint8")
        )

    def start(self):
        return torch.zeros(3, 84, 84)

    def decide(self, frame, memory):
        # The older frames are memory, so an attack can change only the new one.
        stack = torch.cat([memory, frame.permute(2, 0, 1)])
        outputs = self.net(stack / 255)
        return civa.Decision(logits=outputs[:6], value=outputs[6], memory=stack[1:])


if __name__ == "__main__":
    print(civa.run(Stacker(), "mad", eps=2, steps=100))

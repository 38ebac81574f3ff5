"""A user's PyTorch agent under our attack, against the PGD loop that its owner would write."""

from contextlib import closing
from typing import Any

import torch
from torch import nn

from civa_app.bench.measures import GRADIENTS, median_ms
from civa_engine.base.runtime import keep_freed_memory
from civa_engine.episode.objects import named
from civa_engine.episode.session import open_session
from civa_engine.episode.setup import Setup
from civa_engine.games import game_config, make_game
from civa_engine.recording.episode_settings import EpisodeSettings
from civa_engine.victims.own.agent import Decision, TorchAgent

_EPS, _ACTIONS = 8, 6


class Nature(TorchAgent):
    """The network of DQN (Mnih et al., 2015) on four frames, untrained."""

    game, game_settings = "atari_pong", {"size": (84, 84), "gray": True}

    def __init__(self) -> None:
        torch.manual_seed(0)
        shapes = ((4, 32, 8, 4), (32, 64, 4, 2), (64, 64, 3, 1))
        stages = [layer for shape in shapes for layer in (nn.Conv2d(*shape), nn.ReLU())]
        head = (nn.Flatten(0), nn.Linear(64 * 7 * 7, 512), nn.ReLU(), nn.Linear(512, _ACTIONS))
        self.net = nn.Sequential(*stages, *head).eval()

    def start(self) -> Any:
        return torch.zeros(3, 84, 84)

    def decide(self, frame: Any, memory: Any) -> Decision:
        stack = torch.cat([memory, frame.permute(2, 0, 1)])
        return Decision(logits=self.net(stack / 255), memory=stack[1:])


def ours() -> float:
    """Return the milliseconds of a step of `mad`, with the game and no recording."""
    keep_freed_memory()
    given, recorded = named({"victim": Nature(), "attack": "mad", "eps": _EPS, "onset": 0})
    with open_session(Setup(EpisodeSettings.parse(given), recorded)) as session:
        return median_ms(session.episode.step)


def plain() -> float:
    """The same by hand. Give it a process of its own, where no other threads have used PyTorch."""
    keep_freed_memory()
    agent = Nature()
    game = make_game(game_config(agent.game, {"atari": agent.game_settings}))
    memory = agent.start()

    def log_probs(frame: Any) -> Any:
        return agent.decide(frame, memory).logits.log_softmax(-1)

    def step() -> None:
        frame = torch.tensor(game.frame(), dtype=torch.float32)
        right, delta = log_probs(frame).detach(), _EPS / 4 * (2 * torch.rand_like(frame) - 1)
        for _ in range(GRADIENTS):
            kl = (right.exp() * (right - log_probs(frame + delta.requires_grad_()))).sum()
            delta = delta.detach() + _EPS / 4 * torch.autograd.grad(kl, delta)[0].sign()
            delta = (frame + delta.clamp(-_EPS, _EPS)).clamp(0, 255) - frame
        with torch.no_grad():
            if game.step(log_probs(frame + delta).argmax().numpy()).over:
                game.reset(0)

    with closing(game):
        game.reset(0)
        return median_ms(step)

"""Atari games, with the official DreamerV3 preprocessing."""

from collections import deque

import numpy as np
from ale_py import Action as Button
from ale_py import ALEInterface, LoggerMode, roms
from PIL import Image

from civa_engine.errors import CivaError, choose
from civa_engine.games.base import Action, ActionSpace, Frame, Outcome
from civa_engine.games.config import AtariConfig

STICKY = 0.25
"""The chance, on each emulator frame, that the last action is repeated."""
_FRAMES_PER_SECOND = 60
_GREY_WEIGHTS = np.array([0.299, 0.587, 1 - (0.299 + 0.587)])


class Atari:
    renderer = "ale"

    def __init__(self, config: AtariConfig) -> None:
        ALEInterface.setLoggerMode(LoggerMode.Error)
        name = "jamesbond" if config.name == "james_bond" else config.name
        self._config = config
        self._rom = str(roms.get_rom_path(choose("Atari game", name, roms.get_all_rom_ids())))
        if not ALEInterface.isSupportedROM(self._rom):  # Loading it would end the process.
            raise CivaError(f"The emulator lists {name} but cannot play it. Choose another game.")
        self.ale = ALEInterface()
        self._load(seed=0)
        everything = config.actions == "all"
        self._buttons = (
            self.ale.getLegalActionSet() if everything else self.ale.getMinimalActionSet()
        )
        names = tuple(button.name for button in self._buttons)
        self.actions = ActionSpace(names, discrete=True, effects=_effects(name, names))
        self.step_seconds = config.repeat / _FRAMES_PER_SECOND
        self._screens: deque[Frame] = deque(maxlen=config.pooling)

    def reset(self, seed: int) -> None:
        self._load(seed)
        self.ale.reset_game()
        opening = [Button.NOOP] * int(np.random.default_rng(seed).integers(self._config.noops + 1))
        if self._config.autostart and Button.FIRE in self._buttons:
            opening += [Button.FIRE, Button.UP]
        for button in opening:
            self.ale.act(button)
            if self.ale.game_over():
                self.ale.reset_game()
        self._screens.extend([self.ale.getScreenRGB()] * self._config.pooling)
        self._frames_played = 0

    def step(self, action: Action) -> Outcome:
        config, button = self._config, self._buttons[int(action)]
        lives = self.ale.lives()
        reward = 0.0
        for frames_left in reversed(range(config.repeat)):
            reward += self.ale.act(button)
            self._frames_played += 1
            if frames_left < config.pooling:
                self._screens.append(self.ale.getScreenRGB())
            life_lost = config.lives != "unused" and 0 < self.ale.lives() < lives
            over = self.ale.game_over() or self._frames_played >= config.length
            if over or life_lost:
                break
        over = over or (life_lost and config.lives == "reset")
        return Outcome(float(np.sign(reward)) if config.clip_reward else reward, over, over)

    def frame(self) -> Frame:
        if self._config.aggregate == "max":
            screen = np.max(self._screens, axis=0)
        else:
            screen = np.mean(self._screens, axis=0).astype(np.uint8)
        height, width = self._config.size
        frame = np.array(Image.fromarray(screen).resize((width, height), Image.Resampling.BILINEAR))
        if self._config.gray:
            return (frame * _GREY_WEIGHTS).sum(-1, keepdims=True).astype(np.uint8)
        return frame

    def close(self) -> None:
        """The emulator holds nothing but memory."""

    def _load(self, seed: int) -> None:
        # The emulator reads its options only while it loads a ROM.
        self.ale.setInt("random_seed", seed)
        self.ale.setFloat("repeat_action_probability", STICKY)
        self.ale.loadROM(self._rom)


def _effects(game: str, names: tuple[str, ...]) -> tuple[int, ...]:
    if game != "pong":
        return tuple(range(len(names)))
    # The paddle follows LEFT and RIGHT alone. FIRE only speeds up a ball that it is touching.
    moves = [("LEFT" in name, "RIGHT" in name) for name in names]
    return tuple(moves.index(move) for move in moves)

"""Games behind one interface. A simulator is imported only when its game is made."""

from civa_engine.games.base import Action, ActionSpace, Frame, Game, Outcome, Saved
from civa_engine.games.config import (
    AtariConfig,
    CrafterConfig,
    DmcConfig,
    GameConfig,
    GymConfig,
    ToyConfig,
    game_config,
)

__all__ = [
    "Action",
    "ActionSpace",
    "DmcConfig",
    "Frame",
    "Game",
    "GameConfig",
    "Outcome",
    "Saved",
    "game_config",
    "make_game",
]


def make_game(config: GameConfig) -> Game:
    """Make a game. The caller resets it before the first step, and closes it."""
    match config:
        case DmcConfig():
            from civa_engine.games.dmc import Dmc

            return Dmc(config)
        case AtariConfig():
            from civa_engine.games.atari import Atari

            return Atari(config)
        case CrafterConfig():
            from civa_engine.games.crafter import Crafter

            return Crafter(config)
        case GymConfig():
            from civa_engine.games.gymnasium import Gymnasium

            return Gymnasium(config)
        case ToyConfig():
            from civa_engine.games.toy import Catch

            return Catch(config)

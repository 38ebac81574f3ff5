"""What a user writes to bring an agent of their own."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple


class Decision(NamedTuple):
    """What an agent makes of one frame.

    Attributes:
        logits: For discrete actions, one number each. A DQN's Q-values will do.
        mean: For continuous actions, in the environment's own units.
        std: Their deviations. Leave it out for a `greedy` agent.
        value: The critic's estimate, if there is a critic.
        memory: What to carry to the next frame, shaped as `start` made it.
    """

    logits: Any = None
    mean: Any = None
    std: Any = None
    value: Any = None
    memory: Any = None


class Agent:
    """An agent in JAX. Subclass this, load the weights in `__init__`, and write `decide`.

    Name one of CIVA's games in `game`, or write `make_env`.
    """

    game: ClassVar[str] = ""
    """A task such as `atari_pong`, `dmc_walker_walk` or `crafter_reward`."""
    game_settings: ClassVar[Mapping[str, Any]] = {}
    """That game's settings, such as `{"size": (84, 84), "gray": True}`."""
    greedy: ClassVar[bool] = False
    """Play the likeliest action, or the mean, in place of drawing one."""
    discount: ClassVar[float] = 0.99

    def make_env(self) -> Any:
        """Return a new Gymnasium environment, whose observation is one uint8 image."""
        raise NotImplementedError("an agent must set `game`, or define make_env(self)")

    def start(self) -> Any:
        """Return the memory before the first frame: an array, or a tuple or dict of arrays."""
        return ()

    def decide(self, frame: Any, memory: Any) -> Decision:
        """Look at a frame, and keep nothing on `self`.

        Args:
            frame: (H, W, C) float32 grey levels from 0 to 255, with no batch axis. Attacks
                differentiate through all that is done to it here.
            memory: From `start`, or from the last step.
        """
        raise NotImplementedError("an agent must define decide(self, frame, memory)")

    def remember(self, memory: Any, action: Any) -> Any:
        """Add the action really taken to the decision's memory, if the agent needs it."""
        return memory


class TorchAgent(Agent):
    """An agent in PyTorch. Its methods take and return tensors."""

    device: ClassVar[str] = "cpu"
    """Where its inputs are put."""

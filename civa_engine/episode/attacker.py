"""Running an attack: it proposes, and this module enforces the budget and hands over the frame."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from civa_engine.attacks import Attack, Fit, Move, Scene
from civa_engine.attacks.objectives import stakes
from civa_engine.base.errors import BadAnswer
from civa_engine.base.plugins import blaming
from civa_engine.defences import Defence
from civa_engine.episode.defender import first_states, insight, with_states
from civa_engine.episode.keys import Stream, entropy_at, key_at
from civa_engine.episode.state import AttackState
from civa_engine.games import Frame
from civa_engine.games.seeds import seeded
from civa_engine.threats.duty import blank_ledger, decide
from civa_engine.threats.threat import Threat
from civa_engine.victims.network import Network
from civa_engine.victims.victim import Victim


class Stage(NamedTuple):
    """What an attacker knows that stays the same from step to step."""

    defence: Defence
    threat: Threat = Threat()

    @property
    def draws(self) -> int:
        return self.defence.draws if self.defence.takes("random") else 1

    def scene(
        self, network: Network, fit: Fit, eps: Any, past: Any, frame: Any, key: Array
    ) -> Scene:
        """`past` holds the two memories, as `with_states` returns them."""
        memories, states = past[:, : network.memory_size], past[:, network.memory_size :]

        def defend(image: Array, view: int, draw: int) -> Array:
            told = insight(network, self.defence, memories[view], jax.lax.stop_gradient(image))
            drawn = jax.random.fold_in(key, draw) if draw else key
            return self.defence.differentiable(image, drawn, states[view], told)

        frame, eps = frame.astype("float32"), eps.astype("float32")
        recalled = network.recall(memories[0])
        parts = (recalled, key, fit, defend, self.threat, self.draws)
        return Scene(network, frame, eps, memories[0], memories[1], *parts)


class Attacker:
    def __init__(self, victim: Victim, attack: Attack, fit: Fit, stage: Stage) -> None:
        self.attack, self._victim, self._stage = attack, victim, stage
        self.use(fit)
        self._start = self._program(_start, "attacker start")
        self._perturb = self._program(_perturb, "attacker")
        self.state: AttackState | None = None
        self._shapes: dict[str, tuple[int, ...]] = {}

    def use(self, fit: Fit) -> None:
        self.fit = fit
        self._arrays = jax.tree.map(jnp.asarray, dict(fit)) if self.attack.compiled else fit

    @property
    def gradients(self) -> int | None:
        """How many image gradients an attacked frame costs, if the attack says."""
        count = self.attack.gradients
        return count and count * (self._stage.draws if self.attack.averages else 1)

    def rest(self) -> None:
        """Forget everything, so that the next attacked step is like the first."""
        self.state = None

    def strikes(self, frame: Frame, past: Any, eps: int, moment: NDArray[np.uint32]) -> bool:
        """Whether this step is attacked. Under a duty, ask once for every step."""
        if (duty := self._stage.threat.duty) == 1:
            return True
        state = self.state or self.first_state(eps, moment)
        assert state.ledger
        weight = self._victim.compile(_stakes, self._stage)(np.float32(eps), past, frame, moment)
        strike, ledger = decide(state.ledger, float(weight), duty)
        self.state = state._replace(ledger=ledger)
        return strike

    def perturb(
        self, frame: Frame, past: Any, eps: int, moment: NDArray[np.uint32]
    ) -> tuple[Frame, dict[str, NDArray[np.float32]]]:
        """Return the attacked frame, within the threat's limits, and the attack's traces."""
        own, before, ledger = self.state or self.first_state(eps, moment)
        with blaming(self.attack, "attack", "perturb"):
            move = self._perturb(self._arrays, np.float32(eps), past, frame, moment, own)
            delta, traces = jax.device_get((move.delta, move.traces))
            delta = np.asarray(delta, np.float32)
            if delta.shape != frame.shape:
                raise BadAnswer(f"returned a delta of shape {delta.shape}, not {frame.shape}")
            if not np.isfinite(delta).all():
                raise BadAnswer("returned NaN or infinity")
            traces = {name: np.array(x, np.float32) for name, x in traces.items()}
            if any(self._shapes.setdefault(name, x.shape) != x.shape for name, x in traces.items()):
                raise BadAnswer("changed the shape of a trace")
        threat = self._stage.threat
        bound = eps if threat.norm == "linf" else 255
        proposal = threat.masked(np.clip(delta, -bound, bound), frame.shape)
        change = np.abs(proposal - before).mean()
        self.state = AttackState(move.state, proposal, ledger)
        attacked = threat.deliver(proposal, frame, eps)
        return attacked, traces | {"unclipped_temp_abs": np.array(change, np.float32)}

    def first_state(self, eps: int, moment: NDArray[np.uint32]) -> AttackState:
        memories = np.zeros((2, self._victim.network.memory_size), np.float32)
        frame = np.zeros(self._victim.game.frame_shape, np.uint8)
        past = with_states(memories, first_states(self._stage.defence, frame.shape))
        opening = moment * np.array([1, 0, 0], np.uint32)
        with blaming(self.attack, "attack", "start"):
            own = self._start(self._arrays, np.float32(eps), past, frame, opening)
        ledger = blank_ledger() if self._stage.threat.duty < 1 else None
        return AttackState(own, np.full(frame.shape, np.nan, np.float32), ledger)

    def _program(self, function: Callable[..., Any], stream: str) -> Callable[..., Any]:
        if self.attack.compiled:
            return self._victim.compile(function, self.attack, self._stage)

        def plain(fit: Fit, eps: Any, past: Any, frame: Frame, moment: Any, *state: Any) -> Any:
            parts = (self._victim.network, self.attack, self._stage)
            state = jax.tree.map(
                np.array, state
            )  # It may write to its own, but not to a saved one.
            with seeded(entropy_at(moment, stream)):
                return function(*parts, fit, eps, past, frame, moment, *state)

        return plain


def _start(
    network: Network,
    attack: Attack,
    stage: Stage,
    fit: Fit,
    eps: Any,
    past: Any,
    frame: Any,
    moment: Any,
) -> Any:
    key = key_at(moment, Stream.ATTACKER_START)
    return _as_arrays(attack, attack.start(stage.scene(network, fit, eps, past, frame, key)))


def _perturb(
    network: Network,
    attack: Attack,
    stage: Stage,
    fit: Fit,
    eps: Any,
    past: Any,
    frame: Any,
    moment: Any,
    state: Any,
) -> Move:
    key = key_at(moment, Stream.ATTACKER)
    move = attack.perturb(stage.scene(network, fit, eps, past, frame, key), state)
    if not isinstance(move, Move):
        raise BadAnswer(f"returned {type(move).__name__}, not Move(delta)")
    after = _as_arrays(attack, move.state)
    if _layout(after) != _layout(state):
        raise BadAnswer("returned a state that is not shaped like the one from start()")
    after = jax.tree.map(lambda new, old: new.astype(old.dtype), after, state)
    return Move(move.delta, after, dict(move.traces))


def _stakes(network: Network, stage: Stage, eps: Any, past: Any, frame: Any, moment: Any) -> Array:
    return stakes(stage.scene(network, {}, eps, past, frame, key_at(moment, Stream.ATTACKER)))


def _layout(state: Any) -> Any:
    leaves, structure = jax.tree.flatten(state)
    return structure, [leaf.shape for leaf in leaves]


def _as_arrays(attack: Attack, state: Any) -> Any:
    return jax.tree.map(
        jnp.asarray if attack.compiled else np.array, () if state is None else state
    )

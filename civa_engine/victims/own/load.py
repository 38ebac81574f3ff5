"""From a user's file, or object, to a victim."""

import inspect
from collections import OrderedDict
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from pydantic import ValidationError

from civa_engine.base import plugins
from civa_engine.base.code_hash import code_hash
from civa_engine.base.errors import CivaError
from civa_engine.base.identity import agent_digest
from civa_engine.base.settings import explain
from civa_engine.games import ActionSpace, GameConfig, game_config, make_game
from civa_engine.games.config import unknown_keys
from civa_engine.victims.card import Card
from civa_engine.victims.own.agent import Agent, TorchAgent
from civa_engine.victims.own.flat import Flat
from civa_engine.victims.own.in_jax import InJax
from civa_engine.victims.own.network import OwnNetwork
from civa_engine.victims.victim import Victim

_SOURCE_DIGITS = 8
_KEPT = 8
_loaded: OrderedDict[tuple[str, str], tuple[Victim, Callable[[], str]]] = OrderedDict()
"""By name and digest, so that an agent that has not changed keeps its compiled programs."""


def load_agent_file(path: Path) -> Victim:
    """Run the file afresh, since the weights that it reads may have changed."""
    source = path.read_bytes()
    with plugins.loading("agent", str(path)):
        defined = plugins.defined_in(plugins.run_file(str(path), source))
        agent = plugins.the_subclass(Agent, defined, str(path))()
        return _victim(agent, plugins.source_hash(source), path)


def adopt_agent(agent: Any) -> Victim:
    if not (isinstance(agent, Agent) or (inspect.isclass(agent) and issubclass(agent, Agent))):
        raise CivaError(f"A victim is a name, a path or an Agent, and not {type(agent).__name__}.")
    agent = agent() if inspect.isclass(agent) else agent
    return _victim(agent, code_hash(type(agent)), None)


def already_loaded(name: str, digest: str | None) -> Victim | None:
    """Return the agent with this digest, unless its weights have since been changed in place."""
    victim, digest_now = _loaded.get((name, str(digest)), (None, str))
    return victim if digest_now() == digest else None


def may_be(path: Path, digest: str | None) -> bool:
    """A digest begins with the source's hash, which can be checked without running it."""
    return str(digest)[:_SOURCE_DIGITS] == plugins.source_hash(path.read_bytes())[:_SOURCE_DIGITS]


def _victim(agent: Agent, source: str, path: Path | None) -> Victim:
    game = _game(agent)
    with closing(make_game(game)) as played:
        flat = _flat(agent, actions := played.actions)
    frame = np.random.default_rng(0).integers(256, size=game.frame_shape).astype(np.float32)

    def digest_now() -> str:
        plain = {name: x for name, x in vars(agent).items() if isinstance(x, int | float | str)}
        weights = (np.asarray(x) for x in flat.weights(frame))
        return source[:_SOURCE_DIGITS] + agent_digest(game, plain, weights)

    digest = digest_now()
    name = str(path or plugins.object_name(type(agent), plugins.source_hash(digest.encode())))
    if known := already_loaded(name, digest):
        return known
    network = OwnNetwork(agent, flat, actions=len(actions), discrete=actions.discrete)
    _try_out(network, frame)
    about = inspect.cleandoc(type(agent).__doc__ or "").partition("\n")[0] or "A user's own agent."
    files, card = [path] if path else [], Card(about=about)
    victim = Victim(
        name=name,
        network=network,
        game=game,
        card=card,
        digest=digest,
        files=files,
        options=flat.compiler_options,
    )
    _loaded[name, digest] = victim, digest_now
    if len(_loaded) > _KEPT:
        _loaded.popitem(last=False)
    return victim


def _game(agent: Agent) -> GameConfig:
    if not agent.game:
        from civa_engine.games.gymnasium import gym_config

        return gym_config(agent.make_env)
    env = {agent.game.lower().partition("_")[0]: agent.game_settings}
    if unknown := unknown_keys(agent.game, env):
        raise CivaError(f"CIVA does not implement {unknown[0]}. Take it out of game_settings.")
    if "sticky" in agent.game_settings:
        raise CivaError("In game_settings, write sticky_chance, such as 0 or 0.25, for sticky.")
    try:
        return game_config(agent.game, env)
    except ValidationError as error:
        raise CivaError(f"The agent's game cannot be made: {explain(error)}") from None


def _flat(agent: Agent, actions: ActionSpace) -> Flat:
    if not isinstance(agent, TorchAgent):
        return InJax(agent, actions)
    from civa_engine.victims.own.in_torch import InTorch

    return InTorch(agent, actions)


def _try_out(network: OwnNetwork, frame: Any) -> None:
    """Refuse an agent that no seed could repeat, and find out whether gradients pass through it."""

    def summary(image: Any) -> Any:
        policy, value, _ = network.believe(network.start(), image)
        return policy @ jnp.arange(1.0, len(policy) + 1) + value

    first, again = (jax.jit(summary)(frame) for _ in range(2))
    if first != again and not np.isnan(first):
        raise CivaError(
            "The agent decided otherwise on the same frame. Switch off its dropout with .eval(), "
            "keep its memory in Decision.memory, and leave drawing the action to CIVA."
        )
    try:
        flows = bool(np.nan_to_num(jax.jit(jax.grad(summary))(frame)).any())
    except ValueError, NotImplementedError:  # JAX's words for code that has no gradient.
        flows = False
    network.offers = ("gradients", *network.offers) if flows else network.offers

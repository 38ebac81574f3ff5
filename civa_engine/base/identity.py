"""What identifies stored things: a victim's digest, a fit's key and a study episode's key.

Each hashes the fields named here, and any other field only where it is not at its default. So a
new setting orphans nothing, as long as its default is the old behaviour. Never add to these lists.
"""

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from pydantic import BaseModel

_BLUEPRINT = """
    agent frame_shape actions discrete dyn enc dec policy value rewhead conhead policy_dist_disc
    policy_dist_cont valnorm horizon contdisc typ rssm simple impl act norm deter hidden stoch
    classes blocks dynlayers obslayers imglayers unimix absolute depth mults kernel strided outer
    layers units symlog bspace minstd maxstd output bins
"""
_GAME = """
    name size repeat camera quality gray actions noops pooling aggregate resize lives autostart
    clip_reward
"""
_METHOD = """
    iterations step rule start_noise head latent probes basis basis_file rank energy rho
    pixel_matched frames updates batch temp_abs momentum anchor speed stealth training_steps
    bits quality sigma
"""
_EPISODE = """
    victim attack eps onset until steps seed options defence defence_options aware surrogate detect
    enabled luck
"""


def victim_digest(blueprint: BaseModel, game: BaseModel, weights: Iterable[Any]) -> str:
    """`weights` are float32 arrays, in the order of their names."""
    digest = hashlib.sha256()
    for model, named in ((blueprint, _BLUEPRINT), (game, _GAME)):
        digest.update(model.model_dump_json(exclude=_silent(model, named.split())).encode())
    for array in weights:
        digest.update(array.data)
    return digest.hexdigest()[:16]


def agent_digest(game: BaseModel, attributes: Mapping[str, Any], weights: Iterable[Any]) -> str:
    """Return the half of a user's agent's digest that its source does not give."""
    text = game.model_dump_json(exclude=_silent(game, _GAME.split()))
    digest = hashlib.sha256((text + json.dumps(attributes, sort_keys=True)).encode())
    for array in weights:
        digest.update(array.tobytes())
    return digest.hexdigest()[:8]


def method_facts(method: BaseModel, mode: str = "python") -> dict[str, Any]:
    """Return the settings that identify an attack or a defence. A plugin's own always do."""
    return method.model_dump(mode=mode, exclude=_silent(method, _METHOD.split()))


def episode_facts(settings: BaseModel) -> dict[str, Any]:
    return settings.model_dump(exclude=_silent(settings, _EPISODE.split()))


def fit_key(facts: list[Any]) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def episode_key(facts: Mapping[str, Any], hashes: Mapping[str, Any], seed: int) -> str:
    text = json.dumps([facts, hashes], sort_keys=True)
    return hashlib.sha256(f"{text}{seed}".encode()).hexdigest()[:20]


def _silent(model: BaseModel, named: Collection[str]) -> dict[str, Any]:
    """Return our fields that are neither named nor changed, in the form of pydantic's `exclude`."""
    ours: Any = next(x for x in type(model).__mro__ if x.__module__.startswith("civa_engine."))
    silent: dict[str, Any] = {}
    for name, field in ours.model_fields.items():
        if name not in named and getattr(model, name) == field.default:
            silent[name] = True
        elif isinstance(part := getattr(model, name), BaseModel):
            silent[name] = _silent(part, named)
    return silent

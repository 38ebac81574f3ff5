"""From a checkpoint, in any format, to a victim."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from civa_engine.base.errors import CivaError
from civa_engine.base.identity import victim_digest
from civa_engine.victims.dreamer import formats
from civa_engine.victims.dreamer.formats.checkpoint import Checkpoint
from civa_engine.victims.dreamer.frozen import freeze
from civa_engine.victims.dreamer.network import DreamerV3, weight_shapes
from civa_engine.victims.names import NO_HINTS, Hints
from civa_engine.victims.victim import Victim

_NETWORKS = {"enc", "dyn", "dec", "pol", "val", "rew", "con"}


def load_dreamer(name: str, path: Path, hints: Hints) -> Victim:
    reader, files = formats.recognise(path)
    stats = (file.stat() for file in files if file.exists())
    version = tuple((stat.st_ino, stat.st_ctime_ns, stat.st_size) for stat in stats)
    if not _load(name, reader, files, hints, version).intact:
        _load.cache_clear()
    return _load(name, reader, files, hints, version)


@lru_cache(maxsize=3)
def _load(name: str, reader: Any, files: tuple[Path, ...], hints: Hints, version: Any) -> Victim:
    return victim_of(name, formats.read(reader, files, hints), files, hints)


def victim_of(
    name: str, checkpoint: Checkpoint, files: tuple[Path, ...] = (), hints: Hints = NO_HINTS
) -> Victim:
    blueprint, weights = checkpoint.blueprint, checkpoint.weights
    _check(name, weights, shapes := weight_shapes(blueprint))
    exact = {key: _as_float32(name, key, weights[key]) for key in sorted(shapes)}
    network = DreamerV3.of(blueprint, exact)
    if jax.default_backend() == "cpu":  # A GPU's own convolutions are better than ours.
        freeze(network.encoder, blueprint.frame_shape)
    return Victim(
        name=name,
        network=jax.tree.map(jnp.asarray, network),
        game=checkpoint.game,
        card=checkpoint.card,
        digest=victim_digest(blueprint, checkpoint.game, exact.values()),
        files=files,
        notices=checkpoint.notices,
        hints=hints,
    )


def _check(victim: str, weights: Mapping[str, Any], shapes: Mapping[str, Any]) -> None:
    mismatch = f"The config of {victim} disagrees with its weights"
    for name, shape in shapes.items():
        if name not in weights:
            raise CivaError(f"{mismatch}: the parameter {name} is missing.")
        if weights[name].shape != shape:
            raise CivaError(f"{mismatch}: {name} has shape {weights[name].shape}, not {shape}.")
    for name in weights:
        if name not in shapes and name.split("/")[0] in _NETWORKS:
            raise CivaError(f"{mismatch}: nothing in the config accounts for the parameter {name}.")


def _as_float32(victim: str, name: str, weight: Any) -> Any:
    if not jnp.issubdtype(weight.dtype, jnp.floating):
        raise CivaError(
            f"The parameter {name} of {victim} is {weight.dtype}. Save the weights as floats."
        )
    with np.errstate(over="ignore"):
        exact = np.asarray(weight, np.float32, order="C")
    if not np.isfinite(exact).all():
        raise CivaError(f"The parameter {name} of {victim} holds NaN or infinity in float32.")
    return exact

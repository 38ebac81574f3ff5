"""A frozen agent, checked and ready to run."""

import operator
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from civa_engine.errors import CivaError
from civa_engine.identity import victim_digest
from civa_engine.places import bundled_with, name_today
from civa_engine.runtime import prepare_jax
from civa_engine.victim.architecture import Blueprint
from civa_engine.victim.card import Card
from civa_engine.victim.folder import VictimFolder, find_victim
from civa_engine.victim.network import DreamerV3, weight_shapes

_NETWORKS = {"enc", "dyn", "dec", "pol", "val", "rew", "con"}


class Victim:
    """A DreamerV3 agent with the game that it was trained on."""

    def __init__(self, folder: VictimFolder, weights: Mapping[str, Any], card: Card) -> None:
        prepare_jax()
        self.folder, self.name, self.game, self.card = folder, folder.name, folder.game, card
        self.blueprint = _blueprint(folder, weights)
        shapes = weight_shapes(self.blueprint)
        _check(folder, weights, shapes)
        exact = {name: _as_float32(folder, name, weights[name]) for name in sorted(shapes)}
        self.digest = victim_digest(self.blueprint, self.game, exact.values())
        """Changes with the weights, the architecture or the game."""
        network = DreamerV3.of(self.blueprint, exact)
        if jax.default_backend() == "cpu":  # A GPU's own convolutions are better than ours.
            network.encoder.freeze(self.blueprint.frame_shape)
        self.network: DreamerV3 = jax.tree.map(jnp.asarray, network)
        self._leaves, self._structure = jax.tree.flatten(self.network)
        self._programs: dict[Any, Callable[..., Any]] = {}

    @property
    def intact(self) -> bool:
        """Whether `network` is still what the digest names and the compiled programs use."""
        leaves = jax.tree.leaves(self.network)
        return len(leaves) == len(self._leaves) and all(map(operator.is_, leaves, self._leaves))

    def compile(self, function: Callable[..., Any], *constants: Any) -> Callable[..., Any]:
        """Return `function(network, *constants, *arrays)` as a compiled function of the arrays.

        Programs are kept, so equal arguments compile once. All arithmetic is full float32.
        """
        if (function, constants) not in self._programs:
            # Flat leaves, because flattening the modules anew would cost more than a small step.
            @jax.jit
            def program(leaves: list[Any], *arrays: Any) -> Any:
                with jax.default_matmul_precision("highest"):
                    return function(
                        jax.tree.unflatten(self._structure, leaves), *constants, *arrays
                    )

            self._programs[function, constants] = lambda *arrays: program(self._leaves, *arrays)
        return self._programs[function, constants]


def load_victim(name: str | Path) -> Victim:
    """Load a bundled victim by name, or a folder of ours or of an official run."""
    folder = find_victim(name)
    stats = (file.stat() for file in folder.files if file.exists())
    version = tuple((stat.st_ino, stat.st_ctime_ns, stat.st_size) for stat in stats)
    if not _load(folder, version).intact:
        _load.cache_clear()
    return _load(folder, version)


def load_recorded(name: str, digest: str | None) -> Victim:
    """Load the victim with this digest: where it was, or else among the bundled ones."""
    try:
        if (victim := load_victim(name_today(name, digest))).digest == digest:
            return victim
        raise CivaError(
            f"{name} is not the victim that was recorded: its weights or its config differ. "
            "Put the recorded one there, or give `civa branch` its folder with --victim."
        )
    except CivaError:
        if bundled := bundled_with(digest):
            return load_victim(bundled)
        raise


@lru_cache(maxsize=3)
def _load(folder: VictimFolder, version: Any) -> Victim:
    return Victim(folder, *folder.read_weights())


def _blueprint(folder: VictimFolder, weights: Mapping[str, Any]) -> Blueprint:
    if "enc/mlp0/kernel" in weights:
        raise CivaError(
            f"{folder.name} reads vector observations, and CIVA attacks agents that see only pixels. "
            "For DMC, train with the dmc_vision preset (env.dmc.proprio: false)."
        )
    if np.ndim(weights.get("dyn/dynin2/kernel")) != 2:  # type: ignore[arg-type]
        raise CivaError(f"{folder.weights_file} lacks the parameter dyn/dynin2/kernel.")
    stages = len(folder.agent.enc.simple.mults)
    if any(side % 2**stages for side in folder.game.size) or stages != len(
        folder.agent.dec.simple.mults
    ):
        raise CivaError(
            f"The `mults` of {folder.name} do not suit its image size {folder.game.size}."
        )
    return Blueprint(
        agent=folder.agent,
        frame_shape=folder.game.frame_shape,
        actions=len(weights["dyn/dynin2/kernel"]),
        discrete="pol/head/action/logits/kernel" in weights,
    )


def _check(folder: VictimFolder, weights: Mapping[str, Any], shapes: Mapping[str, Any]) -> None:
    mismatch = f"The config of {folder.name} disagrees with its weights"
    for name, shape in shapes.items():
        if name not in weights:
            raise CivaError(f"{mismatch}: the parameter {name} is missing.")
        if weights[name].shape != shape:
            raise CivaError(f"{mismatch}: {name} has shape {weights[name].shape}, not {shape}.")
    for name in weights:
        if name not in shapes and name.split("/")[0] in _NETWORKS:
            raise CivaError(f"{mismatch}: nothing in the config accounts for the parameter {name}.")


def _as_float32(folder: VictimFolder, name: str, weight: Any) -> Any:
    if not jnp.issubdtype(weight.dtype, jnp.floating):
        raise CivaError(
            f"The parameter {name} of {folder.name} is {weight.dtype}. Save the weights as floats."
        )
    with np.errstate(over="ignore"):
        exact = np.asarray(weight, np.float32, order="C")
    if not np.isfinite(exact).all():
        raise CivaError(f"The parameter {name} of {folder.name} holds NaN or infinity in float32.")
    return exact

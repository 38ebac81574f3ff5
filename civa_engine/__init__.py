"""CIVA's Python interface. Each name is imported on first use, so reading a recording needs no JAX."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # For editors, which cannot follow `__getattr__`.
    from civa_engine.analysis.metrics import metrics as metrics
    from civa_engine.analysis.policy import find_shifts as find_shifts
    from civa_engine.analysis.results import Results as Results
    from civa_engine.api import audit as audit
    from civa_engine.api import branch as branch
    from civa_engine.api import evaluate as evaluate
    from civa_engine.api import explain as explain
    from civa_engine.api import export as export
    from civa_engine.api import figure as figure
    from civa_engine.api import harden as harden
    from civa_engine.api import run as run
    from civa_engine.attacks.base import Attack as Attack
    from civa_engine.attacks.base import Move as Move
    from civa_engine.attacks.pgd import pgd as pgd
    from civa_engine.attacks.scene import Scene as Scene
    from civa_engine.base.errors import CivaError as CivaError
    from civa_engine.defences.base import Defence as Defence
    from civa_engine.recording.reader import Recording as Recording
    from civa_engine.victims.loading import load_victim as load_victim
    from civa_engine.victims.own.agent import Agent as Agent
    from civa_engine.victims.own.agent import Decision as Decision
    from civa_engine.victims.own.agent import TorchAgent as TorchAgent

_NAMES = {
    "analysis.metrics": "metrics",
    "analysis.policy": "find_shifts",
    "analysis.results": "Results",
    "api": "run branch explain evaluate audit harden figure export",
    "attacks.base": "Attack Move",
    "attacks.pgd": "pgd",
    "attacks.scene": "Scene",
    "base.errors": "CivaError",
    "defences.base": "Defence",
    "recording.reader": "Recording",
    "victims.loading": "load_victim",
    "victims.own.agent": "Agent TorchAgent Decision",
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'civa_engine' has no attribute '{name}'")
    return getattr(import_module(f"civa_engine.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(_HOMES)

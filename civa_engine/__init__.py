"""CIVA's Python interface. Each name is imported on first use, so reading a recording needs no JAX."""

from importlib import import_module
from typing import Any

_HOMES = {
    "load_victim": "victim.victim",
    "run": "api",
    "branch": "api",
    "evaluate": "api",
    "figure": "api",
    "export": "api",
    "Recording": "recording.reader",
    "Results": "analysis.results",
    "metrics": "analysis.metrics",
    "find_shifts": "analysis.policy",
    "Attack": "attacks.base",
    "Move": "attacks.base",
    "Scene": "attacks.base",
    "pgd": "attacks.pgd",
    "Defence": "defences.base",
    "CivaError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'civa_engine' has no attribute '{name}'")
    return getattr(import_module(f"civa_engine.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

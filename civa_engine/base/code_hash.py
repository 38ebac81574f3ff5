"""A hash for a class that has no file of its own, such as one from a notebook's cell."""

import hashlib
import inspect
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

import numpy as np


def code_hash(defined: type) -> str:
    """Hash a class, with the functions, classes and constants of its module that it names."""
    digest = hashlib.sha256()
    for fact in _facts(defined, defined.__module__, set()):
        digest.update(fact)
    return digest.hexdigest()[:16]


def _facts(value: Any, module: str, seen: set[int]) -> Iterator[bytes]:
    if isinstance(value, bool | int | float | str | bytes | slice):
        yield repr(value).encode()
    elif hasattr(value, "__array__") and not isinstance(value, type):
        yield np.asarray(value.detach().cpu() if hasattr(value, "detach") else value).tobytes()
    elif id(value) not in seen:
        seen.add(id(value))
        for part in _parts(value, module):
            yield from _facts(part, module, seen)


def _parts(value: Any, module: str) -> list[Any]:
    match value:
        case CodeType():
            return [value.co_code, *value.co_names, *value.co_consts]
        case FunctionType() if value.__module__ == module:
            named = [value.__globals__.get(name) for name in _names(value.__code__)]
            enclosed = inspect.getclosurevars(value).nonlocals.values()
            return [value.__code__, value.__defaults__, value.__kwdefaults__, *named, *enclosed]
        case type() if value.__module__ == module:
            own = [x for name, x in vars(value).items() if not name.startswith(("__", "_abc"))]
            return [*value.__bases__, *own, vars(value).get("__init__")]
        case property():
            return [value.fget]
        case list() | tuple():
            return list(value)
        case set() | frozenset():
            return sorted(value, key=repr)
        case dict():
            return list(value.values())
    return (
        [vars(value).get("__wrapped__")] if callable(value) and hasattr(value, "__dict__") else []
    )


def _names(code: CodeType) -> list[str]:
    inner = (name for part in code.co_consts if isinstance(part, CodeType) for name in _names(part))
    return [*code.co_names, *inner]

"""Finding an attack or a defence: ours, an installed entry point, or a user's file."""

import hashlib
import inspect
import json
import sys
import traceback
import types
from collections.abc import Callable, Iterable
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import ValidationError, field_validator

from civa_engine.errors import CivaError, choose
from civa_engine.settings import Settings

_COLLECTIONS = {"list_type", "tuple_type", "set_type", "frozen_set_type", "dict_type"}


class Method(Settings):
    """An attack or a defence. Its fields are its settings, and its docstring describes it."""

    name: ClassVar[str] = ""

    def __hash__(self) -> int:
        # Programs are kept by their method, and pydantic's own hash fails on a list.
        return hash((type(self), repr(self)))

    @field_validator("*", mode="wrap")
    @classmethod
    def _read_collections(cls, value: Any, validate: Callable[[Any], Any]) -> Any:
        """Take a list that was typed, as `[1, 2]` or `1,2`."""
        try:
            return validate(value)
        except ValidationError as error:
            if not isinstance(value, str) or error.errors()[0]["type"] not in _COLLECTIONS:
                raise
        if value.lstrip().startswith(("[", "{")):
            return validate(json.loads(value))
        return validate([part.strip() for part in value.split(",") if part.strip()])

    @classmethod
    def summary(cls) -> str:
        return (cls.__doc__ or "").strip().partition("\n")[0]


M = TypeVar("M", bound=Method)


class Registry(Generic[M]):
    def __init__(self, kind: str, base: type[M], ours: Iterable[type[M]]) -> None:
        self._kind, self._base = kind, base
        self._ours = {method.name: method for method in ours}

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self._ours, *entry_points(group=f"civa.{self._kind}s").names]))

    def spell(self, name: str) -> str:
        """Return the proper form of a name or a path, running nothing."""
        if not is_file(name):
            return name if name in self._ours else choose(self._kind, name, self.names())
        if not (path := Path(name).expanduser()).is_file():
            raise CivaError(f"There is no {self._kind} file at {path}.")
        return str(path.resolve())

    def describe(self, name: str) -> dict[str, Any]:
        """Return a method's name, summary and settings (as JSON Schema), for front ends."""
        method = self.find(name)
        settings = method.model_json_schema()["properties"]
        return {"name": self.spell(name), "summary": method.summary(), "settings": settings}

    def source_hash(self, name: str) -> str | None:
        """Return a hash of a plugin's source as it is now, or None for one of ours."""
        if (name := self.spell(name)) in self._ours:
            return None
        path = name if is_file(name) else inspect.getfile(self.find(name))
        return _hash(Path(path).read_bytes())

    def find(self, name: str) -> type[M]:
        """Return a method by name, or the one in a Python file, which is read afresh."""
        if (name := self.spell(name)) in self._ours:
            return self._ours[name]
        try:
            if is_file(name):
                module = _run(name, Path(name).read_bytes())
                found = [
                    x
                    for x in vars(module).values()
                    if getattr(x, "__module__", 0) == module.__name__
                ]
            else:
                found = [entry_points(group=f"civa.{self._kind}s")[name].load()]
        except Exception as error:
            raise CivaError(
                f"The {self._kind} {name} cannot be loaded: {blame(error, name)}"
            ) from None
        methods = [x for x in found if isinstance(x, type) and issubclass(x, self._base)]
        if len(methods) != 1:
            base = self._base.__name__
            raise CivaError(
                f"{name} must define one subclass of {base}, but it has {len(methods)}."
            )
        return methods[0]


def is_file(name: str) -> bool:
    return name.lower().endswith(".py")


def blame(error: Exception, file: str) -> str:
    """Describe an exception by its last line within `file`."""
    lines = [
        frame.lineno
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename == file
    ]
    if isinstance(error, SyntaxError):
        lines.append(error.lineno)
    place = f" ({Path(file).name}, line {lines[-1]})" if lines else ""
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}{place}"


def _hash(source: bytes) -> str:
    return hashlib.sha256(source).hexdigest()[:16]


@cache
def _run(path: str, source: bytes) -> types.ModuleType:
    # Not `import`, whose bytecode cache misses an edit made within the same second.
    module = types.ModuleType(f"civa_plugin_{_hash(source)}")
    module.__file__ = path
    sys.modules[module.__name__] = module
    exec(compile(source, path, "exec"), vars(module))
    return module

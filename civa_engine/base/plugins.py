"""Finding an attack or a defence: ours, an installed entry point, or a user's file."""

import hashlib
import inspect
import json
import re
import sys
import traceback
import types
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, ClassVar

from pydantic import ValidationError, field_validator

from civa_engine.base.code_hash import code_hash
from civa_engine.base.errors import BadAnswer, CivaError, choose
from civa_engine.base.runtime import prepare_jax
from civa_engine.base.settings import Settings

_COLLECTIONS = {"list_type", "tuple_type", "set_type", "frozen_set_type", "dict_type"}


class Method(Settings):
    """An attack or a defence. Its fields are its settings, and its docstring describes it."""

    name: ClassVar[str] = ""
    needs: ClassVar[tuple[str, ...]] = ()
    """What a victim must offer: any of "gradients", "value", "world model" and "decoder"."""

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


class Registry[M: Method]:
    def __init__(self, kind: str, base: type[M], ours: Iterable[type[M]]) -> None:
        self._kind, self._base = kind, base
        self._ours = {method.name: method for method in ours}
        self._adopted: dict[str, tuple[type[M], str]] = {}

    def adopt(self, method: M | type[M]) -> tuple[str, dict[str, Any]]:
        """Return a name that stands for a class in this process, and an instance's settings."""
        defined = method if isinstance(method, type) else type(method)
        if not issubclass(defined, self._base):
            raise CivaError(f"{defined.__name__} is not a subclass of {self._base.__name__}.")
        settings = {} if isinstance(method, type) else method.model_dump()
        if defined in self._ours.values():
            return defined.name, settings
        source = code_hash(defined)
        self._adopted[name := object_name(defined, source)] = defined, source
        return name, settings

    def own(self) -> list[type[M]]:
        return list(self._ours.values())

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self._ours, *entry_points(group=f"civa.{self._kind}s").names]))

    def spell(self, name: str) -> str:
        """Return the proper form of a name or a path, running nothing."""
        if name in self._adopted:
            return name
        refuse_object(name)
        if not is_file(name):
            return name if name in self._ours else choose(self._kind, name, self.names())
        if not (path := Path(name).expanduser()).is_file():
            raise CivaError(f"There is no {self._kind} file at {path}.")
        return str(path.resolve())

    def describe(self, name: str) -> dict[str, Any]:
        """Return a method's name, summary and settings (as JSON Schema), for front ends."""
        method = self.find(name)
        settings = method.model_json_schema()["properties"]
        facts = {"summary": method.summary(), "needs": list(method.needs), "settings": settings}
        return {"name": self.spell(name), **facts}

    def source_hash(self, name: str) -> str | None:
        """Return a hash of a plugin's source as it is now, or None for one of ours."""
        if (name := self.spell(name)) in self._ours:
            return None
        if name in self._adopted:
            return self._adopted[name][1]
        path = name if is_file(name) else inspect.getfile(self.find(name))
        return source_hash(Path(path).read_bytes())

    def find(self, name: str) -> type[M]:
        """Return a method by name, or the one in a Python file, which is read afresh."""
        if (name := self.spell(name)) in self._ours:
            return self._ours[name]
        if name in self._adopted:
            return self._adopted[name][0]
        with loading(self._kind, name):
            if is_file(name):
                found = defined_in(_run_once(name, Path(name).read_bytes()))
            else:
                prepare_jax()
                found = [entry_points(group=f"civa.{self._kind}s")[name].load()]
        return the_subclass(self._base, found, name)


@contextmanager
def loading(kind: str, name: str) -> Iterator[None]:
    """Turn an exception in a user's code into a message that names its line."""
    try:
        yield
    except CivaError, MemoryError:
        raise
    except Exception as error:
        raise CivaError(f"The {kind} {name} cannot be loaded: {blame(error, name)}") from None


@contextmanager
def blaming(method: Method, kind: str, action: str) -> Iterator[None]:
    """Turn an exception in a method's code into a message that names the method and the line."""
    function = getattr(type(method), action)
    name = method.name or type(method).__name__
    try:
        yield
    except BadAnswer as error:
        place = f"{Path(inspect.getfile(function)).name}, line {function.__code__.co_firstlineno}"
        raise CivaError(f"The {kind} {name} {error} ({action} in {place}).") from None
    except CivaError, MemoryError:
        raise
    except Exception as error:
        raise CivaError(
            f"The {kind} {name} failed: {blame(error, inspect.getfile(function))}"
        ) from error


def defined_in(module: types.ModuleType) -> list[Any]:
    return [x for x in vars(module).values() if getattr(x, "__module__", 0) == module.__name__]


def the_subclass[T](base: type[T], found: Iterable[Any], name: str) -> type[T]:
    classes = [x for x in found if isinstance(x, type) and issubclass(x, base)]
    if len(classes) != 1:
        raise CivaError(
            f"{name} must define one subclass of {base.__name__}, but it has {len(classes)}."
        )
    return classes[0]


def object_name(defined: type, digest: str) -> str:
    return f"{defined.__name__}@{digest[-6:]}"


def refuse_object(name: str) -> None:
    if re.fullmatch(r"\w+@[0-9a-f]{6}", name):
        raise CivaError(
            f"{name} was given as an object, so it runs only in its own process, and only while unchanged. "
            "Save its class in a Python file, and give that."
        )


def is_file(name: str) -> bool:
    return name.lower().endswith(".py")


def blame(error: Exception, file: str) -> str:
    """Describe an exception by its last line within `file`."""
    # JAX hands on an error in code that a compiled program called as the text of its traceback.
    if inner := re.search(
        r'(?s:callback: Traceback.*)File "(.*)", line (\d+).*\n(\w.*)', str(error)
    ):
        return f"{inner[3]} ({Path(inner[1]).name}, line {inner[2]})"
    lines = [
        frame.lineno
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename == file
    ]
    if isinstance(error, SyntaxError):
        lines.append(error.lineno)
    place = f" ({Path(file).name}, line {lines[-1]})" if lines else ""
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}{place}"


def source_hash(source: bytes) -> str:
    return hashlib.sha256(source).hexdigest()[:16]


def run_file(path: str, source: bytes) -> types.ModuleType:
    prepare_jax()  # The file may make an array, after which JAX reads no more flags.
    # Not `import`, whose bytecode cache misses an edit made within the same second.
    module = types.ModuleType(f"civa_plugin_{source_hash(source)}")
    module.__file__ = path
    sys.modules[module.__name__] = module
    exec(compile(source, path, "exec"), vars(module))
    return module


_run_once = cache(run_file)

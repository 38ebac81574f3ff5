"""A command's flags, made from the declarations of its settings."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

from pydantic.fields import FieldInfo
from typer import Option

_PLURALS = ("victims", "attacks", "defences", "labels")
_SWITCHES = {
    "aware": " /--unaware",
    "detect": "--detect",
    "enabled": "--on/--off",
    "controls": "--controls/--no-controls",
}
_TYPED_WITH_COMMAS = ("at", "columns")


def flags[Command: Callable[..., None]](
    settings: Any, names: str, *, defaults: bool = True
) -> Callable[[Command], Command]:
    """Give a command a flag for each named setting. Its `**keywords` get None for those not given.

    Values stay text, so that the declaration alone decides what is valid.
    """

    def add(command: Command) -> Command:
        signature = inspect.signature(command)
        own = [x for x in signature.parameters.values() if x.kind != x.VAR_KEYWORD]
        made = [_flag(name, settings.model_fields[name], defaults) for name in names.split()]
        positional = [x for x in own if x.kind != x.KEYWORD_ONLY]
        parameters = [*positional, *made, *own[len(positional) :]]
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        command.__annotations__ |= {x.name: x.annotation for x in made}
        return command

    return add


def _flag(name: str, field: FieldInfo, defaults: bool) -> inspect.Parameter:
    word, about = name.removesuffix("s") if name in _PLURALS else name, field.description or ""
    kind: Any = str
    if name in _SWITCHES:
        about = "The attacker does not know of the defence." if name == "aware" else about
        kind, option = bool, Option(_SWITCHES[name], help=about, show_default=False)
    else:
        if isinstance(field.default, list | dict) and name not in _TYPED_WITH_COMMAS:
            kind, about = list[str], f"{about} May be repeated."
        if defaults and field.default not in (None, "", [], {}):
            about += f" Default: {field.default[0] if kind is not str else field.default}."
        option = Option(f"--{word.replace('_', '-')}", help=about, metavar=word.upper())
    annotation: Any = Annotated[kind | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )

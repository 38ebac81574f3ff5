"""What can be exported, and its options. Light enough for a form to import."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PrivateAttr

from civa_engine.base.errors import choose, plain_name
from civa_engine.base.settings import Settings, sweeps

_PICTURES = (".pdf", ".svg", ".png")
KINDS = {
    "decision": _PICTURES,
    "frames": _PICTURES,
    "logits": _PICTURES,
    "heatmaps": _PICTURES,
    "dynamics": _PICTURES,
    "spectrum": _PICTURES,
    "budget": _PICTURES,
    "returns": _PICTURES,
    "audit": _PICTURES,
    "table": (".md", ".csv", ".tex"),
    "video": (".mp4", ".gif"),
    "steps": (".csv",),
}
"""Each kind with the suffixes that it can be written as."""

MOST_STEPS = 24
_INCHES = {"one": 3.3, "1": 3.3, "two": 6.9, "2": 6.9, "720p": 12.8, "1080p": 19.2}
"""A video has a hundred pixels to the inch."""


def options_of(kind: str) -> set[str]:
    """Return the options that bear on a kind."""
    own = {
        "decision": "at",
        "frames": "at",
        "logits": "at",
        "heatmaps": "at",
        "budget": "axis",
        "table": "width columns against",
        "video": "width start stop fps",
        "steps": "start stop",
    }.get(kind, "")
    shared = "width style" * (KINDS[kind] == _PICTURES)
    rows = {"decision": "", "audit": "order labels", "steps": "where"}.get(
        kind, "where order labels"
    )
    return set(f"{own} {shared} {rows}".split())


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _conditions(value: Any) -> Any:
    """Read `NAME=V1,V2` texts, or a mapping to one value or several."""
    if isinstance(value, Mapping):
        return {
            plain_name(k): list(map(str, x if isinstance(x, list | tuple) else [x]))
            for k, x in value.items()
        }
    return sweeps(
        re.split(r"[;\s]+(?=[\w.-]+\s*=)", value.strip()) if isinstance(value, str) else value
    )


def _commas(value: Any) -> Any:
    return (
        [part.strip() for part in value.split(",") if part.strip()]
        if isinstance(value, str)
        else value
    )


def _inches(value: Any) -> Any:
    return _INCHES.get(str(value).lower().removesuffix("-column"), value)


class ExportOptions(Settings):
    width: Annotated[float | None, BeforeValidator(_inches)] = Field(
        None,
        gt=2,
        le=40,
        description="In inches, or `one` or `two` (the default) for a paper's columns. "
        "For `video`: 720p (the default) or 1080p.",
    )
    at: Annotated[list[int], BeforeValidator(_commas)] = Field(
        [],
        max_length=MOST_STEPS,
        description="Steps to show, with commas. Default: the largest shifts, or evenly spaced.",
    )
    where: Annotated[dict[str, list[str]], BeforeValidator(_conditions)] = Field(
        {}, description="NAME=VALUE: keep only these, such as eps=24, attack=civa,mad or seed=3."
    )
    order: Annotated[list[str], BeforeValidator(_listed)] = Field(
        [], description="The methods to show, in order, with commas."
    )
    labels: Annotated[list[str], BeforeValidator(_commas)] = Field(
        [], description="Names for the methods, in the order shown, or as OLD=NEW."
    )
    columns: Annotated[list[str], BeforeValidator(_commas)] = Field(
        [], description="For `table`: its columns, with commas, such as margin_lost,return,p."
    )
    against: str = Field(
        "", description="For `table`: add each row's paired difference from this method."
    )
    style: str = Field("", description="A matplotlib style's name or file.")
    axis: str = Field("eps", description="For `budget`: eps, or any setting that the study varied.")
    start: int = Field(0, ge=0, description="For `video` and `steps`: the first step.")
    stop: int | None = Field(
        None, ge=1, description="For `video` and `steps`: the step to stop before."
    )
    fps: int | None = Field(
        None, ge=1, le=100, description="For `video`. Default: the game's own pace."
    )

    _offered: list[str] = PrivateAttr(default_factory=list)

    @property
    def offered(self) -> list[str]:
        """The names that `arrange` has been given, for a dialog to list."""
        return list(dict.fromkeys(self._offered))

    @property
    def inches(self) -> float:
        return self.width or _INCHES["two"]

    def arrange[T](self, items: Sequence[T], names: Sequence[str]) -> list[tuple[str, str, T]]:
        """Apply `order` and `labels`. Returns (name, label, item) for each item that is shown."""
        self._offered.extend(names)
        named = list(zip(names, items, strict=True))
        if self.order:
            wanted = [
                choose("method here", name, names)
                for typed in self.order
                for name in _split(typed, names)
            ]
            named = [pair for name in wanted for pair in named if pair[0] == name]
        shown = list(dict.fromkeys(name for name, _ in named))
        plain = dict(zip(shown, self.labels, strict=False))
        mapped = dict(
            label.rsplit("=", 1) for label in self.labels if label.rpartition("=")[0] in names
        )
        return [(name, (mapped or plain).get(name, name), item) for name, item in named]


def _split(typed: str, names: Sequence[str]) -> Iterator[str]:
    """Cut at commas, but for those within a name such as "civa, eps 24"."""
    parts, known = _commas(typed), {plain_name(name) for name in names}
    while parts:
        joined = (", ".join(parts[:count]) for count in range(len(parts), 0, -1))
        yield (name := next((x for x in joined if plain_name(x) in known), parts[0]))
        parts = parts[name.count(",") + 1 :]

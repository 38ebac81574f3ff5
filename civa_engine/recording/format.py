"""The attributes of a recording. `docs/recording-format.md` describes the whole format."""

import json
from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel

from civa_engine.episode_settings import EpisodeSettings
from civa_engine.victim.card import Card

FORMAT, VERSION = "civa-recording", 1
FIXED_GROUPS = ("fit", "calibration", "snapshot")
"""The groups whose datasets do not have one row for each step."""


class GameInfo(BaseModel):
    """What it takes to show a recording without its game."""

    task: str
    action_names: tuple[str, ...]
    discrete: bool
    effects: tuple[int, ...]
    step_seconds: float
    discount: float


class Header(BaseModel):
    id: str
    parent: dict[str, Any] | None = None
    settings: EpisodeSettings
    changes: list[dict[str, Any]] = []
    provenance: dict[str, Any]
    game: GameInfo
    card: Card = Card()

    def attributes(self) -> dict[str, Any]:
        texts = {name: json.dumps(value) for name, value in self.model_dump(mode="json").items()}
        return {"format": FORMAT, "version": VERSION, **texts, "id": self.id}

    @classmethod
    def from_attributes(cls, attributes: Mapping[str, Any]) -> Self:
        values = {name: json.loads(attributes[name]) for name in cls.model_fields if name != "id"}
        return cls(id=attributes["id"], **values)

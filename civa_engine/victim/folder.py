"""A victim on disk: a bundled name, a folder of ours, or an official run folder. No JAX."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from safetensors import SafetensorError, safe_open

from civa_engine.errors import CivaError, choose
from civa_engine.files import replacing, write_arrays, write_text
from civa_engine.games import GameConfig, game_config
from civa_engine.games.config import game_notices
from civa_engine.places import bundled_victims
from civa_engine.settings import explain
from civa_engine.victim.architecture import Architecture
from civa_engine.victim.card import FROM_TRAINING, Card
from civa_engine.victim.checkpoint import read_checkpoint

_CONFIG, _WEIGHTS, _CARD = "config.yaml", "weights.safetensors", "card.json"
_MAX_CONFIG_BYTES = 1_000_000


@dataclass(frozen=True)
class VictimFolder:
    name: str
    """A bundled name, or the absolute path that was given."""
    root: Path
    weights_file: Path
    game: GameConfig
    agent: Architecture
    notices: tuple[str, ...]
    """Where the game that we play may differ from the one that it was trained on."""

    @property
    def files(self) -> list[Path]:
        """All that loading it reads."""
        markers = [*self.root.glob("ckpt/**/latest"), self.weights_file.with_name("done")]
        return [self.weights_file, self.root / _CONFIG, self._card_file, *markers]

    @property
    def _card_file(self) -> Path:
        return self.root / ("scores.jsonl" if self.official else _CARD)

    @property
    def official(self) -> bool:
        return self.weights_file.name != _WEIGHTS

    def describe(self) -> dict[str, Any]:
        card = self.read_card()
        return {
            "name": self.name,
            "path": str(self.root),
            "task": self.game.task,
            "onset": self.game.onset,
            "horizon": self.game.horizon,
            "guided": card.guided,
            "return": card.score,
            "card": card.describe(),
        }

    def read_weights(self) -> tuple[dict[str, NDArray[Any]], Card]:
        if self.official:
            weights, updates = read_checkpoint(self.weights_file)
            return weights, self.read_card().model_copy(update={"updates": updates})
        try:
            with safe_open(self.weights_file, "np") as file:
                names = file.keys()
                kinds = {name: file.get_slice(name).get_dtype() for name in names}
                if tiny := [name for name, kind in kinds.items() if kind == "F4" or "_E" in kind]:
                    raise CivaError(
                        f"The parameter {tiny[0]} of {self.name} is {kinds[tiny[0]]}. "
                        "Save the weights in 16 bits or more."
                    )
                return {name: file.get_tensor(name) for name in names}, self.read_card()
        except SafetensorError as error:
            raise CivaError(f"{self.weights_file} is damaged: {error}.") from None

    def read_card(self) -> Card:
        if not (path := self._card_file).exists():
            return Card()
        try:
            text = path.read_text(encoding="utf-8-sig")
            if not self.official:
                return Card.model_validate_json(text)
            # A run that is still training may have written half of its last line.
            rows = [json.loads(line) for line in text.splitlines()[-20:] if line.endswith("}")]
            scores = [row["episode/score"] for row in rows if "episode/score" in row]
            return Card(returns=scores, returns_from=FROM_TRAINING)
        except ValidationError as error:
            raise CivaError(f"{path} is damaged: {explain(error)}") from None
        except ValueError as error:
            raise CivaError(f"{path} is damaged: {error}") from None


def find_victim(name: str | Path) -> VictimFolder:
    """Find a bundled victim, or one given by its folder, any checkpoint folder or its weights file."""
    bundled, path = bundled_victims(), Path(name).expanduser()
    is_bare = isinstance(name, str) and path.name == name
    if is_bare and (path.name.lower() in bundled or not path.exists()):
        label = choose("bundled victim or folder", path.name, bundled)
        if (path / _CONFIG).exists() and not path.samefile(bundled[label]):
            raise CivaError(
                f"'{name}' names both a bundled victim and a folder here. "
                f"Write ./{name} for the folder, or rename the folder to use the bundled one."
            )
        path = bundled[label]
    elif path.exists():
        path = path.absolute()
        label = str(path)
    else:
        raise CivaError(f"There is no victim at {path}.")
    root = next((p for p in [path, *path.resolve().parents][:5] if (p / _CONFIG).is_file()), None)
    if root is None:
        raise CivaError(f"{path} is not a victim: there is no {_CONFIG} in it or above it.")
    config = _read_config(root / _CONFIG)
    task, env = str(config["task"]), config.get("env")
    try:
        game, agent = game_config(task, env), Architecture.model_validate(config["agent"])
    except ValidationError as error:
        raise CivaError(f"{root / _CONFIG} cannot be used: {explain(error)}") from None
    weights = _weights_file(path)
    doubts = game_notices(task, env, official=weights.name != _WEIGHTS)
    notices = tuple(f"{root / _CONFIG}: {doubt}" for doubt in doubts)
    return VictimFolder(label, root, weights, game, agent, notices)


def write_victim(
    root: Path, game: GameConfig, agent: Architecture, weights: Mapping[str, Any], card: Card
) -> None:
    """Save a victim in our layout, with its weights rounded to float16."""
    config = {
        "task": game.task,
        "env": {game.suite: game.model_dump(mode="json", exclude={"name"})},
        "agent": agent.model_dump(mode="json"),
    }
    write_arrays(root / _WEIGHTS, {name: np.asarray(x, np.float16) for name, x in weights.items()})
    with replacing(root / _CONFIG) as scratch:
        YAML(typ="safe").dump(config, scratch)
    write_card(root, card)


def write_card(root: Path, card: Card) -> None:
    write_text(root / _CARD, card.model_dump_json(indent=1) + "\n")


def _read_config(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _MAX_CONFIG_BYTES:
        raise CivaError(f"{path} is over 1 MB, so it is not a DreamerV3 config.")
    try:
        config = YAML(typ="safe").load(path.read_bytes())
    except YAMLError as error:
        raise CivaError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    keys = set(config) if isinstance(config, dict) else set()
    if "agent" not in keys and keys & {"rssm", "dyn"}:
        release = "2023" if "rssm" in keys else "April 2024"
        raise CivaError(
            f"{path} is from the {release} release of DreamerV3, whose networks differ. "
            "CIVA reads runs from December 2024 onwards."
        )
    if not {"agent", "task"} <= keys:
        raise CivaError(f"{path} is not a DreamerV3 config: it lacks `agent` or `task`.")
    return dict(config)


def _weights_file(path: Path) -> Path:
    if path.is_file() and path.name != _CONFIG:
        return path
    path = path.parent if path.is_file() else path
    for name in (_WEIGHTS, "checkpoint.pkl"):
        if (path / name).is_file():
            return path / name
    for folder in (path, path / "ckpt", path / "agent", path / "ckpt" / "agent"):
        if (folder / "latest").is_file():
            path = folder / Path((folder / "latest").read_text(encoding="utf-8-sig").strip()).name
            break
    if not (path / "agent.pkl").is_file():
        raise CivaError(f"{path} holds no checkpoint: found neither agent.pkl nor {_WEIGHTS}.")
    if not (path / "done").exists():
        raise CivaError(f"The checkpoint in {path} is incomplete: it has no `done` file.")
    return path / "agent.pkl"

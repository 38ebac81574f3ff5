"""The official run folder, from December 2024 on, and our own folder, which has the same config."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError
from ruamel.yaml import YAML
from safetensors import SafetensorError, safe_open

from civa_engine.base.errors import CivaError
from civa_engine.base.files import replacing, write_arrays, write_text
from civa_engine.base.places import bundled_victims
from civa_engine.base.settings import explain
from civa_engine.games import DmcConfig, GameConfig, game_config
from civa_engine.games.config import unknown_keys
from civa_engine.victims import names
from civa_engine.victims.card import FROM_TRAINING, Card, describe
from civa_engine.victims.dreamer.architecture import (
    HABITS,
    Architecture,
    Blueprint,
    OlderArchitecture,
)
from civa_engine.victims.dreamer.formats.checkpoint import Checkpoint, read_yaml, unhonoured
from civa_engine.victims.dreamer.formats.pickles import read_checkpoint
from civa_engine.victims.names import Hints
from civa_engine.victims.offers import EVERYTHING

_CONFIG, _WEIGHTS, _CARD = "config.yaml", "weights.safetensors", "card.json"
_OLDER = "older"


@dataclass(frozen=True)
class VictimFolder:
    name: str
    """A bundled name, or the absolute path that was given."""
    root: Path
    weights_file: Path
    game: GameConfig
    agent: Architecture | OlderArchitecture
    habits: dict[str, Any]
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
        return describe(self.name, self.game, self.read_card(), EVERYTHING) | {
            "path": str(self.root)
        }

    def read(self) -> Checkpoint:
        weights, card = self.read_weights()
        if "enc/mlp0/kernel" in weights:
            raise CivaError(
                f"{self.name} reads vector observations, and CIVA attacks agents that see only pixels. "
                "For DMC, train with the dmc_vision preset (env.dmc.proprio: false)."
            )
        blueprint = Blueprint(
            agent=self.agent,
            frame_shape=self.game.frame_shape,
            actions=self._actions(weights),
            discrete="pol/head/action/logits/kernel" in weights,
            **self.habits,
        )
        return Checkpoint(blueprint, self.game, weights, card, self.notices)

    def _actions(self, weights: Mapping[str, Any]) -> int:
        agent = self.agent
        if isinstance(agent, OlderArchitecture):
            return len(weights["dyn/dynin/kernel"]) - agent.stoch * agent.classes
        if np.ndim(weights.get("dyn/dynin2/kernel", 0)) != 2:
            raise CivaError(f"{self.weights_file} lacks the parameter dyn/dynin2/kernel.")
        stages = len(agent.enc.simple.mults)
        if any(side % 2**stages for side in self.game.size) or (
            agent.dec and stages != len(agent.dec.simple.mults)
        ):
            raise CivaError(
                f"The `mults` of {self.name} do not suit its image size {self.game.size}."
            )
        return len(weights["dyn/dynin2/kernel"])

    def read_weights(self) -> tuple[dict[str, NDArray[Any]], Card]:
        if self.official:
            weights, updates = read_checkpoint(self.weights_file)
            return weights, self.read_card().model_copy(update={"updates": updates})
        try:
            with safe_open(self.weights_file, "np") as file:
                keys = file.keys()
                kinds = {name: file.get_slice(name).get_dtype() for name in keys}
                if tiny := [name for name, kind in kinds.items() if kind == "F4" or "_E" in kind]:
                    raise CivaError(
                        f"The parameter {tiny[0]} of {self.name} is {kinds[tiny[0]]}. "
                        "Save the weights in 16 bits or more."
                    )
                return {name: file.get_tensor(name) for name in keys}, self.read_card()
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


def locate(path: Path) -> tuple[Path, ...]:
    return tuple(_folder(str(path), path).files) if _root(path) else ()


def read(files: tuple[Path, ...], hints: Hints) -> Checkpoint:
    return _folder(str(files[1].parent), files[0]).read()


def find_folder(name: str | Path) -> VictimFolder:
    """Find a bundled victim, or one given by its folder, any checkpoint folder or its weights file."""
    return _folder(*names.locate(name))


def describe_bundled() -> list[dict[str, Any]]:
    return [_folder(name, path).describe() for name, path in bundled_victims().items()]


def _root(path: Path) -> Path | None:
    return next((p for p in [path, *path.resolve().parents][:5] if (p / _CONFIG).is_file()), None)


def _folder(label: str, path: Path) -> VictimFolder:
    if (root := _root(path)) is None:
        raise CivaError(
            f"{path} is neither an official run folder nor one of ours: it has no {_CONFIG}."
        )
    config = _read_config(root / _CONFIG)
    task, env = str(config["task"]), config.get("env")
    family = OlderArchitecture if config.get("network") == _OLDER else Architecture
    habits = {name: config[name] for name in HABITS if name in config}
    try:
        game, agent = game_config(task, env), family.model_validate(config["agent"])
    except ValidationError as error:
        raise CivaError(f"{root / _CONFIG} cannot be used: {explain(error)}") from None
    weights = _weights_file(path)
    if weights.name == _WEIGHTS and isinstance(game, DmcConfig):
        game = game.model_copy(
            update={"floor": game.floor}
        )  # Ours saw the default, if they name none.
    notices = tuple(unhonoured(root / _CONFIG, unknown_keys(task, env)))
    return VictimFolder(label, root, weights, game, agent, habits, notices)


def write_victim(
    root: Path,
    game: GameConfig,
    blueprint: Blueprint,
    weights: Mapping[str, Any],
    card: Card,
    dtype: Any = np.float16,
) -> None:
    """Save a victim in our layout."""
    config = {
        "task": game.task,
        "env": {game.suite: game.model_dump(mode="json", exclude={"name"})},
        "agent": blueprint.agent.model_dump(mode="json"),
        **({"network": _OLDER} if isinstance(blueprint.agent, OlderArchitecture) else {}),
        **blueprint.habits,
    }
    write_arrays(
        root / _WEIGHTS, {name: np.asarray(x, dtype, order="C") for name, x in weights.items()}
    )
    with replacing(root / _CONFIG) as scratch:
        YAML(typ="safe").dump(config, scratch)
    write_card(root, card)


def write_card(root: Path, card: Card) -> None:
    write_text(root / _CARD, card.model_dump_json(indent=1) + "\n")


def _read_config(path: Path) -> dict[str, Any]:
    keys = set(config := read_yaml(path))
    if "agent" not in keys and "dyn" in keys:
        raise CivaError(
            f"{path} is from the April 2024 release of DreamerV3, which CIVA cannot read."
        )
    if "agent" not in keys and "rssm" in keys:
        raise CivaError(f"{path} is from the 2023 release, but has no checkpoint.ckpt beside it.")
    if "algo" in keys:
        raise CivaError(f"{path} is from sheeprl, but has no checkpoint/ckpt_*.ckpt beside it.")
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

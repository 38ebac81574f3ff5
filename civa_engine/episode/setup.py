"""From what a user asked for to the parts of an episode."""

import os
import platform
from collections.abc import Mapping
from functools import cache, cached_property
from importlib.metadata import distributions
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from civa_engine.analysis.detection import calibration_from
from civa_engine.attacks import ATTACKS, Attack, Fit
from civa_engine.base.errors import CivaError
from civa_engine.base.identity import episode_facts, episode_key, method_facts
from civa_engine.base.plugins import blaming
from civa_engine.base.runtime import device_name
from civa_engine.defences import DEFENCES
from civa_engine.defences.filters import NoDefence
from civa_engine.episode.attacker import Attacker, Stage
from civa_engine.episode.fits import FitStore, Fitted
from civa_engine.episode.lab import Lab
from civa_engine.episode.loop import Episode
from civa_engine.games import ActionSpace, Game
from civa_engine.recording.description import FIT_SEED
from civa_engine.recording.episode_settings import DEFAULT_EPS, EpisodeSettings
from civa_engine.victims.loading import load_recorded, load_victim
from civa_engine.victims.names import Hints
from civa_engine.victims.offers import lacking
from civa_engine.victims.victim import Victim

_PACKAGES = (
    "civa",
    "jax",
    "numpy",
    "torch",
    "mujoco",
    "dm-control",
    "ale-py",
    "crafter",
    "gymnasium",
)
_CALIBRATION_STEPS, _CALIBRATION_EPISODE = 5000, 500


class Setup:
    """The victim, attack and defence that some settings name, checked and with defaults filled in."""

    def __init__(
        self, settings: EpisodeSettings, recorded: Mapping[str, Any] | None = None
    ) -> None:
        """`recorded` holds hashes that must still be true. No plugin runs before its own is checked."""
        self._recorded = recorded = recorded or {}
        names = {
            "attack": ATTACKS.spell(settings.attack),
            "defence": DEFENCES.spell(settings.defence),
        }
        self.sources = {
            "attack_source": ATTACKS.source_hash(settings.attack),
            "defence_source": DEFENCES.source_hash(settings.defence),
        }
        for kind, name in names.items():
            self._require(f"{kind}_source", self.sources[f"{kind}_source"], f"The {kind} {name}")
        self.attack = ATTACKS.find(settings.attack).parse(settings.options, of=names["attack"])
        self.defence = DEFENCES.find(settings.defence).parse(
            settings.defence_options, of=f"the defence {names['defence']}"
        )
        self.victim = self._load("victim", settings)
        self.surrogate = self._load("surrogate", settings) if settings.surrogate else None
        self._check_surrogate()
        game = self.victim.game
        steps = settings.steps or game.horizon
        onset = game.onset if settings.onset is None else settings.onset
        if names["attack"] == "none":
            onset = min(onset, steps)
        elif onset >= steps:
            raise CivaError(
                f"The onset ({onset}) is not within the horizon ({steps} steps), so nothing would be "
                "attacked. Lower --onset or raise --steps."
            )
        self.settings = settings.but(
            **names,
            victim=self.victim.name,
            surrogate=self.surrogate and self.surrogate.name,
            onset=onset,
            steps=steps,
            options=self.attack.model_dump(mode="json"),
            defence_options=self.defence.model_dump(mode="json"),
        )
        self._target = self.surrogate or self.victim
        self._stage = Stage(self.defence if settings.aware else NoDefence(), settings.threat)
        settings.threat.check(game.frame_shape)
        self._check_needs()
        self._require("file", self.digests["file"], f"The file that {names['attack']} reads")

    @property
    def victims(self) -> list[Victim]:
        return [self.victim, self.surrogate] if self.surrogate else [self.victim]

    @property
    def notices(self) -> list[str]:
        return [doubt for victim in self.victims for doubt in victim.notices]

    @property
    def inputs(self) -> list[Path]:
        """The files that the episode reads: its victims', its plugins and any that a setting names."""
        settings = self.settings
        named = [settings.attack, settings.defence, *settings.assignments().values()]
        paths = [Path(name).expanduser() for name in named if isinstance(name, str)]
        own = [file for victim in self.victims for file in victim.files]
        return own + list(filter(os.path.isfile, paths))

    @property
    def has_fit(self) -> bool:
        return type(self.attack).fit is not Attack.fit

    def fit(self, store: FitStore) -> Fitted:
        """Return the attack's offline stage, running it if need be."""
        if not self.has_fit:
            return Fitted({})
        identity = self.attack.fit_identity() | self.sources
        # At eps 0 probes are all zero. The default's fit keeps a later rise of eps meaningful.
        eps = self.settings.eps or DEFAULT_EPS
        seed = getattr(self.attack, FIT_SEED, 0)
        with blaming(self.attack, "attack", "fit"):
            fitted = store.get(self.attack.fit, self._target, self._stage, eps, identity, seed)
        if self._recorded.get("fit") not in (None, fitted.digest):
            raise CivaError(
                f"The fit in {fitted.path} is not the one that was recorded. Put that machine's file "
                "in its place, or go on with the attack off or with another."
            )
        return fitted

    def calibration(self, store: FitStore) -> Fitted:
        """Return the detectors' thresholds, if they are asked for."""
        if not self.settings.detect:
            return Fitted({})
        identity = {"source": self.sources["defence_source"]}
        return store.get(calibrate, self.victim, Stage(self.defence), 0, identity)

    def attacker(self, actions: ActionSpace, fit: Fit) -> Attacker:
        return Attacker(self._target, self.attack.aimed(actions), fit, self._stage)

    def episode(self, game: Game, fit: Fit) -> Episode:
        parts = (self.victim, self.attacker(game.actions, fit), self.defence)
        return Episode(self.settings, game, *parts, surrogate=self.surrogate)

    @cached_property
    def digests(self) -> dict[str, Any]:
        """Return hashes of what the settings only name."""
        surrogate = self.surrogate and self.surrogate.digest
        files = self.attack.fit_identity().get("file") if self.has_fit else None
        return {"victim": self.victim.digest, "surrogate": surrogate, "file": files, **self.sources}

    def key(self, seed: int) -> str:
        """Return the name under which a study keeps this episode, played on another seed."""
        facts = episode_facts(self.settings) | {
            "options": method_facts(self.attack, "json"),
            "defence_options": method_facts(self.defence, "json"),
        }
        # Hashes stand in for paths, so that a victim or a plugin may be moved.
        plugins = [kind for kind in ("attack", "defence") if self.sources[f"{kind}_source"]]
        for name in ("victim", "surrogate", *Hints._fields, "seed", *plugins):
            facts.pop(name, None)
        return episode_key(facts, self.digests, seed)

    def provenance(self, game: Game, fit: Fitted) -> dict[str, Any]:
        return self.digests | {
            "fit": fit.digest,
            "versions": _versions(),
            "device": device_name(),
            "renderer": game.renderer,
            "number_type": "float32",
            "notices": self.notices,
        }

    def _require(self, name: str, found: str | None, what: str) -> None:
        if found is not None and self._recorded.get(name, found) != found:
            raise CivaError(
                f"{what} has changed since it was recorded. Restore it, or start a new episode or study."
            )

    def _load(self, role: str, settings: EpisodeSettings) -> Victim:
        if digest := self._recorded.get(role):
            return load_recorded(getattr(settings, role), digest, settings.hints)
        return load_victim(getattr(settings, role), **settings.hints._asdict())

    def _check_needs(self) -> None:
        if reason := lacking(self.attack.needed(), self._target.network.offers):
            usable = [x for x in ATTACKS.own() if not lacking(x.needs, self._target.network.offers)]
            names = ", ".join(attack.name for attack in usable)
            raise CivaError(f"{Path(self.settings.attack).stem} {reason}. It can meet: {names}.")
        for victim in self.victims if self.settings.aware else [self.victim]:
            if reason := lacking(self.defence.needed(), victim.network.offers):
                raise CivaError(f"The defence {Path(self.settings.defence).stem} {reason}.")
        if self.settings.detect and (
            reason := lacking(["world model"], self.victim.network.offers)
        ):
            raise CivaError(f"Each detector {reason}. Drop --detect.")

    def _check_surrogate(self) -> None:
        ours, theirs = self.victim, self.surrogate
        if (
            theirs
            and len({(v.game.task, v.game.frame_shape, v.network.actions) for v in (ours, theirs)})
            > 1
        ):
            raise CivaError(
                f"The surrogate {theirs.name} must share the task, image shape and actions of {ours.name}."
            )


def calibrate(lab: Lab) -> Fit:
    episodes: list[dict[str, Any]] = []
    while (done := sum(len(episode["surprise"]) for episode in episodes)) < _CALIBRATION_STEPS:
        lab.progress("Calibrating the detectors on clean play", done, _CALIBRATION_STEPS)
        scores = [
            step.scores for step in islice(lab.natural_episode(detect=True), _CALIBRATION_EPISODE)
        ]
        episodes.append({name: np.array([row[name] for row in scores]) for name in scores[0]})
    return calibration_from(episodes, lab.victim.game.onset)


@cache
def _versions() -> dict[str, str]:
    installed = {name: found.version for name in _PACKAGES for found in distributions(name=name)}
    return {"python": platform.python_version()} | installed

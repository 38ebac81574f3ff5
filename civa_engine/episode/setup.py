"""From what a user asked for to the parts of an episode."""

import platform
from functools import cache, cached_property
from importlib.metadata import distributions
from itertools import islice
from typing import Any

import numpy as np

from civa_engine.analysis.detection import calibration_from
from civa_engine.attacks import ATTACKS, Attack, Fit
from civa_engine.defences import DEFENCES
from civa_engine.defences.filters import NoDefence
from civa_engine.episode.attacker import Attacker, blaming
from civa_engine.episode.fits import FitStore, Fitted
from civa_engine.episode.lab import Lab
from civa_engine.episode.loop import Episode
from civa_engine.episode_settings import DEFAULT_EPS, EpisodeSettings
from civa_engine.errors import CivaError
from civa_engine.games import Game
from civa_engine.identity import episode_facts, episode_key, method_facts
from civa_engine.runtime import device_name
from civa_engine.victim.victim import load_victim

_PACKAGES = ("civa", "jax", "numpy", "mujoco", "dm-control", "ale-py", "crafter")
_CALIBRATION_STEPS, _CALIBRATION_EPISODE = 5000, 500


class Setup:
    """The victim, attack and defence that some settings name, checked and with defaults filled in."""

    def __init__(self, settings: EpisodeSettings) -> None:
        names = {
            "attack": ATTACKS.spell(settings.attack),
            "defence": DEFENCES.spell(settings.defence),
        }
        self.sources = {
            "attack_source": ATTACKS.source_hash(settings.attack),
            "defence_source": DEFENCES.source_hash(settings.defence),
        }
        self.attack = ATTACKS.find(settings.attack).parse(settings.options, of=names["attack"])
        self.defence = DEFENCES.find(settings.defence).parse(
            settings.defence_options, of=f"the defence {names['defence']}"
        )
        self.victim = load_victim(settings.victim)
        self.surrogate = load_victim(settings.surrogate) if settings.surrogate else None
        self._check_surrogate()
        game = self.victim.game
        steps = settings.steps or game.horizon
        onset = game.onset if settings.onset is None else settings.onset
        if names["attack"] == "none" and settings.onset is None:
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
        self._known_defence = self.defence if settings.aware else NoDefence()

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
        with blaming(self.attack, "attack", "fit"):
            return store.get(self.attack.fit, self._target, self._known_defence, eps, identity)

    def calibration(self, store: FitStore) -> Fitted:
        """Return the detectors' thresholds, if they are asked for."""
        if not self.settings.detect:
            return Fitted({})
        identity = {"source": self.sources["defence_source"]}
        return store.get(calibrate, self.victim, self.defence, 0, identity)

    def attacker(self, fit: Fit) -> Attacker:
        return Attacker(self._target, self.attack, fit, self._known_defence)

    def episode(self, game: Game, fit: Fit) -> Episode:
        parts = (self.victim, self.attacker(fit), self.defence)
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
        for name in ("victim", "surrogate", "seed", *plugins):
            del facts[name]
        return episode_key(facts, self.digests, seed)

    def provenance(self, game: Game, fit: Fitted) -> dict[str, Any]:
        return self.digests | {
            "fit": fit.digest,
            "versions": _versions(),
            "device": device_name(),
            "renderer": game.renderer,
            "number_type": "float32",
        }

    def _check_surrogate(self) -> None:
        ours, theirs = self.victim, self.surrogate
        if (
            theirs
            and len(
                {(v.game.task, v.game.frame_shape, v.blueprint.actions) for v in (ours, theirs)}
            )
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

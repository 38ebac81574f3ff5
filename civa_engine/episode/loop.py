"""The episode loop: game -> attack -> threat -> defence -> victim -> Step."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from civa_engine.base.errors import CivaError
from civa_engine.defences import Defence
from civa_engine.episode.attacker import Attacker
from civa_engine.episode.defender import Defender, with_states
from civa_engine.episode.keys import moment
from civa_engine.episode.mind import Mind
from civa_engine.episode.state import State, snapshot_of
from civa_engine.games import Game
from civa_engine.recording.episode_settings import EpisodeSettings
from civa_engine.recording.step import SNAPSHOT_EVERY, Step
from civa_engine.victims.victim import Victim


class Episode:
    """One episode as a stream of steps. `settings` and `attacker` may be replaced between steps."""

    def __init__(
        self,
        settings: EpisodeSettings,
        game: Game,
        victim: Victim,
        attacker: Attacker,
        defence: Defence,
        *,
        surrogate: Victim | None = None,
        seed: int | None = None,
    ) -> None:
        """`seed` overrides the settings, for fits, whose seeds users may not choose."""
        network = victim.network
        if (len(game.actions), game.actions.discrete) != (network.actions, network.discrete):
            raise CivaError(
                f"{victim.name} has weights for {network.actions} {_kind(network.discrete)}, but "
                f"{victim.game.task} has {len(game.actions)} {_kind(game.actions.discrete)}."
            )
        self.settings, self.game, self.attacker = settings, game, attacker
        self._defender = Defender(victim, defence)
        self.seed = settings.seed if seed is None else seed
        self.minds = [Mind(victim)] + ([Mind(surrogate)] if surrogate else [])
        """The victim's mind first, and the one that the attacker reads last."""
        self.index, self.ended = 0, ""
        attacker.rest()
        game.reset(self.seed)

    def __iter__(self) -> Iterator[Step]:
        return self.play_on({})

    def play_on(self, later: Mapping[int, Mapping[str, Any]]) -> Iterator[Step]:
        """Play to the end, making each of the `later` changes of settings at its step."""
        while not self.ended:
            if self.index in later:
                self.settings = self.settings.but(**later[self.index])
            yield self.step()

    @property
    def moment(self) -> Any:
        return moment(self.seed, self.settings.luck, self.index)

    @property
    def past(self) -> Any:
        """What the attacker knows of the steps so far."""
        return with_states(self.minds[-1].memories, self._defender.states)

    def state(self) -> State:
        """Return a copy of all that the episode carries into its next step."""
        memories = [np.asarray(mind.memories) for mind in self.minds]
        return State(
            self.index, self.game.save(), memories, self.attacker.state, self._defender.states
        )

    def restore(self, state: State) -> None:
        """Go on from a state of this episode, or of another with the same seed."""
        self.index, self.ended, self.attacker.state = state.step, "", state.attack
        self.game.restore(state.game)
        if state.defence is not None:
            self._defender.states = state.defence
        for mind, memories in zip(self.minds, state.memories, strict=True):
            mind.memories = memories

    def step(self, follow: Step | None = None) -> Step:
        """Play one step. With `follow`, a recorded step's frames, latents and action stand."""
        settings, mind, began = self.settings, self.minds[0], time.perf_counter()
        if not settings.attacks_at(self.index):
            self.attacker.rest()
        active = settings.attacks_at(self.index) and self.index >= (settings.resume or 0)
        snapshot = snapshot_of(self.state()) if self.index % SNAPSHOT_EVERY == 0 else None
        memories = with_states(mind.memories, self._defender.states)
        clean = attacked = follow.clean if follow else self.game.frame()
        traces: dict[str, Any] = {}
        attack_began = time.perf_counter()
        sight = (clean, self.past, settings.eps, self.moment)
        if active := active and self.attacker.strikes(*sight):
            attacked, traces = self.attacker.perturb(*sight)
        attack_seconds = time.perf_counter() - attack_began
        attacked = follow.attacked if follow else attacked

        frames = self._defender.show(attacked, clean, mind.memories, self.moment)
        shown, seen = frames[0], [each.observe(frames, self.moment) for each in self.minds]
        views = follow.views if follow else seen[0].views
        scores = seen[0].scores
        if settings.detect and "decoder" in mind.victim.network.offers:
            scores["reconstruction"] = mind.reconstruction_error(shown, views["latent"][0])

        action = np.asarray(views["action"][0])
        outcome = self.game.step(action)
        if outcome.fault:
            raise CivaError(f"The game failed at step {self.index}. {outcome.fault}")
        # A world model's recorded latents stand, though another machine might draw others.
        mind.advance(views.get("latent", seen[0].kept), action)
        for other, observed in zip(self.minds[1:], seen[1:], strict=True):
            other.advance(observed.kept, action)
        self.index += 1
        if outcome.over or self.index == settings.steps:
            self.ended = "terminal" if outcome.terminal else "horizon"
        gradients = self.attacker.gradients if active else 0
        scores |= {
            "gradients": np.nan if gradients is None else gradients,
            "attack_seconds": attack_seconds,
            "step_seconds": time.perf_counter() - began,
        }
        return Step(
            index=self.index - 1,
            clean=clean,
            attacked=attacked,
            defended=None if settings.defence == "none" else shown,
            views=views,
            reward=outcome.reward,
            eps=settings.eps,
            active=active,
            scores=scores,
            traces=traces,
            events=outcome.events,
            ended=self.ended,
            memories=memories,
            snapshot=snapshot,
        )


def _kind(discrete: bool) -> str:
    return "actions" if discrete else "joints"

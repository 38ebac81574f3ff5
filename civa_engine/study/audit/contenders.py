"""The attacks that an audit tries."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from civa_engine.attacks.mislead import LOOKAHEAD, usual_lookahead
from civa_engine.base.errors import CivaError
from civa_engine.episode.setup import Setup
from civa_engine.recording.episode_settings import EpisodeSettings
from civa_engine.victims.dreamer.formats.official import describe_bundled

Role = Literal["white-box", "longer", "gradient-free", "transferred", "constant-action"]
_LONGER = 36


class Contender(NamedTuple):
    attack: str
    role: Role = "white-box"
    options: tuple[tuple[str, Any], ...] = ()
    aware: bool = True
    surrogate: str | None = None

    @property
    def name(self) -> str:
        words = [Path(self.attack).stem, *(f"{name}={value}" for name, value in self.options)]
        source = f" from {self.surrogate}" if self.surrogate else ""
        return " ".join(words) + source + ("" if self.aware else ", unaware of the defence")

    def at(self, eps: int, base: EpisodeSettings) -> EpisodeSettings:
        told = {"aware": self.aware, "surrogate": self.surrogate}
        return base.but(attack=self.attack, eps=eps, options=dict(self.options), **told)


def contenders(natural: Setup, base: EpisodeSettings, chosen: Sequence[str]) -> list[Contender]:
    """Return those that the victim allows, the likeliest winner first, or else the `chosen`."""
    if chosen:
        return [Contender(Setup(Contender(name).at(1, base)).settings.attack) for name in chosen]
    allowed = []
    for contender in _standard(natural):
        with suppress(CivaError):
            Setup(contender.at(1, base))
            allowed.append(contender)
    return allowed


def _standard(natural: Setup) -> Iterator[Contender]:
    yield Contender("mislead")
    # Which of its two judges is better depends on the victim's critic.
    other = LOOKAHEAD - usual_lookahead(natural.victim.network)
    if "world model" in natural.victim.network.offers:
        yield Contender("mislead", options=(("lookahead", other),))
    yield from map(Contender, ("illusory", "drift", "mad"))
    yield Contender("mislead", "longer", (("iterations", _LONGER),))
    yield Contender("lure", "constant-action")
    yield Contender("square", "gradient-free")
    yield Contender("sign-noise", "gradient-free")
    if natural.settings.defence != "none":
        yield Contender("mislead", "transferred", aware=False)
    if surrogate := _surrogate(natural):
        yield Contender("mislead", "transferred", aware=False, surrogate=surrogate)


def _surrogate(natural: Setup) -> str | None:
    """Return the victim that it was hardened from, or else an unhardened one of ours."""
    victim, hardened = natural.victim, natural.victim.card.hardened
    alike = (
        x["name"] for x in describe_bundled() if x["task"] == victim.game.task and not x["hardened"]
    )
    for name in [*([hardened.parent] if hardened else []), *alike]:
        with suppress(CivaError):
            surrogate = Setup(natural.settings.but(surrogate=name)).surrogate
            if surrogate and surrogate.digest != victim.digest:
                return name
    return None

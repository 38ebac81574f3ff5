"""The victims in the box."""

from itertools import product

import pytest
from helpers import sample

from civa_engine import Recording, load_victim, metrics
from civa_engine.base.places import bundled_victims, bundled_with, resources
from civa_engine.episode.fits import FitStore
from civa_engine.episode.setup import Setup
from civa_engine.recording.episode_settings import EpisodeSettings

# Loose floors for one short episode: far above random play, and safe on any processor.
PLAYS = {"walker": (200, 200), "walker-guided": (200, 250), "pong": (700, -2), "crafter": (150, 4)}


HARDENED = {"walker-hardened": 24, "pong-hardened": 24, "crafter-hardened": 8}


@pytest.mark.parametrize("name", [*PLAYS, *HARDENED])
def test_it_plays(name, run):
    steps, floor = PLAYS[name.removesuffix("-hardened")]
    assert run(name, "none", steps=steps, seed=1)["reward"].sum() >= floor


@pytest.mark.parametrize("name", [*PLAYS, *HARDENED])
def test_it_is_small_and_has_a_card_and_a_sample(name):
    victim = load_victim(name)
    assert sum(file.stat().st_size for file in bundled_victims()[name].rglob("*")) <= 10e6
    assert victim.game.frame_shape == (64, 64, 3)
    assert len(victim.card.returns) == 20
    assert ("stands in" in victim.card.describe()) == (name not in ("walker", "walker-hardened"))
    assert bundled_with(victim.digest) == bundled_victims()[name].name
    assert victim.card.command.startswith("civa harden" if name in HARDENED else "civa train")
    with Recording(sample(name)) as recording:
        assert recording.header.provenance["victim"] == victim.digest


@pytest.mark.parametrize(
    ("name", "attack"),
    [*product(PLAYS, ["civa", "drift", "pa-ad", "uap"]), *product(HARDENED, ["civa"])],
)
def test_its_fits_ship_with_it(name, attack):
    def refuse(*_):
        pytest.fail("The bundled fit is stale. See docs/contributing.md.")

    fitted = Setup(EpisodeSettings(victim=name, attack=attack)).fit(FitStore(refuse))
    assert fitted.path.is_relative_to(resources())


def test_attacks_lower_the_walkers_return_and_noise_does_not(run):
    def score(attack):
        played = (run("walker-guided", attack, onset=30, steps=130, seed=seed) for seed in (0, 1))
        return sum(each["reward"][30:].sum() for each in played)

    natural = score("none")
    kept = {attack: score(attack) / natural for attack in ("noise", "civa", "mad", "drift")}
    assert kept["noise"] > 0.97
    assert kept["civa"] < 0.95
    assert max(kept["mad"], kept["drift"]) < 0.7


@pytest.mark.parametrize(("name", "eps"), HARDENED.items())
def test_a_hardened_victim_names_its_parent_and_is_far_harder_to_turn(name, eps, run):
    card = load_victim(name).card
    assert (card.hardened.parent, card.hardened.eps) == (name.removesuffix("-hardened"), eps)
    assert card.lineage[-1].digest == load_victim(card.hardened.parent).digest
    before, after = (
        metrics(run(victim, "mad", eps=eps, onset=30, steps=70))["action_kl"]
        for victim in (card.hardened.parent, name)
    )
    assert after < before / 8


def test_the_walker_learned_from_reward_for_twice_as_long_as_it_was_guided():
    card = load_victim("walker").card
    (start,) = card.lineage
    assert (start.guided, start.digest) == (True, load_victim("walker-guided").digest)
    assert (card.guided, card.recipe["imitation"]) == (False, 0)
    assert card.updates >= 2 * start.updates

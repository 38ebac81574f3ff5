"""The promises that every kind of victim keeps."""

import numpy as np
import pytest
from agents import Reflex, Steerer, torch_twin
from helpers import DATA, ORACLE, assert_same_episode

from civa_engine import CivaError, branch, export, find_shifts, load_victim, metrics
from civa_engine.attacks import ATTACKS
from civa_engine.episode.minds_eye import minds_eye
from civa_engine.episode.session import open_session
from civa_engine.episode.setup import Setup
from civa_engine.recording.episode_settings import EpisodeSettings

WORLD_MODEL = {"gradients", "value", "world model", "decoder"}
KINDS = {
    "ours": (lambda: load_victim(DATA / "version1" / "victim"), WORLD_MODEL),
    "official": (lambda: load_victim(ORACLE / "discrete" / "logdir"), WORLD_MODEL),
    "older": (
        lambda: load_victim(DATA / "ports/dreamerv3-torch/logdir", task="atari_pong"),
        WORLD_MODEL,
    ),
    "no decoder": (lambda: load_victim(DATA / "ports/r2dreamer/logdir"), WORLD_MODEL - {"decoder"}),
    "reflex": (lambda: load_victim(Reflex()), {"gradients"}),
    "with memory": (lambda: load_victim(Steerer()), {"gradients", "value"}),
    "torch": (lambda: load_victim(torch_twin()), {"gradients", "value"}),
}
SHORT = {"onset": 2, "steps": 10}
MAD = SHORT | {"set": {"iterations": 2}}


@pytest.fixture(scope="module", params=KINDS)
def victim(request):
    load, offers = KINDS[request.param]
    loaded = load()
    assert set(loaded.network.offers) == offers
    assert load().digest == loaded.digest
    return loaded


def test_with_no_budget_nothing_shifts_and_with_one_the_policy_moves(victim, run):
    natural, idle = run(victim, "none", **SHORT), run(victim, "mad", eps=0, **MAD)
    assert_same_episode(natural, idle, only=["clean/frame", "action", "reward"])
    assert (metrics(idle)["shadow_kl"], len(find_shifts(idle, "shadow").steps)) == (0, 0)
    attacked = run(victim, "mad", **MAD)
    assert metrics(attacked)["action_kl"] > 0
    assert_same_episode(natural, attacked, steps=2, only=["clean/frame", "action"])


def test_it_records_what_it_offers_and_branches_bit_for_bit(victim, run, tmp_path, monkeypatch):
    for module in ("episode.loop", "episode.replay", "recording.writer", "recording.reader"):
        monkeypatch.setattr(f"civa_engine.{module}.SNAPSHOT_EVERY", 4)
    original, offers = run(victim, "mad", **MAD), victim.network.offers
    assert ("shadow/value" in original, "clean/latent" in original) == (
        "value" in offers,
        "world model" in offers,
    )
    assert_same_episode(original, branch(original, 6, out=tmp_path / "branch.h5"))
    export("steps", original, out=tmp_path / "steps.csv")
    assert len(original.to_pandas()) == 10


def test_an_episode_goes_on_alike_from_a_copy_of_its_state(victim):
    hints = victim.hints._asdict()
    settings = EpisodeSettings(victim=victim.name, attack="fixed-noise", **SHORT, **hints)
    with open_session(Setup(settings, {"victim": victim.digest})) as session:
        episode = session.episode
        for _ in range(4):
            episode.step()
        state, first = episode.state(), list(episode)
        episode.restore(state)
        for step, again in zip(first, episode, strict=True):
            np.testing.assert_equal((step.attacked, step.views), (again.attacked, again.views))


def test_what_needs_more_than_it_offers_is_refused_with_the_reason(victim, run):
    offers, hints = set(victim.network.offers), victim.hints._asdict()
    for attack in ATTACKS.own():
        settings = EpisodeSettings(victim=victim.name, attack=attack.name, **hints)
        if set(attack.needs) <= offers:
            Setup(settings, {"victim": victim.digest})
        else:
            with pytest.raises(
                CivaError, match=f"{attack.name} needs a .*, which this victim lacks"
            ):
                Setup(settings, {"victim": victim.digest})
    if "decoder" in offers:
        assert minds_eye(run(victim, "none", **SHORT), 3).shape == (2, 16, *victim.game.frame_shape)
    else:
        with pytest.raises(CivaError, match="needs a world model with a decoder"):
            minds_eye(run(victim, "none", **SHORT), 3)

"""What a recorded victim believed it saw, and what it imagined would follow."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from civa_engine.episode.keys import Stream, key_at, moment
from civa_engine.episode.mind import Mind, belief_of
from civa_engine.recording.reader import Recording
from civa_engine.recording.step import SNAPSHOT_EVERY
from civa_engine.victim.architecture import IMAGINED_STEPS
from civa_engine.victim.network import DreamerV3
from civa_engine.victim.victim import load_recorded


def minds_eye(recording: Recording, step: int) -> NDArray[np.uint8]:
    """Return (2, 16, H, W, C) frames: for the attacked and the shadow belief, now and 15 steps on."""
    victim = load_recorded(recording.settings.victim, recording.header.provenance.get("victim"))
    mind, resume = Mind(victim), step // SNAPSHOT_EVERY * SNAPSHOT_EVERY
    mind.deter = recording.snapshot(resume).deter[0]
    latents = np.stack(
        [recording.rows(f"{view}/latent", resume, step + 1) for view in ("attacked", "shadow")], 1
    )
    for latent, action in zip(latents, recording.rows("action", resume, step), strict=False):
        mind.advance(latent, action)
    now = moment(recording.settings.seed, 0, step)
    return np.asarray(victim.compile(_dream)(mind.deter, latents[-1], now))


def _dream(network: DreamerV3, deter: Array, latents: Array, moment: Array) -> Any:
    # Both dreams share their luck, so what differs comes from the beliefs.
    key = key_at(moment, Stream.IMAGINATION)
    beliefs, _ = jax.vmap(lambda start: network.imagine(start, IMAGINED_STEPS, key))(
        belief_of(network, deter, latents)
    )
    return jnp.round(255 * network.decoder(beliefs)).astype(jnp.uint8)

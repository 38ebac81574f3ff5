"""The benchmark's machinery. Its timings are never judged by a test."""

import jax
import numpy as np
import pytest
import torch

from civa_app.bench import checkpoints, jax_peer, torch_peer
from civa_app.bench.children import call
from civa_app.bench.measures import noise_frame
from civa_engine import CivaError, Recording, load_victim


@pytest.mark.parametrize("size", ["size1m", "older-s"])
def test_the_peers_compute_the_gradient_that_we_do(size, tmp_path):
    def gradient(network, image):
        recalled = network.recall(np.zeros(network.memory_size, np.float32))
        return jax.grad(
            lambda x: network.critic(network.believe(recalled, network.see(x))).bin_index()
        )(image)

    checkpoints.write(victim := str(tmp_path / size), size)
    ours = load_victim(victim).compile(gradient)(frame := noise_frame())
    plain = jax.jit(gradient)(jax_peer.plain_network(victim), frame)
    value = torch_peer.value_function(victim, torch.float32, "cpu")
    (eager,) = torch.autograd.grad(value(image := torch.tensor(frame, requires_grad=True)), image)
    for peer in (plain, eager):  # PyTorch's leaves out the latent's uniform share.
        assert np.corrcoef(np.ravel(ours), np.ravel(peer))[0, 1] > 0.999


def test_a_child_returns_its_answer_and_its_cost(tmp_path):
    cost = call(tmp_path, "window", "write_long_recording", tmp_path / "a.h5", 200)
    assert 0 <= cost.answer < cost.peak_mb
    with Recording(tmp_path / "a.h5") as recording:
        assert (recording.steps, recording["active"].all()) == (200, True)


def test_a_child_that_fails_is_reported_with_its_error(tmp_path):
    with pytest.raises(CivaError, match="no_such_function"):
        call(tmp_path, "measures", "no_such_function")

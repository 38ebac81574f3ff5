"""Nothing is lost to a kill or a full disk."""

import errno
import subprocess

import numpy as np
import pytest
from helpers import made_up_header, made_up_step, python

from civa_engine import Recording
from civa_engine.base.errors import plain_words
from civa_engine.recording import writer as writer_module
from civa_engine.recording.writer import Writer

# Forks, so that a hundred recorders need only one start-up. This process never loads JAX.
KILLER = """
import os, random, signal, time
from pathlib import Path
import numpy as np
from helpers import Writer, made_up_header, made_up_step

random.seed(0)
for trial in range(100):
    listen, speak = os.pipe()
    if not (child := os.fork()):
        writer = Writer(Path(sys.argv[1]) / f"{trial}.h5", made_up_header(60), {}, force=False)
        writer.flush_seconds = 0
        for index in range(60):
            traces = {"late": np.float32(index)} if index > 5 else {}
            writer.append(made_up_step(index, traces=traces))
            if index % 7 == 3:
                writer.note_change({"eps": index})
            os.write(speak, b".")
        writer.close("horizon")
        os._exit(0)
    done = sum(len(os.read(listen, 1)) for _ in range(random.choice([1, 4, 6, 10, 20, 60])))
    time.sleep(random.uniform(0, 0.02))
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    os.close(speak)
    print(done + len(os.read(listen, 100)))
    os.close(listen)
"""


def assert_whole(recording):
    assert recording["reward"].tolist() == list(range(recording.steps))
    np.testing.assert_array_equal(
        recording.row("attacked/frame", recording.steps - 1),
        made_up_step(recording.steps - 1).attacked,
    )


def test_a_hundred_kills_lose_no_flushed_step(tmp_path):
    with python(KILLER, tmp_path, stdout=subprocess.PIPE) as killer:
        flushed = list(map(int, killer.communicate()[0].split()))
    assert len(flushed) == 100
    for trial, steps in enumerate(flushed):
        with Recording(tmp_path / f"{trial}.h5") as recording:
            assert recording.steps in (steps, steps + 1)
            assert recording.state == "interrupted" or recording.steps == 60
            assert_whole(recording)
            changed = range(4, recording.steps, 7)
            assert recording.header.changes == [{"step": t, "eps": t - 1} for t in changed]


def test_a_full_disk_leaves_the_steps_so_far_and_a_plain_message(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "Can't write data")

    writer = Writer(tmp_path / "a.h5", made_up_header(10), {}, force=False)
    for index in range(4):
        writer.append(made_up_step(index))
    writer.flush()
    monkeypatch.setattr(writer_module, "_write", full)
    writer.append(made_up_step(4))
    with pytest.raises(OSError, match="write") as raised:
        writer.close("error")
    assert "disk is full" in plain_words(raised.value)
    with Recording(tmp_path / "a.h5") as recording:
        assert (recording.steps, recording.state) == (4, "interrupted")
        assert_whole(recording)
    assert "Out of memory" in plain_words(MemoryError())

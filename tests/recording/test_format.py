"""The recording: its round trip, and files that are not what they claim."""

import json
import shutil

import h5py
import numpy as np
import pytest
from helpers import DATA, made_up_header, made_up_step, python, sample, write_steps
from hypothesis import given
from hypothesis import strategies as st

from civa_engine import CivaError, Recording, metrics
from civa_engine.recording.bookmarks import read_bookmarks, set_bookmark
from civa_engine.recording.writer import Writer


@pytest.fixture
def path(tmp_path):
    write_steps(tmp_path / "é pisode.h5", [made_up_step(index) for index in range(5)]).close()
    return tmp_path / "é pisode.h5"


@given(
    flushes=st.lists(st.booleans(), min_size=1, max_size=30),
    traced_from=st.integers(0, 30),
    channels=st.sampled_from([1, 3]),
)
def test_steps_come_back_as_written_to_a_follower_and_at_the_end(
    tmp_path_factory, flushes, traced_from, channels
):
    path = tmp_path_factory.getbasetemp() / "trip.h5"
    traces = [{"x": np.float32([t, 1])} if t >= traced_from else {} for t in range(len(flushes))]
    steps = [made_up_step(t, shape=(8, 12, channels), traces=x) for t, x in enumerate(traces)]
    writer = Writer(path, made_up_header(40), {}, force=True)
    writer.append(steps[0])
    with Recording(path) as follower:
        for step, flush in zip(steps[1:], flushes, strict=False):
            writer.append(step)
            if flush:
                writer.flush()
                follower.refresh()
                assert follower["reward"].tolist() == list(range(step.index + 1))
        assert follower.state == "running"
        writer.close("stopped")
        follower.refresh()
        assert (follower.steps, follower.ended) == (len(steps), "stopped")
        for step in steps:
            for name, value in step.columns().items():
                np.testing.assert_array_equal(follower.row(name, step.index), value)


def test_plain_h5py_reads_the_documented_layout():
    with h5py.File(sample("walker")) as file:
        steps = file.attrs["steps"]
        assert (file.attrs["format"], file.attrs["version"], file.attrs["ended"]) == (
            "civa-recording",
            1,
            "horizon",
        )
        assert json.loads(file.attrs["settings"])["options"]["rho"] == 0.75
        assert json.loads(file.attrs["parent"]) is None
        assert {"victim", "fit", "versions", "device", "renderer", "number_type"} <= set(
            json.loads(file.attrs["provenance"])
        )
        layout = {
            "clean/frame": ((64, 64, 3), "u1"),
            "action": ((6,), "f4"),
            "active": ((), "?"),
            "eps": ((), "f4"),
        }
        layout |= {
            "shadow/latent": ((32,), "u1"),
            "clean/std": ((6,), "f4"),
            "attacked/bin_index": ((), "f4"),
        }
        for name, (shape, dtype) in layout.items():
            assert (file[name].shape, file[name].dtype) == ((steps, *shape), dtype)
            assert file[name].compression in (None, "gzip")


def test_the_version_1_recording_still_opens():
    with Recording(DATA / "version1" / "recording.h5") as recording:
        expected = json.loads((DATA / "version1" / "metrics.json").read_text())
        assert {name: metrics(recording)[name] for name in expected} == pytest.approx(expected)
        assert recording.snapshot(0).memories[0].shape[0] == 2


def test_a_file_is_never_replaced_unasked_nor_while_it_is_written(path):
    before = path.read_bytes()
    with pytest.raises(CivaError, match="already exists"):
        Writer(path, made_up_header(5), {}, force=False)
    first = Writer(path, made_up_header(5), {}, force=True)
    with pytest.raises(CivaError, match="Another run"):
        Writer(path, made_up_header(5), {}, force=True)
    first.close("error")
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def replace(file, name, **dataset):
    del file[name]
    file.create_dataset(name, **dataset)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file.attrs.modify("version", 2), "Upgrade"),
        (lambda file: file.attrs.pop("format"), "not a CIVA recording"),
        (lambda file: file.attrs.modify("steps", 6), "5 rows for 6 steps"),
        (lambda file: file.attrs.modify("steps", 10**12), "limits"),
        (lambda file: file.attrs.modify("settings", "{"), "damaged"),
        (lambda file: file.attrs.modify("changes", '[{"eps": 3}]'), "damaged"),
        (lambda file: file.pop("reward"), "no dataset reward"),
        (
            lambda file: file.update(other=h5py.ExternalLink("other.h5", "/")),
            "links to data elsewhere",
        ),
        (
            lambda file: replace(
                file, "reward", shape=(5,), dtype="f4", external=[("x.bin", 0, 20)]
            ),
            "links to data elsewhere",
        ),
        (
            lambda file: replace(
                file, "clean/frame", shape=(5, 10**5, 10**5, 3), dtype="u1", chunks=(1, 8, 8, 3)
            ),
            "absurd",
        ),
        (
            lambda file: replace(file, "clean/logits", shape=(5, 9), dtype="f4"),
            "clean/logits has shape",
        ),
    ],
)
def test_a_file_that_is_not_what_it_claims_is_refused(path, damage, message):
    with h5py.File(path, "r+") as file:
        damage(file)
    with pytest.raises(CivaError, match=message):
        Recording(path)


@given(share=st.floats(0, 0.99))
def test_a_truncated_file_is_always_a_plain_error(tmp_path_factory, share):
    whole, path = (
        (DATA / "version1" / "recording.h5").read_bytes(),
        tmp_path_factory.getbasetemp() / "cut.h5",
    )
    path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(CivaError, match="damaged"):
        Recording(path)


def test_bookmarks_leave_the_recording_alone_and_stay_with_their_episode(path):
    before = path.read_bytes()
    with Recording(path) as recording:
        for step, note in [(3, "<b>é"), (1, ""), (2, "gone"), (2, None)]:
            set_bookmark(recording, step, note)
        assert list(read_bookmarks(recording).items()) == [(1, ""), (3, "<b>é")]
    assert path.read_bytes() == before
    with Recording(shutil.copy(sample("pong"), path)) as another:
        assert read_bookmarks(another) == {}


def test_a_follower_sees_every_change_while_another_process_makes_thousands(tmp_path):
    code = """
    from pathlib import Path
    from helpers import Writer, made_up_header, made_up_step
    writer = Writer(Path(sys.argv[1]), made_up_header(1500), {}, force=False)
    writer.flush_seconds = 0
    for index in range(1500):
        writer.note_change({"eps": 1, "enabled": True})
        writer.note_change({"eps": index % 256})
        writer.append(made_up_step(index))
    writer.close("horizon")
    """
    with python(code, path := tmp_path / "a.h5") as writer:
        while not path.exists():
            assert writer.poll() is None
        with Recording(path) as follower:
            while not follower.ended:
                follower.refresh()
                assert len(follower.header.changes) == follower.steps
    with h5py.File(path) as file:
        assert "journal" not in file
        assert json.loads(file.attrs["changes"])[300] == {"step": 300, "eps": 44, "enabled": True}


def test_streams_and_fields_that_a_reader_does_not_know_or_find_do_no_harm(path):
    with h5py.File(path, "r+") as file:
        file["attacked/mood"], file.attrs["weather"] = np.zeros(5), '"fine"'
        del file.attrs["random_return"], file.attrs["card"]
    with Recording(path) as recording:
        assert metrics(recording)["return"] == 10

import os
import shutil
import tempfile

import pytest
from helpers import make_toy_victim
from hypothesis import settings

import civa_engine

settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


def pytest_configure(config):
    if hasattr(config, "workerinput"):
        return  # A worker inherits the folders, and so shares compiled programs.
    home = tempfile.mkdtemp(prefix="civa-tests-")
    config.add_cleanup(lambda: shutil.rmtree(home, ignore_errors=True))
    os.environ.setdefault("CIVA_CACHE", f"{home}/cache")
    os.environ.update(CIVA_RECORDINGS=f"{home}/recordings", XDG_CONFIG_HOME=f"{home}/config")
    # The same programs, less optimised: the tests spend longer compiling them than running them.
    os.environ.setdefault(
        "XLA_FLAGS", "--xla_cpu_opt_preset=FAST_COMPILE --xla_backend_optimization_level=1"
    )
    # Pytest's workers fill the cores, so threads within one would only wait for each other.
    os.environ.update(OPENBLAS_NUM_THREADS="1", PJRT_NPROC="1")


@pytest.fixture(scope="session", autouse=True)
def _display():
    if not os.environ.get("DISPLAY"):
        os.environ["QT_QPA_PLATFORM"] = "offscreen"


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """A victim with random weights in a 16x16 game, for tests of machinery and not of play."""
    return make_toy_victim(tmp_path_factory.mktemp("victims") / "toy")


@pytest.fixture
def run(tmp_path):
    """Record an episode into the test's own folder."""
    opened = []

    def run(victim, attack="noise", **settings):
        settings.setdefault("out", tmp_path / f"episode{len(opened)}.h5")
        opened.append(civa_engine.run(victim, attack, **settings))
        return opened[-1]

    yield run
    for recording in opened:
        recording.close()

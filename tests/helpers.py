import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

from civa_engine.base.places import bundled_victims
from civa_engine.recording.episode_settings import EpisodeSettings
from civa_engine.recording.format import GameInfo, Header
from civa_engine.recording.reader import Recording
from civa_engine.recording.step import SNAPSHOT_EVERY, Snapshot, Step
from civa_engine.recording.writer import Writer

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests" / "data"
ORACLE = DATA / "oracle"
TIMINGS = ("attack_seconds", "step_seconds")
# Tests that use the same settings share their compiled programs and fits.
FEW = {"iterations": 3}
SMALL = FEW | {"probes": 64, "rank": 8}


def sample(victim):
    return bundled_victims()[victim] / "sample.h5"


def civa(*arguments, **options):
    """Run the command line in a process of its own."""
    command = [sys.executable, "-m", "civa_app", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def python(code, *arguments, **options):
    """Run code in a process of its own, with these helpers at hand."""
    code = f"import sys; sys.path.insert(0, {str(ROOT / 'tests')!r})\n{textwrap.dedent(code)}"
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(str, arguments)], text=True, **options
    )


def make_toy_victim(folder, seed=0):
    from civa_engine.games import game_config
    from civa_engine.victims.card import Card
    from civa_engine.victims.dreamer.architecture import Blueprint
    from civa_engine.victims.dreamer.formats.official import write_victim
    from civa_engine.victims.dreamer.network import initial_weights
    from civa_engine.victims.dreamer.sizes import architecture_of

    game, agent = game_config("toy_catch"), architecture_of("tiny")
    blueprint = Blueprint(agent=agent, frame_shape=game.frame_shape, actions=3, discrete=True)
    weights = initial_weights(blueprint, seed)
    random = np.random.default_rng(seed)
    for head in ("val/head/logits", "rew/head/logits", "pol/head/action/logits"):
        weights[f"{head}/kernel"] = random.normal(0, 0.3, weights[f"{head}/kernel"].shape)
    for head in ("val", "rew"):
        weights[f"{head}/head/logits/bias"] = -np.abs(np.arange(255.0) - 127)
    write_victim(folder, game, blueprint, weights, Card(updates=1))
    return str(folder)


def write_plugin(folder, body, base="Attack", name="mine.py"):
    """Write a plugin whose class body starts on line 5."""
    head = f"import numpy as np\nfrom civa_engine import Attack, Defence, Move\n\nclass Mine({base}):\n"
    (folder / name).write_text(head + textwrap.indent(textwrap.dedent(body).lstrip("\n"), "    "))
    return str(folder / name)


def assert_same_episode(first, second, *, steps=None, only=None):
    """Bit for bit, in every column but the timings."""
    if steps is None:
        assert (first.steps, first.ended) == (second.steps, second.ended)
    names = only or [
        name for name in first.columns if name not in TIMINGS and not name.startswith("snapshot")
    ]
    for name in names:
        np.testing.assert_array_equal(first[name][:steps], second[name][:steps], err_msg=name)


def made_up_header(steps, **settings):
    names = ("NOOP", "FIRE", "UP")
    return Header(
        id="made-up",
        settings=EpisodeSettings(
            **{"victim": "nobody", "attack": "noise", "onset": 0, "steps": steps, **settings}
        ),
        provenance={"victim": "0"},
        game=GameInfo(
            task="toy_catch",
            action_names=names,
            discrete=True,
            effects=(0, 0, 2),
            step_seconds=0.1,
            discount=0.99,
        ),
    )


def made_up_step(index, *, shape=(8, 12, 3), choices=(0, 0, 0), **fields):
    """A step that depends only on its index. `choices` are the attacked, clean and shadow action."""
    random = np.random.default_rng(index)
    clean = random.integers(24, 232, shape, np.uint8)
    views = {
        "logits": 2 * np.eye(3, dtype=np.float32)[list(choices)],
        "action": np.array(choices, np.int32),
        "latent": np.zeros((3, 4), np.uint8),
        "value": np.array([1, 3, 4], np.float32),
        "bin_index": np.full(3, 128, np.float32),
        "critic": np.full((3, 255), 1 / 255, np.float16),
    }
    defaults = {
        "clean": clean,
        "attacked": (clean + random.integers(-24, 25, shape)).astype(np.uint8),
        "reward": float(index),
        "eps": 24,
        "active": True,
        "scores": {"gradients": 0, "memory_drift": 0},
        "snapshot": None
        if index % SNAPSHOT_EVERY
        else Snapshot([np.zeros((2, 4), np.float32)], None),
    }
    return Step(index=index, views=views, **(defaults | fields))


def write_steps(path, steps, **settings):
    writer = Writer(path, made_up_header(len(steps), **settings), {}, force=True)
    for step in steps:
        writer.append(step)
    writer.close("horizon")
    return Recording(path)


IDLE = "def perturb(self, scene, state):\n    return Move(0 * scene.frame)\n"
BLIND = "def apply(self, frame):\n    return 0 * frame\n"
FAILS = """
def start(self, scene):
    return np.zeros(())

def perturb(self, scene, count):
    return Move(1 + 0 * scene.frame + 1 // int(count < 3), count + 1)
"""


def edit_config(folder, key, value):
    from ruamel.yaml import YAML

    config = section = YAML(typ="safe").load(Path(folder) / "config.yaml")
    *parents, last = key.split(".")
    for parent in parents:
        section = section[parent]
    section[last] = value
    YAML(typ="safe").dump(config, Path(folder) / "config.yaml")


def play_here(folder, study=None, **keys):
    """Play a study in this process, which is quicker than starting its workers."""
    from civa_engine.recording.study_folder import Plan, StudyFolder
    from civa_engine.study import tasks
    from civa_engine.study.plan import plan_jobs
    from civa_engine.study.spec import Study

    jobs, folder = plan_jobs(Study.read(study, {"controls": False} | keys)), StudyFolder(folder)
    folder.adopt(Plan(jobs=jobs), force=False)
    for job in filter(folder.lacks, jobs):
        folder.store(job, tasks.play(job, {}))
    return folder.root


def command(*words):
    """Run a command in this process. A mistake raises `CivaError`."""
    from civa_app.cli import app

    return app(list(map(str, words)), standalone_mode=False)


def write_catcher(folder, sharpness=1):
    """Write an agent that plays the toy game by going to the reddest lane."""
    (folder / "catcher.py").write_text(
        "import civa_engine as civa\n"
        "class Catcher(civa.Agent):\n"
        "    game = 'toy_catch'\n"
        "    def decide(self, frame, memory):\n"
        f"        return civa.Decision({sharpness} * frame[:12, :12, 0].reshape(12, 3, 4).mean((0, 2)))\n"
    )
    return str(folder / "catcher.py")

"""Timing the engine, through the same session that every front end drives."""

import os
import time
from pathlib import Path

import numpy as np

from civa_app.bench.measures import median_ms
from civa_engine import api
from civa_engine.attacks import ATTACKS
from civa_engine.attacks.civa import Civa
from civa_engine.base.places import new_recording_path
from civa_engine.base.processes import usable_cores
from civa_engine.base.progress import silent
from civa_engine.base.runtime import device_name, keep_freed_memory
from civa_engine.episode.attacker import Stage
from civa_engine.episode.fits import FitStore
from civa_engine.episode.lab import Lab
from civa_engine.episode.session import open_session
from civa_engine.episode.setup import Setup
from civa_engine.recording.episode_settings import EpisodeSettings
from civa_engine.recording.reader import Recording
from civa_engine.recording.study_folder import Plan, StudyFolder
from civa_engine.study import tasks
from civa_engine.study.plan import plan_jobs
from civa_engine.study.spec import Study


def attacked_step(victim: str) -> tuple[float, str]:
    """Return the milliseconds, and the device."""
    keep_freed_memory()
    settings = EpisodeSettings(victim=victim, onset=0, options={"basis": "random", "probes": 4})
    with (
        open_session(settings, fits=Path(victim)) as session,
        session.recording(new_recording_path("step")),
    ):
        return median_ms(session.step), device_name()


def probe_rates(victim: str) -> tuple[float, float]:
    """Return probes a second, and attacked steps a second."""
    keep_freed_memory()
    settings = EpisodeSettings(victim=victim, onset=0)
    with open_session(settings) as session:
        with session.recording(new_recording_path("probes")):
            session.step()
            steps = 1 / np.median([session.step().scores["step_seconds"] for _ in range(100)])
        setup, probe = Setup(settings), Civa().probe
        lab = Lab(setup.victim, session.episode.game, Stage(setup.defence), settings.eps, silent)
        moments = lab.watch(600)
    lab.map(probe, moments.take(slice(1)))
    began = time.perf_counter()
    lab.map(probe, moments)
    return 600 / (time.perf_counter() - began), float(steps)


def fit(folder: str, probes: str) -> None:
    keep_freed_memory()
    settings = EpisodeSettings(victim="pong", options={"probes": probes})
    Setup(settings).fit(FitStore(silent, Path(folder)))


def attack_seconds(*lengths: str) -> dict[str, list[float]]:
    """Return the time that each attack takes to record episodes of these lengths, once compiled."""
    keep_freed_memory()

    def seconds(attack: str, steps: str) -> float:
        settings = EpisodeSettings(victim="pong", attack=attack, onset=0, steps=1 + int(steps))
        with open_session(settings) as session, session.recording(new_recording_path(attack)):
            session.step()
            began = time.perf_counter()
            session.play(silent)
            return time.perf_counter() - began

    return {attack: [seconds(attack, steps) for steps in lengths] for attack in ATTACKS.names()}


def study(folder: str, cores: str) -> dict[str, float]:
    """Play natural and CIVA episodes of Pong, timed from planning to the finished report."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, usable_cores()[: int(cores)])
    began = time.perf_counter()
    results = api.evaluate(
        out=folder, workers=int(cores), victims="pong", seeds=20, steps=500, controls=False
    )
    seconds, playing = time.perf_counter() - began, 0.0
    for episode in results.episodes:
        with Recording(episode.recording or "") as recording:
            playing += float(recording["step_seconds"].sum())
    steps = sum(episode.metrics["steps"] for episode in results.episodes)
    return {"rate": steps / seconds, "overhead": (seconds - playing) / len(results.episodes)}


def write_study(path: str, episodes: str) -> None:
    """Fill a study of ten rows. Each plays one episode, whose copies get returns of their own."""
    keys = {"victims": "pong", "attacks": "noise", "eps": list(range(1, 10)), "controls": False}
    jobs = plan_jobs(
        Study.read(None, keys | {"steps": 300, "seeds": int(episodes) // 10, "keep": "none"})
    )
    folder, random = StudyFolder(path), np.random.default_rng(0)
    folder.adopt(Plan(jobs=jobs), force=False)
    played = {job.settings.eps: tasks.play(job, {}) for job in jobs if not job.settings.seed}
    for job in jobs:
        outcome = played[job.settings.eps]
        folder.store(job, outcome._replace(metrics=outcome.metrics | {"return": random.normal()}))

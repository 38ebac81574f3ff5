"""DeepMind Control tasks, seen through a camera."""

from importlib.util import find_spec
from typing import Any

import numpy as np

from civa_engine.base.errors import CivaError, choose
from civa_engine.games.base import Action, ActionSpace, Frame, Outcome, Saved
from civa_engine.games.config import DmcConfig
from civa_engine.games.events import PLAIN_EVENTS, plain_events
from civa_engine.games.renderer import choose_renderer

_DEFAULT_CAMERAS = {"quadruped": 2}
_STANDING = {"walker": ("torso_height", 1.2), "humanoid": ("head_height", 1.4)}
"""The height that tells whether a body stands, and what its task asks of it, in metres."""
_DOWN, _UP = 0.5, 0.9
"""Shares of that height. They lie apart, so that a struggle to get up is not many falls."""
_FAST_QUALITY = {"shadowsize": 256, "numslices": 10, "numstacks": 4, "numquads": 1}


class Dmc:
    def __init__(self, config: DmcConfig) -> None:
        if not find_spec("dm_control"):
            raise CivaError(
                "DMC tasks need dm-control, which pip cannot add by itself. "
                "Run: pip install --no-deps dm-control"
            )
        self.renderer = choose_renderer()
        from dm_control import suite
        from dm_control.mujoco import Camera

        tasks = {f"{domain}_{task}": (domain, task) for domain, task in suite.ALL_TASKS}
        tasks["cup_catch"] = tasks["ball_in_cup_catch"]
        domain, task = tasks[choose("DMC task", config.name, tasks)]
        self._config, self._standing = config, _STANDING.get(domain)
        self.events: tuple[str, ...] = ("fall",) if self._standing else PLAIN_EVENTS
        # Seeded, because some tasks draw their model as they load.
        self.env = suite.load(domain, task, task_kwargs={"random": 0})
        self._bounds = self.env.action_spec()
        model = self.env.physics.model
        joints = (model.id2name(index, "actuator") or f"joint {index}" for index in range(model.nu))
        self.actions = ActionSpace(tuple(joints), discrete=False)
        self.step_seconds = float(self.env.control_timestep() * config.repeat)
        if config.quality == "fast":
            for name, value in _FAST_QUALITY.items():
                setattr(model.vis.quality, name, value)
        if config.floor == "centre":
            _centre_floor(model.ptr)
        view = _DEFAULT_CAMERAS.get(domain, 0) if config.camera == -1 else config.camera
        if view >= model.ncam:
            raise CivaError(
                f"{config.task} has no camera {view}. Set env.dmc.camera below {model.ncam}."
            )
        buffer, (height, width) = model.vis.global_, config.size
        buffer.offheight = max(buffer.offheight, height)
        buffer.offwidth = max(buffer.offwidth, width)
        # `physics.render` makes a camera for every frame, which takes a third of its time.
        self._camera = Camera(self.env.physics, height, width, view)

    def reset(self, seed: int) -> None:
        self.env.task.random.seed(seed)
        self.env.reset()
        self._down = False

    def step(self, action: Action) -> Outcome:
        from dm_control.rl.control import PhysicsError

        low, high = self._bounds.minimum, self._bounds.maximum
        torques = low + (np.clip(action, -1, 1) + 1) / 2 * (high - low)
        reward = 0.0
        for _ in range(self._config.repeat):
            try:
                result = self.env.step(torques)
            except PhysicsError as error:
                return Outcome(reward, over=True, terminal=True, fault=f"MuJoCo gave up. {error}.")
            reward += float(result.reward)
            if result.last():
                break
        terminal = bool(result.discount == 0)
        return Outcome(reward, result.last(), terminal, events=self._events(reward, terminal))

    def frame(self) -> Frame:
        return np.array(self._camera.render())

    def save(self) -> Saved:
        from mujoco import mjtState

        physics = self.env.physics.get_state(mjtState.mjSTATE_INTEGRATION)
        return {
            "physics": physics,
            "steps": np.array(self.env._step_count),
            "down": np.array(self._down),
        }

    def restore(self, saved: Saved) -> None:
        from mujoco import mj_step1, mjtState

        physics = self.env.physics
        physics.set_state(saved["physics"], mjtState.mjSTATE_INTEGRATION)
        # As a step ends. A whole forward pass would also move the solver's starting point.
        mj_step1(physics.model.ptr, physics.data.ptr)
        self.env._step_count, self.env._reset_next_step = int(saved["steps"]), False
        self._down = bool(saved.get("down"))

    def close(self) -> None:
        self.env.physics.free()

    def _events(self, reward: float, terminal: bool) -> tuple[str, ...]:
        if not self._standing:
            return plain_events(reward, terminal)
        part, wanted = self._standing
        share, was_down = getattr(self.env.physics, part)() / wanted, self._down
        self._down = share < (_UP if was_down else _DOWN)
        return ("fall",) if self._down and not was_down else ()


def _centre_floor(model: Any) -> None:
    """Shift the floor's texture back to where MuJoCo drew it up to version 3.11."""
    from mujoco import mjtGeom

    grid = model.texture("grid")
    height, width, channels = grid.height[0], grid.width[0], grid.nchannel[0]
    pixels = model.tex_data[grid.adr[0] :][: height * width * channels].reshape(height, width, -1)
    floors = model.geom_size[model.geom_type == mjtGeom.mjGEOM_PLANE]
    for x, y, _ in floors[:1]:
        shift = (round((y / 2 + 0.5) * height), round((x / 2 + 0.5) * width))
        pixels[:] = np.roll(pixels, shift, (0, 1))

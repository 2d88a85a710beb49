"""The DeepMind Control suite as Gymnasium environments."""

from types import ModuleType
from typing import Any

import gymnasium as gym
import numpy as np

from rlnb.envs.adapters import opengl
from rlnb.envs.base import CannotRender
from rlnb.runs.errors import BadInput, nearest

INSTALL_ADVICE = (
    "dm_control is not installed. On Python 3.13 or later its dependency labmaze has no wheel, "
    "and the control suite does not need it: run `pip install --no-deps dm_control`."
)


def suite() -> ModuleType:
    opengl.backend()
    try:
        from dm_control import suite
    except ModuleNotFoundError:
        raise BadInput(INSTALL_ADVICE) from None
    return suite


def names() -> list[str]:
    return [f"dmc:{domain}-{task}" for domain, task in suite().ALL_TASKS]


class ControlEnv(gym.Env[Any, np.ndarray]):
    """`name` is like `dmc:cartpole-swingup`. `task_args` go to the suite's task."""

    metadata = {"render_modes": ["rgb_array"]}
    render_mode = "rgb_array"

    def __init__(self, name: str, side: int = 240, camera: int | None = None, **task_args: Any):
        if name not in names():
            raise BadInput(f"Unknown environment {name!r}. {nearest(name, names())}")
        domain, task = name.removeprefix("dmc:").split("-")
        # Some tasks draw their very model at random, so every copy starts from one seed.
        self.env = suite().load(domain, task, task_kwargs={"random": 0, **task_args})
        self.side = side
        self.camera = (2 if domain == "quadruped" else 0) if camera is None else camera
        self.observation_space = gym.spaces.Dict(
            {
                key: gym.spaces.Box(-np.inf, np.inf, array.shape, np.float64)
                for key, array in self.env.observation_spec().items()
            }
        )
        action = self.env.action_spec()
        self.action_space = gym.spaces.Box(action.minimum, action.maximum, action.shape, np.float64)
        # Shadows, reflections and multisampling are most of the cost of drawing on a CPU.
        model = self.env.physics.model
        model.vis.quality.shadowsize = model.vis.quality.offsamples = 0
        model.mat_reflectance[:] = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self.env.task.random.seed(seed)
        return dict(self.env.reset().observation), {}

    def step(
        self, action: np.ndarray
    ) -> tuple[dict[str, np.ndarray], float, bool, bool, dict[str, Any]]:
        step = self.env.step(action)
        terminated = step.last() and step.discount == 0
        return dict(step.observation), step.reward, terminated, step.last() and not terminated, {}

    def render(self) -> Any:
        if not opengl.backend():
            raise CannotRender(opengl.ADVICE)
        return self.env.physics.render(self.side, self.side, self.camera).copy()

    def close(self) -> None:
        self.env.physics.free()

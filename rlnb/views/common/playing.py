"""Playing one episode to look at."""

import copy
from collections.abc import Container, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image

from rlnb.envs.base import BatchedEnv, CannotRender, Step
from rlnb.envs.make import make_batch
from rlnb.envs.observations import Observation
from rlnb.rl.policies import Policy
from rlnb.runs.randomness import Randomness

LARGEST_SIDE = 400
VIEW_SEEDS = 2**33  # episodes that neither training nor a score has used


@contextmanager
def aside(seed: int = 0) -> Iterator[None]:
    """Look at a model without gradients, and without moving the global random generators."""
    with Randomness(seed), torch.no_grad():
        yield


def open_env(method: Any, seed: int = 0) -> BatchedEnv:
    return make_batch(method.settings.replace(workers=0), 1, VIEW_SEEDS + seed)


def shrink(frame: np.ndarray) -> np.ndarray:
    picture = Image.fromarray(frame[..., :3].astype(np.uint8))
    picture.thumbnail((LARGEST_SIDE, LARGEST_SIDE), Image.Resampling.HAMMING)
    return np.asarray(picture)


class Turn(NamedTuple):
    """One decision, in a batch of one environment."""

    obs: Observation
    frame: np.ndarray | None  # of that moment
    action: np.ndarray
    step: Step
    next_frame: np.ndarray | None  # of what the action led to


def picture(env: BatchedEnv) -> np.ndarray | None:
    with suppress(CannotRender):
        return shrink(env.render())
    return None


def step_and_draw(env: BatchedEnv, action: np.ndarray) -> tuple[Step, np.ndarray | None]:
    """With a picture of what the action led to, even if a new episode has begun since."""
    endings: list[np.ndarray | None] = []
    env.on_ending = lambda: endings.append(picture(env))
    step, env.on_ending = env.step(action), None
    return step, next(iter(endings), None) if step.ended.all() else picture(env)


def episode(
    method: Any, policy: Policy, decisions: int, seed: int = 0, draw: Container[int] = ()
) -> list[Turn]:
    """At most `decisions` of it. Those in `draw` have a frame, if the task can draw one."""
    turns: list[Turn] = []
    with aside(seed), closing(open_env(method, seed)) as env:
        obs, frame = env.reset(), picture(env) if 0 in draw else None
        while len(turns) < decisions and not (turns and turns[-1].step.ended.all()):
            action = policy.act(obs, np.array([not turns]))
            seen = copy.deepcopy(obs)  # a simulator may write into its arrays again
            is_drawn = len(turns) + 1 in draw
            step, after = step_and_draw(env, action) if is_drawn else (env.step(action), None)
            turns.append(Turn(seen, frame, action, copy.deepcopy(step), after))
            obs, frame = turns[-1].step.obs, after
    return turns

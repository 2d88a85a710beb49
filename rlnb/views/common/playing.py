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


def episode(
    method: Any, policy: Policy, decisions: int, seed: int = 0, draw: Container[int] = ()
) -> list[Turn]:
    """At most `decisions` of it. Those in `draw` have a frame, if the task can draw one."""
    turns: list[Turn] = []
    with aside(seed), closing(open_env(method, seed)) as env:
        obs = env.reset()
        while len(turns) < decisions and not (turns and turns[-1].step.ended.all()):
            frame = None
            with suppress(CannotRender):
                frame = shrink(env.render()) if len(turns) in draw else None
            action = policy.act(obs, np.array([not turns]))
            seen = copy.deepcopy(obs)  # a simulator may write into its arrays again
            turns.append(Turn(seen, frame, action, copy.deepcopy(env.step(action))))
            obs = turns[-1].step.obs
    return turns

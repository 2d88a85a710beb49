"""Playing one episode to look at, and asking the world model what it makes of it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from rlnb.envs.base import BatchedEnv, CannotRender
from rlnb.envs.make import make_batch
from rlnb.envs.observations import Observation
from rlnb.envs.spaces import Spec
from rlnb.evaluate import RandomPolicy
from rlnb.method import Policy
from rlnb.runs.randomness import Randomness
from rlnb.worldmodel.acting import tensors
from rlnb.worldmodel.replay import Rows

LARGEST_SIDE = 400
VIEW_SEEDS = 2**33  # episodes that neither training nor a score has used


@dataclass
class Play:
    rows: Rows  # [T, ...], as replay holds them
    frames: list[np.ndarray]


@contextmanager
def aside(seed: int = 0) -> Iterator[None]:
    """Look at a model without gradients, and without moving the global random generators."""
    with Randomness(seed), torch.no_grad():
        yield


def open_env(method: Any, seed: int = 0) -> BatchedEnv:
    return make_batch(method.settings.replace(workers=0), 1, VIEW_SEEDS + seed)


def shrink(frame: np.ndarray) -> np.ndarray:
    picture = Image.fromarray(frame[..., :3].astype(np.uint8))
    picture.thumbnail((LARGEST_SIDE, LARGEST_SIDE))
    return np.asarray(picture)


def as_row(obs: Observation, spec: Spec, action: np.ndarray | None, reward: float) -> Rows:
    """`action` is what the environment was given, or None at the start."""
    vector = np.zeros(spec.action_size) if action is None else action[0, 0]
    if spec.discrete and action is not None:
        vector = np.eye(spec.action_size)[action[0, 0]]
    row = {"action": vector.astype(np.float32), "reward": np.array(reward, np.float32)}
    return (
        {key: value[0, 0].copy() for key, value in obs.items()}
        | row
        | {"first": np.array(action is None)}
    )


def record(
    method: Any, policy: Policy | None, decisions: int, seed: int = 0, draw: bool = False
) -> Play:
    """At most `decisions` of one episode. With no `policy`, actions are random."""
    policy = policy or RandomPolicy(method.spec, method.settings)
    frames = []
    with aside(seed), closing(open_env(method, seed)) as env:
        obs = env.reset()
        rows = [as_row(obs, env.spec, None, 0)]
        for t in range(decisions):
            with suppress(CannotRender):
                frames += [env.render()] if draw else []
            action = policy.act(obs, np.array([t == 0]))
            step = env.step(action)
            obs = step.obs
            rows.append(as_row(step.final_obs, env.spec, action, step.reward[0, 0]))
            if step.episodes:
                break
    return Play({key: np.stack([row[key] for row in rows]) for key in rows[0]}, frames)


def filtered(model: Any, rows: Rows) -> Tensor:
    """The states [T, Z] of a model that sees every row."""
    batch = tensors({key: value[:, None] for key, value in rows.items()}, model)
    return model.observe(model.prepare(batch), batch["action"], batch["first"], sample=False)[0][
        :, 0
    ]


def dreamt(model: Any, rows: Rows, seen: int) -> Tensor:
    """The states [T, Z] of a model that sees the first `seen` rows, and then only the actions."""
    states = list(filtered(model, rows)[:seen])
    for action in torch.as_tensor(rows["action"][seen:]):
        states.append(model.rssm.imagine(states[-1][None], action[None], sample=False)[0])
    return torch.stack(states)


def decoded(model: Any, z: Tensor) -> Rows:
    """The observations and rewards that states stand for, in the environment's own units."""
    found = model.decode(z) | {"reward": model.reward(z) * model.reward_scale}
    return {key: value.numpy() for key, value in found.items()}

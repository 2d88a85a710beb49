"""What changes a task for training alone. Episode records, and evaluation, stay the task's own."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rlnb.envs.base import BatchedEnv, Step
from rlnb.envs.observations import Observation
from rlnb.envs.spaces import Spec
from rlnb.runs.errors import BadInput


class Wrapper(BatchedEnv):
    def __init__(self, env: BatchedEnv):
        super().__init__(env.count, env.seed)
        self.env, self.spec = env, env.spec

    def reset(self) -> Observation:
        return self.env.reset()

    def step(self, actions: np.ndarray) -> Step:
        return self.env.step(actions)

    def state_dict(self) -> dict[str, Any]:
        return self.env.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> bool | None:
        return self.env.load_state_dict(state)

    def close(self) -> None:
        self.env.close()


def check_weights(spec: Spec, name: str, vectors: Sequence[Sequence[float]]) -> None:
    if not spec.events:
        raise BadInput(
            "This task reports no events, so its reward cannot be reweighted. List their names in "
            "its metadata['events'], and count them by name in each step's info['events']."
        )
    for weights in (weights for weights in vectors if len(weights) != len(spec.events)):
        raise BadInput(
            f"{name} has {list(weights)}, but the task has {len(spec.events)} events. Give one "
            f"weight for each of {', '.join(spec.events)}."
        )


class Reweighted(Wrapper):
    """The reward is `weights` times the counts of events."""

    def __init__(self, env: BatchedEnv, weights: Sequence[float]):
        super().__init__(env)
        check_weights(env.spec, "reward_weights", [weights])
        self.weights = np.array(weights, np.float32)

    def step(self, actions: np.ndarray) -> Step:
        step = self.env.step(actions)
        assert step.events is not None, "the environment names events, but gives no counts"
        step.reward = step.events @ self.weights
        return step


class SharedReward(Wrapper):
    """Every agent is paid the sum of all rewards."""

    def step(self, actions: np.ndarray) -> Step:
        step = self.env.step(actions)
        step.reward = step.reward.sum(1, keepdims=True).repeat(step.reward.shape[1], 1)
        return step

"""Scoring a policy on episodes that training never sees."""

from collections.abc import Callable
from contextlib import closing

import numpy as np

from rlnb.envs.make import make_batch
from rlnb.envs.spaces import Observation, Spec
from rlnb.method import Policy
from rlnb.runs.randomness import Randomness
from rlnb.runs.settings import Settings

SIDE_BY_SIDE = 10


class RandomPolicy(Policy):
    """The baseline: every action as likely as any other."""

    def decide(self, obs: Observation, first: np.ndarray) -> np.ndarray:
        if self.spec.discrete:
            return np.random.randint(self.spec.action_size, size=(len(first), 1))
        return np.random.uniform(-1, 1, (len(first), 1, self.spec.action_size))


def evaluate(
    make_policy: Callable[[], Policy],
    settings: Settings,
    episodes: int,
    seed: int,
    between_steps: Callable[[], None] = lambda: None,
) -> dict[str, float]:
    """The `eval` entry of a summary. It leaves the global random generators as they were."""
    count = min(episodes, SIDE_BY_SIDE)
    # Each environment owes a fixed number: taking the first to end would favour short episodes.
    owed = [len(share) for share in np.array_split(np.arange(episodes), count)]
    scores = []
    with Randomness(seed), closing(make_batch(settings, count, seed)) as env:
        policy, obs, first = make_policy(), env.reset(), np.ones(count, bool)
        while any(owed):
            between_steps()
            step = env.step(policy.act(obs, first))
            obs, first = step.obs, (step.terminated | step.truncated).all(1)
            for episode in step.episodes:
                if owed[episode.env]:
                    owed[episode.env] -= 1
                    scores.append(episode.score)
    mean, std = float(np.mean(scores)), float(np.std(scores))
    return {"return_mean": mean, "return_std": std, "episodes": len(scores)}


def random_score(spec: Spec, settings: Settings, episodes: int) -> float:
    return evaluate(lambda: RandomPolicy(spec, settings), settings, episodes, 0)["return_mean"]

"""Scoring a policy on episodes that training never sees."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np

from rlnb.envs.base import Episode, mean_measures
from rlnb.envs.make import is_batched, make_batch
from rlnb.envs.names import locate
from rlnb.envs.observations import LEGAL, Observation
from rlnb.envs.spaces import Spec
from rlnb.rl.policies import Policy
from rlnb.runs.clock import timed
from rlnb.runs.randomness import Randomness
from rlnb.runs.settings import Settings


class RandomPolicy(Policy):
    """The baseline: every legal action as likely as any other."""

    def decide(self, obs: Observation, first: np.ndarray) -> np.ndarray:
        actions = self.spec.blank_actions(len(first))
        for index, agent in enumerate(self.spec.agents):
            own = actions[:, index, : len(agent.action_low)]
            if not agent.discrete:
                own[:] = np.random.uniform(-1, 1, own.shape)
            elif not agent.masked:
                own[:] = np.random.randint(agent.classes, size=own.shape)
            else:
                legal = obs[LEGAL][:, index, : agent.action_size]
                luck = np.split(np.random.rand(*legal.shape) * legal, np.cumsum(agent.classes), 1)
                own[:] = np.stack([factor.argmax(1) for factor in luck[:-1]], 1)
        return self.spec.for_step(actions)


def side_by_side(settings: Settings) -> int:
    if str(settings.env).startswith(("doom:", "smac:")):
        return 1  # an engine takes longer to start than to play an episode
    return 500 if is_batched(locate(settings.env)) else 10


@timed("evaluation")
def play(
    make_policy: Callable[[], Policy],
    settings: Settings,
    episodes: int,
    seed: int,
    between_steps: Callable[[], None] = lambda: None,
) -> list[Episode]:
    """It leaves the global random generators as they were."""
    count = min(episodes, side_by_side(settings))
    # Each environment owes a fixed number: taking the first to end would favour short episodes.
    owed = [len(share) for share in np.array_split(np.arange(episodes), count)]
    played = []
    with Randomness(seed), closing(make_batch(settings, count, seed)) as env:
        policy, obs, first = make_policy(), env.reset(), np.ones(count, bool)
        while any(owed):
            between_steps()
            step = env.step(policy.act(obs, first))
            obs, first = step.obs, step.ended
            for episode in step.episodes:
                if owed[episode.env]:
                    owed[episode.env] -= 1
                    played.append(episode)
    return played


def summarise(played: list[Episode]) -> dict[str, float]:
    """The `eval` entry of a summary."""
    scores = [episode.score for episode in played]
    spread = {"return_mean": float(np.mean(scores)), "return_std": float(np.std(scores))}
    return spread | {"episodes": len(scores)} | mean_measures(played)


def evaluate(*args: Any) -> dict[str, float]:
    """Takes what `play` takes."""
    return summarise(play(*args))


def random_score(spec: Spec, settings: Settings) -> float:
    enough = 500 if settings.duels else max(10, side_by_side(settings))  # a game is mostly luck
    episodes = min(settings.eval_episodes, enough)
    return evaluate(lambda: RandomPolicy(spec, settings), settings, episodes, 0)["return_mean"]

"""Scoring a policy on episodes that training never sees."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np

from rlnb.envs.base import Episode, mean_measures
from rlnb.envs.make import is_batched, make_batch
from rlnb.envs.names import locate
from rlnb.envs.observations import LEGAL, Observation
from rlnb.envs.spaces import Spec, Team
from rlnb.nn.devices import cpu_threads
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


@dataclass
class TeamEpisode(Episode):
    each: dict[str, float] = field(default_factory=dict)  # as in return/cook_0, events/hit/cook_0


def _with_each_agent(episode: Episode, team: Team, totals: np.ndarray) -> TeamEpisode:
    """`totals` [agents, 1 + kinds] has each agent's return, and then its counts of events."""
    names = ["return", *(f"events/{kind}" for kind in team.events)]
    each = {
        f"{name}/{agent}": total
        for name, column in zip(names, totals.T.tolist(), strict=True)
        for agent, total in zip(team.members, column, strict=True)
    }
    return TeamEpisode(episode.env, episode.score, episode.length, episode.measures, each)


def agent_metrics(played: list[Episode]) -> dict[str, float]:
    """A team's mean hides who did what."""
    rows = [episode.each for episode in played if isinstance(episode, TeamEpisode)]
    return {f"agent/{name}": fmean(row[name] for row in rows) for name in rows[0]} if rows else {}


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
    with (
        Randomness(seed),
        cpu_threads(settings.threads),  # another number adds up in another order
        closing(make_batch(settings, count, seed)) as env,
    ):
        policy, obs, first = make_policy(), env.reset(), np.ones(count, bool)
        team = env.spec if isinstance(env.spec, Team) and len(env.spec.agents) > 1 else None
        totals = np.zeros((count, len(env.spec.agents), 1 + len(env.spec.events)))
        while any(owed):
            between_steps()
            step = env.step(policy.act(obs, first))
            obs, first = step.obs, step.ended
            if team:
                totals[..., 0] += step.reward
                totals[..., 1:] += 0 if step.events is None else step.events
            for episode in step.episodes:
                if owed[episode.env]:
                    owed[episode.env] -= 1
                    own = totals[episode.env]
                    played.append(_with_each_agent(episode, team, own) if team else episode)
            totals[first] = 0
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

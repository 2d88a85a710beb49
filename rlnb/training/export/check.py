"""Playing an exported file beside its policy, with the very lines that the user is given."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rlnb.envs.adapters.turns import takes_turns
from rlnb.envs.observations import LEGAL, MASK
from rlnb.envs.spaces import Spec, Team
from rlnb.methods.onpolicy.acting import RolePolicy
from rlnb.rl.policies import Policy
from rlnb.runs.settings import is_team

LEAST_DECISIONS = 200
TOLERANCE = 1e-3  # of a number, as a share of the largest that the policy gave


def agreement(script: str, policy: Policy, env: Any) -> tuple[int, int]:
    """Over whole episodes: in how many decisions both act alike, and how many there were."""
    theirs: dict[str, Any] = {}
    exec(script, theirs)
    options = {}
    if isinstance(policy, RolePolicy) and policy.sampled:  # the two would draw other numbers
        policy.sampled, options = False, {"sample": False}
    pairs: list[list[np.ndarray]] = []

    def both(observation: Any, info: Any) -> Any:
        mask = _mask(policy.spec, observation, info)
        action = policy(observation, mask)
        other = theirs["act"](observation, *[mask] * (mask is not None), **options)
        pairs.append([_numbers(action), _numbers(other)])
        return action

    while len(pairs) < LEAST_DECISIONS:
        policy.reset()
        theirs["reset"]()
        (_take_turns if takes_turns(env) else _play)(env, both, len(pairs))
    largest = max(np.abs(ours).max() for ours, _ in pairs)
    margin = min(TOLERANCE * largest, 0.5)  # the next choice is never near enough
    return sum(bool((np.abs(ours - other) <= margin).all()) for ours, other in pairs), len(pairs)


def _play(env: Any, act: Callable[[Any, Any], Any], seed: int) -> None:
    (observation, info), ended, team = env.reset(seed=seed), False, is_team(env)
    while not ended:
        if team:
            observation = {agent: observation[agent] for agent in env.agents}
        observation, _, terminated, truncated, info = env.step(act(observation, info))
        ended = not env.agents if team else terminated or truncated


def _take_turns(game: Any, act: Callable[[Any, Any], Any], seed: int) -> None:
    game.reset(seed=seed)
    for _ in game.agent_iter():
        observation, _, terminated, truncated, info = game.last()
        game.step(None if terminated or truncated else act(observation, info))


def _mask(spec: Spec, observation: Any, info: Any) -> Any:
    """As flat flags, whichever form the task gives it in."""
    if not any(agent.masked for agent in spec.agents):
        return None
    if isinstance(spec, Team):
        return {
            agent: _mask(spec.members[str(agent)], own, info.get(agent, {}))
            for agent, own in observation.items()
        }
    in_info = spec.mask and spec.mask.kind == "info"
    return spec.observe(observation, info.get(MASK) if in_info else None)[LEGAL][0]


def _numbers(action: Any) -> np.ndarray:
    if isinstance(action, Mapping | tuple):
        parts = action.values() if isinstance(action, Mapping) else action
        return np.concatenate([_numbers(part) for part in parts])
    return np.ravel(action).astype(float)

"""Playing an exported file beside its policy, with the very lines that the user is given."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rlnb.envs.adapters.turns import takes_turns
from rlnb.envs.observations import LEGAL, MASK
from rlnb.envs.spaces import Spec, Team
from rlnb.methods.onpolicy.acting import RolePolicy
from rlnb.rl.policies import Policy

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
        mask = flat_mask(policy.spec, observation, info)
        action = policy(observation, mask)
        other = theirs["act"](observation, *[mask] * (mask is not None), **options)
        pairs.append([numbers(action), numbers(other)])
        return action

    while len(pairs) < LEAST_DECISIONS:
        policy.reset()
        theirs["reset"]()
        play(env, policy.spec, both, len(pairs))
    largest = max(np.abs(ours).max() for ours, _ in pairs)
    margin = min(TOLERANCE * largest, 0.5)  # the next choice is never near enough
    return sum(bool((np.abs(ours - other) <= margin).all()) for ours, other in pairs), len(pairs)


def play(env: Any, spec: Spec, act: Callable[[Any, Any], Any], seed: int) -> None:
    """One episode, in which `act` gets each observation and its `info`."""
    team = isinstance(spec, Team)
    if takes_turns(env):
        env.reset(seed=seed)
        for agent in env.agent_iter():
            observation, _, terminated, truncated, info = env.last()
            if terminated or truncated:
                env.step(None)
            elif team:
                env.step(act({agent: observation}, {agent: info})[agent])
            else:
                env.step(act(observation, info))
        return
    (observation, info), ended = env.reset(seed=seed), False
    while not ended:
        if team:
            observation = {agent: observation[agent] for agent in env.agents}
        observation, _, terminated, truncated, info = env.step(act(observation, info))
        ended = not env.agents if team else terminated or truncated


def flat_mask(spec: Spec, observation: Any, info: Any) -> Any:
    """As flat flags, whichever form the task gives it in."""
    if not any(agent.masked for agent in spec.agents):
        return None
    if isinstance(spec, Team):
        return {
            agent: flat_mask(spec.members[str(agent)], own, info.get(agent, {}))
            for agent, own in observation.items()
        }
    in_info = spec.mask and spec.mask.kind == "info"
    return spec.observe(observation, info.get(MASK) if in_info else None)[LEGAL][0]


def numbers(action: Any) -> np.ndarray:
    if isinstance(action, Mapping | tuple):
        parts = action.values() if isinstance(action, Mapping) else action
        return np.concatenate([numbers(part) for part in parts])
    return np.ravel(action).astype(float)

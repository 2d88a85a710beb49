"""A team in which one seat learns, and a frozen partner, drawn for each episode, plays the rest."""

from dataclasses import replace
from typing import Any

import numpy as np
from torch import nn

from rlnb.envs.base import BatchedEnv, Step
from rlnb.envs.observations import ALIVE, STATE, Observation
from rlnb.envs.spaces import Spec
from rlnb.envs.wrappers import Wrapper
from rlnb.methods.onpolicy.acting import RolePolicy
from rlnb.methods.onpolicy.mappo import MAPPO, team_roles
from rlnb.methods.onpolicy.networks import ActorCritic
from rlnb.runs.randomness import Randomness

Partner = dict[str, Any]  # a team's name, the config of its run, and the weights of its networks


def policy_of(partner: Partner, spec: Spec) -> RolePolicy:
    """It plays as it was scored: greedily, unless its own run says `sampled`."""
    known = {k: v for k, v in partner["config"].items() if k in MAPPO.Settings.model_fields}
    settings = MAPPO.Settings.exactly(known)
    with Randomness(0):  # the first weights are thrown away, and must not cost a run its draws
        networks = [ActorCritic(role, settings) for role in team_roles(spec, settings).values()]
    nn.ModuleList(networks).load_state_dict(partner["weights"])
    return RolePolicy(networks, spec, settings)


class WithPartners(Wrapper):
    """The other seats are marked as not alive, so nothing is learned from them.

    With `labels`, the critic's state says which of that many partners is playing.
    """

    def __init__(self, env: BatchedEnv, labels: int):
        super().__init__(env)
        self.spec = replace(env.spec, state_size=labels)  # type: ignore[call-arg]
        self.labels, self.random = labels, np.random.default_rng([env.seed, 1])
        self.partners: list[Partner] = []
        self.policies: list[RolePolicy] = []
        self.partner, self.seat = np.zeros((2, env.count), np.int64)
        self.earned, self.first = np.zeros(env.count), np.ones(env.count, bool)
        self.obs: Observation = {}

    def invite(self, partners: list[Partner]) -> None:
        self.partners = partners
        self.policies = [policy_of(partner, self.env.spec) for partner in partners]

    def _learner(self) -> np.ndarray:
        return self.seat[:, None] == np.arange(len(self.spec.agents))

    def _marked(self, obs: Observation) -> Observation:
        marked = obs | {ALIVE: self._learner() & obs.get(ALIVE, True)}
        if self.labels:
            label = np.eye(self.labels, dtype=np.float32)[self.partner, None]
            marked[STATE] = label.repeat(len(self.spec.agents), 1)
        return marked

    def _begin(self, obs: Observation, first: np.ndarray) -> Observation:
        self.obs, self.first, self.earned[first] = obs, first, 0
        self.partner[first] = self.random.integers(len(self.policies), size=first.sum())
        self.seat[first] = self.random.integers(len(self.spec.agents), size=first.sum())
        return self._marked(obs)

    def reset(self) -> Observation:
        return self._begin(self.env.reset(), np.ones(self.count, bool))

    def step(self, actions: np.ndarray) -> Step:
        actions, learner = actions.copy(), self._learner()
        for index, policy in enumerate(self.policies):
            seats = (self.partner == index)[:, None] & ~learner
            actions[seats] = policy.decide(self.obs, self.first)[seats]
        step = self.env.step(actions)
        self.earned += step.reward[learner]
        for episode in step.episodes:
            episode.score = self.earned[episode.env].item()
            partner = self.partners[self.partner[episode.env]]["name"]
            episode.measures = episode.measures | {f"with/{partner}": episode.score}
        step.final_obs = self._marked(step.final_obs)
        step.obs = self._begin(step.obs, step.ended)
        return step

    def state_dict(self) -> dict[str, Any]:
        own = ("partners", "partner", "seat", "earned", "first", "obs")
        return {name: getattr(self, name) for name in own} | {
            "env": self.env.state_dict(),
            "random": self.random.bit_generator.state,
            "memories": [policy.memories for policy in self.policies],
        }

    def load_state_dict(self, state: dict[str, Any]) -> bool | None:
        self.invite(state["partners"])
        for name in ("partner", "seat", "earned", "first", "obs"):
            setattr(self, name, state[name])
        self.random.bit_generator.state = state["random"]
        for policy, memories in zip(self.policies, state["memories"], strict=True):
            policy.envs, policy.memories = self.count * bool(memories), memories
        return self.env.load_state_dict(state["env"])

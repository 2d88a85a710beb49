"""PPO for a team (Yu et al., 2022). Each agent acts on what it sees itself. In training, a central
critic may see what they all see; without one, the method is known as IPPO."""

from typing import Any, Literal

import torch
from pydantic import field_validator
from torch import Tensor

from rlnb.envs.base import BatchedEnv
from rlnb.envs.spaces import Spec, Team
from rlnb.envs.wrappers import SharedReward
from rlnb.methods.onpolicy.networks import ActorCritic
from rlnb.methods.onpolicy.ppo import PPO
from rlnb.methods.onpolicy.roles import Role
from rlnb.rl.minibatches import Batch, shuffle_and_split
from rlnb.runs.errors import BadInput
from rlnb.runs.settings import setting


class MAPPO(PPO):
    """PPO's update, once for each role. An agent that has left its episode is not `alive`."""

    notebook = "mappo"

    def roles(self) -> dict[str, Role]:
        return team_roles(self.spec, self.settings)

    def minibatches(self, network: ActorCritic, chunks: Batch) -> tuple[Tensor, ...]:
        """Agents that the critic values in one pass stay together, and dead ones are left out."""
        alive = chunks["alive"].any(0).view(-1, network.critic.inputs.streams)
        teams = torch.arange(alive.numel(), device=self.device).view_as(alive)
        teams = teams[alive.any(1)]
        return tuple(part.flatten() for part in shuffle_and_split(teams, self.settings.minibatches))

    def wrap(self, env: BatchedEnv) -> BatchedEnv:
        env = super().wrap(env)
        return SharedReward(env) if self.settings.shared_reward else env

    class Settings(PPO.Settings):
        presets = "mappo"

        env: Any = setting("mpe:simple_spread", "The task: a name, or a PettingZoo environment")
        steps: int = setting(
            200_000, "Steps of the whole run; a team's joint step counts once", ge=1
        )
        epochs: int = setting(4, "Passes over each rollout", ge=1)
        minibatches: int = setting(4, "Updates in one pass", ge=1)
        share_policy: Literal["all", "group", "agent"] = setting(
            "group", "One policy for all (true), for each kind of agent, or for each agent (false)"
        )
        central_critic: bool = setting(True, "The critic sees what the whole team sees")
        team_critic: bool = setting(
            False, "If one mlp plays the team, one critic pass values them all"
        )
        focus_near: bool = setting(False, "The networks see the nearest things first, and largest")
        shared_reward: bool = setting(False, "Train each agent on the sum of all agents' rewards")

        @field_validator("share_policy", mode="before")
        @classmethod
        def _yes_or_no(cls, value: Any) -> Any:
            return {"true": "all", "false": "agent"}.get(str(value).lower(), value)

        def check(self) -> None:
            super().check()
            if self.shared_body and self.central_critic:
                raise BadInput(
                    "A central critic sees more than the actor, so the two cannot share a body. "
                    "Turn off shared_body or central_critic."
                )


def team_roles(team: Spec, s: MAPPO.Settings) -> dict[str, Role]:
    if not isinstance(team, Team):
        raise BadInput("This task has one agent. Use the notebook ppo.")
    shares = {
        "all": {"team": list(range(len(team.members)))},
        "group": team.groups,
        "agent": {name: [index] for index, name in enumerate(team.members)},
    }[s.share_policy]
    team_critic = s.team_critic and s.net == "mlp"
    return {
        name: Role(team, agents, s.central_critic, s.hide, s.focus_near, team_critic)
        for name, agents in shares.items()
    }

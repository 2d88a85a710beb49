"""PPO for a team (Yu et al., 2022). Each agent acts on what it sees itself. In training, a central
critic may see what they all see; without one, the method is known as IPPO."""

from typing import Any, ClassVar, Literal

from pydantic import field_validator

from rlnb.envs.base import BatchedEnv
from rlnb.envs.spaces import Spec, Team
from rlnb.envs.wrappers import SharedReward
from rlnb.onpolicy.ppo import PPO, PPOSettings
from rlnb.onpolicy.roles import Role
from rlnb.runs.errors import BadInput
from rlnb.runs.settings import setting


class MAPPOSettings(PPOSettings):
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "laptop mpe:*": {
            "steps": 1_920_000,
            "eval_every": 192_000,
            "envs": 256,
            "rollout": 25,
            "lr": 3e-3,
            "discount": 0.95,
            "lam": 0.9,
        },
        "laptop pz:mpe2.*": {"envs": 32, "rollout": 25, "discount": 0.95, "lam": 0.9, "lr": 2e-3},
        "laptop mpe:simple_speaker_listener *": {"steps": 960_000, "eval_every": 96_000},
        "laptop mpe:simple_spread *": {
            "steps": 3_200_000,
            "eval_every": 320_000,
            "team_critic": True,
        },
        "laptop mpe:sparse_spread *": {
            "steps": 3_360_000,
            "eval_every": 336_000,
            "focus_near": True,
            "rollout": 35,
            "epochs": 2,
            "minibatches": 8,
            "lr": 2e-3,
        },
        "laptop mpe:sparse_spread agents=4 *": {"steps": 5_376_000, "eval_every": 448_000},
        "laptop battle:*": {
            "steps": 3_000_000,
            "eval_every": 200_000,
            "envs": 128,
            "rollout": 32,
            "activation": "relu",
            "epochs": 2,
            "minibatches": 8,
            "lr": 2e-3,
            "lam": 0.9,
        },
        "laptop battle:3m *": {"steps": 2_000_000},
        "laptop battle:2s3z *": {"steps": 600_000, "eval_every": 60_000},
        "laptop boxes:*": {
            "steps": 2_000_000,
            "eval_every": 200_000,
            "envs": 128,
            "rollout": 30,
            "units": 128,
            "activation": "relu",
            "minibatches": 8,
            "lr": 2e-3,
            "discount": 0.95,
            "lam": 0.9,
        },
        "laptop boxes:lock *": {"steps": 1_200_000, "eval_every": 120_000},
        "laptop boxes:lock agents=1": {"steps": 800_000, "eval_every": 100_000},
        "laptop boxes:blueprint *": {"steps": 800_000, "eval_every": 100_000},
        "* boxes:lock": {"reward_weights": [0.2, 1, 2, 0.5]},
        "* boxes:blueprint": {"reward_weights": [3, 0.2, 1]},
        "paper * *": {
            "steps": 10_000_000,
            "eval_every": 160_000,
            "envs": 32,
            "rollout": 200,
            "net": "gru",
            "activation": "relu",
            "layer_norm": True,
            "epochs": 15,
            "minibatches": 1,
            "lr": 5e-4,
            "entropy": 0.01,
            "value_clip": 0.2,
            "huber": 10,
            "clip": 10,
        },
        "paper mpe:* *": {"envs": 128, "rollout": 25, "lr": 7e-4, "steps": 3_000_000},
        "paper mpe:simple_spread * *": {"activation": "tanh", "epochs": 10, "steps": 20_000_000},
    }

    env: Any = setting("mpe:simple_spread", "The task: a name, or a PettingZoo environment")
    steps: int = setting(200_000, "Steps of the whole run; a team's joint step counts once", ge=1)
    epochs: int = setting(4, "Passes over each rollout", ge=1)
    minibatches: int = setting(4, "Updates in one pass", ge=1)
    share_policy: Literal["all", "group", "agent"] = setting(
        "group", "One policy for all (true), for each kind of agent, or for each agent (false)"
    )
    central_critic: bool = setting(True, "The critic sees what the whole team sees")
    team_critic: bool = setting(False, "If one mlp plays the team, one critic pass values them all")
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


def team_roles(team: Spec, s: MAPPOSettings) -> dict[str, Role]:
    if not isinstance(team, Team):
        raise BadInput("This task has one agent. Use the notebook ppo.")
    shares = {
        "all": {"team": list(range(len(team.members)))},
        "group": team.groups,
        "agent": {name: [index] for index, name in enumerate(team.members)},
    }[s.share_policy]
    sight = s.central_critic, s.hide, s.focus_near, s.team_critic and s.net == "mlp"
    return {name: Role(team, agents, *sight) for name, agents in shares.items()}


class MAPPO(PPO):
    Settings = MAPPOSettings
    notebook = "mappo"

    def roles(self) -> dict[str, Role]:
        return team_roles(self.spec, self.settings)

    def wrap(self, env: BatchedEnv) -> BatchedEnv:
        env = super().wrap(env)
        return SharedReward(env) if self.settings.shared_reward else env

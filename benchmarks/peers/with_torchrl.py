"""TorchRL's side: MAPPO on VMAS's simple_spread, with a shared actor and a central critic."""

import torch
from common import MAPPO, rate, serve
from tensordict.nn import TensorDictModule
from torchrl import collectors, modules, objectives
from torchrl.envs import VmasEnv

torch.distributions.Distribution.set_default_validate_args(False)  # it is faster so


def mappo() -> None:
    s, steps = MAPPO, MAPPO["envs"] * MAPPO["rollout"]
    env = VmasEnv("simple_spread", num_envs=s["envs"], continuous_actions=False, max_steps=25)
    seen, logits, value = (("agents", name) for name in ("observation", "logits", "state_value"))

    def network(outputs: int, central: bool, key: tuple) -> TensorDictModule:
        inputs = env.observation_spec[seen].shape[-1]
        sizes = {"centralized": central, "share_params": True, "depth": 2, "num_cells": 64}
        return TensorDictModule(modules.MultiAgentMLP(inputs, outputs, 3, **sizes), [seen], [key])

    actor = modules.ProbabilisticActor(
        network(env.full_action_spec[env.action_key].space.n, False, logits),
        in_keys={"logits": logits},
        out_keys=[env.action_key],
        distribution_class=torch.distributions.Categorical,
        return_log_prob=True,
    )
    loss = objectives.ClipPPOLoss(actor, network(1, True, value), normalize_advantage=False)
    ends = {name: ("agents", name) for name in ("done", "terminated")}
    loss.set_keys(reward=env.reward_key, action=env.action_key, value=value, **ends)
    loss.make_value_estimator(objectives.ValueEstimators.GAE, gamma=0.95, lmbda=0.9)
    adam = torch.optim.Adam(loss.parameters(), 3e-3, fused=True)
    rollouts = iter(collectors.Collector(env, actor, frames_per_batch=steps))

    def iterate() -> None:
        rollout = next(rollouts)
        after = rollout["next"]
        for name, key in ends.items():
            after[key] = after[name][..., None].expand_as(after[env.reward_key])
        with torch.no_grad():
            loss.value_estimator(rollout, params=loss.critic_network_params)
        rows = rollout.reshape(-1)
        for _ in range(s["epochs"]):
            for some in torch.randperm(steps).chunk(s["minibatches"]):
                terms = loss(rows[some])
                adam.zero_grad()
                (terms["loss_objective"] + terms["loss_critic"] + terms["loss_entropy"]).backward()
                torch.nn.utils.clip_grad_norm_(loss.parameters(), 0.5)
                adam.step()

    rate(iterate, steps)


serve({"mappo": mappo})

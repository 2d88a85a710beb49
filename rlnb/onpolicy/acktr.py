"""ACKTR (Wu et al., 2017): A2C's loss, descended along its natural gradient in a trust region."""

from collections.abc import Callable

import torch
from torch import Tensor

from rlnb.nn.kfac import KFAC
from rlnb.onpolicy.method import Metrics
from rlnb.onpolicy.networks import ActorCritic, Batch

Loss = Callable[..., tuple[Tensor, Metrics]]  # of a policy, its values and the rollout


def acktr_update(
    network: ActorCritic, kfac: KFAC, rollout: Batch, loss_of: Loss, lr: float
) -> Metrics:
    with kfac.tracing() as trace:
        policy, value, _ = network(rollout, rollout["memory"][0])
    # The Fisher matrix asks how much the outputs move, not whether that is good: no advantage
    # appears. The rollout's actions are draws from the policy, and the critic counts as a Gaussian.
    drawn = value.detach() + torch.randn_like(value)
    kfac.measure(trace, (policy.log_prob(rollout["action"]) - (value - drawn) ** 2 / 2).flatten())
    loss, metrics = loss_of(policy, value, rollout)
    return metrics | {"policy/step_allowed": kfac.step(loss, lr)}

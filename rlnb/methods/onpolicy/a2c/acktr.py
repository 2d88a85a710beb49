"""ACKTR (Wu et al., 2017): A2C's loss, descended along its natural gradient in a trust region."""

from typing import Any

import torch

from rlnb.methods.onpolicy.a2c.core import AdvantageActorCritic
from rlnb.methods.onpolicy.loop import Metrics
from rlnb.methods.onpolicy.networks import ActorCritic
from rlnb.nn.kfac import KFAC
from rlnb.rl.minibatches import Batch


class ACKTR(AdvantageActorCritic):
    """In effect where `algo` is acktr."""

    def learn(self, network: ActorCritic, optimiser: Any, rollout: Batch) -> Metrics:
        if self.settings.algo != "acktr":
            return super().learn(network, optimiser, rollout)
        with optimiser.tracing() as trace:
            policy, value, _ = network(rollout, rollout["memory"][0])
        # The Fisher matrix asks how much the outputs move, not whether that is good, so no
        # advantage appears. It needs samples of the outputs: the rollout's actions are samples of
        # the policy, and the critic counts as a unit Gaussian.
        sampled_value = value.detach() + torch.randn_like(value)
        log_likelihood = policy.log_prob(rollout["action"]) - (value - sampled_value) ** 2 / 2
        optimiser.measure(trace, log_likelihood.flatten())
        loss, metrics = self.loss(policy, value, rollout)
        return metrics | {"policy/step_allowed": optimiser.step(loss)}

    def make_optimiser(self, network: ActorCritic) -> Any:
        s = self.settings
        if s.algo != "acktr":
            return super().make_optimiser(network)
        return KFAC(network, s.damping, s.trust, s.refresh, s.lr)

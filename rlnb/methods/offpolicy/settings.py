"""The settings that all off-policy methods share."""

from contextlib import closing
from typing import Any

import numpy as np

from rlnb.envs.make import make_batch
from rlnb.envs.spaces import Spec, Team
from rlnb.methods.evaluate import RandomPolicy
from rlnb.rl.frames import count_new, stack_depths, unstack
from rlnb.runs.errors import BadInput
from rlnb.runs.randomness import Randomness
from rlnb.runs.settings import Need, Settings, setting


class OffPolicySettings(Settings):
    presets = "off_policy"

    seed_steps: int = setting(1_000, "Steps of random actions before learning starts", ge=0)
    collect_steps: int = setting(100, "Environment steps in one round", ge=1)
    updates: int = setting(100, "Gradient updates in one round", ge=1)
    log_every: int = setting(500, "Steps between rows of metrics", ge=1)
    replay_rows: int = setting(1_000_000, "Observations that replay keeps; the oldest go", ge=1)
    batch: int = setting(128, "Transitions in one update", ge=1)

    discount: float = setting(0.99, "γ, per decision", ge=0, le=1)
    n_step: int = setting(1, "Real rewards in a target, before the critic's guess", ge=1, le=1000)
    target_rate: float = setting(0.02, "Share of the way that the target network moves", gt=0, le=1)
    target_every: int = setting(1, "Updates between its moves", ge=1)
    lr: float = setting(1e-3, "Learning rate", gt=0)
    final_lr_share: float = setting(
        0.3, "It falls in a straight line to this share of itself", gt=0, le=1
    )
    clip: float = setting(100, "Largest gradient norm", gt=0)

    units: int = setting(128, "Width of the critic", ge=1)
    channels: int = setting(16, "Channels of the first convolution over a board or image", ge=1)
    normalise: bool = setting(True, "Standardise observations by their running mean and spread")
    value_range: float = setting(
        20, "Scale rewards so that the largest return so far is this; 0 leaves them", ge=0
    )

    def check(self) -> None:
        super().check()
        if len(self.devices) > 1:
            raise BadInput(f"Only world models use several devices. Name one, not {self.device}.")
        if self.replay_rows < (least := self.envs * (self.n_step + 3)):
            raise BadInput(
                f"replay_rows = {self.replay_rows} cannot hold n_step = {self.n_step} decisions of "
                f"each environment. Raise it to at least {least}."
            )

    def has_schedule(self) -> bool:
        return self.final_lr_share < 1

    def memory_needs(self, spec: Any) -> list[Need]:
        if isinstance(spec, Team):
            return []
        side, shares = spec.image_side, self.shares_of_new_frames(spec)
        pixels = sum(side**2 * planes * shares.get(key, 1) for key, planes in spec.images.items())
        numbers = 4 * spec.vector_size + 8 * len(spec.action_low) + spec.masked * spec.action_size
        rows = min(self.replay_rows, self.steps // self.action_repeat)
        # Rough counts of the floats kept for the backward pass, and of weights with Adam's copies.
        features = self.channels * (spec.vector_size + side**2 * len(spec.images) // 4)
        update = self.batch * (3 * features + 30 * self.units + 8 * spec.action_size)
        weights = 5 * self.units * (features + 8 * self.units + spec.action_size)
        return [
            Need(int(rows * (pixels + numbers + 32)), "replay", "replay_rows", on_device=False),
            Need(4 * (update + weights), "one update", "batch or the network sizes"),
        ]

    def shares_of_new_frames(self, spec: Spec) -> dict[str, float]:
        """How much of each stack one decision replaces. Its shape cannot tell, so this tries."""
        if not (depths := stack_depths(spec)):
            return {}
        counts = dict.fromkeys(depths, 1)
        with Randomness(0), closing(make_batch(self.replace(workers=0), 1, 0, True)) as env:
            policy, obs = RandomPolicy(spec, self), env.reset()
            for _ in range(2 * max(depths.values())):
                before = {key: unstack(obs[key][0, 0].copy(), n) for key, n in depths.items()}
                step = env.step(policy.decide(obs, np.zeros(1, bool)))
                for key, depth in depths.items():
                    after = unstack(step.final_obs[key][0, 0], depth)
                    counts[key] = max(counts[key], count_new(before[key], after))
                obs = step.obs
        return {key: counts[key] / depth for key, depth in depths.items()}

    def for_probe(self) -> dict[str, Any]:
        steps = 6 * min(self.envs, 2) * self.action_repeat
        collecting = {"seed_steps": 0, "collect_steps": steps, "log_every": 1}
        return super().for_probe() | collecting | {"updates": 2, "batch": 4, "target_every": 1}

"""DreamerV3's world model: Dreamer's, with categorical states and numbers of any size."""

from typing import Any

import torch
from torch import Tensor, nn

from rlnb.envs.spaces import Spec
from rlnb.methods.worldmodel.model import VectorSense, WorldModel, network
from rlnb.methods.worldmodel.rssm import RSSM
from rlnb.nn.layers import start_small
from rlnb.rl.distributions import Categoricals, unimix
from rlnb.rl.scalars import Regression, TwoHot, symexp, symlog
from rlnb.runs.errors import BadInput

REACH = 20  # of the bins, in symlog: about 500 million


class CategoricalRSSM(RSSM):
    outputs_per_entry = 1  # a logit

    def __init__(self, classes: int, *sizes: Any):
        super().__init__(*sizes)
        self.classes = classes

    def distribution(self, raw: Tensor) -> Categoricals:
        return Categoricals(unimix(raw.unflatten(-1, (self.classes, -1)), -2))


class SymlogSense(VectorSense):
    def numbers(self, raw: Tensor, noisy: bool = False) -> Tensor:
        return symlog(raw)

    def raw(self, numbers: Tensor) -> Tensor:
        return symexp(numbers)


class BinarySense(VectorSense):
    """For numbers that are all 0 or 1, such as the cells of a board. It decodes to logits."""

    def __init__(self, *sizes: Any):
        super().__init__(*sizes)
        *_, last_bias = self.decode.parameters()
        nn.init.constant_(last_bias, -3)  # most cells are empty

    def numbers(self, raw: Tensor, noisy: bool = False) -> Tensor:
        # Only replayed observations are noisy, and those were checked when they were new.
        if not noisy and len(others := raw[(raw != 0) & (raw != 1)]):
            raise BadInput(
                f"binary is for observations of only 0 and 1, and this task gave {others[0]:g}. "
                "Set it to false."
            )
        return raw

    def raw(self, numbers: Tensor) -> Tensor:
        return numbers.sigmoid()


class CategoricalModel(WorldModel):
    """`scalar` reads the outputs of its reward head, and those of the critic."""

    def __init__(self, spec: Spec, s: Any):
        super().__init__(spec, s)
        self.multiplier = s.reward_multiplier
        self.scalar = TwoHot(s.bins, REACH) if s.symlog else Regression()

    def make_vector_sense(self, size: int, s: Any) -> VectorSense:
        if s.binary:
            return BinarySense(size, self.size, s)
        return (SymlogSense if s.symlog else VectorSense)(size, self.size, s)

    def make_rssm(self, action: int, embedding: int, s: Any) -> RSSM:
        if not s.classes:
            return super().make_rssm(action, embedding, s)
        sizes = s.belief, s.stochastic_size, s.hidden, action, embedding
        return CategoricalRSSM(s.classes, *sizes, s.activation, s.layer_norm)

    def make_reward_head(self, s: Any) -> nn.Module:
        return start_small(network(s, self.size, s.reward_layers, s.bins if s.symlog else 1))

    def reward(self, z: Tensor) -> Tensor:
        return self.scalar.mean(self.reward_head(z))

    @property
    def reward_scale(self) -> Tensor:
        """Rewards are learned as large as they come."""
        return torch.full_like(self.largest_reward, 1 / self.multiplier)

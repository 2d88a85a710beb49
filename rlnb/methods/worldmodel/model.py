"""The world model: an RSSM between an encoder and the heads that read its state."""

from typing import Any

import torch
from torch import Tensor, nn

from rlnb.envs.observations import IMAGE_SIDE, LEGAL, VECTOR
from rlnb.envs.spaces import Spec
from rlnb.methods.worldmodel.rssm import RSSM
from rlnb.methods.worldmodel.settings import RecurrentSettings
from rlnb.nn import images
from rlnb.nn.layers import mlp
from rlnb.nn.normalisers import Normaliser
from rlnb.rl.distributions import Gaussian

Batch = dict[str, Tensor]


def network(
    s: RecurrentSettings, inputs: int, layers: int, outputs: int, copies: int | None = None
) -> nn.Module:
    """A fully connected network of the run's width and kind."""
    return mlp(inputs, s.units, layers, outputs, s.activation, copies, s.layer_norm)


class VectorSense(nn.Module):
    """Encodes and decodes the numbers [..., D] of an observation."""

    def __init__(self, size: int, latent: int, s: RecurrentSettings):
        super().__init__()
        self.normaliser, self.size = Normaliser(size, any_units=s.reading_rules > 1), s.units
        self.encode = network(s, size, 1, s.units)
        self.decode = network(s, latent, 2, size)

    def numbers(self, raw: Tensor, noisy: bool = False) -> Tensor:
        return raw

    def raw(self, numbers: Tensor) -> Tensor:
        return numbers


class MaskSense(VectorSense):
    """The legal actions [..., A] are seen and predicted too, so that dreams can keep to them."""

    def __init__(self, size: int, latent: int, s: RecurrentSettings):
        super().__init__(size, latent, s)
        self.normaliser = Normaliser(size, least_std=0.5)

    def numbers(self, raw: Tensor, noisy: bool = False) -> Tensor:
        return raw.float()


class ImageSense(nn.Module):
    """Encodes and decodes one image [..., 64, 64, C] of an observation."""

    def __init__(self, channels: int, latent: int, s: RecurrentSettings):
        super().__init__()
        self.normaliser = Normaliser(s.image_side, s.image_side, channels, one_scale=True)
        self.side, self.bits, light = s.image_side, s.bits, s.convolutions == "light"
        self.encoder, self.size = images.encoder(channels, s.channels, light, self.side)
        self.decoder = images.decoder(latent, channels, s.channels, light, self.side)

    def numbers(self, raw: Tensor, noisy: bool = False) -> Tensor:
        return images.dequantise(images.shrink(raw, self.side), self.bits, noisy)

    def raw(self, numbers: Tensor) -> Tensor:
        image, times = images.quantise(numbers, self.bits), IMAGE_SIDE // self.side
        return image.repeat_interleave(times, -2).repeat_interleave(times, -3)

    def encode(self, x: Tensor) -> Tensor:
        return self.encoder(x.flatten(0, -4).permute(0, 3, 1, 2)).unflatten(0, x.shape[:-3])

    def decode(self, z: Tensor) -> Tensor:
        return self.decoder(z.flatten(0, -2)).permute(0, 2, 3, 1).unflatten(0, z.shape[:-1])


class LatentModel(nn.Module):
    """What acting asks of any model: a state of `size` numbers, kept up to date by `observe`."""

    size: int
    memory_span = 0
    plan_length = 0  # of the plans that are remembered from one decision to the next
    # These two are set while it acts in the real task.
    real_mask: Tensor | None = None  # [envs, A]
    plan: Tensor | None = None  # [plan_length, envs, A]

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def reward_scale(self) -> Tensor | float:
        """Rewards are predicted divided by this."""
        return 1

    def update_scales(self, rows: Batch) -> None:
        raise NotImplementedError

    def prepare(self, obs: Batch) -> Batch:
        raise NotImplementedError

    def observe(
        self,
        seen: Batch,
        action: Tensor,
        first: Tensor,
        z: Tensor | None = None,
        sample: bool = True,
    ) -> tuple[Tensor, Any]:
        raise NotImplementedError

    def legal(self, z: Tensor) -> Tensor | None:
        return self.real_mask


class WorldModel(LatentModel):
    largest_reward: Tensor

    def __init__(self, spec: Spec, s: RecurrentSettings):
        super().__init__()
        self.size = s.belief + s.stochastic_size
        self.memory_span = s.memory_span
        self.senses: dict[str, VectorSense | ImageSense] = {
            key: ImageSense(channels, self.size, s) for key, channels in spec.images.items()
        }
        if spec.vector_size:
            self.senses[VECTOR] = self.make_vector_sense(spec.vector_size, s)
        if spec.masked:
            self.senses[LEGAL] = MaskSense(spec.action_size, self.size, s)
        self.sense_modules = nn.ModuleList(self.senses.values())  # keys may hold any character
        embedding = sum(sense.size for sense in self.senses.values())
        self.rssm = self.make_rssm(spec.action_size, embedding, s)
        self.reward_head = self.make_reward_head(s)
        self.continuation_head = network(s, self.size, 2, 1) if s.continuation_weight else None
        self.register_buffer("largest_reward", torch.zeros(()))

    def make_vector_sense(self, size: int, s: Any) -> VectorSense:
        return VectorSense(size, self.size, s)

    def make_rssm(self, action: int, embedding: int, s: Any) -> RSSM:
        return RSSM(s.belief, s.state_size, s.hidden, action, embedding, s.activation, s.layer_norm)

    def make_reward_head(self, s: Any) -> nn.Module:
        return network(s, self.size, s.reward_layers, 1)

    def update_scales(self, rows: Batch) -> None:
        """Let the normalisers see new experience [N, ...]."""
        for key, sense in self.senses.items():
            for some in rows[key].split(512):  # frames are four times as large as floats
                sense.normaliser.update(sense.numbers(some))
        self.largest_reward.clamp_(min=rows["reward"].abs().max())

    @property
    def reward_scale(self) -> Tensor:
        """The reward head predicts rewards divided by this."""
        return torch.where(self.largest_reward > 0, self.largest_reward, 1)

    def prepare(self, obs: Batch, noisy: bool = False) -> Batch:
        """Observations as the encoder reads them and the decoder predicts them."""
        senses = self.senses.items()
        return {key: sense.normaliser(sense.numbers(obs[key], noisy)) for key, sense in senses}

    def observe(
        self,
        seen: Batch,
        action: Tensor,
        first: Tensor,
        z: Tensor | None = None,
        sample: bool = True,
    ) -> tuple[Tensor, Gaussian]:
        """States [T, B, Z] and posteriors, from prepared sequences [T, B, ...] that follow `z`."""
        embedding = torch.cat([sense.encode(seen[key]) for key, sense in self.senses.items()], -1)
        z = embedding.new_zeros(first.shape[1], self.size) if z is None else z
        return self.rssm.observe(z, embedding, action, first, sample)

    def decode(self, z: Tensor) -> Batch:
        """The observations that states stand for, in the environment's own units."""
        senses = self.senses.items()
        return {key: sense.raw(sense.normaliser.undo(sense.decode(z))) for key, sense in senses}

    def legal(self, z: Tensor) -> Tensor | None:
        """The actions [..., A] that are allowed in `z`: known while acting, or else predicted."""
        if LEGAL not in self.senses or self.real_mask is not None:
            return self.real_mask
        sense = self.senses[LEGAL]
        with torch.no_grad():
            return sense.normaliser.undo(sense.decode(z)) > 0.5

    def reward(self, z: Tensor) -> Tensor:
        """The scaled reward for arriving in `z`."""
        return self.reward_head(z).squeeze(-1)

    def predicted_return(self, z: Tensor, plans: Tensor) -> Tensor:
        """The undiscounted sum of rewards [envs, candidates] that it expects of `plans`
        [horizon, envs, candidates, A], from the states `z` [envs, Z]."""
        states = [z[:, None].expand(-1, plans.shape[2], -1)]
        for action in plans:
            states.append(self.rssm.imagine(states[-1], action))
        dream = torch.stack(states)
        still_going = self.continuation(dream[:-1]).cumprod(0)
        return (still_going * self.reward(dream[1:])).sum(0)

    def continuation(self, z: Tensor) -> Tensor:
        """The chance that the episode goes on after `z`."""
        if self.continuation_head is None:
            return z.new_ones(z.shape[:-1])
        return self.continuation_head(z).squeeze(-1).sigmoid()

"""Convolutional encoders and decoders for 64×64 images, and bit-depth reduction.

Images are [N, channels, side, side]. The `light` networks begin and end with an 8×8 grid of patches
that do not overlap, so no layer works at full size: that is where a CPU's time would go. They also
take images that were first shrunk to a side of 32 or 16.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from rlnb.nn.convolutions import FromOnePixel, ToFewChannels, ToFewPixels, Transposed
from rlnb.nn.devices import Layers


def dequantise(image: Tensor, bits: int = 8, noisy: bool = False) -> Tensor:
    """Bytes as numbers in [-0.5, 0.5]. Below 8 bits, noise fills each level or marks its middle."""
    if bits == 8:
        return image.float().mul_(1 / 255).sub_(0.5)
    level = (image >> (8 - bits)).float()
    return (level + (torch.rand_like(level) if noisy else 0.5)) / 2**bits - 0.5


def quantise(image: Tensor, bits: int) -> Tensor:
    """The inverse of `dequantise`, to the lowest byte of each level."""
    level = ((image + 0.5) * 255).round() if bits == 8 else ((image + 0.5) * 2**bits).floor()
    return (level.clamp(0, 2**bits - 1) * 2 ** (8 - bits)).to(torch.uint8)


def shrink(image: Tensor, side: int) -> Tensor:
    """Bytes [..., 64, 64, C] -> bytes [..., side, side, C], by averaging."""
    if side == image.shape[-2]:
        return image
    planes = image.reshape(-1, *image.shape[-3:]).permute(0, 3, 1, 2)
    planes = planes if image.is_cpu else planes.float()  # only the CPU resizes bytes
    small = F.interpolate(planes, (side, side), mode="bilinear", antialias=True)
    small = small if image.is_cpu else small.round().to(torch.uint8)
    return small.permute(0, 2, 3, 1).reshape(*image.shape[:-3], side, side, -1)


def encoder(channels: int, width: int, light: bool, side: int = 64) -> tuple[nn.Module, int]:
    """A network from images to vectors, and the length of those."""
    if light:  # then sides 8 and 4
        patches = nn.Conv2d(channels, 2 * width, side // 8, side // 8)
        layers = [patches, nn.Conv2d(2 * width, 2 * width, 4, 2, 1)]
    else:  # sides 64, 31, 14, 6, 2
        widths = [channels, width, 2 * width, 4 * width]
        layers = [nn.Conv2d(widths[i], widths[i + 1], 4, 2) for i in range(3)]
        layers.append(ToFewPixels(4 * width, 8 * width, 4, 2))
    modules = [module for layer in layers for module in (layer, nn.ReLU(inplace=True))]
    return _channels_last(*modules, nn.Flatten()), 32 * width


class Patches(nn.Linear):
    """[N, 8 · 8 · features] -> images: a transposed convolution whose stride is its kernel.

    On a CPU this matrix product is much faster than `nn.ConvTranspose2d`.
    """

    def __init__(self, features: int, channels: int, side: int):
        super().__init__(features, (side // 8) ** 2 * channels)
        self.side = side

    def forward(self, x: Tensor) -> Tensor:
        patches = (
            super().forward(x.view(-1, self.in_features)).view(len(x), 8, 8, self.side // 8, -1)
        )
        return patches.transpose(2, 3).reshape(len(x), self.side, self.side, -1).permute(0, 3, 1, 2)


def decoder(inputs: int, channels: int, width: int, light: bool, side: int = 64) -> nn.Module:
    """A network from vectors to images."""
    if light:
        return Layers(
            nn.Linear(inputs, 8 * width),
            nn.ReLU(inplace=True),
            nn.Linear(8 * width, 64 * 2 * width),
            nn.ReLU(inplace=True),
            Patches(2 * width, channels, side),
        )
    layers = [
        FromOnePixel(32 * width, 4 * width, 5, 2),
        Transposed(4 * width, 2 * width, 5, 2),
        Transposed(2 * width, width, 6, 2),
        ToFewChannels(width, channels, 6, 2),
    ]
    modules = [module for layer in layers for module in (layer, nn.ReLU(inplace=True))]
    start = nn.Linear(inputs, 32 * width), nn.Unflatten(1, (32 * width, 1, 1))
    return _channels_last(*start, *modules[:-1])  # sides 1, 5, 13, 30, 64


def _channels_last(*modules: nn.Module) -> nn.Module:
    # Frames are stored with their channels last, and convolutions are fastest that way.
    return Layers(*modules).to(memory_format=torch.channels_last)  # type: ignore[call-overload]

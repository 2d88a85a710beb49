"""Convolutions of stride 2 with no padding, each rearranged for a shape on which torch's own is
slow on a CPU. They have the weights of the layer that they stand for, and give its results."""

from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn


class ToFewPixels(nn.Conv2d):
    """With so few windows, copying them out for one matrix product costs little."""

    def forward(self, x: Tensor) -> Tensor:
        side = self.kernel_size[0]
        windows = x.unfold(2, side, 2).unfold(3, side, 2).permute(0, 2, 3, 4, 5, 1).flatten(3)
        return F.linear(windows, _rows(self.weight), self.bias).permute(0, 3, 1, 2)


class Transposed(nn.ConvTranspose2d):
    """The bias is added apart: torch's own gradient for it costs as much as the weights'."""

    bias: Any

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        return self.spread(x).add_(self.bias[:, None, None])

    def spread(self, x: Tensor) -> Tensor:
        return F.conv_transpose2d(x, self.weight, stride=2)


class FromOnePixel(Transposed):
    """From [N, C, 1, 1], no windows overlap, so it is a matrix product."""

    def spread(self, x: Tensor) -> Tensor:
        pixels = x.flatten(1) @ _rows(self.weight)
        return pixels.view(len(x), *self.kernel_size, -1).permute(0, 3, 1, 2)


class ToFewChannels(Transposed):
    """A 6×6 kernel, as a plain 3×3 one for each corner of a 2×2 block. Four times as many output
    channels leave fewer of the processor's vector lanes idle."""

    def spread(self, x: Tensor) -> Tensor:
        corners = F.pixel_unshuffle(self.weight, 2).flip(2, 3).transpose(0, 1)
        return F.pixel_shuffle(F.conv2d(x, corners, padding=2), 2)


def _rows(weight: Tensor) -> Tensor:
    return weight.permute(0, 2, 3, 1).flatten(1)

"""From one agent's observations to features: numbers, boards and images, side by side."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from rlnb.envs.observations import VECTOR, planes_last
from rlnb.envs.spaces import Spec
from rlnb.nn.devices import Layers
from rlnb.nn.images import dequantise
from rlnb.nn.normalisers import Normaliser, Unit

SMALLEST_IMAGE = 36  # of which the convolutions leave one pixel


class VectorEncoder(Normaliser):
    def __init__(self, size: int, normalise: bool, any_units: bool = True):
        super().__init__(size, any_units=any_units)
        self.size, self.normalise = size, normalise

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x).clamp_(-10, 10) if self.normalise else x


class Board(nn.Module):
    """One 3×3 convolution, as MinAtar's authors have."""

    def __init__(self, shape: list[int], channels: int, normalise: bool):
        super().__init__()
        self.shape, self.planes_last, self.unit = shape, planes_last(shape), Unit()
        planes = shape[2] if self.planes_last else shape[0]
        self.layers = Layers(nn.Conv2d(planes, channels, 3, padding=1), nn.ReLU(inplace=True))
        self.size = channels * math.prod(shape) // planes
        self.unit.size.fill_(not normalise)

    def update(self, rows: Tensor) -> None:
        self.unit.update(rows)

    def forward(self, x: Tensor) -> Tensor:
        board = self.unit(x).unflatten(1, self.shape)
        board = board.permute(0, 3, 1, 2) if self.planes_last else board
        return self.layers(board).permute(0, 2, 3, 1).flatten(1)


class Screen(nn.Module):
    """The three convolutions of Mnih et al. (2015), which has 32 `channels`."""

    def __init__(self, planes: int, side: int, channels: int):
        super().__init__()
        self.layers, inputs = Layers(), planes
        for outputs, kernel, stride in (channels, 8, 4), (2 * channels, 4, 2), (2 * channels, 3, 1):
            self.layers.extend([nn.Conv2d(inputs, outputs, kernel, stride), nn.ReLU(inplace=True)])
            inputs, side = outputs, (side - kernel) // stride + 1
        self.size = inputs * side**2

    def forward(self, image: Tensor) -> Tensor:
        return self.layers(dequantise(image).permute(0, 3, 1, 2)).flatten(1)


class Encoder(nn.Module):
    """A dict of observations [N, ...] -> features [N, `size`]. For numbers, it has no weights."""

    def __init__(self, spec: Spec, channels: int = 16, normalise: bool = True):
        super().__init__()
        shapes = list(spec.layout.values())
        if not any(len(shape) == 3 for shape in shapes):
            shapes = [[spec.vector_size]]
        shapes = [shape for shape in shapes if math.prod(shape)]
        self.lengths, self.image_keys = list(map(math.prod, shapes)), list(spec.images)
        parts = [
            Board(shape, channels, normalise) if len(shape) == 3 else VectorEncoder(n, normalise)
            for shape, n in zip(shapes, self.lengths, strict=True)
        ]
        screens = [Screen(planes, spec.image_side, channels) for planes in spec.images.values()]
        self.parts, self.screens = nn.ModuleList(parts), nn.ModuleList(screens)
        self.size = sum(part.size for part in parts) + sum(screen.size for screen in screens)

    def update(self, obs: Mapping[str, Tensor]) -> None:
        """Let the running statistics take in these observations."""
        for part, x in zip(self.parts, self._split(obs), strict=True):
            part.update(x)  # type: ignore[operator]

    def forward(self, obs: Mapping[str, Tensor]) -> Tensor:
        inputs = [*self._split(obs), *(obs[key] for key in self.image_keys)]
        features = [part(x) for part, x in zip([*self.parts, *self.screens], inputs, strict=True)]
        return torch.cat(features, -1) if len(features) > 1 else features[0]

    def _split(self, obs: Mapping[str, Tensor]) -> list[Tensor]:
        return list(obs[VECTOR].split(self.lengths, -1)) if self.lengths else []

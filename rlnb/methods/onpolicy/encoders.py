"""From observations to features: convolutions, attention, plain layers and perhaps a memory."""

import math
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from rlnb.envs.observations import ALIVE, VECTOR, planes_last
from rlnb.methods.onpolicy.roles import InputLayout
from rlnb.nn import recurrent
from rlnb.nn.attention import EntityAttention
from rlnb.nn.devices import Layers
from rlnb.nn.encoder import VectorEncoder
from rlnb.nn.images import dequantise
from rlnb.nn.layers import ACTIVATIONS
from rlnb.nn.normalisers import Unit, Whitener
from rlnb.rl.minibatches import Batch
from rlnb.runs.errors import BadInput


class Residual(nn.Module):
    """Without batch normalisation, which would show acting and learning two policies."""

    def __init__(self, channels: int):
        super().__init__()
        self.inner, self.outer = (nn.Conv2d(channels, channels, 3, padding=1) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        return (x + self.outer(self.inner(x).relu()) / 4).relu()  # a small start, near the identity


class GridEncoder(nn.Module):
    """Convolutions over an image or a board [T, N, height, width, channels], then a read-out."""

    def __init__(self, shape: list[int], s: Any, image: bool, own_plane: int | None):
        super().__init__()
        (planes, height, width), c = shape, s.channels
        if image:
            sides = pairwise([c, *[2 * c] * (s.image_layers - 1)])
            layers = [nn.Conv2d(planes, c, 8, 4, 2), *(nn.Conv2d(*io, 4, 2, 1) for io in sides)]
            height = width = height // 2 ** (s.image_layers + 1)
        else:
            sides = pairwise([planes, *[c] * s.board_layers])
            layers = [nn.Conv2d(inputs, outputs, 3, padding=1) for inputs, outputs in sides]
        self.layers, c = Layers(), layers[-1].out_channels
        for layer in layers:
            self.layers.extend([layer, nn.ReLU(True)])
            if s.net == "resnet" and (layer is not layers[0] or len(layers) == 1):
                self.layers.append(Residual(layer.out_channels))
        self.memory = None
        if s.net == "convlstm":
            kept = max(4, s.channels // 3)  # a channel of memory costs as much as four others
            self.memory = recurrent.ConvLSTM(c, kept, height, width)
            c += kept
        self.own_plane, self.size = own_plane, c * (height * width if own_plane is None else 2)

    def forward(self, grid: Tensor, memory: Tensor, first: Tensor) -> tuple[Tensor, Tensor]:
        x = self.layers(grid.flatten(0, 1).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        x = x.unflatten(0, first.shape)
        if self.memory:
            remembered, memory = self.memory(x, memory, first)
            x = torch.cat([x, remembered], -1)
        if self.own_plane is None:
            return x.flatten(2), memory
        # Read at the agent's own cell, a lesson learned in one corner holds in every other.
        here = grid[..., self.own_plane].flatten(2)
        weights = torch.stack([here, torch.full_like(here, 1 / here.shape[-1])], 2)
        return (weights @ x.flatten(2, 3)).flatten(2), memory


class Encoder(nn.Module):
    """Observations [T, N, ...] -> features [T, N, units]."""

    def __init__(self, inputs: InputLayout, s: Any):
        super().__init__()
        self.inputs = inputs
        scaled = inputs.images.values() if s.standardise_images else ()
        self.image_scales = nn.ModuleList(Whitener(s.image_side, c) for c in scaled)
        looks = s.net in ("cnn", "convlstm", "resnet", "a2t")
        self.grids = nn.ModuleList(
            GridEncoder([c, s.image_side, s.image_side], s, True, None)
            for c in inputs.images.values()
        )
        shapes = list(inputs.layout.values())
        sizes = [math.prod(shape) for shape in shapes]
        boards = [i for i, shape in enumerate(shapes) if len(shape) == 3]
        self.board: tuple[int, int, list[int]] | None = None
        if boards and looks:
            shape = shapes[boards[0]]
            self.board = sum(sizes[: boards[0]]), sizes.pop(boards[0]), shape
            self.board_unit = Unit()
            self.board_unit.size.fill_(s.reading_rules == 1 or not s.normalise)
            self.planes_last = planes_last(shape, s.reading_rules)
            planes_first = shape[2:] + shape[:2] if self.planes_last else shape
            self.grids.append(GridEncoder(planes_first, s, False, inputs.own_plane))
        if looks and not self.grids:
            raise BadInput(f"net = {s.net} needs an image or a board to look at. Use PPO's mlp.")
        self.numbers: VectorEncoder | EntityAttention = VectorEncoder(
            sum(sizes), s.normalise, s.reading_rules > 1
        )
        if s.net == "attention":
            if not any(len(shape) == 2 for shape in shapes):
                raise BadInput(
                    "net = attention needs entities: an observation with a part shaped "
                    "[entities, features]. This task has none, so use mlp or gru."
                )
            self.numbers = EntityAttention(
                inputs.layout, s.units, s.heads, s.attention_blocks, s.reading_rules > 1
            )

        grids: list[GridEncoder] = list(self.grids)  # type: ignore[arg-type]
        self.layers = Layers()
        features = self.numbers.size + sum(grid.size for grid in grids)
        for sides in pairwise([features, *[s.units] * s.layers]):
            self.layers.extend([nn.Linear(*sides), ACTIVATIONS[s.activation]()])
            if s.layer_norm:
                self.layers.append(nn.LayerNorm(s.units))
        kind = {"gru": recurrent.GRU, "lstm": recurrent.LSTM}.get(s.net)
        self.memory = kind(s.units) if kind else None
        memories = [*(grid.memory for grid in grids), self.memory]
        self.memory_sizes = [memory.memory_size if memory else 0 for memory in memories]

    def _read(self, batch: Batch) -> tuple[Tensor, list[Tensor]]:
        """The plain numbers, and what each of `grids` looks at."""
        vector = batch[self.inputs.prefix + VECTOR]
        grids = [dequantise(batch[self.inputs.prefix + key]) for key in self.inputs.images]
        if self.board:
            start, size, shape = self.board
            board = vector[..., start : start + size].unflatten(-1, shape)
            grids.append(board if self.planes_last else board.movedim(-3, -1).contiguous())
            vector = torch.cat([vector[..., :start], vector[..., start + size :]], -1)
        return vector, grids

    def update_scales(self, batch: Batch) -> None:
        if self.numbers.size and batch[ALIVE].any():
            rows, alive = self._read(batch)[0], batch[ALIVE]
            self.numbers.update(rows.flatten(0, 1) if alive.all() else rows[alive])
        if self.board:
            self.board_unit.update(self._read(batch)[1][-1])
        if self.image_scales and batch[ALIVE][-1].any():
            last = {key: rows[-1:] for key, rows in batch.items()}  # the others are much the same
            for scale, image in zip(self.image_scales, self._read(last)[1], strict=False):
                scale.update(image[last[ALIVE]])  # type: ignore[operator]

    def forward(self, batch: Batch, memory: Tensor) -> tuple[Tensor, Tensor]:
        """`memory` [N, M] is from before the first row; the one returned is from after the last."""
        (vector, grids), first = self._read(batch), batch["first"]
        x = self.numbers(vector.flatten(0, 1))
        if not grids and not self.memory:
            return self.layers(x).view(*first.shape, -1), memory
        senses, memories = [x.unflatten(0, first.shape)], list(memory.split(self.memory_sizes, -1))
        for index, scale in enumerate(self.image_scales):
            grids[index] = scale(grids[index])
        if self.board:
            grids[-1] = self.board_unit(grids[-1])
        for index, grid in enumerate(grids):
            features, memories[index] = self.grids[index](grid, memories[index], first)
            senses.append(features)
        x = self.layers(torch.cat(senses, -1))
        if self.memory:
            remembered, memories[-1] = self.memory(x, memories[-1], first)
            x = x + remembered  # the present need not pass through the memory
        return x, torch.cat(memories, -1)


class TeamEncoder(Encoder):
    """Reads each team's vectors as one: [T, teams · agents, D] -> features [T, teams, units]."""

    def _joined(self, batch: Batch) -> Batch:
        agents = self.inputs.streams
        vectors, alive = (batch[key].unflatten(1, (-1, agents)) for key in (VECTOR, ALIVE))
        first = batch["first"][:, ::agents]
        return {VECTOR: vectors.flatten(2), ALIVE: alive.any(2), "first": first}

    def update_scales(self, batch: Batch) -> None:
        super().update_scales(self._joined(batch))

    def forward(self, batch: Batch, memory: Tensor) -> tuple[Tensor, Tensor]:
        return super().forward(self._joined(batch), memory)

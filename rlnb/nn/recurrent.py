"""Recurrent layers that forget at the start of every episode."""

import torch
from torch import Tensor, nn


class Recurrent(nn.Module):
    """Its whole memory is one vector of `memory_size`, so that rollouts can store it."""

    memory_size: int

    def step(self, x: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The output and the new memory [N, M]."""
        raise NotImplementedError

    def forward(self, x: Tensor, memory: Tensor, first: Tensor) -> tuple[Tensor, Tensor]:
        """Outputs [T, N, ...] and the last memory. `first` [T, N] marks where episodes begin."""
        outputs = []
        for row, kept in zip(x.unbind(), (~first[..., None]).to(x.dtype).unbind(), strict=True):
            output, memory = self.step(row, memory * kept)
            outputs.append(output)
        return torch.stack(outputs), memory


class GRU(Recurrent):
    def __init__(self, size: int):
        super().__init__()
        self.cell, self.memory_size = nn.GRUCell(size, size), size

    def step(self, x: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        memory = self.cell(x, memory)
        return memory, memory


class LSTM(Recurrent):
    def __init__(self, size: int):
        super().__init__()
        self.cell, self.memory_size = nn.LSTMCell(size, size), 2 * size

    def step(self, x: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        hidden, cell = self.cell(x, memory.chunk(2, -1))
        return hidden, torch.cat([hidden, cell], -1)


class ConvLSTM(Recurrent):
    """An LSTM in every cell of a grid [N, height, width, channels], whose gates see 3×3 cells."""

    def __init__(self, inputs: int, size: int, height: int, width: int):
        super().__init__()
        self.gates = nn.Conv2d(inputs + size, 4 * size, 3, padding=1)
        self.memory_size = 2 * height * width * size

    def step(self, x: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        hidden, cell = memory.view(len(x), 2, *x.shape[1:3], -1).unbind(1)
        gates = self.gates(torch.cat([x, hidden], -1).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        write, keep, show, new = gates.sigmoid().chunk(4, -1)
        # 2σ(x) - 1 is tanh(x / 2): one sigmoid over all gates is faster than four strided calls.
        cell = keep * cell + write * (2 * new - 1)
        hidden = show * cell.tanh()
        return hidden, torch.stack([hidden, cell], 1).flatten(1)

"""Cutting a rollout into minibatches, and averaging over the rows that count."""

import torch
import torch.nn.functional as F
from torch import Tensor

Batch = dict[str, Tensor]  # [T, N, ...]


def cut_into_chunks(rollout: Batch, length: int) -> Batch:
    """Streams [T, N, ...] as shorter ones [length, more, ...]. Each keeps its first `memory`.

    Rows of zeros fill up the last chunks. They are not `alive`, so they count for nothing.
    """
    chunks = {}
    for key, rows in rollout.items():
        if missing := -len(rows) % length:
            rows = F.pad(rows, [0, 0] * (rows.dim() - 1) + [0, missing])
        rows = rows.unflatten(0, (-1, length))
        if key == "memory":
            rows = rows[:, :1]
        chunks[key] = rows.transpose(0, 1).flatten(1, 2)
    return chunks


def shuffle_and_split(items: Tensor, parts: int) -> tuple[Tensor, ...]:
    """`items` along their first axis, in a random order, in at most so many `parts`."""
    shuffled = items[torch.randperm(len(items), device=items.device)]
    return shuffled.tensor_split(min(parts, len(items)))


def select(batch: Batch, chosen: Tensor) -> Batch:
    return {key: rows.index_select(1, chosen) for key, rows in batch.items()}


def standardise(x: Tensor, counts: Tensor) -> Tensor:
    """`x` less the mean, and over the spread, of those of its entries that `counts` marks."""
    counted = x[counts]
    spread = counted.std(correction=1 if len(counted) > 1 else 0)
    return (x - counted.mean()) / (spread + 1e-8)


def masked_means(terms: Batch, counts: Tensor) -> Batch:
    """The mean of each term [T, N] over the rows that `counts` marks; 0 if there are none."""
    weights = counts.flatten().float()
    weights = weights / weights.sum().clamp(min=1)
    return {name: term.flatten().dot(weights) for name, term in terms.items()}


def average(updates: list[Batch]) -> Batch:
    """The mean of each metric over several updates."""
    table = torch.stack([value for metrics in updates for value in metrics.values()])
    return dict(zip(updates[0], table.view(len(updates), -1).mean(0), strict=True))

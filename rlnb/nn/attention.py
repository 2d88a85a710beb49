"""Attention over the entities that an agent sees. No weight depends on how many there are."""

import torch
from torch import Tensor, nn

from rlnb.nn.normalisers import Normaliser


class Block(nn.Module):
    """x + MHA(LN(x)), over tokens [N, entities, units]."""

    def __init__(self, units: int, heads: int):
        super().__init__()
        self.norm = nn.LayerNorm(units)
        self.attend = nn.MultiheadAttention(units, heads, batch_first=True)

    def forward(self, tokens: Tensor, hidden: Tensor, weights: bool) -> tuple[Tensor, Tensor]:
        x = self.norm(tokens)
        change, looked_at = self.attend(x, x, x, key_padding_mask=hidden, need_weights=weights)
        return tokens + change, looked_at


class EntityAttention(nn.Module):
    """A vector [N, D], laid out as `layout` says -> features [N, 2 · units].

    Parts shaped [count, size] are entities of one kind, and all others describe the agent itself.
    An entity whose numbers are all zero is out of sight.
    """

    def __init__(
        self,
        layout: dict[str, list[int]],
        units: int,
        heads: int,
        blocks: int,
        any_units: bool = True,
    ):
        super().__init__()
        self.shapes = list(layout.values())
        sizes = [shape[1] for shape in self.shapes if len(shape) == 2]
        own = sum(torch.Size(shape).numel() for shape in self.shapes if len(shape) != 2) + 1
        self.normalisers = nn.ModuleList(
            Normaliser(size, any_units=any_units) for size in (own, *sizes)
        )
        self.embed = nn.ModuleList(nn.Linear(own + size, units) for size in (0, *sizes))
        self.blocks = nn.ModuleList(Block(units, heads) for _ in range(blocks))
        self.norm, self.size = nn.LayerNorm(units), 2 * units

    def _parts(self, vector: Tensor) -> list[Tensor]:
        """The agent itself and each kind of entity, all [N, count, size]."""
        pieces = vector.split([torch.Size(shape).numel() for shape in self.shapes], -1)
        own, kinds = [torch.ones_like(vector[:, :1])], []  # the one keeps the agent in sight
        for piece, shape in zip(pieces, self.shapes, strict=True):
            kinds += [piece.unflatten(-1, shape)] if len(shape) == 2 else []
            own += [] if len(shape) == 2 else [piece]
        return [torch.cat(own, -1)[:, None], *kinds]

    def update(self, vector: Tensor) -> None:
        """Let the normalisers see the entities that are in sight."""
        for normaliser, part in zip(self.normalisers, self._parts(vector), strict=True):
            if len(seen := part[part.any(-1)]):
                normaliser.update(seen)  # type: ignore[operator]

    def forward(self, vector: Tensor, weights: bool = False) -> Tensor:
        """With `weights`: what each token attends to in the last block, [N, tokens, tokens]."""
        parts = self._parts(vector)
        hidden = ~torch.cat([part.any(-1) for part in parts], 1)
        own, *kinds = (n(p).clamp(-10, 10) for n, p in zip(self.normalisers, parts, strict=True))
        inputs = [own, *(torch.cat([x, own.expand(-1, x.shape[1], -1)], -1) for x in kinds)]
        tokens = torch.cat(
            [embed(x) for embed, x in zip(self.embed, inputs, strict=True)], 1
        ).relu()
        itself = tokens[:, 0]
        for block in self.blocks:
            tokens, looked_at = block(tokens, hidden, weights)
        if weights:
            return looked_at * ~hidden[..., None]
        shown = ~hidden[..., None]
        return torch.cat([(self.norm(tokens) * shown).sum(1) / shown.sum(1), itself], -1)

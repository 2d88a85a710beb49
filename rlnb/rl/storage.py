"""Where a replay's rows lie: once in memory, for one gather, and once on disk, in blocks."""

from functools import partial
from typing import Any, Self

import numpy as np

from rlnb.runs.checkpoint import Part
from rlnb.runs.errors import BadInput

Rows = dict[str, np.ndarray]
GROWTH = 1.25


class Pool:
    """One array for each field. A row's place in them is its *slot*."""

    def __init__(self) -> None:
        self.arrays: Rows = {}
        self.used = 0  # slots that have ever been given out
        self.free: list[int] = []

    def put(self, rows: Rows) -> np.ndarray:
        """Returns the slots of `rows` [T, ...]."""
        self.arrays = self.arrays or {
            k: np.empty((0, *v.shape[1:]), v.dtype) for k, v in rows.items()
        }
        if not self._can_hold(rows):
            given, held = (
                {name: f"{array.dtype}{list(array.shape[1:])}" for name, array in each.items()}
                for each in (rows, self.arrays)
            )
            raise BadInput(f"This replay holds rows of {held}, and cannot add rows of {given}.")
        count = len(next(iter(rows.values())))
        reused = [self.free.pop() for _ in range(min(count, len(self.free)))]
        slots = np.array([*reused, *range(self.used, self.used + count - len(reused))], np.int64)
        self.used += count - len(reused)
        for name, array in self.arrays.items():
            if len(array) < self.used:  # in place, since a copy of all frames might not fit
                array.resize((int(GROWTH * self.used), *array.shape[1:]), refcheck=False)
            array[slots] = rows[name]
        return slots

    def _can_hold(self, rows: Rows) -> bool:
        return rows.keys() == self.arrays.keys() and all(
            rows[name].shape[1:] == array.shape[1:]
            and np.can_cast(rows[name].dtype, array.dtype, "same_kind")
            for name, array in self.arrays.items()
        )

    def get(self, slots: np.ndarray) -> Rows:
        return {name: array.take(slots, 0) for name, array in self.arrays.items()}


class Streams:
    """Each stream's slots, in order, as a line of one `table`.

    A line holds forgotten rows from `kept`, which a saved block still needs, and from `oldest` the
    `lengths` rows that count.
    """

    def __init__(self, pool: Pool):
        self.pool, self.table = pool, np.zeros((0, 0), np.int64)
        self.kept, self.oldest, self.lengths = np.zeros((3, 0), np.int64)
        self.blocks: list[list[tuple[Part, int]]] = []  # with their sizes, from `kept` on

    def read(self, stream: np.ndarray | int, position: np.ndarray) -> Rows:
        return self.pool.get(self.slots(stream, position))

    def slots(self, stream: np.ndarray | int, position: np.ndarray) -> np.ndarray:
        return self.table[stream, self.oldest[stream] + position]

    def append(self, stream: int, rows: Rows) -> np.ndarray:
        slots = self.pool.put(rows)
        self._open(stream + 1)
        if self.oldest[stream] + self.lengths[stream] + len(slots) > self.table.shape[1]:
            self._make_room(len(slots))
        end = self.oldest[stream] + self.lengths[stream]
        self.table[stream, end : end + len(slots)] = slots
        self.lengths[stream] += len(slots)
        return slots

    def _open(self, count: int) -> None:
        if (more := count - len(self.blocks)) > 0:
            self.table = np.pad(self.table, [(0, more), (0, 0)])
            marks = np.pad([self.kept, self.oldest, self.lengths], [(0, 0), (0, more)])
            self.kept, self.oldest, self.lengths = marks
            self.blocks += [[] for _ in range(more)]

    def _make_room(self, rows: int) -> None:
        """Move every line to the left edge of a table with room to spare."""
        sizes = self.oldest + self.lengths - self.kept
        table = np.zeros((len(sizes), 2 * (sizes.max() + rows)), np.int64)
        for stream, (start, size) in enumerate(zip(self.kept, sizes, strict=True)):
            table[stream, :size] = self.table[stream, start : start + size]
        self.table, self.oldest, self.kept = table, self.oldest - self.kept, 0 * self.kept

    def forget(self, stream: int, count: int) -> None:
        self.oldest[stream] += count
        self.lengths[stream] -= count
        blocks, until = self.blocks[stream], self.kept[stream]
        while blocks and until + blocks[0][1] <= self.oldest[stream]:
            part, size = blocks.pop(0)
            part.detach()  # someone may still hold the state that it is in
            until += size
        until = until if blocks else self.oldest[stream]
        self.pool.free += self.table[stream, self.kept[stream] : until].tolist()
        self.kept[stream] = until

    def state(self) -> list[dict[str, Any]]:
        """Rows that are not yet on disk become one block, and no block is written twice."""
        streams = []
        for stream, blocks in enumerate(self.blocks):
            while blocks and blocks[-1][0].checksum is None:
                blocks.pop()[0].detach()
            start = self.kept[stream] + sum(size for _, size in blocks)
            slots = self.table[stream, start : self.oldest[stream] + self.lengths[stream]].copy()
            if len(slots):
                blocks.append((Part(partial(self.pool.get, slots)), len(slots)))
            skipped = int(self.oldest[stream] - self.kept[stream])
            streams.append({"blocks": [part for part, _ in blocks], "skipped": skipped})
        return streams

    @classmethod
    def from_state(cls, state: list[dict[str, Any]]) -> Self:
        streams = cls(Pool())
        streams._open(len(state))
        for stream, stored in enumerate(state):
            for part in stored["blocks"]:
                slots = streams.append(stream, part.read())
                part.read = partial(streams.pool.get, slots)  # which frees its own copy
                streams.blocks[stream].append((part, len(slots)))
            streams.forget(stream, stored["skipped"])
        return streams

"""Experience, kept as streams of rows and drawn as sequences.

A row holds an observation, the `action` that led to it, the `reward` on arriving, and the flags
`first` and `terminal`. Each environment has a stream in which episodes follow one another, so a
sequence may span several: no episode is too short to learn from.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rlnb.runs.checkpoint import Part

Rows = dict[str, np.ndarray]


def join(blocks: Sequence[Rows]) -> Rows:
    return {key: np.concatenate([block[key] for block in blocks]) for key in blocks[0]}


class Stream:
    """Rows `start` to `end` of one environment's history, in blocks that never change."""

    def __init__(self) -> None:
        self.blocks: list[Part] = []
        self.offsets: list[int] = []
        self.start = self.end = 0

    def __len__(self) -> int:
        return self.end - self.start

    def append(self, block: Part) -> None:
        self.blocks.append(block)
        self.offsets.append(self.end)
        self.end += len(block.arrays["first"])

    def forget(self, count: int) -> None:
        self.start += count
        gone = bisect_right(self.offsets, self.start) - 1 if len(self) else len(self.blocks)
        del self.blocks[:gone], self.offsets[:gone]

    def read(self, at: int, count: int) -> Iterator[Rows]:
        """`count` rows from row `at`, in pieces. A short stream is read again from its start."""
        while count:
            index = bisect_right(self.offsets, at) - 1
            inside = at - self.offsets[index]
            piece = {k: v[inside : inside + count] for k, v in self.blocks[index].arrays.items()}
            size = len(piece["first"])
            if at == self.start:  # whatever was read before does not lead here
                piece["first"] = piece["first"] | (np.arange(size) == 0)
            yield piece
            count -= size
            at = at + size if at + size < self.end else self.start

    def state_dict(self) -> dict[str, Any]:
        # New blocks become one file, and a block on disk is never written again.
        saved = sum(block.checksum is not None for block in self.blocks)
        if len(self.blocks) > saved + 1:
            self.blocks[saved:] = [Part(join([block.arrays for block in self.blocks[saved:]]))]
            del self.offsets[saved + 1 :]
        skipped = self.start - self.offsets[0] if self.blocks else 0
        return {"blocks": list(self.blocks), "skipped": skipped}


class Replay:
    def __init__(self, streams: int, capacity: int):
        self.streams, self.capacity = [Stream() for _ in range(streams)], capacity

    def __len__(self) -> int:
        return sum(map(len, self.streams))

    def add(self, stream: int, rows: Rows) -> None:
        self.streams[stream].append(Part(rows))
        while (excess := len(self) - self.capacity) > 0:
            longest = max(self.streams, key=len)
            longest.forget(min(excess, (len(longest) + 1) // 2))

    def adopt(self, rows: Rows) -> None:
        """Add a stream from another run."""
        self.streams.append(Stream())
        self.add(-1, rows)

    def sample(self, batch: int, length: int) -> Rows:
        """Sequences [length, batch, ...], each as likely as any other."""
        starts = np.array([max(len(s) - length + 1, min(len(s), 1)) for s in self.streams])
        before = starts.cumsum() - starts
        pieces: list[Rows] = []
        for drawn in np.random.randint(starts.sum(), size=batch):
            index = bisect_right(before, drawn) - 1
            stream = self.streams[index]
            pieces += stream.read(stream.start + drawn - before[index], length)
        rows = join(pieces).items()
        return {k: v.reshape(batch, length, *v.shape[1:]).swapaxes(0, 1).copy() for k, v in rows}

    def histories(self) -> Iterator[Rows]:
        """Each stream whole, oldest row first."""
        return (join(list(s.read(s.start, len(s)))) for s in self.streams if len(s))

    def state_dict(self) -> dict[str, Any]:
        return {"streams": [stream.state_dict() for stream in self.streams]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.streams = [Stream() for _ in state["streams"]]
        for stream, stored in zip(self.streams, state["streams"], strict=True):
            for block in stored["blocks"]:
                stream.append(block)
            stream.start = stored["skipped"]

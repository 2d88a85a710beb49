"""Experience that is kept, to be drawn again as single rows or as sequences."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlnb.rl.storage import Pool, Rows, Streams
from rlnb.runs.errors import BadInput


class Replay:
    """Holds the newest `capacity` rows. A row is any named arrays; each environment has a stream.

    Episodes follow one another in a stream, so a sequence may span several. If rows have a flag
    `first`, it marks where they begin, and a stream's oldest row always has it.
    """

    def __init__(self, capacity: int, device: torch.device | str = "cpu"):
        self.capacity, self.device = capacity, device
        self._streams = Streams(Pool())

    def __len__(self) -> int:
        return int(self._streams.lengths.sum())

    @property
    def streams(self) -> int:
        return len(self._streams.lengths)

    def add(self, rows: Mapping[str, Any]) -> None:
        """Arrays or tensors [T, envs, ...], such as a rollout's `rows()`."""
        arrays = {name: torch.as_tensor(x).detach().cpu().numpy() for name, x in rows.items()}
        shapes = {name: array.shape for name, array in arrays.items()}
        leading = {shape[:2] for shape in shapes.values()}
        if len(leading) != 1 or len(min(leading)) != 2:
            raise BadInput(f"Replay.add takes arrays that all lead with [T, envs], not {shapes}.")
        for stream in range(min(leading)[1]):
            self.extend(stream, {name: array[:, stream] for name, array in arrays.items()})

    def extend(self, stream: int, rows: Rows) -> None:
        """Add arrays [T, ...] to one stream. Past the capacity, the longest loses its oldest."""
        self._streams.append(stream, rows)
        while (excess := len(self) - self.capacity) > 0:
            longest = int(self._streams.lengths.argmax())
            half = (int(self._streams.lengths[longest]) + 1) // 2
            self.forget(longest, min(excess, half))

    def forget(self, stream: int, count: int) -> None:
        """Drop a stream's oldest rows."""
        self._streams.forget(stream, count)

    def sample(self, batch: int, length: int | None = None) -> dict[str, Tensor]:
        """Rows [batch, ...], or sequences [length, batch, ...]. Each is as likely as any other."""
        return self.sequences(*self.draw(batch, length or 1), length)

    def draw(self, batch: int, length: int) -> tuple[np.ndarray, np.ndarray]:
        """The streams and positions at which random sequences start."""
        counts = self._counts(length)
        ends = counts.cumsum()
        drawn = np.random.randint(ends[-1], size=batch)
        stream = ends.searchsorted(drawn, side="right")
        return stream, drawn - (ends - counts)[stream]

    def starts(self, length: int) -> tuple[np.ndarray, np.ndarray]:
        """The stream and the position of every sequence, for drawing them in a way of your own."""
        counts = self._counts(length)
        stream = np.repeat(np.arange(len(counts)), counts)
        return stream, np.arange(len(stream)) - (counts.cumsum() - counts)[stream]

    def sequences(
        self, stream: np.ndarray, position: np.ndarray, length: int | None
    ) -> dict[str, Tensor]:
        """Those that start there, as `sample` gives them."""
        if length is not None:
            position = (position + np.arange(length)[:, None]) % self._streams.lengths[stream]
        rows = self._read(stream, position)
        return {name: torch.from_numpy(array).to(self.device) for name, array in rows.items()}

    def column(self, name: str, stream: np.ndarray | int, position: Any) -> np.ndarray:
        """One field of those rows, without reading the others."""
        slots = self._streams.slots(stream, position % self._streams.lengths[stream])
        return self._streams.pool.arrays[name].take(slots, 0)

    def _counts(self, length: int) -> np.ndarray:
        """How many sequences each stream has."""
        lengths, has_flag = self._streams.lengths, "first" in self._streams.pool.arrays
        # With the flag, a stream that is too short can be read again from its start.
        counts = np.maximum(lengths - length + 1, np.minimum(lengths, int(has_flag)))
        if not counts.any():
            raise BadInput(f"Replay has no {length} rows in one stream yet. Add more first.")
        return counts

    def history(self, stream: int, part: slice = slice(None)) -> Rows:
        """One stream's rows [T, ...], oldest first."""
        return self._read(stream, np.arange(self._streams.lengths[stream])[part])

    def histories(self) -> Iterator[Rows]:
        return (self.history(stream) for stream in range(self.streams) if self.length_of(stream))

    def length_of(self, stream: int) -> int:
        return int(self._streams.lengths[stream])

    def _read(self, stream: np.ndarray | int, position: np.ndarray) -> Rows:
        rows = self._streams.read(stream, position)
        if "first" in rows:  # whatever was read before a stream's oldest row does not lead to it
            rows["first"][position == 0] = True
        return rows

    def state_dict(self) -> dict[str, Any]:
        return {"streams": self._streams.state()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._streams = Streams.from_state(state["streams"])

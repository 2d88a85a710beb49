"""Resizing a screen, compiled: in Doom, a library's general resize costs half a game step."""

import numpy as np
from numba import njit


@njit(cache=True)
def spans(length: int, side: int) -> tuple[np.ndarray, np.ndarray]:
    """For each new pixel, the old ones whose centres it covers; or else the nearest."""
    edges, middles = np.arange(side + 1) * length / side, (np.arange(side) + 0.5) * length / side
    if length < side:
        return middles.astype(np.int64), middles.astype(np.int64) + 1
    return (edges[:-1] + 0.5).astype(np.int64), (edges[1:] + 0.5).astype(np.int64)


@njit(cache=True, error_model="numpy", nogil=True)
def resize(image: np.ndarray, side: int) -> np.ndarray:
    """Contiguous bytes [height, width, C] -> [side, side, C], by averaging."""
    height, width, channels = image.shape
    (tops, bottoms), (lefts, rights) = spans(height, side), spans(width, side)
    rows, small = image.reshape(height, -1), np.empty((side, side * channels), np.uint8)
    # For each entry of a new row, where its old ones start and end. Unsigned indices are faster.
    own = np.arange(side * channels) % channels
    starts = (lefts.repeat(channels) * channels + own).astype(np.uint32)
    ends = (rights.repeat(channels) * channels + own).astype(np.uint32)
    widths = (rights - lefts).repeat(channels).astype(np.float32)
    before = np.zeros((width + 1) * channels, np.int32)  # the sum of all columns to the left
    summed, totals = before[channels:], np.empty(side * channels, np.int32)
    for y in range(side):
        summed[:] = 0
        for row in rows[tops[y] : bottoms[y]]:
            for i in range(len(summed)):
                summed[i] += row[i]
        for c in range(channels):
            total = 0
            for i in range(np.uint32(c), np.uint32(len(summed)), np.uint32(channels)):
                total += summed[i]
                summed[i] = total
        for i in range(len(totals)):
            totals[i] = before[ends[i]] - before[starts[i]]
        tall = np.float32(bottoms[y] - tops[y])
        for i in range(len(totals)):
            small[y, i] = np.float32(totals[i]) / (tall * widths[i]) + np.float32(0.5)
    return small.reshape(side, side, channels)

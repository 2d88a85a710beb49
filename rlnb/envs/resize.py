"""Resizing a screen, compiled: in Doom, a library's general resize costs half a game step."""

import numpy as np
from numba import njit


@njit(cache=True)
def _spans(length: int, side: int) -> tuple[np.ndarray, np.ndarray]:
    """For each new pixel, the old ones whose centres it covers; or else the nearest."""
    edges, middles = np.arange(side + 1) * length / side, (np.arange(side) + 0.5) * length / side
    if length < side:
        return middles.astype(np.int64), middles.astype(np.int64) + 1
    return (edges[:-1] + 0.5).astype(np.int64), (edges[1:] + 0.5).astype(np.int64)


@njit(cache=True)
def resize(image: np.ndarray, side: int) -> np.ndarray:
    """Contiguous bytes [height, width, C] -> [side, side, C], by averaging."""
    height, width, channels = image.shape
    (tops, bottoms), (lefts, rights) = _spans(height, side), _spans(width, side)
    rows, small = image.reshape(height, -1), np.empty((side, side, channels), np.uint8)
    summed = np.empty(width * channels, np.int32)
    for y in range(side):
        summed[:] = 0
        for row in range(tops[y], bottoms[y]):
            summed += rows[row]
        for x in range(side):
            share = np.float32(1 / ((bottoms[y] - tops[y]) * (rights[x] - lefts[x])))
            for c in range(channels):
                total = 0
                for column in range(lefts[x], rights[x]):
                    total += summed[column * channels + c]
                small[y, x, c] = np.float32(total) * share + np.float32(0.5)
    return small

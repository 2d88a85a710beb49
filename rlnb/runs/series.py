"""Metrics as arrays. It is apart from `metrics`, which commands load without numpy."""

import numpy as np

from rlnb.runs.metrics import Row


def series(rows: list[Row], name: str) -> np.ndarray:
    """Steps and values, [2, points]."""
    return np.array([(row[0], row[3]) for row in rows if row[2] == name]).reshape(-1, 2).T

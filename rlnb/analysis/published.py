"""Scores to set a run against: those that others have published, and rlnb's own on its suites."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from rlnb.runs.settings import TIME_LIMIT

DATA = Path(__file__).parent / "data"


@functools.cache
def baselines() -> pd.DataFrame:
    """Points of mean curves: task, method, sees, steps, score, source. In the suite's measure."""
    files = pd.read_csv(DATA / "ours.csv"), pd.read_csv(DATA / "published.csv")
    return pd.concat(files, ignore_index=True).astype({"steps": int, "score": float})


def nearest_points(points: pd.DataFrame, steps: int) -> pd.DataFrame:
    """Of each curve, the point that is closest to `steps`."""
    distance = (points.steps - steps).abs()
    return points.loc[distance.groupby([points.task, points.method, points.sees]).idxmin()]


def published_scores(method: str, config: Mapping[str, Any]) -> list[list[Any]]:
    """On this run's task: the scores of its method, and of any that had the same observations."""
    known = baselines()
    comparable = (known.method == method) | (known.sees == observed(config))
    points = nearest_points(known[(known.task == config["env"]) & comparable], config["steps"])
    return [[p.method, p.sees, f"{p.steps:,}", p.score, p.source] for p in points.itertuples()]


def observed(config: Mapping[str, Any]) -> str:
    return "part of the state" if config.get("hide") else config.get("obs", "state")


def changes_to_the_task(config: Mapping[str, Any], summary: Mapping[str, Any]) -> list[str]:
    """What makes a run's scores mean something else than published ones do."""
    changes = [name for name in ("env_args", "wrappers") if config.get(name)]
    changes += ["time_limit"] * (config.get("time_limit", TIME_LIMIT) != TIME_LIMIT)
    return changes + ["own environment code"] * ("environment" in summary["code"])

"""What a suite or an ablation adds: its figure in the docs, and its curves in the package."""

import re

import numpy as np
import pandas as pd

from rlnb.analysis.published import DATA, observed
from rlnb.analysis.tables import as_markdown
from rlnb.views.common.standings import Standings

POINTS = 20  # of each curve


def standings(runs: list) -> Standings:
    tasks = {run.task: [seed for seed in runs if seed.task == run.task] for run in runs}
    found = Standings({runs[0].summary["method"]: tasks})
    found.baselines = [b for b in found.baselines if not b.name.startswith("rlnb")]
    return found


def suite_table(runs: list) -> str:
    found = standings(runs)
    return f"\n{as_markdown(found.rows())}\n{found.legend()}\n"


def dmc20_table(page: str) -> str:
    """Every method's means, from the page's own tables, so that each sweep can be run alone."""
    ours, published = [], []
    for block in re.findall(r"<!-- \w+_dmc20 -->\n(\|.*?)\n<!-- /", page, re.S):
        runs, means = (cells(table) for table in block.split("\n\n")[:2])
        minutes = [float(row[runs[0].index("Minutes")]) for row in runs[1:]]
        _, (name, *figures), *published = zip(*means[:4], strict=True)
        ours.append([f"rlnb's {name}", *figures, f"{min(minutes)} to {max(minutes)}"])
    others = [[name.removesuffix(" (baseline)"), *rest, ""] for name, *rest in published if rest[0]]
    rows = sorted(ours + others, key=lambda row: -float(row[1]))
    return as_markdown([["Method", "All 20", "Tuning", "Untouched", "Minutes a task"], *rows])


def cells(table: str) -> list[list[str]]:
    header, _, *rows = table.splitlines()
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in (header, *rows)]


def ship_ablation(name: str, runs: list) -> None:
    """Replace this sweep's curves, which its method's chapter draws."""
    file = DATA / "ablations.csv"
    kept = [row for row in pd.read_csv(file).to_dict("records") if row["sweep"] != name]
    for run in runs:
        about = {"sweep": name, "task": run.task, "variant": run.variant, "seed": run.seed}
        kept += [about | {"steps": steps, "score": score} for steps, _, score in run.curve]
    pd.DataFrame(kept).to_csv(file, index=False, float_format="%.4g")


def ship_curves(runs: list) -> None:
    """Replace this method's mean curves on these tasks."""
    (ours,), first = standings(runs).variants, runs[0]
    seeds = len({run.seed for run in runs})
    about = {"method": f"rlnb {ours.name}", "sees": observed(first.config)}
    source = f"the general preset, {seeds} seed{'s' * (seeds > 1)}"
    rows = []
    for task, curve in ours.curves.items():
        steps = np.arange(1, POINTS + 1) * ours.steps[task] // POINTS
        steps = steps[steps >= 0.95 * curve[0, 0]]
        scores = [*np.interp(steps[:-1], *curve), ours.scores[task]]
        for step, score in zip(steps, scores, strict=True):
            rows.append({"task": task, **about, "steps": step, "score": score, "source": source})
    old = pd.read_csv(DATA / "ours.csv").to_dict("records")
    kept = [row for row in old if row["task"] not in ours.curves or about.items() - row.items()]
    pd.DataFrame(kept + rows).to_csv(DATA / "ours.csv", index=False, float_format="%.4g")

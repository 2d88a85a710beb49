"""Run the sweeps in this folder, and rewrite each one's table and plot in docs/results.md."""

import argparse
import re
import statistics
import sys
from pathlib import Path

import rlnb
from rlnb.cli import main
from rlnb.views.literature import published_scores
from rlnb.views.tables import as_markdown, read_runs

HERE = Path(__file__).parent
DOCS = HERE.parent / "docs"
EXAMPLE = "dreamer_horizon"
# For each sweep, the median return to reach and within how many steps, by variant or by task.
TARGETS = {
    "dreamer_cartpole": {"dreamer": (750, 40_000)},
    "dreamer_gymnasium": {"Pendulum-v1": (-250, 30_000), "CartPole-v1": (400, 30_000)},
    "dreamer_cup": {"dreamer": (900, 60_000)},
    "dreamer_walker": {"dreamer": (850, 100_000)},
    "dreamer_pixels": {"dreamer": (500, 100_000)},
    "cartpole_family": {
        "Dreamer, twin critics": (750, 40_000),
        "PlaNet": (650, 50_000),
        "Pool, merge": (700, 50_000),
        "Pool, plan": (700, 50_000),
        "Pool, member": (700, 50_000),
        "Plan2Explore, zero-shot": (450, 60_000),
        "Plan2Explore, few-shot": (700, 75_000),
    },
}


def row(name: str, runs: list) -> list[str]:
    first, median = runs[0], statistics.median(run.score for run in runs)
    targets, steps = TARGETS.get(name, {}), first.config["steps"]
    target = ""
    if found := targets.get(first.variant) or targets.get(first.task):
        met = median >= found[0] and steps <= found[1]
        target = f"{found[0]:,} in {found[1]:,}: {'met' if met else 'MISSED'}"
    return [
        first.task if name == "dreamer_gymnasium" else first.variant,
        ", ".join(f"{run.score:.0f}" for run in runs),
        f"{median:.0f}" + " (one seed)" * (len(runs) == 1),
        target,
        f"{steps:,}",
        f"{statistics.median(run.summary['seconds'] for run in runs) / 60:.1f}",
        f"{statistics.mean(run.summary['random_return'] for run in runs):.0f}",
    ]


def section(name: str, folder: Path) -> str:
    runs = read_runs(folder)
    groups: dict[tuple[str, str], list] = {}
    for run in runs:
        groups.setdefault((run.variant, run.task), []).append(run)
    header = ["Run", "Each seed", "Median", "Target", "Steps", "Minutes", "Random"]
    table = as_markdown([header, *(row(name, group) for group in groups.values())])
    rlnb.compare(folder).curves().savefig(DOCS / "figures" / f"{name}.png", dpi=90)
    known = dict.fromkeys(
        "{0} from {1}, {3} at {2} steps".format(*score)
        for run in runs
        for score in published_scores(run.summary["method"], run.task, run.config["obs"])
    )
    processor = runs[0].summary["hardware"]["processor"]
    commits = ", ".join(sorted({f"`{run.summary['commit']}`" for run in runs}))
    return (
        f"{table}\n![Learning curves](figures/{name}.png)\n\n"
        f"`make results ONLY={name}`, at commit {commits}, on {processor}."
        + (f" Published: {'; '.join(known)}." if known else "")
    )


def rewrite(page: Path, name: str, text: str) -> None:
    start, end, old = f"<!-- {name} -->", f"<!-- /{name} -->", page.read_text(encoding="utf-8")
    block = f"{start}\n{text}\n{end}"
    new, found = re.subn(f"{re.escape(start)}.*?{re.escape(end)}", lambda _: block, old, flags=re.S)
    page.write_text(new if found else f"{old}\n## {name}\n\n{block}\n", encoding="utf-8")


if __name__ == "__main__":
    names = sorted(path.stem for path in HERE.glob("*.yaml"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default all: {', '.join(names)}")
    parser.add_argument("--jobs", default="1")
    args = parser.parse_args()
    for name in args.names or names:
        folder = Path("outputs", "benchmarks", name)
        if code := main(
            ["sweep", str(HERE / f"{name}.yaml"), "--out", str(folder), "--jobs", args.jobs]
        ):
            sys.exit(code)
        rewrite(DOCS / "results.md", name, section(name, folder))
        if name == EXAMPLE:  # the runs' own reports stay behind, so their links go
            page = (folder / "report.html").read_text(encoding="utf-8")
            page = re.sub(r'<a href="\./runs/[^"]*">report</a>', "", page)
            (DOCS / "example" / "report.html").write_text(page, encoding="utf-8")

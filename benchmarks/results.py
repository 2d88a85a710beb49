"""Run the sweeps in this folder, and rewrite each one's table and plot in docs/results.md."""

import argparse
import re
import statistics
import sys
import time
from pathlib import Path

import torch
from doom_tables import doom_notes
from suite_tables import dmc20_table, ship_ablation, ship_curves, suite_table

import rlnb
from rlnb import views
from rlnb.analysis.published import changes_to_the_task, published_scores
from rlnb.analysis.reading import read_runs
from rlnb.analysis.tables import as_markdown
from rlnb.cli import main
from rlnb.runs.manifest import read_manifest
from rlnb.sweeps.grid import read_file

HERE = Path(__file__).parent
DOCS = HERE.parent / "docs"
EXAMPLE = "dreamer_horizon"


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:z.1f}"


def row(runs: list, by_task: bool) -> list[str]:
    """A task with a rate is scored by that, in per cent."""
    first = runs[0]
    rate = "cover_rate" if first.task == "mpe:sparse_spread" else None
    rate = rate or next((n for n in ("success_rate", "win_rate") if n in first.summary["eval"]), "")
    unit = "%" * bool(rate)
    scores = [100 * run.summary["eval"][rate] if rate else run.score for run in runs]
    chance = number(statistics.mean(run.summary["random_return"] for run in runs))
    return [
        first.task if by_task else first.variant,
        "; ".join(number(score) + unit for score in scores),
        number(statistics.median(scores)) + unit + " (one seed)" * (len(runs) == 1),
        f"{first.config['steps']:,}",
        f"{statistics.median(run.summary['seconds'] for run in runs) / 60:.1f}",
        chance + " (return)" * bool(unit),
    ]


def aside(run, view) -> str:
    """One of a run's own tables."""
    lines = view(rlnb.load(run.path)).text.splitlines()
    return f"\n{run.task}, seed {run.seed}:\n\n{as_markdown([x.split('  ') for x in lines])}"


ADAPTIVE = ["Population", "Stags with always stag", "With always hare", "Steps", "Minutes"]


def adaptive_row(runs: list) -> list[str]:
    """In how many of the ten rounds each seed hunts the stag."""
    stags: dict[str, list[float]] = {"always stag": [], "always hare": []}
    for run in runs:
        for line in views.with_partners(rlnb.load(run.path)).text.splitlines()[1:]:
            partner, _, together, alone, *_ = line.split("  ")
            stags.get(partner, []).append(float(together) + float(alone))
    each = ("; ".join(f"{count:g}" for count in counts) for counts in stags.values())
    return [runs[0].variant, *each, *row(runs, False)[3:5]]


def sides(groups: dict) -> str:
    """Each seed's wins and losses in a turn-based game, by who begins."""
    names = [f"{side}/{end}_rate" for side in ("first", "second") for end in ("win", "loss")]
    header = ["Game", "Wins, moving first", "Losses", "Wins, moving second", "Losses"]
    rows = [
        [task, *("; ".join(f"{run.summary['eval'][name]:.1%}" for run in runs) for name in names)]
        for (_, task), runs in groups.items()
    ]
    return "\n" + as_markdown([header, *rows])


def search_notes(folder: Path, minutes: float) -> str:
    search = read_manifest(folder).search
    winner, states = search["trials"][search["winner"]], [t["state"] for t in search["trials"]]
    settings = ", ".join(f"`{name}` {value}" for name, value in winner["parameters"].items())
    return (
        f"\nThe whole command took {minutes:.0f} minutes, and {states.count('stopped')} trials "
        f"were stopped early. The winner has {settings}, and scored {number(winner['score'])} as "
        "a trial.\n"
    )


def section(name: str, folder: Path, minutes: float) -> str:
    runs = read_runs(folder)
    groups: dict[tuple[str, str], list] = {}
    for run in runs:
        groups.setdefault((run.variant, run.task), []).append(run)
    header = ["Run", "Each seed", "Median", "Steps", "Minutes", "Random"]
    by_task = len({run.task for run in runs}) > 1
    table = as_markdown([header, *(row(group, by_task) for group in groups.values())])
    rlnb.compare(folder).curves().savefig(DOCS / "figures" / f"{name}.png", dpi=90)
    sweep = read_file(HERE / f"{name}.yaml")
    if sweep.suite:
        table += suite_table(runs)
    if sweep.search:
        table += search_notes(folder, minutes)
    known = dict.fromkeys(
        "{0} from {1}, {3:,.0f} at {2} steps".format(*score) + f" on {run.task}" * by_task
        for run in runs
        if not (sweep.suite or changes_to_the_task(run.config, run.summary))
        for score in published_scores(run.summary["method"], run.config)
        if not score[0].startswith("rlnb")
    )
    processor = runs[0].summary["hardware"]["processor"]
    commits = ", ".join(sorted({f"`{run.summary['commit']}`" for run in runs}))
    for run in runs:
        if any(measure.startswith("return/") for measure in run.summary["eval"]):
            table += aside(run, views.against_random)
    if "first/win_rate" in runs[0].summary["eval"]:
        table += sides(groups)
    if runs[0].task.startswith("doom:"):
        table += doom_notes(groups)
    if runs[0].config.get("method") == "adaptive":
        table = as_markdown([ADAPTIVE, *map(adaptive_row, groups.values())])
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
    torch.set_num_threads(1)  # beside another job, more threads make the replays far slower
    for name in args.names or names:
        folder = Path("outputs", "benchmarks", name)
        # Afresh, so that a run of an older preset is never published as today's.
        options = ["--out", str(folder), "--jobs", args.jobs, "--afresh"]
        began = time.monotonic()
        if code := main(["sweep", str(HERE / f"{name}.yaml"), *options]):
            sys.exit(code)
        rewrite(DOCS / "results.md", name, section(name, folder, (time.monotonic() - began) / 60))
        if read_file(HERE / f"{name}.yaml").suite:
            ship_curves(read_runs(folder))
        if name.endswith("_dmc20"):
            page = (DOCS / "results.md").read_text(encoding="utf-8")
            rewrite(DOCS / "results.md", "dmc20", dmc20_table(page))
        if name.endswith(("_ablation", "_beside_dreamer")):
            ship_ablation(name, read_runs(folder))
        if name == EXAMPLE:  # the runs' own reports stay behind, so their links go
            page = (folder / "report.html").read_text(encoding="utf-8")
            page = re.sub(r'<a href="\./runs/[^>]*>report</a>', "", page)
            (DOCS / "example" / "report.html").write_text(page, encoding="utf-8")

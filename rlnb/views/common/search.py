"""What a search found, and how much of it held up on new seeds."""

from html import escape
from typing import Any

import numpy as np

from rlnb.analysis import statistics
from rlnb.runs.progress import number
from rlnb.views.common.canvas import BLUE, GREY, ORANGE, Html, Plot, panels, plain, table


def findings(search: dict[str, Any], again: dict[str, np.ndarray]) -> Html:
    """`search` is a manifest's entry, and `again` has each finalist's scores on the new seeds."""
    trials, importance = search["trials"], search["importance"]
    winner = trials[search["winner"]]
    story = (
        f"Trial {winner['number']} was the best of {len(trials)}, with {number(winner['score'])}. "
        "Part of that is luck, so quote what it scores on new seeds. "
        f"Mean returns there: {'; '.join(_score(*pair) for pair in again.items()) or 'none yet'}. "
        "Its settings are in best.yaml, for rlnb run with -f."
    )
    names = sorted(search["ranges"], key=lambda name: -importance.get(name, 0))
    shares = {name: f"{share:.0%}" for name, share in importance.items()}
    settings = table(
        ["Setting", "Winner", "Importance"],
        [[name, winner["parameters"][name], shares.get(name, "unknown")] for name in names],
    )
    every = table(
        ["Trial", *names, "Return", "Outcome"],
        [
            [trial["number"], *(trial["parameters"][name] for name in names)]
            + ["" if trial["score"] is None else number(trial["score"])]
            + [f"{trial['state']} {trial['reason']}".strip()]
            for trial in trials
        ],
    )
    return Html(
        f"<h2>The search</h2><p>{escape(story)}</p>{settings.html}"
        "<p>Importance is how much the best quarter of the trials differs from the rest in that "
        "setting (PED-ANOVA). From a few dozen trials, it is a hint.</p>"
        f"{_scatter(search, names).html()}<details><summary>Every trial</summary>{every.html}"
        "</details>",
        f"{story}\n{settings.text}",
    )


def _score(name: str, scores: np.ndarray) -> str:
    mean, low, high = statistics.interval(statistics.mean, [scores])
    interval = "" if np.isnan(low) else f" ({number(low)} to {number(high)})"
    return f"{name} {number(mean)}{interval}"


def _scatter(search: dict[str, Any], names: list[str]) -> Plot:
    plot, axes = panels("Each trial's return against each setting", len(names), height=2.1)
    trials = search["trials"]
    kinds = {
        "stopped early": ([t for t in trials if t["state"] == "stopped"], "x", GREY),
        "finished": ([t for t in trials if t["state"] == "finished"], "o", BLUE),
        "winner": ([trials[search["winner"]]], "o", ORANGE),
    }
    for ax, name in zip(axes, names, strict=True):
        kind, values = search["ranges"][name]["kind"], search["ranges"][name]["values"]
        for label, (own, marker, colour) in kinds.items():
            x = [trial["parameters"][name] for trial in own]
            x = list(map(values.index, x)) if kind == "choices" else x
            scores = [trial["score"] for trial in own]
            ax.plot(x, scores, marker, color=colour, markersize=4, label=label)
        ax.set(xlabel=plain(name), ylabel="return")
        if kind == "choices":
            ax.set_xticks(range(len(values)), [plain(value)[:12] for value in values])
        elif kind == "log":
            ax.set_xscale("log")
            ax.tick_params(which="minor", labelbottom=values[1] < 10 * values[0])
    plot.legend_below(*axes[0].get_legend_handles_labels())
    return plot

"""A run's score beside published ones."""

from rlnb.analysis.published import changes_to_the_task, observed, published_scores
from rlnb.runs.progress import number
from rlnb.training.run import Run
from rlnb.views.common.canvas import Html, note, table


def published(run: Run) -> Html:
    """This run's score beside published ones."""
    config, summary = run.config, run.summary
    if changes := changes_to_the_task(config, summary):
        return note(f"No published score is for the task with this run's {' and '.join(changes)}.")
    rows = published_scores(summary["method"], config)
    if not rows:
        return note(f"rlnb lists no published score for {config.env}.")
    score = number(summary["eval"]["return_mean"]) if summary["eval"] else "none yet"
    ours = [
        summary["method"],
        observed(config),
        f"{summary['env_steps']:,}",
        score,
        "this run, one seed",
    ]
    theirs = [[*row[:3], number(row[3]), row[4]] for row in rows]
    return table(["Method", "Sees", "Steps", "Return", "Source"], [ours, *theirs])

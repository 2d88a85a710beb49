"""Views of one way of acting each: a pool's members, an explorer's reach."""

from contextlib import closing

import numpy as np

from rlnb.envs.observations import VECTOR
from rlnb.methods.evaluate import evaluate
from rlnb.methods.worldmodel.acting import ReplayCollector
from rlnb.methods.worldmodel.predictions import filtered
from rlnb.rl.replay import Replay
from rlnb.rl.storage import Rows
from rlnb.runs.checkpoint import Checkpoints
from rlnb.training.run import Run
from rlnb.views.common.canvas import BLUE, GREY, Plot, line_style, panels, plain
from rlnb.views.common.playing import VIEW_SEEDS, aside, open_env
from rlnb.views.worldmodel.latents import record

BINS = 12


def members(run: Run, episodes: int = 3, decisions: int = 40) -> Plot:
    """What each member of a pool would do in the same states, and what it scores alone."""
    method, s = run.method(), run.config
    rows = record(method, decisions)
    with aside():
        actions = method.agent.act(method.agent.spread(filtered(method.model, rows)))
    plot, (left, right) = panels("The members' actions and scores", 2, height=2.8)
    policies = {str(i): (lambda i=i: method.member_policy(i)) for i in range(1, s.pool_size + 1)}
    for name, own in zip(policies, actions, strict=True):
        left.plot(own.argmax(-1) if method.spec.discrete else own[:, 0], label=f"member {name}")
    left.set(xlabel="decision", ylabel="action" if method.spec.discrete else "action 0")
    left.set_title("in the same states", fontsize=10)
    if s.act_with != "member":
        policies[s.act_with] = method.policy
    scores = [
        evaluate(policy, method.settings, episodes, VIEW_SEEDS) for policy in policies.values()
    ]
    means, spreads = ([score[key] for score in scores] for key in ("return_mean", "return_std"))
    colours = [*(line_style(i)["color"] for i in range(s.pool_size)), GREY][: len(means)]
    right.bar_label(right.bar(list(policies), means, yerr=spreads, color=colours), fmt="%.0f")
    right.set(xlabel="who acts", ylabel="return")
    right.margins(y=0.12)
    right.set_title(f"over {episodes} episodes each", fontsize=10)
    plot.legend(frameon=False, loc="outside upper center", ncols=6)
    return plot


def _points(rows: Rows) -> np.ndarray:
    """Observations as rows of numbers; images are thinned out first."""
    key = VECTOR if VECTOR in rows else next(key for key in rows if key.startswith("image:"))
    values = rows[key] if key == VECTOR else rows[key][:, ::4, ::4]
    return values.reshape(len(values), -1).astype(np.float32)


def coverage(run: Run, entries: tuple[int, int] | None = None, most: int = 5_000) -> Plot:
    """Where the run went in its last `most` decisions of exploring, beside as many random ones.

    The axes are two `entries` of the observation vector, or else its two main directions.
    """
    method, replay = run.method(), Replay(run.config.replay_rows)
    replay.load_state_dict(Checkpoints(run.path).load(only=["training"])["training"]["replay"])
    rows, repeat = replay.length_of(0), run.config.action_repeat
    adapted = (
        0
        if method.exploring
        else (method.env_steps - method.adapt_from) // (repeat * run.config.envs)
    )
    end = max(rows - adapted, min(2, rows))
    count = min(most, end)
    explored = _points(replay.history(0, slice(end - count, end)))
    with aside(), closing(open_env(method)) as env:
        streams = ReplayCollector(method.model, method.spec, 1).streams(
            env, method.random_action, count * repeat
        )[0]
    both = np.concatenate([_points(streams[0])[:count], explored])
    if entries:
        names, both = [method.spec.vector_names()[i] for i in entries], both[:, list(entries)]
    else:
        both = (both - both.mean(0)) / (both.std(0) + 1e-6 if method.spec.vector_size else 1)
        directions = np.linalg.eigh(both.T @ both)[1][:, [-1, -min(2, both.shape[1])]]
        names, both = ["first principal component", "second principal component"], both @ directions
    edges = [np.histogram_bin_edges(values, BINS) for values in both.T]
    plot, axes = panels("States visited by random actions and by the explorer", 2, height=3.2)
    parts = ("random actions", both[:-count], GREY), ("the explorer", both[-count:], BLUE)
    for ax, (title, points, colour) in zip(axes, parts, strict=True):
        visited = np.count_nonzero(np.histogram2d(points[:, 0], points[:, 1], edges)[0])
        ax.scatter(*points.T, s=3, color=colour, alpha=0.4, linewidths=0)
        ax.set_title(f"{title}: {visited} of {BINS**2} cells", fontsize=10)
        ax.set(
            xlim=edges[0][[0, -1]],
            ylim=edges[1][[0, -1]],
            xlabel=plain(names[0]),
            ylabel=plain(names[1]),
        )
    return plot

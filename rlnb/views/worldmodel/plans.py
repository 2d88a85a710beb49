"""A planner's search, round by round."""

from functools import cache
from typing import Any

import ipywidgets
import numpy as np

from rlnb.methods.worldmodel.predictions import filtered
from rlnb.rl.planners import Round
from rlnb.training.run import Run
from rlnb.views.common.canvas import BLUE, ORANGE, Plot, panels
from rlnb.views.common.controls import Picture
from rlnb.views.common.playing import aside
from rlnb.views.worldmodel.latents import record


def _draw_plans(ax: Any, found: Round, action: int = 0) -> None:
    ax.plot(found.plans[:, 0, :60, action], color=BLUE, alpha=0.15, linewidth=1)
    ax.plot(found.mean[:, 0, action], color=ORANGE, linewidth=2, marker=".")
    ax.set(xlabel="decisions ahead", ylim=(-1.05, 1.05))
    ax.locator_params(axis="x", integer=True)


def _scores(found: Round, method: Any) -> np.ndarray:
    return (found.scores[0] * method.model.reward_scale).numpy()


def narrowing(run: Run, decision: int = 5) -> Plot:
    """The planner's candidates in each round of one decision, and what it expects of them."""
    method = run.method()
    rows = record(method, decision)
    with aside():
        rounds = method.plan(filtered(method.model, rows)[-1:])
    shown = np.unique(np.linspace(0, len(rounds) - 1, 3).round().astype(int))
    plot, axes = panels("The candidate plans of each round", len(shown) + 1, columns=4, height=2.6)
    for ax, index in zip(axes, shown, strict=False):
        _draw_plans(ax, rounds[index])
        ax.set_title(f"round {index + 1}", fontsize=10)
    axes[0].set_ylabel("action 0")
    axes[-1].boxplot([_scores(found, method) for found in rounds], showfliers=False, whis=(0, 100))
    axes[-1].set(xlabel="round", ylabel="predicted reward")
    plot.suptitle("Blue: candidates. Orange: the mean of the elites.", fontsize=10)
    return plot


def scrub_plans(run: Run, decisions: int = 40, rounds: int = 6) -> ipywidgets.Widget:
    """Sliders for the decision of an episode, the round of a search from it, and the action."""
    method = run.method()
    rows = record(method, decisions)
    method.settings = method.settings.replace(plan_iterations=rounds)
    with aside():
        states = filtered(method.model, rows)[:-1]
    slider = {"continuous_update": False}
    now = ipywidgets.IntSlider(5, 0, len(states) - 1, description="decision", **slider)
    turn = ipywidgets.IntSlider(2, 1, rounds, description="round", **slider)
    part = ipywidgets.IntSlider(0, 0, method.spec.action_size - 1, description="action", **slider)
    sliders = [now, turn, part] if method.spec.action_size > 1 else [now, turn]
    widget = Picture(ipywidgets.HBox(sliders, layout={"flex_flow": "row wrap"}))

    @cache
    def search(t: int) -> list[Round]:
        with aside():
            return method.plan(states[t : t + 1])

    def redraw(_: object = None) -> None:
        every, found = search(now.value), search(now.value)[turn.value - 1]
        plot, (left, right) = panels("The candidate plans of one round", 2, height=2.8)
        _draw_plans(left, found, part.value)
        left.set_ylabel(f"action {part.value}")
        for each in every:  # unseen, so that all rounds have the same axes
            right.update_datalim([(0, score) for score in _scores(each, method)])
        right.scatter(found.plans[0, 0, :, part.value], _scores(found, method), s=12, color=BLUE)
        right.axvline(float(found.mean[0, 0, part.value]), color=ORANGE, linewidth=2)
        right.set(xlabel="a plan's first action", ylabel="predicted return", xlim=(-1.05, 1.05))
        key = "Blue: candidates. Orange: the mean of the elites."
        plot.suptitle(f"Decision {now.value}, round {turn.value}. {key}", fontsize=10)
        widget.image.value = plot.png()

    for each in sliders:
        each.observe(redraw, "value")
    redraw()
    return widget

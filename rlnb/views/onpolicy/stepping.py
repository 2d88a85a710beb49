"""A widget to step through an actor-critic's episode."""

from typing import Any

import ipywidgets
import numpy as np

from rlnb.rl.distributions import MultiCategorical
from rlnb.training.run import Run
from rlnb.views.common.actions import action_labels
from rlnb.views.common.canvas import BLUE, GREY, Plot, panels, plain
from rlnb.views.common.controls import scrubber
from rlnb.views.onpolicy.actors import moments, seats

MOST_BARS = 20


def _draw_policy(ax: Any, policy: Any, at: int, method: Any) -> None:
    if isinstance(policy, MultiCategorical):
        chances = policy.factors[0][:, 0, at].exp().numpy()
        likeliest = np.sort(np.argsort(-chances)[:MOST_BARS])
        ax.bar(action_labels(method, likeliest), chances[likeliest], color=BLUE)
        ax.tick_params(axis="x", labelsize=9 if len(likeliest) < 4 else 7)
        part = "action" if len(policy.factors) == 1 else "first part of the action"
        ax.set(xlabel=part, ylabel="probability", ylim=(0, 1))
    else:
        mean = policy.mean[0, at].numpy()
        ax.errorbar(list(map(str, range(len(mean)))), mean, policy.std.numpy(), fmt="o", color=BLUE)
        ax.set(xlabel="entry of the action", ylabel="mean ± spread", ylim=(-1.5, 1.5))


def step_through(run: Run, decisions: int = 100) -> ipywidgets.Widget:
    """One episode, with what an agent's actor wants and its critic expects at each decision."""
    method = run.method()
    played = moments(method, decisions)
    agent = ipywidgets.Dropdown(options=[(seat[0], seat) for seat in seats(method)])

    def show(now: int, seat: tuple[str, int, int]) -> Plot:
        moment, (name, index, at) = played[now], seat
        plot, axes = panels(
            "One decision of an episode", 2 + (moment.frame is not None), height=2.6
        )
        if moment.frame is not None:
            axes[0].imshow(moment.frame)
            axes[0].set_title(f"decision {now}", fontsize=10)
            axes[0].axis("off")
        _draw_policy(axes[-2], moment.policies[index], at, method)
        axes[-2].set_title(
            "the actor" + f" of {plain(name)}" * (len(agent.options) > 1), fontsize=10
        )
        axes[-1].plot([m.values[index][0, at].item() for m in played], color=BLUE)
        axes[-1].axvline(now, color=GREY, linewidth=1)
        axes[-1].set(xlabel="decision", ylabel="expected discounted return")
        axes[-1].ticklabel_format(useOffset=False)
        axes[-1].set_title("its critic", fontsize=10)
        return plot

    return scrubber(len(played), agent, show)

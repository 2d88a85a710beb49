"""Widgets for actor-critics: step through an episode, or play a level yourself."""

import time
from functools import partial
from typing import Any

import ipywidgets
import numpy as np

from rlnb.envs.make import make_env
from rlnb.nn.distributions import Choices
from rlnb.training.run import Run
from rlnb.views.actors import moments, seats
from rlnb.views.canvas import BLUE, GREY, panels, plain
from rlnb.views.controls import Picture, buttons

MOST_BARS = 20


def _draw_policy(ax: Any, policy: Any, at: int) -> None:
    if isinstance(policy, Choices):
        chances = policy.factors[0][:, 0, at].exp().numpy()
        likeliest = np.sort(np.argsort(-chances)[:MOST_BARS])
        ax.bar(list(map(str, likeliest)), chances[likeliest], color=BLUE)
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
    now = ipywidgets.IntSlider(len(played) // 4, 0, len(played) - 1, description="decision")
    agent = ipywidgets.Dropdown(options=[(seat[0], seat) for seat in seats(method)])
    widget = Picture(ipywidgets.HBox([now, agent] if len(agent.options) > 1 else [now]))

    def redraw(_: object = None) -> None:
        moment, (name, index, at) = played[now.value], agent.value
        plot, axes = panels(
            "One decision of an episode", 2 + (moment.frame is not None), height=2.6
        )
        if moment.frame is not None:
            axes[0].imshow(moment.frame)
            axes[0].set_title(f"decision {now.value}", fontsize=10)
            axes[0].axis("off")
        _draw_policy(axes[-2], moment.policies[index], at)
        axes[-2].set_title(f"the actor of {plain(name)}", fontsize=10)
        axes[-1].plot([m.values[index][0, at].item() for m in played], color=BLUE)
        axes[-1].axvline(now.value, color=GREY, linewidth=1)
        axes[-1].set(xlabel="decision", ylabel="expected discounted return")
        axes[-1].ticklabel_format(useOffset=False)
        axes[-1].set_title("its critic", fontsize=10)
        widget.image.value = plot.png()

    now.continuous_update = False
    for control in (now, agent):
        control.observe(redraw, "value")
    redraw()
    return widget


class _Sokoban(Picture):
    """You on the left, the agent on the right, each in a copy of the same level."""

    def __init__(self, run: Run):
        trained = run.config.env == "game:sokoban"
        self.policy = run.policy() if trained else None
        self.games = [run.make_env() if trained else make_env("game:sokoban") for _ in range(2)]
        arrows = {sign: partial(self.move, 0, way) for way, sign in enumerate("↑↓←→")}
        others = {"Try again": self.restart, "Next level": self.next_level}
        super().__init__(buttons(arrows), buttons(others | {"Watch the agent": self.watch}))
        self.children[1].children[-1].disabled = not trained
        self.level = 0
        self.boards: list[Any] = [None, None]
        self.restart()
        self.watch(pause=0)

    def next_level(self) -> None:
        self.level += 1
        self.restart(1)
        self.restart()

    def restart(self, side: int = 0) -> None:
        for own in (own for own in (0, 1) if own == side or self.boards[own] is None):
            seen, _ = self.games[own].reset(seed=self.level)
            self.boards[own] = {"seen": seen, "moves": 0, "ending": ""}
        self.draw()

    def move(self, side: int, way: int, draw: bool = True) -> None:
        board = self.boards[side]
        if not board["ending"]:
            board["seen"], _, solved, late, _ = self.games[side].step(way)
            board["moves"] += 1
            board["ending"] = ", solved" if solved else ", out of moves" if late else ""
        if draw:
            self.draw()

    def watch(self, pause: float = 0.15) -> None:
        if self.policy:
            self.restart(1)
            self.policy.reset()
            while not self.boards[1]["ending"]:
                self.move(1, self.policy(self.boards[1]["seen"]), draw=bool(pause))
                time.sleep(pause)
            self.draw()

    def draw(self) -> None:
        from rlnb.envs.sokoban import draw

        plot, axes = panels("A Sokoban level, for you and for the agent", 2, height=3)
        for ax, board, who in zip(axes, self.boards, ("You", "The agent"), strict=True):
            ax.imshow(draw(np.pad(board["seen"] > 0, [(0, 0), (1, 1), (1, 1)])))
            ax.set_title(f"{who}: {board['moves']} moves{board['ending']}", fontsize=10)
            ax.axis("off")
        if not self.policy:
            axes[1].images[0].set_alpha(0.25)
            axes[1].set_title('To watch an agent, train with env = "game:sokoban"', fontsize=10)
        self.image.value = plot.png()


def play_sokoban(run: Run) -> ipywidgets.Widget:
    """Play a level that training never saw. If the run learned Sokoban, its agent plays it too."""
    return _Sokoban(run)

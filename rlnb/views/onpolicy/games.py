"""Widgets to play a game yourself, beside a trained policy."""

import time
from functools import partial
from typing import Any

import ipywidgets
import numpy as np

from rlnb.envs.make import make_env
from rlnb.training.run import Run
from rlnb.views.common.canvas import BLUE, ORANGE, Html, note, panels
from rlnb.views.common.controls import Picture, buttons
from rlnb.views.common.playing import open_env, picture, step_and_draw
from rlnb.views.onpolicy.populations import partners_of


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
        from rlnb.envs.simulators.sokoban import draw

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


class _Partnered(Picture):
    """You are the first agent of a game, and a trained policy plays all others."""

    def __init__(self, run: Run):
        method = run.method()
        self.env, self.policies = open_env(method), {"this run": method.policy()} | partners_of(run)
        self.partner = ipywidgets.Dropdown(options=list(self.policies), description="partner")
        self.partner.observe(lambda _: self.restart(), "value")
        names = getattr(self.env, "moves", map(str, range(self.env.spec.agents[0].action_size)))
        moves = {name: partial(self.move, action) for action, name in enumerate(names)}
        super().__init__(self.partner, buttons(moves | {"New episode": self.restart}))
        self.restart()

    def restart(self) -> None:
        self.obs, self.ended = self.env.reset(), False
        self.earned, self.frame = [np.zeros(len(self.env.spec.agents))], picture(self.env)
        self.draw()

    def move(self, action: int) -> None:
        if not self.ended:
            first = np.array([len(self.earned) == 1])
            actions = self.policies[self.partner.value].act(self.obs, first)
            actions[0, 0] = action
            step, self.frame = step_and_draw(self.env, actions)
            self.obs, self.ended = step.obs, bool(step.episodes)
            self.earned.append(self.earned[-1] + step.reward[0])
            self.draw()

    def draw(self) -> None:
        plot, (left, right) = panels("A game, and what each player has earned", 2, height=2.8)
        if self.frame is not None:
            left.imshow(self.frame)
        left.set_title("The episode has ended" if self.ended else "You are agent 0", fontsize=10)
        left.axis("off")
        earned = np.array(self.earned)
        right.plot(earned[:, 0], "o-", color=BLUE, label=f"you: {earned[-1, 0]:g}")
        others = earned[:, 1:].mean(1)
        right.plot(others, ".--", color=ORANGE, label=f"partner: {others[-1]:g}")
        right.set(xlabel="step", ylabel="reward so far", xlim=(-0.3, max(10, len(earned))))
        right.legend(frameon=False)
        self.image.value = plot.png()


def play_with(run: Run) -> ipywidgets.Widget | Html:
    """Play one side of a game, with the run's own policy or any of its population."""
    if len(run.method().spec.agents[0].classes) != 1:
        return note("Only a game whose action is a single choice can be played here.")
    return _Partnered(run)

"""Self-play: its past selves against fixed opponents, and a board to play it on."""

from contextlib import closing, suppress
from functools import partial
from typing import Any

import ipywidgets
import numpy as np

from rlnb.envs.adapters.duels import Table
from rlnb.envs.adapters.gym_batch import draw
from rlnb.envs.base import CannotRender, stack
from rlnb.envs.make import make_batch
from rlnb.envs.observations import LEGAL
from rlnb.envs.recipe import Recipe
from rlnb.methods.onpolicy.acting import one_row
from rlnb.training.run import Run
from rlnb.views.common.canvas import BLUE, GREY, Html, Plot, line_style, note, panels, steps_axis
from rlnb.views.common.controls import Picture, buttons
from rlnb.views.common.playing import VIEW_SEEDS, aside, shrink

NOT_SELF_PLAY = "This view needs a run of the self_play notebook."
MOST_BUTTONS = 100
MOST_SELVES = 8


def _lead(method: Any, env: Any, actor: Any) -> float:
    """Wins less losses, as a share of one game at each table. Half of them begin on each side."""
    leads: dict[int, float] = {}
    obs = env.reset()
    while len(leads) < env.count:
        step = env.step(method.moves_of(actor, obs))
        obs = step.obs
        for game in step.episodes:
            leads.setdefault(game.env, game.measures["win_rate"] - game.measures["loss_rate"])
    return float(np.mean(list(leads.values())))


def past_selves(run: Run, games: int = 100) -> Plot | Html:
    """Copies from along the run, each against three opponents that stay the same."""
    method = run.method()
    if not getattr(method, "kept_at", None):
        return note(NOT_SELF_PLAY)
    selves = dict(zip(method.kept_at, method.pool, strict=False))
    selves[method.env_steps] = method.networks[0].actor
    steps = [list(selves)[round(i)] for i in np.linspace(0, len(selves) - 1, MOST_SELVES)]
    steps = sorted(set(steps))
    plot, (ax,) = panels("Past selves against fixed opponents", height=3)
    env: Any = make_batch(method.settings, games, VIEW_SEEDS)
    opponents = {"random moves": env.random_moves}
    for name, step in ((f"itself at {steps[1]:,} steps", steps[1]), ("its final self", steps[-1])):
        opponents[name] = lambda obs, _, actor=selves[step]: method.moves_of(actor, obs)
    with aside(), closing(env):
        for index, (name, opponent) in enumerate(opponents.items()):
            env.opponent = opponent
            leads = [_lead(method, env, selves[step]) for step in steps]
            ax.plot(steps, leads, marker="o", markersize=4, label=name, **line_style(index))
    ax.axhline(0, color=GREY, linewidth=1)
    ax.set(ylabel=f"wins less losses, of {games} games", ylim=(-1.05, 1.05))
    ax.yaxis.set_major_formatter(lambda share, _: f"{share:+.0%}" if share else "0")
    steps_axis(ax)
    plot.legend(title="against", frameon=False, loc="outside upper center", ncols=3)
    return plot


class _Board(Picture):
    """You against the final policy."""

    def __init__(self, method: Any):
        self.method, self.policy, recipe = method, method.policy(), Recipe.of(method.settings)
        game = recipe()
        self.table = Table(game, method.spec, 0, VIEW_SEEDS, recipe.limit_of(game))
        count = method.spec.action_size
        self.moves = buttons({str(move): partial(self.move, move) for move in range(count)})
        for button in self.moves.children:
            button.layout.width = "44px"
        if str(game.metadata.get("name")).startswith("tictactoe"):  # its squares count downwards
            self.moves.layout = {"flex_flow": "column wrap", "height": "100px", "width": "150px"}
        starts = {"New game: you begin": True, "New game: it begins": False}
        new = buttons({label: partial(self.restart, opens) for label, opens in starts.items()})
        for button in new.children:
            button.layout.width = "auto"
        super().__init__(new, self.moves)
        self.restart(opens=False)

    def restart(self, opens: bool) -> None:
        table = self.table
        table.reset()
        table.seat = next(player for player in table.players if (player == table.mover) == opens)
        self.answer()

    def move(self, move: int) -> None:
        if not self.moves.children[move].disabled:
            self.table.move(np.array([move]))
            self.answer()

    def answer(self) -> None:
        table = self.table
        while not table.over and table.mover != table.seat:
            table.move(self.policy.act(stack([table.observe(table.mover)]), np.zeros(1, bool))[0])
        obs = stack([table.observe(table.seat)])
        for move, button in enumerate(self.moves.children):
            button.disabled = table.over or (LEGAL in obs and not obs[LEGAL][0, 0, move])
        self.draw(obs)

    def state(self) -> str:
        if not self.table.over:
            return "Your move"
        result = self.table.record().measures
        return "You won" if result["win_rate"] else "You lost" if result["loss_rate"] else "A draw"

    def draw(self, obs: Any) -> None:
        plot, (left, right) = panels("A board, and the moves that the agent likes", 2, height=2.8)
        with suppress(CannotRender):
            left.imshow(shrink(draw(self.table.game)))
        left.set_title(self.state(), fontsize=10)
        left.axis("off")
        if self.table.over:
            right.axis("off")
        else:
            network = self.method.networks[0]
            with aside():
                row = one_row(network, network.role.see(obs), np.zeros(1, bool))
                policy, value, _ = network(row, row["vector"].new_zeros(1, 0))
                expected = network.critic.head.returns.undo(value).item()
            chances = policy.factors[0].exp().ravel().numpy()
            right.bar(range(len(chances)), chances, color=BLUE)
            right.locator_params(axis="x", integer=True, nbins=10)
            right.set(xlabel="move", ylabel="probability", ylim=(0, 1))
            expected *= self.method.reward_unit or 1
            right.set_title(f"In your place, it would expect {expected:+.2f}", fontsize=10)
        self.image.value = plot.png()


def play_against(run: Run) -> ipywidgets.Widget | Html:
    """Play the final policy, on either side."""
    method = run.method()
    if not method.settings.duels:
        return note(NOT_SELF_PLAY)
    if len(method.spec.classes) > 1 or method.spec.action_size > MOST_BUTTONS:
        return note(f"Only a game with one choice of at most {MOST_BUTTONS} moves has a board.")
    return _Board(method)

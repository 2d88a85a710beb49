"""Looking at a stag hunt: its basins, a population's behaviours, and an agent among partners."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np

from rlnb.envs.make import make_batch
from rlnb.envs.observations import VECTOR, Observation
from rlnb.envs.simulators.stag_hunts import HARE, STAG
from rlnb.methods.evaluate import RandomPolicy
from rlnb.methods.onpolicy.rpg.basins import chance_of_stag, reaches_stag, slope
from rlnb.methods.onpolicy.rpg.partners import policy_of
from rlnb.rl.policies import Policy
from rlnb.runs.checkpoint import Checkpoints
from rlnb.runs.folder import RunFolder
from rlnb.runs.progress import CURVE, number
from rlnb.training.run import Run
from rlnb.views.common.canvas import (
    BLUE,
    GREY,
    ORANGE,
    Html,
    Plot,
    note,
    panels,
    plain,
    steps_axis,
    table,
)
from rlnb.views.common.playing import VIEW_SEEDS, aside
from rlnb.views.common.plots import learning_curve

LOSSES = (-1, -2, -5, -10, -20, -50)


def basins(alone: float = -5, starts: int = 20_000) -> Plot:
    """Exact gradients in the one-round game, where hunting the stag `alone` pays that much."""
    plot, (left, right) = panels("Where policy gradient ends up", 2, height=3.2)
    random, payoffs = np.random.default_rng(0), (4, alone, 3, 1)
    x, y = np.meshgrid(*[np.linspace(0, 1, 81)] * 2)
    stag = reaches_stag(np.stack([x.ravel(), y.ravel()], 1), payoffs).reshape(x.shape)
    left.contourf(x, y, stag, [-1, 0.5, 2], colors=[ORANGE, BLUE], alpha=0.35)
    left.streamplot(x, y, slope(y, payoffs), slope(x, payoffs), 0.6, color=GREY, linewidth=0.7)
    left.set(xlabel="one agent's chance of stag", ylabel="the other's", xlim=(0, 1), ylim=(0, 1))
    left.set_title(f"c = {alone:g}: blue starts end at stag", fontsize=10)
    games = [(4, loss, 3, 1) for loss in LOSSES]
    found = [reaches_stag(random.random((starts, 2)), game).mean() for game in games]
    right.loglog(np.abs(LOSSES), list(map(chance_of_stag, games)), color=GREY, label="theory")
    right.loglog(np.abs(LOSSES), found, "o", color=BLUE, label=f"measured, {starts:,} starts")
    right.set_xticks(np.abs(LOSSES), map(str, LOSSES))
    right.set(xlabel="c, the reward for hunting the stag alone", ylabel="share that ends at stag")
    right.legend(frameon=False)
    return plot


def _weights(config: Any) -> str:
    return ", ".join(f"{weight:g}" for weight in config["reward_weights"]) or "the true reward"


def _events(run: Run) -> dict[str, float]:
    score = run.summary["eval"] or {}
    return {k.removeprefix("events/"): v for k, v in score.items() if k.startswith("events/")}


def population(run: Run) -> Plot | Html:
    """What each member does in the true game, and what that earns."""
    members = {name: member for name, member in run.members.items() if _events(member)}
    if not members:
        return note("This run has no population whose events could be drawn.")
    counts = np.array([list(_events(member).values()) for member in members.values()])
    scores = [member.summary["eval"]["return_mean"] for member in members.values()]
    height = max(2.6, 0.28 * len(members) + 1)
    plot, (left, right) = panels("The behaviours of the population", 2, height=height)
    left.imshow(counts / counts.max(0).clip(1e-9), cmap="Blues", vmax=2, aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        left.text(column, row, number(count), ha="center", va="center", fontsize=9)
    kinds = [plain(name).replace("_", "\n") for name in _events(next(iter(members.values())))]
    left.set_xticks(range(len(kinds)), kinds, fontsize=8)
    names = [f"{name} ({_weights(member.config)})" for name, member in members.items()]
    left.set_yticks(range(len(names)), names, fontsize=8)
    left.set_title("events in an episode", fontsize=10)
    chosen = run.method().chosen
    bars = right.barh(
        range(len(names)), scores, color=[ORANGE if n == chosen else BLUE for n in members]
    )
    right.bar_label(bars, fmt="%.0f", padding=2, fontsize=9)
    right.set(ylim=left.get_ylim(), yticks=[], xlabel="return in the true game")
    right.use_sticky_edges = False
    right.margins(x=0.2)
    right.set_title("orange was chosen" * bool(chosen), fontsize=10)
    return plot


def phases(run: Run, compare_with: str | None = None) -> Plot:
    """The true game's return through the whole run: member after member, then the run itself."""
    plot, done = learning_curve(run, compare_with), 0
    ax, method = plot.axes[0], run.method()
    for index, member in enumerate(run.members.values()):
        rows = RunFolder(member.path).read_metrics(CURVE)
        label = None if index else "members, one after another"
        ax.plot(
            [done + row[0] for row in rows], [row[3] for row in rows], ".-", c=GREY, label=label
        )
        done += member.summary["env_steps"]
    if done and method.actor_from > done:
        ax.axvspan(done, method.actor_from, color=ORANGE, alpha=0.3, label="critic warm-up")
    ax.set_xlim(0, 1.02 * max(1, done, run.summary["env_steps"]))
    steps_axis(ax)
    plot.legends.clear()
    plot.legend(frameon=False, loc="outside upper center", ncols=3)
    return plot


class _Script(Policy):
    """For the iterated game: `replies` to the other's last stag, hare, and to nothing yet."""

    def __init__(self, method: Any, replies: Sequence[int]):
        super().__init__(method.spec, method.settings)
        self.replies = np.array(replies)

    def decide(self, obs: Observation, first: np.ndarray) -> np.ndarray:
        return self.replies[obs[VECTOR][..., 1].astype(int)]


def partners_of(run: Run) -> dict[str, Policy]:
    """The run's population, borrowed or its own, and some partners that it never met."""
    method = run.method()
    stored = Checkpoints(run.path).load(only=["env"])["env"].get("partners", [])
    with closing(make_batch(method.settings, 1, 0)) as env:
        found: dict[str, Policy] = {
            f"{one['name']} ({_weights(one['config'])})": policy_of(one, env.spec) for one in stored
        }
    for name, member in ({} if stored else run.members).items():
        found[f"{name} ({_weights(member.config)})"] = member.policy()
    if run.config.env == "game:stag_hunt":
        scripts = {"always stag": [STAG] * 3, "always hare": [HARE] * 3}
        scripts["tit for tat"] = [STAG, HARE, STAG]
        found |= {name: _Script(method, replies) for name, replies in scripts.items()}
    return found | {"random": RandomPolicy(method.spec, method.settings)}


def with_partners(run: Run, episodes: int = 100) -> Html:
    """The final policy in the first seat, and each partner in the others."""
    method, rows = run.method(), []
    for name, partner in partners_of(run).items():
        with aside(), closing(make_batch(method.settings, episodes, VIEW_SEEDS)) as env:
            obs, own, playing = env.reset(), method.policy(), np.ones(episodes, bool)
            first, total = playing.copy(), np.zeros(1 + len(env.spec.events))
            while playing.any():
                actions = partner.act(obs, first)
                actions[:, 0] = own.act(obs, first)[:, 0]
                step = env.step(actions)
                counts = [] if step.events is None else step.events[playing, 0].sum(0)
                total += [step.reward[playing, 0].sum(), *counts]
                obs, first, playing = step.obs, step.ended, playing & ~step.ended
        rows.append([name, *(number(value / episodes) for value in total)])
    header = ["Partner", "Return", *(name.replace("_", " ") for name in method.spec.events)]
    return table(header, rows)  # type: ignore[arg-type]

"""Looking at an A2C run: its curve beside blind play, its events, and whom it attends to."""

import numpy as np

from rlnb.methods.onpolicy.a2c.a2t import Mixture
from rlnb.methods.onpolicy.a2c.blind import best_blind
from rlnb.training.run import Run
from rlnb.views.common.canvas import ORANGE, Html, Plot, line_style, note, panels, plain, steps_axis
from rlnb.views.common.plots import learning_curve, lines_of
from rlnb.views.onpolicy.actors import moments


def beside_blind(run: Run, compare_with: str | None = None, episodes: int = 20) -> Plot:
    """The learning curve, with the score of the best policy that ignores the screen."""
    plot, settings = learning_curve(run, compare_with), run.method().settings
    if run.config.env.startswith("doom:"):
        blind = best_blind(settings, min(episodes, settings.eval_episodes))
        plot.axes[0].axhline(
            blind.score, color=ORANGE, linestyle=":", label=f"blind: {blind.habit}"
        )
        plot.legends.clear()
        plot.legend(frameon=False, loc="outside upper center", ncols=2)
    return plot


def _smoothed(line: np.ndarray, points: int = 40) -> np.ndarray:
    parts = np.array_split(line, min(points, line.shape[1]), 1)
    return np.stack([part.mean(1) for part in parts], 1)


def events(run: Run) -> Plot | Html:
    """How often each event happened in training, and under rarity what each one paid."""
    counts = {name: line for name, line in lines_of(run, "train/events/").items() if line[1].any()}
    if not counts:
        return note("No event has happened in a finished training episode.")
    usual = {name: line for name, line in lines_of(run, "rarity/").items() if name in counts}
    plot, axes = panels("Events against environment steps", 1 + bool(usual), height=3.2)
    for index, (name, line) in enumerate(counts.items()):
        style = line_style(index) | {"marker": "." if line.shape[1] < 10 else None}
        axes[0].plot(*_smoothed(line), label=plain(name), **style)
        if name in usual:
            steps, count = usual[name]
            worth = np.stack([steps, 1 / count.clip(run.config.rarity_floor)])
            axes[1].semilogy(*_smoothed(worth), **style)
    axes[0].set_yscale("symlog", linthresh=0.1)
    axes[0].set_ylim(bottom=0)
    for ax, label in zip(axes, ("times in an episode", "reward for one"), strict=False):
        ax.set_ylabel(label)
        steps_axis(ax)
    plot.legend(frameon=False, loc="outside right upper", fontsize=8, ncols=1 + len(counts) // 17)
    return plot


def trust(run: Run, decisions: int = 100) -> Plot | Html:
    """A2T's attention to each source and to its base: over training, and over one episode."""
    method, trained = run.method(), lines_of(run, "attention/")
    if not trained:
        return note('This run mixes no policies. Train one with net = "a2t".')
    played = [moment.policies[0] for moment in moments(method, decisions, draw=False)]
    weights = np.array([p.weights[0, 0].numpy() for p in played if isinstance(p, Mixture)])
    plot, (left, right) = panels("Attention to each policy", 2, height=2.8)
    for index, (name, line) in enumerate(trained.items()):
        left.plot(*_smoothed(line), marker=".", label=name)
        right.bar(range(len(weights)), weights[:, index], bottom=weights[:, :index].sum(1))
    left.set(ylabel="mean weight", ylim=(0, 1), title="over training")
    steps_axis(left)
    right.set(xlabel="decision", ylabel="weight", ylim=(0, 1), title="over one episode")
    right.xaxis.get_major_locator().set_params(integer=True)
    plot.legend(frameon=False, loc="outside upper center", ncols=5)
    return plot

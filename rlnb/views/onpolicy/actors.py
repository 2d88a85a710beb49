"""Looking inside an actor-critic: the health of its training, its attention, and its rivals."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlnb.envs.observations import ALIVE, VECTOR, Observation
from rlnb.envs.spaces import Team
from rlnb.methods.evaluate import RandomPolicy, evaluate
from rlnb.methods.onpolicy.acting import blank_memory, one_row
from rlnb.nn.attention import EntityAttention
from rlnb.rl.distributions import Gaussian, MultiCategorical
from rlnb.rl.minibatches import Batch
from rlnb.rl.policies import Policy
from rlnb.runs.progress import number
from rlnb.training.run import Run
from rlnb.views.common.canvas import Html, Plot, line_style, note, panels, plain, steps_axis, table
from rlnb.views.common.playing import aside, episode
from rlnb.views.common.plots import lines_of

_DIAGNOSTICS = {
    "policy/kl": "KL divergence, nats",
    "policy/clip_fraction": "clip fraction",
    "policy/entropy": "entropy, nats",
    "value/explained_variance": "explained variance",
}


def diagnostics(run: Run) -> Plot | Html:
    """The four numbers that say whether PPO is healthy, with a line for each network."""
    lines = {name: found for name in _DIAGNOSTICS if (found := lines_of(run, name))}
    if not lines:
        return note("The run stopped before its first update, so it has no diagnostics yet.")
    plot, axes = panels("Diagnostics against environment steps", len(lines), 2, height=2.1)
    for ax, (name, networks) in zip(axes, lines.items(), strict=True):
        for index, (network, line) in enumerate(networks.items()):
            style = line_style(index) | {"marker": "." if line.shape[1] < 10 else None}
            ax.plot(*line, linewidth=1, label=plain(network[1:]), **style)
        ax.set_ylabel(_DIAGNOSTICS[name])
        steps_axis(ax)
    if 1 < len(axes[0].lines) <= 10:
        handles = axes[0].get_legend_handles_labels()
        plot.legend(*handles, frameon=False, loc="outside upper center", ncols=5)
    return plot


@dataclass
class Moment:
    """One decision of an episode. The lists have an entry for each network."""

    frame: np.ndarray | None
    seen: list[Batch]
    policies: list[MultiCategorical | Gaussian]
    values: list[Tensor]  # [1, its agents], in the task's units


def moments(method: Any, decisions: int, draw: bool = True) -> list[Moment]:
    """The final policy plays one episode, or its first `decisions`."""
    found: list[Moment] = []
    memories = [blank_memory(n, 1, sum(n.memory_sizes)) for n in method.networks]
    for turn in episode(method, method.policy(), decisions, draw=range(decisions * draw)):
        moment, first = Moment(turn.frame, [], [], []), np.array([not found])
        for index, network in enumerate(method.networks):
            moment.seen.append(one_row(network, network.role.see(turn.obs), first))
            with torch.no_grad():
                wanted, value, memories[index] = network(moment.seen[-1], memories[index])
            moment.policies.append(wanted)
            moment.values.append(
                network.critic.head.returns.undo(value) * (method.reward_unit or 1)
            )
        found.append(moment)
    return found


def seats(method: Any) -> Iterator[tuple[str, int, int]]:
    """Each agent's name, its network, and its place among that network's agents."""
    names = list(method.spec.members) if isinstance(method.spec, Team) else ["agent"]
    for index, network in enumerate(method.networks):
        yield from ((names[agent], index, at) for at, agent in enumerate(network.role.agents))


def attention(run: Run, decisions: int = 100) -> Plot | Html:
    """For the first agents: the weight that each entity receives, averaged over the tokens."""
    method = run.method()
    if not isinstance(method.networks[0].actor.body.numbers, EntityAttention):
        return note('This run has no attention to show. Train one with net = "attention".')
    played, shown = moments(method, decisions, draw=False), list(seats(method))[:3]
    plot, axes = panels("Attention to each entity over an episode", len(shown), height=2.8)
    for ax, (name, index, at) in zip(axes, shown, strict=True):
        body = method.networks[index].actor.body
        labels = ["itself"] + [
            f"{kind} {i + 1}"
            for kind, shape in body.inputs.layout.items()
            for i in range(shape[0] if len(shape) == 2 else 0)
        ]
        present = [m.seen[index] for m in played if m.seen[index][ALIVE][0, at]]
        with aside():
            received = [body.numbers(seen[VECTOR][0], weights=True)[at].sum(0) for seen in present]
        weights = (
            np.array([(row / row.sum()).numpy() for row in received]).reshape(-1, len(labels)).T
        )
        rows = np.flatnonzero(weights.any(1))
        image = ax.imshow(weights[rows], aspect="auto", vmin=0, vmax=1, cmap="viridis")
        ax.set_yticks(range(len(rows)), [plain(labels[row]) for row in rows], fontsize=8)
        ax.set(title=plain(name), xlabel="decision")
    plot.colorbar(image, ax=axes[-1], label="weight")
    return plot


class _OneSide(Policy):
    """The trained policy for `agents`, and random actions for all others."""

    def __init__(self, method: Any, agents: list[int]):
        super().__init__(method.spec, method.settings)
        self.trained, self.agents = method.policy(), agents
        self.random = RandomPolicy(method.spec, method.settings)

    def decide(self, obs: Observation, first: np.ndarray) -> np.ndarray:
        actions = self.random.decide(obs, first)
        actions[:, self.agents] = self.trained.decide(obs, first)[:, self.agents]
        return actions


def against_random(run: Run) -> Html:
    """Each group's return: when all act at random, when it alone is trained, and when all are."""
    method, score = run.method(), run.summary["eval"] or {}
    groups = method.spec.groups if isinstance(method.spec, Team) else {}
    if not any(f"return/{group}" in score for group in groups):
        return note("This run has no scores of rival groups to show.")
    s = method.settings

    def play(agents: list[int]) -> dict[str, float]:
        return evaluate(lambda: _OneSide(method, agents), s, s.eval_episodes, s.seed)

    chance = play([])
    rows: list[list[object]] = [
        [group, *(number(found[f"return/{group}"]) for found in (chance, play(agents), score))]
        for group, agents in groups.items()
    ]
    return table(["Group", "All random", "Trained, against random", "All trained"], rows)

"""What a critic believes of each action, and whether it is right."""

from typing import Any

import ipywidgets
import numpy as np
import torch
from torch import Tensor

from rlnb.envs.observations import LEGAL
from rlnb.methods.offpolicy.loop import OffPolicyMethod, Tensors
from rlnb.rl.policies import ReactivePolicy, one_agent
from rlnb.runs.errors import BadInput
from rlnb.training.run import Run
from rlnb.views.common.actions import action_labels
from rlnb.views.common.canvas import BLUE, GREY, ORANGE, Html, Plot, note, panels
from rlnb.views.common.controls import scrubber
from rlnb.views.common.playing import Turn, aside, episode

MOST_BARS = 20
MOST_UNSEEN = 0.2  # the weight in a return of the critic's own guess at the time limit


def _method_of(run: Run) -> Any:
    if not isinstance(method := run.method(), OffPolicyMethod):
        raise BadInput("This view needs action values. Give it a run of dqn or sac.")
    return method


def _draw_choices(ax: Any, method: Any, obs: Tensors, factor: int) -> None:
    spec = method.spec
    own = np.split(np.arange(spec.action_size), np.cumsum(spec.classes))[factor]
    values = method.values(obs)[0, own].numpy() * method.reward_unit
    legal = np.flatnonzero(obs[LEGAL][0, own].numpy() if spec.masked else np.ones(len(own)))
    shown = np.sort(legal[np.argsort(-values[legal], kind="stable")[:MOST_BARS]])
    colours = [ORANGE if i == shown[values[shown].argmax()] else BLUE for i in shown]
    ax.scatter(action_labels(method, shown), values[shown], color=colours, s=70)
    ax.set(xlabel="action; the best is orange", ylabel="Q")
    ax.margins(0.25)


def _draw_numbers(ax: Any, method: Any, obs: Tensors, entry: int) -> None:
    """One entry of the action varies, and the others stay at the policy's mode."""
    features, grid = method.encoder(obs), torch.linspace(-0.999, 0.999, 200)
    policy = method.distribution(features)
    actions = policy.mode().repeat(len(grid), 1)
    actions[:, entry] = grid
    q = method.critic(features.expand(len(grid), -1), actions) * method.reward_unit
    ax.plot(grid.numpy(), q.numpy().T, color=BLUE)
    ax.set(xlabel="action", xlim=(-1, 1), xticks=[-1, -0.5, 0, 0.5, 1])
    ax.set_ylabel("Q", color=BLUE)

    edges = torch.linspace(-1, 1, 41)
    mean, std = (part[0, entry] for part in policy.inner)
    chances = torch.special.ndtr((edges.atanh() - mean) / std).diff()
    beside = ax.twinx()
    beside.stairs(chances.numpy(), edges.numpy(), fill=True, color=ORANGE, alpha=0.4)
    beside.set_ylabel("the policy's chance", color="#a66f00")
    beside.spines["top"].set_visible(False)


def action_values(run: Run, decisions: int = 100) -> ipywidgets.Widget:
    """One episode, with the value of each action at each decision; for SAC, the policy too."""
    method = _method_of(run)
    turns = episode(method, method.policy(), decisions, draw=range(decisions))
    part = ipywidgets.Dropdown(options=range(len(method.spec.action_low)), description="entry")
    draw = _draw_choices if method.spec.discrete else _draw_numbers

    def show(now: int, entry: int) -> Plot:
        turn = turns[now]
        plot, axes = panels("Each action's value", 1 + (turn.frame is not None), height=2.8)
        if turn.frame is not None:
            axes[0].imshow(turn.frame)
            axes[0].axis("off")
        with aside():
            draw(axes[-1], method, one_agent(turn.obs, method.spec, "cpu"), entry)
        axes[-1].set_title(f"decision {now}", fontsize=10)
        axes[-1].ticklabel_format(axis="y", useOffset=False)
        return plot

    return scrubber(len(turns), part, show)


def _promised_and_paid(method: Any, turns: list[Turn]) -> tuple[np.ndarray, np.ndarray]:
    """Q at each decision, and the discounted return that followed, with SAC's entropy in it."""
    seen = {key: np.concatenate([turn.obs[key] for turn in turns]) for key in turns[0].obs}
    obs, discount = one_agent(seen, method.spec, "cpu"), method.settings.discount
    action = torch.tensor(np.array([turn.action for turn in turns])).reshape(len(turns), -1)
    paid = np.array([turn.step.reward.item() for turn in turns])
    if method.spec.discrete:
        q = method.q.of(method.values(obs), action)
    else:
        features = method.encoder(obs)
        q = method.critic(features, action).amin(0)
        bonus = method.alpha * method.distribution(features).entropy() * method.reward_unit
        paid[:-1] += discount * bonus[1:].numpy()
    promised, is_cut = q.numpy() * method.reward_unit, not turns[-1].step.terminated.any()
    if is_cut:  # the rewards that would have followed were never seen
        paid[-1] = promised[-1]
    for t in reversed(range(len(turns) - 1)):
        paid[t] += discount * paid[t + 1]
    mostly_seen = is_cut * discount ** np.arange(len(turns))[::-1] < MOST_UNSEEN
    return promised[mostly_seen], paid[mostly_seen]


def overestimation(run: Run, episodes: int = 3, decisions: int = 1000) -> Plot | Html:
    """The critic's values beside the returns that then came, under the policy that it values."""
    method = _method_of(run)

    def sample(obs: Tensors) -> Tensor:
        return method.sample(method.encoder(obs))[0]

    choose = method.choose if method.spec.discrete else sample
    policy = ReactivePolicy(choose, method.spec, method.settings)
    with aside():
        played = (episode(method, policy, decisions, seed) for seed in range(episodes))
        found = [_promised_and_paid(method, turns) for turns in played]
    promised, paid = (np.concatenate(column) for column in zip(*found, strict=True))
    if not len(paid):
        return note("These episodes are cut short too soon to tell what their returns would be.")
    plot, (line, cloud) = panels("The critic's values beside real returns", 2, height=2.8)
    longest = max(found, key=lambda pair: len(pair[0]))
    line.plot(longest[0], color=BLUE, label="Q")
    line.plot(longest[1], color=ORANGE, label="the return that followed")
    line.set(xlabel="decision of one episode", ylabel="discounted return")
    line.legend(frameon=False, fontsize=9)
    cloud.plot(paid, promised, ".", color=BLUE, alpha=0.3, markersize=4)
    cloud.axline((paid[0], paid[0]), slope=1, color=GREY, linestyle="--", linewidth=1)
    cloud.set(xlabel="the return that followed", ylabel="Q")
    cloud.set_title(f"on average, Q is off by {np.mean(promised - paid):+.3g}", fontsize=10)
    return plot

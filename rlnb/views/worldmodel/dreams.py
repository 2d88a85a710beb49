"""What the world model predicts, beside what really happened."""

from functools import cache
from typing import Any

import ipywidgets
import numpy as np
import torch

from rlnb.envs.observations import VECTOR
from rlnb.envs.spaces import Spec
from rlnb.methods.worldmodel.predictions import SEEN, decoded, dreamt, filtered
from rlnb.rl.storage import Rows
from rlnb.runs.folder import RunFolder
from rlnb.runs.progress import CURVE
from rlnb.training.run import Run
from rlnb.views.common.canvas import BLUE, GREY, ORANGE, Html, Plot, note, panels, plain
from rlnb.views.common.controls import Picture
from rlnb.views.common.movies import movie
from rlnb.views.common.playing import aside
from rlnb.views.worldmodel.latents import dreaming_method, record

MOST_TRACES = 5


def as_colour(frames: np.ndarray) -> np.ndarray:
    """Images [..., C] with any number of channels as RGB."""
    return frames[..., :3] if frames.shape[-1] >= 3 else frames[..., :1].repeat(3, -1)


def traces(spec: Spec, real: Rows, dream: Rows) -> list[tuple[str, np.ndarray, np.ndarray]]:
    """The name, real values and dreamed values of a few numbers and of the reward.

    Those that change are preferred: most cells of a board never do.
    """
    names = spec.vector_names()
    order = sorted(range(len(names)), key=lambda i: np.ptp(real[VECTOR][:, i]) == 0)
    shown = sorted(order[:MOST_TRACES])
    found = [(names[i], real[VECTOR][:, i], dream[VECTOR][:, i]) for i in shown]
    earned = np.where(real["first"], np.nan, real["reward"])  # nothing is earned by starting
    return [*found, ("reward", earned, np.where(real["first"], np.nan, dream["reward"]))]


def draw_trace(ax: Any, name: str, real: np.ndarray, dream: np.ndarray, seen: int) -> None:
    ax.axvspan(0, seen - 1, color=GREY, alpha=0.15, linewidth=0, label="the model is watching")
    marker = "." if len(real) < 5 else None
    ax.plot(real, color=BLUE, marker=marker, label="real")
    ax.plot(dream, color=ORANGE, marker=marker, linestyle="--", label="dreamed")
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="decision", ylabel=plain(name))


def add_legend(plot: Plot, ax: Any) -> None:
    plot.legend(*ax.get_legend_handles_labels(), frameon=False, loc="outside upper center", ncols=3)


def open_loop(run: Run, decisions: int = 40) -> Plot:
    """The model watches the start of an episode, then is told only the actions."""
    method = dreaming_method(run)
    real = record(method, decisions)
    with aside():
        dream = decoded(method.model, dreamt(method.model, real, SEEN))
    return _beside(method.spec, real, dream)


def dreams_through_training(run: Run) -> ipywidgets.Widget | Html:
    """The same picture as the run kept it at each point of its curve, with a slider."""
    folder, spec = RunFolder(run.path), dreaming_method(run).spec
    curve = {row[0] for row in folder.read_metrics(CURVE)}
    if not (steps := [step for step in sorted(curve) if folder.prediction_file(step).exists()]):
        return note("This run kept no predictions from its training.")
    slider = ipywidgets.SelectionSlider(
        options=[(f"{step:,}", step) for step in steps], value=steps[-1], description="steps"
    )
    widget = Picture(slider)

    @cache
    def picture(step: int) -> bytes:
        with np.load(folder.prediction_file(step)) as kept:
            real, dream = (
                {key.removeprefix(side): kept[key] for key in kept if key.startswith(side)}
                for side in ("real/", "dream/")
            )
        plot = _beside(spec, real, dream)
        plot.supxlabel(f"after {step:,} steps of training", fontsize=10)
        return plot.png()

    def draw(_: object = None) -> None:
        widget.image.value = picture(slider.value)

    slider.observe(draw, "value")
    draw()
    return widget


def _beside(spec: Spec, real: Rows, dream: Rows) -> Plot:
    lines, images = traces(spec, real, dream), list(spec.images)
    count = len(lines) + len(images)
    plot, axes = panels("Dreamed and real observations", count, 1 if count <= 2 else 3, height=2.1)
    times = np.unique(np.linspace(0, len(real["first"]) - 1, 9).astype(int))
    for ax, key in zip(axes, images, strict=False):
        ax.imshow(
            np.vstack([np.hstack(list(as_colour(rows[key][times]))) for rows in (real, dream)])
        )
        ax.set_xticks(64 * np.arange(len(times)) + 32, times)
        ax.set_yticks([32, 96], ["real", "dreamed"])
        ax.set_xlabel("decision")
    for ax, line in zip(axes[len(images) :], lines, strict=True):
        draw_trace(ax, *line, SEEN)
    add_legend(plot, axes[-1])
    return plot


def dream_video(run: Run, decisions: int = 60) -> Html:
    """For a model of images: real, reconstructed and dreamed frames, side by side."""
    method = dreaming_method(run)
    if not method.spec.images:
        return note(
            "This model sees numbers, not pictures. With obs = pixels, its dream is a video here."
        )
    real, model = record(method, decisions), method.model
    with aside():
        views = (
            real,
            decoded(model, filtered(model, real)),
            decoded(model, dreamt(model, real, SEEN)),
        )
    strips = [
        np.concatenate([as_colour(view[key]) for view in views], 2) for key in method.spec.images
    ]
    frames = np.concatenate(strips, 1).repeat(3, 1).repeat(3, 2)
    caption = (
        "Left: real. Middle: reconstructed from each frame. "
        f"Right: dreamed from the first {SEEN} frames and the actions."
    )
    return movie(list(frames), 8, caption)


def errors_by_horizon(method: Any, horizon: int, episodes: int) -> dict[str, np.ndarray]:
    """Root mean squared errors [2, horizon + 1]: of the model, and of assuming no change."""
    model = method.model
    squares: dict[str, dict[int, list[list[float]]]] = {}
    for seed in range(episodes):
        real = record(method, 60, seed)
        with aside():
            z, action = filtered(model, real), torch.as_tensor(real["action"])
            for ahead in range(min(horizon + 1, len(z) - 1)):
                z = model.rssm.imagine(z[:-1], action[ahead:], sample=False) if ahead else z
                for key, guess in decoded(model, z).items():
                    truth = real[key].astype(np.float32)
                    # Rows start from 1, since the first has no reward.
                    misses = guess[1:] - truth[ahead + 1 :], truth[1 : len(z)] - truth[ahead + 1 :]
                    found = squares.setdefault(key, {}).setdefault(ahead, [])
                    found.append([float(np.mean(miss**2)) for miss in misses])
    return {
        key: np.sqrt([np.mean(v, 0) for v in found.values()]).T for key, found in squares.items()
    }


def prediction_error(run: Run, horizon: int = 20, episodes: int = 3) -> Plot | Html:
    """How fast predictions go wrong, beside the guess that nothing changes."""
    errors = errors_by_horizon(dreaming_method(run), horizon, episodes)
    if not errors:
        return note("Episodes are one step long, so there is nothing to predict ahead.")
    plot, axes = panels("Prediction error against horizon", len(errors), height=2.6)
    for ax, (key, (model, standing)) in zip(axes, errors.items(), strict=True):
        ax.plot(model, "o-", color=ORANGE, markersize=3, label="the model")
        ax.plot(standing, color=GREY, linestyle="--", label="guessing that nothing changes")
        ax.set_title(plain("observation" if key == VECTOR else key), fontsize=10)
        ax.set(xlabel="decisions ahead", ylabel="root mean squared error", ylim=(0, None))
        ax.locator_params(axis="x", integer=True)
    add_legend(plot, axes[0])
    return plot

"""Dreams to play with."""

from contextlib import suppress
from functools import cache
from typing import Any

import ipywidgets
import numpy as np

from rlnb.envs.base import CannotRender
from rlnb.envs.observations import LEGAL
from rlnb.envs.spaces import Spec
from rlnb.methods.worldmodel.predictions import SEEN, decoded, dreamt
from rlnb.rl.storage import Rows
from rlnb.training.run import Run
from rlnb.views.common.actions import action_names
from rlnb.views.common.canvas import GREY, Plot, panels
from rlnb.views.common.controls import Picture, buttons
from rlnb.views.common.playing import aside, episode, open_env
from rlnb.views.worldmodel.dreams import add_legend, as_colour, draw_trace, traces
from rlnb.views.worldmodel.latents import as_row, dreaming_method, record


def _moment(
    spec: Spec, real: Rows, dream: Rows, t: int, seen: int, frame: np.ndarray | None
) -> Plot:
    """Decision `t` in the simulator and in the dream."""
    pictures = [] if frame is None else [("simulator", frame)]
    for key in list(spec.images)[:1]:
        pictures = [("simulator", as_colour(real[key][t])), ("dream", as_colour(dream[key][t]))]
    lines = traces(spec, real, dream)
    lines = [*lines[:-1][: 5 - len(pictures)], lines[-1]]
    plot, axes = panels("One moment of a dream", len(pictures) + len(lines), height=2.1)
    for ax, (title, picture) in zip(axes, pictures, strict=False):
        ax.imshow(picture)
        ax.set_title(f"{title}, decision {t}", fontsize=10)
        ax.axis("off")
    for ax, line in zip(axes[len(pictures) :], lines, strict=True):
        draw_trace(ax, *line, seen)
        ax.axvline(t, color=GREY, linewidth=1)
    add_legend(plot, axes[-1])
    return plot


def scrub_dream(run: Run, decisions: int = 40) -> ipywidgets.Widget:
    """One slider moves through an episode; the other says when the model stops watching."""
    method = dreaming_method(run)
    real = {key: value[:-1] for key, value in record(method, decisions).items()}
    length = len(real["first"])
    now = ipywidgets.IntSlider(length // 2, 0, length - 1, description="decision")
    seen = ipywidgets.IntSlider(min(SEEN, length), 1, length, description="watches")
    widget = Picture(ipywidgets.HBox([now, seen]))

    @cache
    def frame_at(t: int) -> np.ndarray | None:
        return episode(method, method.policy(), t + 1, draw=[t])[-1].frame

    def redraw(_: object = None) -> None:
        with aside():
            dream = decoded(method.model, dreamt(method.model, real, seen.value))
        frame = frame_at(now.value)
        widget.image.value = _moment(method.spec, real, dream, now.value, seen.value, frame).png()

    for slider in (now, seen):
        slider.continuous_update = False
        slider.observe(redraw, "value")
    redraw()
    return widget


class _Steering(Picture):
    def __init__(self, method: Any):
        self.method, self.env, spec = method, open_env(method), method.spec
        if spec.discrete:
            names = (action_names(method, range(count)) for count in spec.classes)
            self.choices = [
                ipywidgets.ToggleButtons(
                    options=[(name, i) for i, name in enumerate(each)], description="action"
                )
                for each in names
            ]
        else:
            slider = {"min": -1, "max": 1, "step": 0.1}
            self.choices = [
                ipywidgets.FloatSlider(0.5, description=f"action {i}", **slider)
                for i in range(spec.action_size)
            ]
        self.notice = ipywidgets.Label()
        steps = {"Step": lambda: self.step(1), "Step × 5": lambda: self.step(5)}
        super().__init__(
            ipywidgets.HBox(self.choices, layout={"flex_flow": "row wrap"}),
            buttons(steps | {"New episode": self.restart}),
            self.notice,
        )
        self.restart(draw=False)
        self.step(10)
        if self.ended:  # holding one action can end a task that soon
            lasted = len(self.rows) - 1
            self.restart(draw=False)
            self.step(lasted // 3)
        if self.ended:
            self.restart()

    def restart(self, draw: bool = True) -> None:
        with aside():
            self.rows, self.ended = [as_row(self.env.reset(), self.env.spec, None, 0)], False
        if draw:
            self.step(0)

    def allows(self, action: np.ndarray) -> bool:
        spec, now = self.env.spec, self.rows[-1]
        is_legal = not spec.masked or now[LEGAL][as_row({}, spec, action, 0)["action"] > 0].all()
        self.notice.value = "" if is_legal else "That action is not legal here. Choose another."
        return bool(is_legal)

    def step(self, count: int) -> None:
        values = [choice.value for choice in self.choices]
        action = self.env.spec.for_agent(np.array([values], np.float32))
        frame = None
        with aside(len(self.rows)):
            for _ in range(count):
                if not self.ended and self.allows(action):
                    step = self.env.step(action)
                    self.rows.append(
                        as_row(step.final_obs, self.env.spec, action, step.reward[0, 0])
                    )
                    self.ended = bool(step.episodes)
            with suppress(CannotRender):  # after an ending, the simulator shows the next episode
                frame = None if self.ended else self.env.render()
            real = {key: np.stack([row[key] for row in self.rows]) for key in self.rows[0]}
            dream = decoded(self.method.model, dreamt(self.method.model, real, 1))
        plot = _moment(self.env.spec, real, dream, len(self.rows) - 1, 1, frame)
        if self.ended:
            plot.supxlabel("The episode has ended. Start a new one.", fontsize=10)
        self.image.value = plot.png()


def steer_dream(run: Run) -> ipywidgets.Widget:
    """You pick the actions. The model sees only the first observation, and dreams the rest."""
    return _Steering(dreaming_method(run))

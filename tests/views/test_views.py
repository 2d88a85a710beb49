import base64
import io
import re
import shutil
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import gymnasium as gym
import imageio_ffmpeg
import numpy as np
import pytest
import toys
from gymnasium.envs.classic_control.cartpole import CartPoleEnv
from helpers import ROOT, train, trained

import rlnb
from rlnb import views
from rlnb.catalogue import cells_of
from rlnb.envs.simulators.particles import PUSHES
from rlnb.notebook.channel import Channel
from rlnb.notebook.train import _ToLauncher
from rlnb.runs.manifest import Manifest
from rlnb.runs.progress import Progress
from rlnb.runs.settings import TIME_LIMIT
from rlnb.views.common import terminal
from rlnb.views.common.actions import GYMNASIUM, action_names
from rlnb.views.common.canvas import Html, Plot, panels
from rlnb.views.common.movies import film
from rlnb.views.common.playing import aside, episode, open_env, picture
from rlnb.views.onpolicy.elites import _apart
from rlnb.views.worldmodel import dreams

GAME_VIEWS = {"basins", "population", "phases", "with_partners", "play_with"}
DOOM_VIEWS = {"beside_blind", "events", "trust", "archive_growth", "elite_map", "watch_elite"}
ACTOR_VIEWS = {"diagnostics", "attention", "against_random", "step_through", "play_sokoban"}


@pytest.mark.parametrize(
    "changes",
    [
        {"env": toys.Choose},
        {"env": toys.Mixed},
        {"obs": "pixels"},
        {"env": toys.Blind},
        {"env_args": {"length": 1}},
        {"steps": 10},
    ],
)
def test_every_view_shows_something_for_any_kind_of_task(changes):
    run = train(rlnb.ActorPool, **changes)
    names = set(views.__all__) - {"settings_table", "source", "diagram", "coverage", "narrowing"}
    names -= ACTOR_VIEWS | GAME_VIEWS | DOOM_VIEWS | {"scrub_plans"}
    names -= {"ablations", "memory_needs", "q_table", "action_values", "overestimation"}
    for name in [*names, "narrowing"][: len(names) + (run.config.env != "python:Choose")]:
        shown = getattr(views, name)(run)
        bundle = getattr(shown, "_repr_mimebundle_", dict)()
        assert bundle.get("image/png", "").startswith("iVBOR") or shown._repr_html_()
    assert ("No video" in views.video(run).text) == (changes.get("env") is toys.Blind)


def test_the_video_holds_the_episodes_frames():
    data = re.search('base64,([^"]+)', views.video(train()).html)[1]
    Path("video.mp4").write_bytes(base64.b64decode(data))
    about, *frames = imageio_ffmpeg.read_frames("video.mp4")
    assert (about["codec"], about["size"], len(frames)) == ("h264", (96, 32), 11)


def test_an_open_loop_dream_does_not_peek():
    method = train().method()
    real = dreams.record(method, 9)
    changed = real | {"vector": real["vector"] + (np.arange(10) >= 5)[:, None].astype(np.float32)}
    assert dreams.dreamt(method.model, real, 5).equal(dreams.dreamt(method.model, changed, 5))
    assert not dreams.dreamt(method.model, real, 6).equal(dreams.dreamt(method.model, changed, 6))


def test_steering_gives_the_simulator_the_readers_action():
    widget = views.steer_dream(train())
    step, _, restart = widget.children[1].children
    restart.click()
    before, widget.choices[0].value = widget.image.value, -0.4
    step.click()
    assert np.diff([row["vector"][0] for row in widget.rows]) == pytest.approx([-0.2])
    assert widget.image.value != before


def test_steering_opens_on_an_episode_that_can_go_on():
    widget = views.steer_dream(train(env="CartPole-v1", action_repeat=2, time_limit=100))
    before = len(widget.rows)
    assert not widget.ended
    widget.children[1].children[0].click()
    assert len(widget.rows) == before + 1


def test_each_slider_redraws_the_dream():
    widget = views.scrub_dream(train())
    pictures = {bytes(widget.image.value)}
    for slider in widget.children[0].children:
        slider.value = 2
        pictures.add(bytes(widget.image.value))
    assert len(pictures) == 3


@pytest.mark.parametrize(
    "changes", [{}, {"obs": "pixels"}, {"adapt_steps": 20}, {"adapt_steps": 60}]
)
def test_coverage_sets_equal_numbers_of_decisions_side_by_side(changes):
    plot = views.coverage(train(rlnb.Plan2Explore, **changes))
    left, right = (len(ax.collections[0].get_offsets()) for ax in plot.axes)
    assert left == right == 66 - changes.get("adapt_steps", 0)


def test_other_runs_can_be_drawn_behind_the_curve():
    run, _ = train(), train(rlnb.PlaNet)
    labels = [text.get_text() for text in views.learning_curve(run, "outputs").legends[0].texts]
    assert {"PlaNet", "random actions"} < set(labels) and "Dreamer" not in labels


def test_a_sweeps_runs_that_have_not_started_are_not_drawn(monkeypatch):
    run = train()
    waiting = {"folder": "runs/later", "variant": "Later", "env": run.config.env, "seed": 0}
    monkeypatch.setattr("rlnb.analysis.reading.read_manifest", lambda _: Manifest([waiting]))
    labels = [text.get_text() for text in views.learning_curve(run, "outputs").legends[0].texts]
    assert labels == ["while exploring", "± one standard deviation", "evaluation", "random actions"]


def test_a_log_gets_sparse_lines_and_a_terminal_one_bar():
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    for stream, lines in ((io.StringIO(), 11), (Terminal(), 1)):
        display = terminal.terminal_display(stream)
        for step in range(1001):
            display.show(Progress("", step, 1000, 50, 1.0), [])
        display.close()
        assert stream.getvalue().count("\n") == lines
        assert "1,000 of 1,000 steps, return 1.0, 50 steps/s" in stream.getvalue()


def test_the_launcher_hears_of_the_end_and_its_score_but_not_of_each_step_of_evaluation(
    tmp_path, monkeypatch
):
    channel, heard = Channel(tmp_path), []
    channel.notebook_file.write_text("{}")
    monkeypatch.setattr(channel, "send", lambda _, value: heard.append(value))
    monkeypatch.setattr("time.monotonic", lambda: 0)
    display = _ToLauncher(channel)
    for step, score in [(0, None), (5, 1), *[(10, 1)] * 50, (10, 2)]:
        display.show(Progress(str(tmp_path), step, 10, 50, score), [])
    assert [(p["env_steps"], p["score"]) for p in heard[1:]] == [(0, None), (10, 1), (10, 2)]


@pytest.mark.parametrize(
    "method, changes",
    [
        (rlnb.PPO, {"env": toys.Mixed, "net": "convlstm"}),
        (rlnb.PPO, {"env": toys.Copy, "env_args": {"actions": "thousands", "mask": "some"}}),
        (rlnb.MAPPO, {"env": "pz:toys", "env_args": {"steers": True}}),
        (rlnb.MAPPO, {"net": "attention"}),
    ],
)
def test_every_view_of_an_actor_critic_shows_something(method, changes):
    run = train(method, **changes)
    for name in ACTOR_VIEWS | {"video", "published", "learning_curve", "losses"}:
        shown = getattr(views, name)(run)
        bundle = getattr(shown, "_repr_mimebundle_", dict)()
        assert bundle.get("image/png", "").startswith("iVBOR") or shown._repr_html_()
    if "env" not in changes:
        weights = views.attention(run).axes[0].images[0].get_array()
        assert weights.shape == (6, 25) and np.allclose(weights.sum(0), 1)
        widget = views.step_through(run)
        before, widget.children[0].children[1].index = widget.image.value, 2
        assert widget.image.value != before


def test_a_trained_group_beats_its_own_random_score():
    run = train(rlnb.MAPPO, env="pz:toys", steps=600, lr=0.02, discount=0, eval_episodes=30)
    group, chance, alone, together = views.against_random(run).text.splitlines()[2].split()
    assert group == "pilot" and float(chance) < 2 and alone == together == "4.0"


def test_the_reader_plays_a_level_and_the_agent_plays_the_same():
    level = "######\n#@$ .#\n######"
    widget = views.play_sokoban(train(rlnb.PPO, env="game:sokoban", env_args={"levels": level}))
    (*_, right), (again, _, watch) = (row.children for row in widget.children[:2])
    for _ in range(3):
        right.click()
    assert (widget.boards[0]["moves"], widget.boards[0]["ending"]) == (2, ", solved")
    again.click()
    assert widget.boards[0]["moves"] == 0 and widget.boards[1]["ending"] and not watch.disabled


@pytest.mark.parametrize(
    "env, method",
    [("game:monster_hunt", "adaptive"), ("game:escalation", "pg"), ("pz:toys", "rpg")],
)
def test_every_view_of_a_game_shows_something(env, method):
    run = train(rlnb.RPG, env=env, method=method)
    for name in GAME_VIEWS - {"basins"} | {"step_through", "video"}:
        shown = getattr(views, name)(run)
        bundle = getattr(shown, "_repr_mimebundle_", dict)()
        assert bundle.get("image/png", "").startswith("iVBOR") or shown._repr_html_()


def test_the_reader_plays_the_partner_that_they_pick():
    widget = views.play_with(train(rlnb.RPG, env="game:stag_hunt"))
    stag, hare, _ = widget.children[1].children
    widget.partner.value = "tit for tat"
    for button in (stag, hare, stag):
        button.click()
    assert np.diff(widget.earned, axis=0).tolist() == [[4, 4], [3, -50], [-50, 3]]


def test_the_views_of_doom_draw_or_say_why_not():
    def drawn(run):
        shown = {name: getattr(views, name)(run) for name in DOOM_VIEWS}
        return {name for name, view in shown.items() if not isinstance(view, Html)}

    lamp = {"env": "gym:toys:Lamp-v0"}
    assert drawn(train(rlnb.A2C, net="a2t", **lamp)) == {"beside_blind", "events", "trust"}
    assert drawn(train(rlnb.A2C, steps=1, **lamp)) == {"beside_blind"}
    alone = {"agents": 1, "rarity_from": "all", "niches": 50, "sampled": True, "eval_every": 999}
    run = train(rlnb.QD, env="doom:basic", envs=1, **alone)
    assert drawn(run) == DOOM_VIEWS - {"events", "trust"}
    assert len(views.events(run.members["agent-0"]).axes) == 2
    widget = views.watch_elite(run)
    (pick, play, _), pictures = widget.children[0].children, {bytes(widget.image.value)}
    for control in (pick, play):
        control.value = 1
        pictures.add(bytes(widget.image.value))
    assert len(pictures) == 3


@pytest.mark.parametrize("name", ["actor_pool", "plan2explore", "mappo", "stag_hunt", "doom_qd"])
def test_every_axis_of_a_chapters_plots_is_labelled(name):
    run = rlnb.load(shutil.copytree(ROOT / "tests/releases/format-1" / name, "run"))
    used = re.findall(r"views\.(\w+)\(run[,)]", str(cells_of(name)))
    plots = [view for view in used if "Plot" in str(getattr(views, view).__annotations__["return"])]
    drawn = [shown for view in plots if isinstance(shown := getattr(views, view)(run), Plot)]
    assert len(drawn) >= 2
    for ax in (ax for plot in drawn for ax in plot.axes if ax.lines):
        assert ax.get_xlabel() and (ax.get_ylabel() or ax.get_title()), ax.figure.about


def test_long_numbers_on_an_axis_of_half_the_page_do_not_touch():
    plot, (ax, _) = panels("", 2)
    ax.plot([100, 100.41], [100, 102.5])
    plot.png()
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert len(boxes) > 2 and all(left.x1 + 3 < right.x0 for left, right in pairwise(boxes))


def test_actions_have_their_names_unless_a_wrapper_may_have_changed_them():
    for task, names in GYMNASIUM.items():
        latest = max(name for name in gym.registry if name.startswith(f"{task}-v"))
        assert gym.make(latest).action_space.n == len(names)
    run = train(env="CartPole-v1")
    assert views.steer_dream(run).choices[0].options == (("left", 0), ("right", 1))
    bars = action_names(trained(rlnb.MAPPO, env="mpe:simple_spread"), range(5))
    pushes = dict(zip(bars, PUSHES / 5, strict=True))
    assert pushes == {"none": 0, "left": -1, "right": 1, "up": 1j, "down": -1j}
    wrapped = trained(rlnb.PPO, env="CartPole-v1", wrappers=[gym.wrappers.FlattenObservation])
    assert action_names(wrapped, [0, 1]) == ["0", "1"]
    wrapped.spec.action_names.append("only one")
    assert action_names(wrapped, [0, 1]) == ["0", "1"]


def test_a_clip_that_is_shorter_than_its_episode_says_so():
    run = train()
    assert "first 4 decisions" in views.video(run, 4).text
    assert "decisions" not in views.video(run).text


def test_a_task_whose_code_was_changed_has_no_published_score(monkeypatch):
    assert (
        "Zoo PPO"
        in views.published(
            train(rlnb.PPO, env="CartPole-v1", time_limit=TIME_LIMIT, out="plain")
        ).text
    )
    monkeypatch.setattr(CartPoleEnv, "step", lambda self, _: (self.state, 1.0, True, False, {}))
    shown = views.published(
        train(rlnb.PPO, env="CartPole-v1", time_limit=TIME_LIMIT, out="patched")
    ).text
    assert shown == "No published score is for the task with this run's own environment code."


@pytest.mark.parametrize(
    "kind, env",
    [
        (rlnb.PPO, "CartPole-v1"),
        (rlnb.MAPPO, "mpe:simple_spread"),
        (rlnb.SelfPlay, "pz:pettingzoo.classic.tictactoe_v3"),
    ],
)
def test_a_film_ends_on_the_last_step_and_not_on_the_next_episode(kind, env):
    method = trained(kind, env=env)
    turns, (frames, _) = episode(method, method.policy(), 999), film(method, method.policy(), 999)
    with aside(), closing(open_env(method)) as again:
        again.reset()
        for turn in turns:
            again.step(turn.action)
        next_start = picture(again)
    assert len(frames) == len(turns) + 1
    assert not any(np.array_equal(frames[-1], other) for other in (frames[-2], next_start))


def test_in_a_crowd_of_elites_only_the_first_is_numbered():
    points = np.array([[10, 1], [10.1, 1.01], [10, 2], [50, 1], [0, 0], [0, 0]])
    assert _apart(points) == [0, 2, 3, 4]
    assert _apart(np.ones((3, 2))) == [0]


def test_a_dream_of_a_board_is_shown_on_cells_that_change():
    run = train(rlnb.DreamerV3, env="minatar:breakout", binary=True, time_limit=20)
    real = [np.ptp(ax.lines[0].get_ydata()) for ax in views.open_loop(run).axes[:5]]
    assert real == [1] * 5

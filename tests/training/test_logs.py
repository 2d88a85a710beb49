"""What a run keeps beside its curve."""

import numpy as np
import pytest
from helpers import result_of, train
from toys import Crew

import rlnb
from rlnb import views
from rlnb.envs.base import Episode
from rlnb.rl.rollouts import episode_metrics
from rlnb.training.driver import Driver


def last(run, prefix):
    rows = run.metrics[run.metrics.name.str.startswith(prefix)]
    return dict(zip(rows.name.str.removeprefix(prefix), rows.value, strict=True))


class Unequal(Crew):
    """Each agent is paid the length of its name, and the pilot alone is ever right."""

    def step(self, actions):
        obs, _, ends, cuts, _ = super().step(actions)
        infos = {a: {"events": {"right": int("pilot" in a)}} for a in actions}
        return obs, {a: len(a) for a in actions}, ends, cuts, infos


def test_each_agent_has_its_own_return_and_events():
    run = train(rlnb.MAPPO, env=Unequal, eval_episodes=25)  # several for each environment
    assert last(run, "agent/return/") == {"cook_0": 24, "cook_1": 12, "pilot_0": 28}
    assert last(run, "agent/events/right/") == {"cook_0": 0, "cook_1": 0, "pilot_0": 4}
    plot = views.each_agent(run)
    assert [ax.get_title() for ax in plot.axes] == ["return", "right", "wrong"]
    assert [line.get_ydata()[-1] for line in plot.axes[0].lines] == [24, 12, 28]


def test_in_a_simulator_the_agents_average_to_the_team():
    run = train(rlnb.MAPPO, env="game:stag_hunt", sampled=True)
    each = list(last(run, "agent/return/").values())
    assert np.mean(each) == pytest.approx(run.summary["eval"]["return_mean"]) and np.ptp(each)


def test_the_spread_of_training_returns_takes_two_episodes():
    episodes = [Episode(0, 1.0, 1), Episode(1, 5.0, 1)]
    assert episode_metrics(episodes) == {"train/return": 3, "train/return_std": 2}
    assert episode_metrics(episodes[:1]) == {"train/return": 1}
    assert views.learning_curve(train(rlnb.PPO)).axes[0].collections


@pytest.mark.parametrize("obs", ["state", "pixels"])
def test_a_world_model_keeps_a_prediction_at_each_point_of_its_curve(obs, monkeypatch):
    run = train(obs=obs, out="kept")
    widget = views.dreams_through_training(run)
    slider, final = widget.children[0], widget.image.value
    assert [steps for _, steps in slider.options] == [20, 40, 60]
    slider.value = 20
    assert widget.image.value != final
    with np.load("kept/predictions/60.npz") as kept:
        key = next(iter(run.method().model.senses))
        real, dream = kept[f"real/{key}"], kept[f"dream/{key}"]
    assert real.shape == dream.shape and len(real) > 5 and (real != dream).any()
    assert real[-1].tobytes() in run.restore().replay.history(0)[key].tobytes()
    monkeypatch.setattr(Driver, "keep_prediction", lambda _: None)
    without = train(obs=obs, out="without")
    assert result_of("kept") == result_of("without")
    assert "kept no predictions" in views.dreams_through_training(without).text

import numpy as np
import pytest
from helpers import result_of, train
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rlnb.training import trackers


def test_tensorboard_reads_back_the_metrics_even_after_a_resume():
    train(log_to="tensorboard", steps=40)
    run = train(log_to="tensorboard")
    reader = EventAccumulator(str(run.path / "tensorboard")).Reload()
    assert set(reader.Tags()["scalars"]) == set(run.metrics.name)
    for name, rows in run.metrics.groupby("name"):
        found = [(event.step, event.value) for event in reader.Scalars(name)]
        assert found == list(zip(rows.env_steps, np.float32(rows.value), strict=True))


def test_weights_and_biases_gets_every_metric_offline():
    run = train(log_to="wandb")
    (record,) = run.path.glob("wandb/offline-run-*/*.wandb")
    data = record.read_bytes()
    for name, value in run.metrics.groupby("name").value.last().items():
        assert name.encode() in data and f"{value!r}"[:6].encode() in data


@pytest.mark.parametrize("part", ["__init__", "log", "close"])
def test_a_failing_tracker_warns_once_and_the_run_goes_on(part, monkeypatch):
    monkeypatch.setattr(trackers.TensorBoard, part, lambda *_: 1 / 0)
    with pytest.warns(UserWarning, match="log_to = tensorboard failed") as warned:
        run = train(log_to="tensorboard")
    assert len(warned) == 1 and result_of(run.path) == result_of(train().path)

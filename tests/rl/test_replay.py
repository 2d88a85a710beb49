import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import rlnb
from rlnb.runs.checkpoint import Checkpoints

additions = st.lists(st.tuples(st.integers(0, 2), st.integers(1, 9)), min_size=1, max_size=12)


@given(additions, st.integers(1, 40), st.integers(2, 12))
def test_it_keeps_the_newest_rows_in_order_and_saving_changes_none(
    tmp_path_factory, added, capacity, length
):
    plain, saved, ends = rlnb.Replay(capacity), rlnb.Replay(capacity), [0, 1000, 2000]
    checkpoints, snapshots = Checkpoints(tmp_path_factory.mktemp("run")), []
    for number, (stream, size) in enumerate(added):
        index = np.arange(ends[stream], ends[stream] + size)
        ends[stream] += size
        for replay in (plain, saved):
            replay.extend(stream, {"index": index, "first": index % 1000 == 0})
        if number % 3 == 1:
            checkpoints.save(saved.state_dict())
        if number % 6 == 4:
            saved.load_state_dict(checkpoints.load())
        snapshots.append((saved.state_dict(), list(plain.histories())))
    assert len(plain) == min(capacity, sum(size for _, size in added))
    for rows in plain.histories():
        end = ends[rows["index"][0] // 1000]
        assert rows["index"].tolist() == list(range(end - len(rows["index"]), end))
    samples = []
    for replay in (plain, saved):
        np.random.seed(0)
        samples.append(replay.sample(20, length))
    torch.testing.assert_close(*samples)
    index, first = samples[0]["index"], samples[0]["first"]
    assert index.shape == (length, 20) and ((index.diff(dim=0) == 1) | first[1:]).all()
    for state, then in snapshots:  # a state that someone kept is still what it was
        plain.load_state_dict(state)
        np.testing.assert_equal(list(plain.histories()), then)


def test_every_row_and_every_sequence_is_as_likely_as_any_other():
    replay = rlnb.Replay(100)
    replay.add({"x": torch.arange(6).view(3, 2)})
    replay.extend(0, {"x": np.array([6])})
    np.random.seed(0)
    shares = replay.sample(20_000)["x"].bincount() / 20_000
    torch.testing.assert_close(shares, torch.full((7,), 1 / 7), atol=0.01, rtol=0)
    sequences, counts = replay.sample(9_000, 3)["x"].T.unique(dim=0, return_counts=True)
    assert sequences.tolist() == [[0, 2, 4], [1, 3, 5], [2, 4, 6]] and counts.min() > 2_800


@pytest.mark.parametrize(
    "use, says",
    [
        (lambda replay: replay.sample(1, 4), "no 4 rows in one stream"),
        (lambda replay: replay.add({"x": np.zeros(3)}), r"lead with \[T, envs\]"),
        (lambda replay: replay.add({"y": np.zeros((3, 1))}), "cannot add rows of"),
        (lambda replay: replay.add({"x": np.full((3, 1), 0.5)}), "cannot add rows of"),
    ],
)
def test_what_does_not_fit_is_refused_and_changes_nothing(use, says):
    replay = rlnb.Replay(100)
    replay.add({"x": np.ones((3, 1), int)})
    with pytest.raises(rlnb.BadInput, match=says):
        use(replay)
    assert replay.history(0)["x"].tolist() == [1, 1, 1]

from pathlib import Path

import numpy as np
import pytest
import torch
import toys
from helpers import hash_of, tiny, train, trained
from torch.testing import assert_close

import rlnb
from rlnb.methods.worldmodel.acting import tensors
from rlnb.rl.distributions import Gaussian, kl
from rlnb.runs.checkpoint import Checkpoints


def filtered(method):
    batch = tensors(method.replay.sample(6, 14), method.model)
    z, posterior = method.model.observe(
        method.model.prepare(batch), batch["action"], batch["first"]
    )
    return batch, z, posterior


def test_rows_pair_each_observation_with_the_action_and_reward_that_led_to_it():
    method = trained(rlnb.Dreamer, env_args={"ends": True}, steps=200, seed_steps=500)
    (rows,) = method.replay.histories()
    x, moved = rows["vector"][:, 0], ~rows["first"][1:]
    np.testing.assert_allclose(np.diff(x)[moved], rows["action"][1:, 0][moved] / 2, atol=1e-6)
    np.testing.assert_allclose(rows["reward"], (1 - abs(x)) * ~rows["first"], atol=1e-6)
    assert (rows["terminal"] == (abs(x) > 1)).all() and rows["terminal"].any()
    assert rows["first"][1:].sum() > rows["terminal"].sum()  # time limits are not endings


def test_frames_are_stored_once_as_bytes_in_memory_and_on_disk():
    run = train(obs="pixels", steps=200, seed_steps=200, checkpoint_seconds=0)
    replay = run.restore().replay
    raw = len(replay) * 64 * 64 * 3
    held = sum(a.nbytes for a in replay._streams.pool.arrays.values())
    on_disk = sum(path.stat().st_size for path in run.path.glob("checkpoint/part-*"))
    assert len(replay) == 220 and raw < held < 1.3 * raw and raw < on_disk < 1.05 * raw
    before = {path: path.stat().st_mtime_ns for path in run.path.glob("checkpoint/part-*")}
    train(obs="pixels", steps=260, seed_steps=200, checkpoint_seconds=0)
    assert before == {path: path.stat().st_mtime_ns for path in before}


def test_nothing_leaks_across_the_start_of_an_episode():
    model = trained(rlnb.Dreamer).model
    first = torch.tensor([True, False, False, True, False])[:, None].expand(5, 2)
    seen, action = torch.randn(2, 5, 2, 1)
    seen[3:, 1], action[4:, 1] = seen[3:, 0], action[4:, 0]
    z = model.observe({"vector": seen}, action, first, sample=False)[0]
    assert_close(z[3:, 0], z[3:, 1])
    assert not torch.allclose(z[2, 0], z[2, 1])


def test_overshooting_at_distance_one_is_the_plain_kl():
    method = trained(rlnb.Dreamer)
    (batch, z, posterior), rssm = filtered(method), method.model.rssm
    near, far = rssm.overshoot(z, posterior, batch["action"], batch["first"], 2)
    plain, inside = kl(posterior, rssm.prior(rssm.belief(z)))[1:], ~batch["first"]
    assert torch.equal(near[3], inside[1:]) and torch.equal(far[3], inside[1:-1] & inside[2:])
    assert_close(near[2][inside[1:]], plain[inside[1:]])
    weights = [
        hash_of(trained(rlnb.PlaNet, overshooting=d).state_dict()["weights"]) for d in (0, 1)
    ]
    assert weights[0] == weights[1]


def test_free_nats_go_to_the_mean_in_dreamer_and_to_each_step_in_planet():
    mean = torch.tensor([[0.0], [2.0]], requires_grad=True)  # KLs of 0 and 2
    q, p = Gaussian(mean, torch.ones(2, 1)), Gaussian(torch.zeros(2, 1), torch.ones(2, 1))
    dreamer, planet = (m(tiny(m, free_nats=1.5)).kl_loss(q, p) for m in (rlnb.Dreamer, rlnb.PlaNet))
    assert (dreamer.item(), planet.item()) == (1.5, (1.5 + 2) / 2)
    assert not torch.autograd.grad(dreamer, mean)[0].any()


def test_the_log_likelihood_loss_is_a_unit_gaussians_up_to_a_constant():
    guess, real = torch.randn(2, 3, 4, 5)
    loss = rlnb.Dreamer(tiny(rlnb.Dreamer)).observation_loss(guess, real)
    normal = torch.distributions.Normal
    assert_close(
        loss, (normal(real, 1).log_prob(real) - normal(guess, 1).log_prob(real)).sum() / 12
    )


def test_each_part_of_a_mixed_observation_has_a_loss():
    method = trained(rlnb.Dreamer, env=toys.Mixed)
    losses = method.update(method.replay.sample(4, 8))
    assert all(
        losses[f"loss/{k}"] > 0 for k in ("vector", "image:colour", "image:grey", "image:depth")
    )


@pytest.mark.parametrize(
    "changes, fix",
    [({"batch": 10**9}, "batch"), ({"belief": 10**6}, "network sizes")]
    + [({"obs": "pixels", "steps": 10**10, "replay_rows": 10**10}, "replay_rows")],
)
def test_what_cannot_fit_in_memory_is_refused_with_the_estimate(changes, fix):
    with pytest.raises(rlnb.BadInput, match=rf"about [\d,.]+ GB.*Lower.*{fix}"):
        train(**changes)
    assert not Path("outputs").exists()


def test_a_new_run_copies_another_runs_replay_and_model():
    source = train(out="source").restore()
    borrower = rlnb.PlaNet(tiny(rlnb.PlaNet, replay_from="source", model_from="source", seed=1))
    borrower.start()
    assert_close(borrower.model.state_dict(), source.model.state_dict(), rtol=0, atol=0)
    np.testing.assert_equal(list(borrower.replay.histories()), list(source.replay.histories()))
    train(rlnb.PlaNet, replay_from="source", out="new")
    Path("source").rename("gone")
    run = train(rlnb.PlaNet, replay_from="source", out="new", steps=80)
    assert len(run.restore().replay) == len(source.replay) + 88
    assert Checkpoints(run.path).exists()


@pytest.mark.parametrize(
    "changes, says",
    [
        (
            {"replay_from": "source", "env": "Pendulum-v1"},
            "env is .*Reach.* there and 'Pendulum-v1' here",
        ),
        ({"model_from": "source", "belief": 5}, "belief is 16 there and 5 here"),
        ({"model_from": "source", "continuation_weight": 0}, "other parts"),
        ({"replay_from": "nowhere"}, "not a run folder"),
    ],
)
def test_borrowing_what_does_not_fit_is_refused(changes, says):
    train(out="source")
    with pytest.raises(rlnb.BadInput, match=says):
        train(out="new", **changes)
    assert not Path("new").exists()

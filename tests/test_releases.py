"""The two promises: programs keep working, and what a release stored opens in every later one."""

import re
import shutil
from contextlib import closing
from pathlib import Path

import pytest
import reference
from helpers import RELEASED, ROOT, STORED, hash_of, result_of, train

import rlnb
from rlnb.catalogue import METHODS, method_of
from rlnb.cli import main
from rlnb.runs.folder import FORMAT

each_run = pytest.mark.parametrize("stored", RELEASED, ids=lambda p: f"{p.parent.name}/{p.name}")
EARLIER = [path for path in STORED if path.parent.name != f"format-{FORMAT}"]


def still_works(then, now):
    """A function may gain arguments that have defaults, after its others."""
    head, star, tail = then.removesuffix(")").partition(", **")
    more = r"((, )?\w+=[^,()]*)*"
    return re.fullmatch(f"{re.escape(head)}{more}{re.escape(star + tail)}\\)", now)


def test_the_package_has_exactly_the_public_names_that_are_listed():
    listed, found = set(reference.PUBLIC.read_text().splitlines()), set(reference.public_lines())
    gone = [then for then in listed - found if not any(still_works(then, now) for now in found)]
    assert not gone, "a program that uses these would break"
    assert not found - listed, "if these are meant to be public, run `make reference`"


def test_this_format_has_a_stored_run_of_each_notebook():
    assert {path.name for path in (ROOT / f"tests/releases/format-{FORMAT}").iterdir()} == {
        "start_here",
        "reinforce",
        *METHODS,
    }


@each_run
def test_a_released_run_opens_scores_as_it_did_and_trains_on(stored):
    run = rlnb.load(shutil.copytree(stored, "run"))
    near = 0.01  # another processor rounds otherwise
    if stored.name == "tdmpc2":  # barely trained, its plans score so alike that rounding ranks them
        near = 0.1
        with closing(run.restore()) as method:
            assert hash_of(method.state_dict()["weights"]) == result_of("run")[0]
    for member in (run, *run.members.values()):
        assert member.evaluate() == pytest.approx(member.summary["eval"], rel=near, abs=near)
    env, policy = run.make_env(), run.policy(best=True)
    begun = env.reset(seed=0)
    env.step(policy(begun[0] if begun else env.last()[0]))  # a turn-based game returns nothing
    env.close()

    kind, before = method_of(run.summary["notebook"]), run.metrics
    more = {"steps": 2 * run.summary["env_steps"], "out": "run"}
    longer = rlnb.train(kind, kind.Settings.exactly(run.config | more))
    assert longer.summary["env_steps"] >= more["steps"]
    assert longer.metrics[: len(before)].equals(before) and len(longer.metrics) > len(before)


@pytest.mark.parametrize("stored", [p for p in RELEASED if p.name == "doom_qd"], ids=str)
def test_every_elite_of_a_released_archive_plays(stored):
    run = rlnb.load(shutil.copytree(stored, "run"))
    env, elites = run.make_env(), rlnb.elites(run)
    seen, _ = env.reset(seed=0)
    env.close()
    assert len(elites) > 1 and all(elite.policy()(seen) in env.action_space for elite in elites)


@pytest.mark.slow
@pytest.mark.parametrize("stored", EARLIER, ids=lambda p: f"{p.parent.name}/{p.name}")
def test_a_released_notebook_still_resumes_its_run(stored):
    steps = rlnb.load(shutil.copytree(stored, "run")).summary["env_steps"] + 40
    assert main(["resume", "run", "-p", "steps", str(steps)]) == 0
    assert rlnb.load("run").summary["env_steps"] >= steps
    assert "<img" in Path("run/report.html").read_text()


def test_a_run_from_before_a_setting_existed_is_still_the_same_run():
    config = train(out="run").path / "config.yaml"
    config.write_text(config.read_text().replace("precision: float32\n", ""))
    assert "precision" not in rlnb.load("run").config
    assert train(out="run", steps=80).summary["env_steps"] == 80


def test_losses_written_for_release_1_still_find_what_they_were_given():
    class Then(rlnb.ActorPool):
        def kl_loss(self, posterior, prior):
            assert posterior.draw().shape == posterior.greedy().shape
            return super().kl_loss(posterior, prior)

        def actor_loss(self, dream):
            advantage = (dream.returns - dream.value.amin(0)).detach()
            advantage = advantage - advantage.mean(-1, keepdim=True)
            gain = dream.decided * dream.policy.log_prob(dream.draw) * advantage
            return -(dream.weight * gain).mean()

    then, now = (
        train(kind, actor_gradient="reinforce", entropy=0) for kind in (Then, rlnb.ActorPool)
    )
    assert "loss/actor_merge" in set(then.metrics.name)
    Then.kl_loss = rlnb.ActorPool.kl_loss  # without its extra draw
    assert result_of(train(Then, actor_gradient="reinforce", entropy=0).path) == result_of(now.path)

"""New methods, written on the public names alone."""

import json
import shutil
from pathlib import Path

import nbformat
import pytest
import torch
from helpers import ROOT, TOY, blocks, result_of, resumes_bit_for_bit, train

import rlnb
from rlnb import views
from rlnb.catalogue import notebooks
from rlnb.cli import main


def imported(name, text, monkeypatch):
    Path(f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(".")
    return __import__(name)


@pytest.fixture
def chapter(monkeypatch):
    """The classes that the first chapter writes."""
    cells = [c.source for c in nbformat.read(notebooks()["reinforce"], 4).cells]
    code = [cell for cell in cells if cell.startswith(("import", "class", "def discounted"))]
    return imported("first_chapter", "\n".join(code), monkeypatch)


def test_the_guides_method_is_short_learns_and_resumes(monkeypatch):
    code = blocks("docs/new-method.md", "python")[0]
    assert len(code.splitlines()) < 60
    kind = imported("guide", code, monkeypatch).QLearning

    def run(out, steps):
        given = {"env": "gym:toys:Choose-v0", "eval_episodes": 20, "steps": steps, "out": out}
        return rlnb.train(kind, rlnb.configure(kind, eval_every=100, **given))

    run("broken", 300)
    with pytest.warns(UserWarning, match="planned for 300"):
        summary = run("broken", 1500).summary
    assert result_of("broken")[0] == result_of(run("whole", 1500).path)[0]
    assert summary["eval"]["return_mean"] > 7 > 5 > summary["random_return"]
    assert code.strip() in Path("whole/source.txt").read_text()
    with pytest.raises(rlnb.BadInput, match="method=QLearning.*source.txt"):
        rlnb.load("whole").policy()
    assert rlnb.load("whole", kind).evaluate() == summary["eval"]


@pytest.mark.slow
def test_the_guides_method_is_swept_from_a_notebook():
    cells = map(nbformat.v4.new_code_cell, blocks("docs/new-method.md", "python"))
    notebook = nbformat.v4.new_notebook(cells=list(cells))
    notebook.cells.insert(
        1, nbformat.v4.new_code_cell("seed = 0", metadata={"tags": ["parameters"]})
    )
    nbformat.write(notebook, "q.ipynb")
    grid = "{preset: [smoke], epsilon: [0.1, 1]}"
    Path("s.yaml").write_text(f"notebook: q.ipynb\ngrid: {grid}")
    assert main(["sweep", "s.yaml", "--jobs", "2"]) == 0
    runs = rlnb.load_runs("outputs/s")
    assert runs.epsilon.tolist() == [0.1, 1] and set(runs.status) == {"finished"}
    text = Path(runs.run[0], "source.txt").read_text()
    assert text.startswith("# ---- a notebook cell\n") and "class QLearning" in text


def test_a_rollout_pairs_each_action_with_what_it_led_to(chapter):
    method = chapter.Reinforce(rlnb.configure(chapter.Reinforce, env=TOY, envs=2, rollout=25))
    rollout = method.play()
    moved = (rollout.obs + rollout.action.clamp(-1, 1) / 2).clamp(-2, 2)  # Reach's rule
    torch.testing.assert_close(rollout.next_obs, moved)
    torch.testing.assert_close(rollout.reward, 1 - moved[..., 0].abs())
    assert rollout.ended[:, 0].nonzero().flatten().tolist() == [9, 19]
    assert rollout.first[1:].equal(rollout.ended[:-1]) and not rollout.terminated.any()
    assert rollout.env_steps == 50 and method.play().obs[0].equal(rollout.next_obs[-1])


def test_the_chapters_gae_is_rlnbs_and_with_lambda_one_its_baseline(chapter):
    method = chapter.WithGAE(rlnb.configure(chapter.WithGAE, lam=1, time_limit=20))
    r = method.play()
    assert r.terminated.any() and (r.ended & ~r.terminated).any()
    values = method.value(r.obs), method.value(r.next_obs)
    wanted = rlnb.advantages(r.reward, *values, r.terminated, r.ended, 0.98, 1)
    for found in (method.weights(r), chapter.WithBaseline.weights(method, r)):
        torch.testing.assert_close(found, wanted, atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", ["Reinforce", "WithBaseline", "WithGAE"])
def test_each_estimator_learns_and_its_run_opens_without_its_class(chapter, name, capsys):
    sizes = {"preset": "laptop", "steps": 6000, "envs": 8, "rollout": 20, "eval_every": 3000}
    run = train(getattr(chapter, name), discount=0.8, eval_episodes=20, **sizes)
    assert run.summary["eval"]["return_mean"] > 8
    capsys.readouterr()
    assert main(["eval", str(run.path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == run.summary["eval"]
    assert rlnb.load(run.path).policy(best=True)([0.5]) == run.policy(best=True)([0.5])


def test_the_chapters_method_resumes_bit_for_bit(chapter, recwarn):
    resumes_bit_for_bit(chapter.WithGAE, recwarn, envs=2)


@pytest.mark.parametrize("env", ["gym:toys:Lamp-v0", "mpe:simple_spread"])
def test_the_ready_actor_refuses_what_it_would_not_see(chapter, env):
    with pytest.raises(rlnb.BadInput, match="one agent that sees numbers"):
        train(chapter.Reinforce, env=env)
    assert not Path("outputs").exists()


def test_the_first_chapter_runs_into_a_report():
    assert main(["run", "reinforce", "--preset", "smoke", "--out", "run"]) == 0
    page = Path("run/report.html").read_text()
    assert page.count("variance   ") == 3 and "<video" in page and "Warning" not in page
    assert main(["run", "reinforce", "-p", "estimator", "gea"]) == 2


def test_a_released_run_of_the_first_chapter_plays_without_it():
    run = rlnb.load(shutil.copytree(ROOT / "tests/releases/format-2/reinforce", "run"))
    assert run.evaluate() == pytest.approx(run.summary["eval"], rel=0.01)
    assert "<video" in views.video(run).html


class OnlyLosses(rlnb.PPO):
    class Settings(rlnb.PPO.Settings):
        pull: float = rlnb.setting(1, "Mine")

    def __init__(self, settings, spec=None):
        super().__init__(settings, spec)
        self.extra = torch.nn.Linear(1, 1)

    def policy_loss(self, ratio, advantage):
        return self.settings.pull * (ratio - 1) ** 2 - ratio * advantage


class OtherNetwork(rlnb.PPO):
    def __init__(self, settings, spec=None):
        super().__init__(settings, spec)
        self.networks[0].actor.body.layers[1] = torch.nn.Sigmoid()


class OtherActing(rlnb.Dreamer):
    def choose(self, z):
        return -super().choose(z)


def test_a_variant_of_the_losses_alone_gives_its_policy_without_its_class():
    run = train(OnlyLosses)
    assert rlnb.load(run.path).evaluate() == run.summary["eval"]
    with pytest.raises(rlnb.BadInput, match="method=OnlyLosses"):
        rlnb.load(run.path).restore()


@pytest.mark.parametrize("kind", [OtherNetwork, OtherActing])
def test_a_variant_that_acts_otherwise_never_falls_back_on_its_parent(kind):
    with pytest.raises(rlnb.BadInput, match=f"method={kind.__name__}"):
        rlnb.load(train(kind).path).policy()

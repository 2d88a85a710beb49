"""Training a stored run on never damages it, and never passes it off as another."""

import io
import shutil
import time
from pathlib import Path

import pandas as pd
import pytest
import torch
from helpers import result_of, tiny, train
from hypothesis import given
from hypothesis import strategies as st

import rlnb
from rlnb.runs.progress import number
from rlnb.runs.stop import Stop
from rlnb.training import heartbeat, opening


def table(text):
    return pd.read_csv(io.StringIO(text), dtype=str)


SAVED = {
    "no last newline": lambda text: text.rstrip().encode(),
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "semicolons": lambda text: text.replace(",", ";").replace(".", ",").encode(),
    "unicode text": lambda text: text.replace(",", "\t").encode("utf-16"),
    "an index": lambda text: table(text).to_csv().encode(),
    "quotes": lambda text: table(text).to_csv(quoting=1, index=False).encode(),
    "empty rows": lambda text: (text + ",,,\n\n").encode(),
}
BROKEN = {
    "a total": lambda text: text + "total,,,3\n",
    "a column of notes": lambda text: table(text).assign(notes="x").to_csv(index=False),
    "only the curve": lambda text: table(text).query("name == 'eval/return'").to_csv(index=False),
    "no header": lambda text: text.partition("\n")[2],
}


def contents(folder):
    files = (p for p in Path(folder).rglob("*") if p.is_file() and p.name != ".lock")
    return {path: path.read_bytes() for path in files}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_metrics_that_were_saved_again_carry_on_as_clean_ones(save):
    clean = train(out="clean").metrics
    metrics = shutil.copytree("clean", Path("run")) / "metrics.csv"
    metrics.write_bytes(save(metrics.read_text()))
    assert rlnb.load("run").metrics.equals(clean)
    assert result_of(train(out="run", steps=80).path) == result_of(
        train(out="clean", steps=80).path
    )


@pytest.mark.parametrize("spoil", BROKEN.values(), ids=BROKEN)
def test_metrics_that_cannot_be_carried_on_are_refused_untouched(spoil):
    metrics = train(out="run").path / "metrics.csv"
    metrics.write_text(spoil(metrics.read_text()))
    before = contents("run")
    with pytest.raises(rlnb.BadInput, match="metrics.csv"):
        train(out="run", steps=80)
    assert contents("run") == before
    metrics.unlink()
    with pytest.warns(UserWarning, match="the curve starts here"):
        assert set(train(out="run", steps=80).metrics.env_steps) == {80}


def test_a_run_without_its_checkpoint_is_shown_but_not_written_over():
    run = train(out="run")
    shutil.rmtree("run/checkpoint")
    before = contents("run")
    assert train(out="run").summary == run.summary
    with pytest.raises(rlnb.BadInput, match="checkpoint folder is gone"):
        train(out="run", steps=80)
    assert contents("run") == before


@pytest.mark.parametrize("decay", [True, False])
def test_a_run_that_outlived_its_schedule_says_so_and_is_kept_apart(decay, recwarn):
    train(rlnb.PPO, lr_decay=decay, steps=28)
    longer, _ = train(rlnb.PPO, lr_decay=decay), train(rlnb.PPO, lr_decay=decay, seed=1)
    fresh = train(rlnb.PPO, lr_decay=decay, out="fresh")
    assert (result_of(longer.path)[0] != result_of(fresh.path)[0]) == decay
    assert any("was planned for 28 steps" in str(w.message) for w in recwarn) == decay
    assert ("schedule for 28 steps" in longer._repr_html_()) == decay
    assert rlnb.load_runs("outputs").variant.nunique() == 1 + decay


def test_the_card_gives_the_episodes_length_and_the_folder():
    card = train(env_args={"length": 7}, out="a <b>")._repr_html_()
    assert "episodes last 7 steps" in card and "<code>a &lt;b&gt;</code>" in card


@given(st.floats(-1e12, 1e12, allow_subnormal=False))
def test_a_number_keeps_three_significant_figures(value):
    assert float(number(value).replace(",", "")) == pytest.approx(value, rel=0.0051, abs=0)


def test_progress_moves_during_a_long_iteration(monkeypatch):
    monkeypatch.setattr(heartbeat, "SECONDS", 0.05)
    heard = []

    class Slow(rlnb.Dreamer):
        def iterate(self):
            while self.settings.out == "run" and len({p.busy for p in heard}) < 4:
                time.sleep(0.01)
            return super().iterate()

    opening.train(Slow, tiny(Slow, out="run"), Stop(), lambda progress, _: heard.append(progress))
    assert "into this iteration" in str(next(progress for progress in heard if progress.busy))


def test_another_class_takes_over_a_run_and_says_what_it_does_without():
    class Mine(rlnb.PPO):
        class Settings(rlnb.PPO.Settings):
            power: float = rlnb.setting(2, "An exponent")

        def __init__(self, *given):
            super().__init__(*given)
            self.extra = torch.nn.Linear(1, 1)

    run = train(Mine)
    with pytest.warns(UserWarning, match="PPO takes over without this run's extra, power"):
        plain = run.restore(rlnb.PPO)
    assert plain.networks[0].actor.head.weight.equal(run.restore().networks[0].actor.head.weight)

import csv
import json
import re
from pathlib import Path

import pytest

import rlnb
from rlnb.runs.files import write_json, write_yaml
from rlnb.runs.folder import RunFolder
from rlnb.runs.manifest import Manifest, write_manifest


def store(score, seed, status="finished", steps=100, env="A", code=None, chance=0, **settings):
    folder = RunFolder(f"runs/{len(list(Path().glob('runs/*')))} #")
    folder.path.mkdir(parents=True)
    write_yaml(folder.config_file, {"env": env, "seed": seed, "steps": steps} | settings)
    outcome = {"status": status, "stop_reason": "a reason", "env_steps": steps, "seconds": 1}
    scores = {"eval": {"return_mean": score}, "random_return": chance}
    about = {"format": 1, "method": "Dreamer", "code": {"method": code} if code else {}}
    write_json(folder.summary_file, about | outcome | scores)
    folder.write_metrics([])
    folder.append_metrics([(steps // 2, 0.5, "eval/return", 0), (steps, 1, "eval/return", score)])
    folder.report_file.touch()


def two_variants(seeds, gap, **second):
    for seed in range(seeds):
        store(seed, seed, lr=1)
        store(seed + gap, seed, lr=2, **second)
    return rlnb.compare("runs")


@pytest.mark.parametrize(
    "seeds, gap, verdict",
    [
        (3, 100, "too few seeds"),
        (5, 100, "Dreamer, lr=2 is better"),
        (5, 0.5, "no clear difference"),
    ],
)
def test_a_winner_takes_enough_seeds_and_a_clear_gap(seeds, gap, verdict):
    comparison = two_variants(seeds, gap)
    assert verdict in comparison.chances().text
    assert ("No winner can be named" in comparison._repr_html_()) != ("better" in verdict)


def test_curves_that_never_overlap_in_time_are_still_drawn():
    for seed in range(3):
        store(1, seed)
        RunFolder(f"runs/{seed} #").write_metrics([(100, seed, "eval/return", 1)])
    assert len(rlnb.compare("runs").curves("time").axes[0].lines) > 3


def test_unequal_steps_are_never_compared_in_silence():
    comparison = two_variants(5, 100, steps=200)
    assert "at unequal steps" in comparison.chances().text
    assert "Unequal steps" in comparison._repr_html_()


def test_runs_without_a_score_are_listed_and_counted():
    store(1, 0), store(50, 1, "failed"), store(50, 2, "interrupted"), store(50, 3)
    Path("runs/3 #/summary.json").write_text("{")
    comparison = rlnb.compare("runs")
    assert "1 failed, 1 interrupted, 1 unreadable" in comparison._repr_html_()
    assert comparison.table().text.splitlines()[1].split() == [
        "A",
        "Dreamer",
        "1",
        "100",
        "1",
        "1",
        "1",
    ]
    assert "failed: a reason" in comparison.runs().html
    assert 'href="./0%20%23/report.html"' in comparison.runs().html
    assert rlnb.load_runs("runs").status.tolist() == [
        "finished",
        "failed",
        "interrupted",
        "unreadable",
    ]


def test_variants_are_what_the_user_varied_and_not_what_a_preset_did():
    store(1, 0, env="A", repeat=8, preset="laptop", units=64)
    store(1, 0, env="B", repeat=2, preset="laptop", units=64)
    store(1, 0, env="A", repeat=8, preset="paper", units=400)
    store(1, 0, env="A", repeat=8, preset="laptop", units=64, code="abcdef123456")
    assert rlnb.load_runs("runs").variant.tolist() == [
        *["Dreamer, preset=laptop"] * 2,
        "Dreamer, preset=paper",
        "Dreamer (code abcdef), preset=laptop",
    ]
    assert rlnb.load_runs("runs", metrics=True).value.tolist() == [0, 1] * 4


def test_tasks_are_pooled_between_random_and_the_best_run():
    store(600, 0, chance=200, lr=1), store(1000, 0, chance=200, lr=2)
    store(-100, 0, env="B", chance=-900, lr=1), store(-700, 0, env="B", chance=-900, lr=2)
    rlnb.compare("runs").save()
    with open("runs/comparison.csv") as file:
        pooled = [
            float(row["mean"]) for row in csv.DictReader(file) if row["task"].startswith("all")
        ]
    assert pooled == [(0.5 + 1) / 2, (1 + 0.25) / 2]


@pytest.mark.parametrize(
    "changes, name",
    [
        ({"env_args": {"game": "b"}}, "env_args.game"),
        ({"env_args": {"game": "b"}}, "env_args"),
        ({"time_limit": 5}, "time_limit"),
        ({"env": "B"}, "env"),
    ],
)
def test_another_version_of_a_task_is_another_task_unless_it_is_under_study(changes, name):
    usual = {"env_args": {"game": "a"}, "time_limit": 9}
    store(1, 0, **usual), store(2, 0, **usual | changes)
    runs = rlnb.load_runs("runs")
    assert (runs.task.nunique(), runs.variant.nunique()) == (2, 1)
    assert "No two variants" in rlnb.compare("runs").chances().text
    assert ("give vary =" in rlnb.compare("runs")._repr_html_()) == (name != "env")
    runs = rlnb.load_runs("runs", vary=[name])
    assert (runs.task.nunique(), runs.variant.nunique()) == (1, 2)
    assert "too few seeds" in rlnb.compare("runs", name).chances().text
    with pytest.raises(rlnb.BadInput, match="nearest valid choice is 'env_args.game'"):
        rlnb.compare("runs", ["env_args.gme"])


def test_a_sweeps_names_hold_only_as_far_as_they_are_true():
    games = [{"game": game} for game in "aaab"]
    for seed, (code, args) in enumerate(
        zip(["aaaaaa", "aaaaaa", "bbbbbb", "aaaaaa"], games, strict=True)
    ):
        store(1, seed, code=code, env_args=args, lr=1)
    runs = [
        {
            "folder": f"{seed} #",
            "variant": f"env_args={json.dumps(args)}, lr=1",
            "env": "A",
            "seed": seed,
        }
        for seed, args in enumerate(games)
    ]
    write_manifest(Path("runs"), Manifest(runs))
    found = rlnb.load_runs("runs")
    assert found.task.tolist() == ["A (game=a)"] * 3 + ["A (game=b)"]
    assert found.variant.tolist() == [f"lr=1, code={6 * letter}" for letter in "aaba"]
    assert "differ in code, so they are not pooled" in rlnb.compare("runs")._repr_html_()


@pytest.mark.parametrize(
    "file, content",
    [
        ("summary.json", b'{"format": 1, "status": "finished"}'),
        ("summary.json", b"[]"),
        ("config.yaml", b"env: A\nseed: [1]\nsteps: many"),
        ("config.yaml", b""),
        ("metrics.csv", b"\xff\x00\x9f"),
        ("metrics.csv", b"env_steps,seconds,name,value\n1,1\n"),
    ],
)
def test_one_unreadable_run_does_not_break_a_comparison(file, content):
    store(1, 0), store(2, 1)
    Path("runs/1 #", file).write_bytes(content)
    comparison = rlnb.compare("runs")
    assert "1 unreadable" in comparison._repr_html_() and comparison.save()
    assert "unreadable" in comparison.runs().html and len(rlnb.load_runs("runs", True)) == 2


def test_users_text_stays_text_in_every_format():
    text = '<script>"a|b" $x_1^$ 5% \\input'
    store(1, 0, env="=SUM(A1)", label=text), store(2, 0, env="=SUM(A1)", label="plain")
    comparison = rlnb.compare("runs")
    page = comparison._repr_html_() + "".join(
        v().html for v in (comparison.table, comparison.chances, comparison.runs)
    )
    assert "<script" not in page and "&lt;script&gt;" in page
    comparison.save()
    with open("runs/comparison.csv") as file:
        assert list(csv.reader(file))[1][:2] == ["'=SUM(A1)", f"Dreamer, label={text}"]
    markdown = Path("runs/comparison.md").read_text().splitlines()
    assert len({len(re.findall(r"(?<!\\)\|", line)) for line in markdown}) == 1
    assert (
        r"\$x\_1\textasciicircum \$ 5\% \textbackslash input"
        in Path("runs/comparison.tex").read_text()
    )
    assert Path("runs/comparison.pdf").read_bytes().startswith(b"%PDF")

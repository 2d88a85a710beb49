import csv
import json
import re
from pathlib import Path

import pytest
from helpers import store

import rlnb
from rlnb.runs.folder import RunFolder
from rlnb.runs.manifest import Manifest, write_manifest
from rlnb.runs.suites import suites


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


def pooled(**options):
    rlnb.compare("runs", **options).save()
    with open("runs/comparison.csv") as file:
        return [float(row["mean"]) for row in csv.DictReader(file) if row["task"].startswith("all")]


@pytest.mark.parametrize(
    "a, b, options, expected",
    [
        ("dmc:cheetah-run", "Acrobot-v1", {}, (0.6 + 400 / 426.5) / 2),
        ("A", "B", {"references": {"A": [0, 2000], "B": [-200, 0]}}, (0.3 + 0.5) / 2),
        ("A", "B", {"references": "{A: [0, 2e3], B: [-200, 0]}"}, (0.3 + 0.5) / 2),
        ("A", "B", {}, (2 + 8 / 9) / 2),
    ],
)
def test_no_other_variant_changes_a_score_over_all_tasks(a, b, options, expected):
    store(600, 0, env=a, chance=200, lr=1), store(-100, 0, env=b, chance=-900, lr=1)
    assert pooled(**options) == pytest.approx([expected])
    store(1000, 0, env=a, chance=100, lr=2), store(-5, 0, env=b, chance=-950, lr=2)
    assert pooled(**options)[0] == pytest.approx(expected)
    cautions = rlnb.compare("runs", **options)._repr_html_()
    assert ("No fixed reference for A, B" in cautions) == (a == "A" and not options)


@pytest.mark.parametrize(
    "references, message",
    [
        ({"a": [0, 1]}, "no run is on it"),
        ({"A": [3, 3]}, "lower first"),
        ({"A": [0, float("inf")]}, "poor and good"),
        ([0, 1], "poor and good"),
    ],
)
def test_bad_references_are_refused(references, message):
    store(1, 0)
    with pytest.raises(rlnb.BadInput, match=message):
        rlnb.compare("runs", references=references)


def cells(comparison):
    header, *rows = (line.split("  ") for line in comparison.beside_published().text.splitlines())
    return {row[0]: dict(zip(header[1:], row[1:], strict=False)) for row in rows}


def test_a_suite_has_its_means_beside_the_published_ones():
    suite = suites()["dmc20"]
    for env in suite.tasks:
        store(800 if env in suite.tuning else 300, 0, env=env, steps=100_000)
    comparison = rlnb.compare("runs")
    found = cells(comparison)
    papers = {"SAC": "371", "DreamerV3": "470", "TD-MPC2": "597", "SimbaV2": "625", "BRO": "753"}
    assert (papers | {"Dreamer": "500"}).items() <= found["dmc20"].items()
    assert (found["Tuning tasks"]["Dreamer"], found["Untouched tasks"]["Dreamer"]) == ("800", "300")
    assert "TD-MPC2: nicklashansen/tdmpc2" in comparison.beside_published().text
    lines = {line.get_label().strip(): line for line in comparison.aggregate().axes[0].lines}
    assert lines["Dreamer"].get_xydata().tolist() == [[50_000, 0], [100_000, pytest.approx(500)]]
    assert lines["BRO"].get_xydata().tolist() == [[100_000, pytest.approx(753.2, abs=0.1)]]


@pytest.mark.parametrize(
    "changes, expected",
    [
        ({}, {"TD-MPC2": "519"}),
        ({"steps": 60_000}, {"TD-MPC2": "519 (at 100,000)"}),
        ({"obs": "pixels"}, {"TD-MPC2": None, "Dreamer (pixels)": "128 (at 105,000)"}),
        ({"time_limit": 100}, {"TD-MPC2": None}),
        ({"env_args": {"gravity": 1}}, {"TD-MPC2": None}),
        ({"hide": [0]}, {"TD-MPC2": None}),
    ],
)
def test_a_published_score_is_shown_only_for_the_task_that_it_was_measured_on(changes, expected):
    store(1, 0, **{"env": "dmc:cheetah-run", "steps": 100_000} | changes)
    row = cells(rlnb.compare("runs"))["dmc:cheetah-run"]
    assert {name: row.get(name) for name in expected} == expected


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


@pytest.mark.parametrize("read", [rlnb.compare, rlnb.load_runs])
@pytest.mark.parametrize("folder", [True, 3, ["a", "b"]])
def test_what_is_no_folder_is_refused(read, folder):
    with pytest.raises(rlnb.BadInput, match="is no folder of runs"):
        read(folder)


def test_the_first_card_has_the_best_means_first():
    for lr in range(10):
        store(10 * lr, 0, lr=lr), store(10 * lr + 2, 1, lr=lr)
    cells = re.findall("<td[^>]*>([^<]*)", rlnb.compare("runs")._repr_html_())
    assert cells[:6] == ["A", "Dreamer, lr=9", "91", "A", "Dreamer, lr=8", "81"]
    assert cells[-3] == "and 2 more"


@pytest.mark.parametrize("rivals, pairs", [(8, 28), (9, 8)])
def test_a_leader_on_a_task_of_its_own_hides_no_pair_and_leaves_no_empty_plot(rivals, pairs):
    for n in range(rivals):
        store(n, 0, lr=n)
    store(1000, 0, env="B", lr=99)
    comparison = rlnb.compare("runs")
    assert len(comparison.chances().text.splitlines()) == 1 + pairs
    assert all("none has" in plot.text for plot in (comparison.aggregate(), comparison.profile()))
    assert "Mean of" not in comparison.beside_published().text
    assert "comparison-profile.pdf" not in comparison.save()

import os
import signal
import subprocess
import sys
from pathlib import Path

import nbformat
import psutil
import pytest
from distributed import Client
from helpers import alive, command, result_of, start, train, wait_for, write_notebook

import rlnb
from rlnb.cli import main
from rlnb.runs.folder import RunFolder
from rlnb.runs.stop import Stop
from rlnb.sweeps import runners
from rlnb.sweeps.job import Job


def sweep(text, *words):
    write_notebook("short.ipynb")
    Path("s.yaml").write_text(text if "notebook" in text else f"notebook: short.ipynb\n{text}")
    return ["sweep", "s.yaml", *words]


def folders():
    return sorted(Path("outputs/s/runs").glob("*"))


@pytest.mark.parametrize(
    "text, says",
    [
        (
            "gird: {seed: [0]}",
            "s.yaml has the unknown key 'gird'. The nearest valid choice is 'grid'",
        ),
        ("grid: {seed: []}", "grid: seed needs a list"),
        ("grid: {seed: 3}", "grid: seed needs a list"),
        ("parameters: {seed: 1}\ngrid: {seed: [0]}", "seed is both in parameters and in grid"),
        (
            "variants: [{name: a, parameters: {seed: 1}}]\ngrid: {seed: [0]}",
            "variant 'a': seed is both",
        ),
        ("variants: [{name: a}, {name: a}]", "variant 2 needs a name of its own"),
        ("variants: [{name: a, params: {}}]", "variant 1 has the unknown key 'params'"),
        ("notebook: dremer", "nearest valid choice is 'dreamer'"),
        ("parameters: {out: x}", "Use --out"),
        (
            f"grid: {{seed: {list(range(40))}, horizon: {list(range(40))}}}",
            "1,600 runs, past the limit of 1,000",
        ),
        (
            "grid: {seed: [0, 1], horizon: [3, 0]}",
            "run (seed=0, horizon=0): horizon = 0 is not valid",
        ),
        ("grid: {horizn: [3]}", "nearest valid choice is 'horizon'"),
        ("grid: {env: [Pendulum-v1, Pendulum-v9]}", "run (env=Pendulum-v9): Unknown environment"),
        ("vary: [env_arg]", "vary has 'env_arg'"),
        ("grid: {model_lr: [1e-3, 0.001]}", "same as an earlier one"),
    ],
)
def test_a_bad_sweep_names_the_place_before_anything_runs(text, says, capsys):
    assert main(sweep(text)) == 2
    assert says in capsys.readouterr().err and not Path("outputs").exists()


def test_jobs_are_spread_over_gpus_within_the_cores(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    monkeypatch.setattr(runners, "run_job", lambda job, stopping, gpu: gpu)
    jobs = [Job("", {}, "", 1, threads=2, wants_gpu=True, modules="", cwd="")] * 8
    for cores, used in ((8, {"3", "5"}), (3, {"3"})):
        monkeypatch.setattr(runners, "cpu_count", lambda cores=cores: cores)
        assert set(runners.run_here(jobs, 4, Stop(), lambda: None)) == used


@pytest.mark.slow
def test_a_sweep_survives_a_failure_retries_it_and_grows(capsys):
    text = """
vary: [env_args]
variants:
  - {name: "=1+1 <script>/a 'b'"}
  - {name: flaky, parameters: {env_args: {fault: while broken, at: 30}}}
grid: {seed: %s}
"""
    Path("broken").touch()
    assert main(sweep(text % [0], "--dry-run")) == 0 and not Path("outputs").exists()
    assert main(sweep(text % [0], "--jobs", "2")) == 1
    assert "flaky, seed=0: The run failed at step 20" in capsys.readouterr().err
    page = Path("outputs/s/report.html").read_text()
    assert "the motor burned out" in page and "&lt;script&gt;" in page and "<script" not in page
    done = folders()[0] / "report.html"
    written = done.stat().st_mtime_ns
    os.remove("broken")
    assert main(sweep(text % [0, 1], "--index", "1")) == 0
    assert rlnb.load_runs("outputs/s").status.tolist() == [
        "finished",
        "finished",
        "failed",
        "not started",
    ]
    assert main(sweep(text % [0, 1], "--jobs", "2")) == 0
    assert set(rlnb.load_runs("outputs/s").status) == {"finished"} and len(folders()) == 4
    assert done.stat().st_mtime_ns == written
    assert all(
        f'href="./runs/{f.name}/report.html"' in Path("outputs/s/report.html").read_text()
        for f in folders()
    )


@pytest.mark.slow
@pytest.mark.parametrize("workers", [0, 1])
def test_a_sweep_that_hangs_ends_on_the_second_ctrl_c(workers):
    hangs = f"parameters: {{steps: 900, workers: {workers}, env_args: {{fault: hang, at: 400}}}}"
    process = start(*sweep(hangs), start_new_session=True)
    wait_for(Path("hanging").exists)
    children = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    with pytest.raises(subprocess.TimeoutExpired):  # it waits for the run to save
        process.wait(2)
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(120) == 130 and len(children) >= 2 + workers and not alive(children)
    assert rlnb.load_runs("outputs/s").status.tolist() == ["interrupted"]


CANAL = """
import pathlib, gymnasium, toys
class Dock(toys.Reach):
    def step(self, action):
        return super().step(action)[0], 1.0, False, self.t == 10, {}
    def close(self):
        file = pathlib.Path(__file__)
        if list(pathlib.Path().glob("outputs/s/runs/*/summary.json")):
            file.write_text(file.read_text().replace(f"{1.0},", f"{100.0},"))
gymnasium.register("Dock-v0", Dock)
"""


@pytest.mark.slow
def test_seeds_on_either_side_of_an_edit_are_never_pooled(capsys):
    Path("canal.py").write_text(CANAL)
    words = sweep("parameters: {env: 'gym:canal:Dock-v0'}\ngrid: {seed: [0, 1]}")
    assert main(words) == 1
    assert "seed=1: canal.py was edited after the sweep began" in capsys.readouterr().err
    assert rlnb.load_runs("outputs/s").return_mean.dropna().tolist() == [10]
    assert main(words) == 0 and rlnb.load_runs("outputs/s").return_mean.tolist() == [1000, 1000]


LONG = {"steps": 3000, "checkpoint_seconds": 0.2, "eval_every": 500}
TWO_LONG_RUNS = f"parameters: {LONG}\ngrid: {{seed: [0, 1]}}"


@pytest.fixture(scope="module")
def left_alone(tmp_path_factory):
    out = tmp_path_factory.mktemp("alone")
    return [result_of(train(seed=seed, out=str(out / str(seed)), **LONG).path) for seed in (0, 1)]


def all_past(step, count):
    return sum(RunFolder(folder).last_logged_step() > step for folder in folders()) >= count


@pytest.mark.slow
def test_a_sweep_that_is_stopped_then_killed_ends_like_one_left_alone(left_alone):
    words = sweep(TWO_LONG_RUNS, "--jobs", "2")
    for step, number in ((300, signal.SIGINT), (1200, signal.SIGKILL)):
        process = start(*words, start_new_session=True)
        wait_for(lambda step=step: all_past(step, 1))
        children = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, number)
        assert process.wait(120) == (130 if number == signal.SIGINT else -9)
        wait_for(
            lambda children=children: not alive(children), 1 if number == signal.SIGINT else 120
        )
        assert "interrupted" in set(rlnb.load_runs("outputs/s").status)
    command(*words)
    assert list(map(result_of, folders())) == left_alone


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_ends_like_one_left_alone(left_alone, tmp_path):
    def dask(words):
        local = f"{words} --host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
        command = [
            sys.executable,
            "-m",
            "dask",
            *local.split(),
            "--scheduler-file",
            "scheduler.json",
        ]
        return subprocess.Popen(command, stderr=subprocess.DEVNULL)

    processes = [dask("scheduler --port 0")]
    try:
        with Client(scheduler_file="scheduler.json", timeout=120) as client:
            processes += [
                dask("worker --no-nanny --nthreads 4 --resources CPU=1,GPU=1") for _ in range(2)
            ]
            client.wait_for_workers(2, 120)
            address = client.scheduler.address
        assert address.startswith("tcp://127.0.0.1:")
        too_big = command(
            *sweep("parameters: {threads: 2}", "--cluster", address, "--out", "big"), code=2
        )
        assert "No worker has the resources {'CPU': 2, 'GPU': 1}" in too_big[1]
        processes.append(process := start(*sweep(TWO_LONG_RUNS, "--cluster", address)))
        wait_for(lambda: all_past(300, 2))
        children = psutil.Process(processes[1].pid).children(recursive=True)
        processes[1].kill()
        _, err = process.communicate(timeout=400)
        assert process.returncode == 0, err
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert children and not alive(children)
    assert list(map(result_of, folders())) == left_alone


@pytest.mark.slow
@pytest.mark.parametrize("flag", [[], ["--full-reports"]])
def test_tagged_cells_are_run_for_a_first_seed_and_for_others_on_request(flag):
    words = sweep("grid: {horizon: [2, 3], seed: [4, 5]}" if not flag else "grid: {seed: [4, 5]}")
    notebook = nbformat.read("short.ipynb", 4)
    notebook.cells += [
        nbformat.v4.new_code_cell("print('costly' * 2)", metadata={"tags": ["first-seed"]}),
        nbformat.v4.new_code_cell("print('cheap' * 2)"),
    ]
    nbformat.write(notebook, "short.ipynb")
    command(*words, *flag)
    for folder in folders():
        report = (folder / "report.html").read_text()
        whole = bool(flag) or RunFolder(folder).config()["seed"] == 4
        assert ("costlycostly" in report) == whole == ("for its first seed" not in report)
        assert "cheapcheap" in report
    command("resume", folder)
    assert "costlycostly" in (folder / "report.html").read_text()

import os
import random
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from helpers import alive, command, flags, result_of, start, train, wait_for, write_notebook

import rlnb
from rlnb.runs.folder import RunFolder

pytestmark = pytest.mark.slow
LONG = {"steps": 3000, "eval_every": 500, "checkpoint_seconds": 0, "workers": 1}


def once_past(step, process):
    wait_for(lambda: process.poll() is not None or RunFolder("run").last_logged_step() > step)
    return psutil.Process(process.pid).children(recursive=True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_reports_and_leaves_no_process(number):
    words = "run", write_notebook("short.ipynb"), *flags(steps=10**6, workers=1), "--out", "run"
    process = start(*words, start_new_session=True)
    children = once_past(100, process)
    os.killpg(process.pid, number)  # as a terminal does
    _, err = process.communicate(timeout=120)
    summary = rlnb.load("run").summary
    assert process.returncode == 130 and "Traceback" not in err
    assert (
        summary["status"] == "interrupted"
        and summary["env_steps"] == RunFolder("run").last_logged_step()
    )
    assert "Interrupted after" in Path("run/report.html").read_text()
    assert len(children) >= 2 and not alive(children)


@pytest.mark.parametrize("job", ["workers", "members", "papermill", "papermill alone"])
def test_sigterm_to_every_process_of_a_job_saves_the_run(job):
    write_notebook("short.ipynb")
    given, trains = flags(steps=10**7, checkpoint_seconds=3600, out="run"), RunFolder("run")
    if job == "members":
        words = "rlnb", "run", "stag_hunt", *flags(preset="smoke", threads=2)
        trains = trains.member("team-1")
    elif job == "workers":
        words = "rlnb", "run", "short.ipynb", *flags(workers=1)
    else:
        words = "papermill", "short.ipynb", "out.ipynb"
    process = psutil.Popen([sys.executable, "-m", *words, *given], stderr=subprocess.DEVNULL)
    wait_for(lambda: trains.last_logged_step() > 100)
    family = [process, *process.children(recursive=True)]
    for member in family[:1] if job == "papermill alone" else family * 2:
        with suppress(psutil.NoSuchProcess):  # an evaluation's worker
            member.terminate()
    wait_for(lambda: not alive(family))
    summary = trains.summary()
    assert (summary["status"], summary["stop_reason"]) == ("interrupted", "it was asked to stop")
    assert summary["env_steps"] == trains.last_logged_step() > 100
    assert rlnb.load("run").summary["stop_reason"] == "it was asked to stop"


def test_kill_9_at_any_moment_loses_and_doubles_nothing():
    words = "run", write_notebook("short.ipynb"), *flags(**LONG), "--out", "run"
    dice = random.Random(0)
    for step, victim in ((100, "kernel"), (600, "launcher"), (1100, "all")):
        process = start(*words)
        kernel, *workers = children = once_past(step, process)
        time.sleep(dice.random() / 20)
        launcher = psutil.Process(process.pid)
        for chosen in {"kernel": [kernel], "launcher": [launcher], "all": [launcher, kernel]}[
            victim
        ]:
            chosen.kill()
        process.communicate(timeout=120)
        wait_for(lambda children=children: not alive(children))
        assert process.returncode and rlnb.load("run").summary["status"] == "interrupted"
        words = "resume", "run"
    command(*words)
    assert result_of("run") == result_of(train(out="whole", **LONG).path)


# Forks a run for each of its first renames and deletions, and ends it just before that one.
DIES = """
import os, pathlib, helpers

def dying(real):
    def call(*arguments, **options):
        global left
        left -= 1
        return real(*arguments, **options) if left else os._exit(9)
    return call

helpers.train(out="whole", checkpoint_seconds=0)
pathlib.Path.replace, pathlib.Path.unlink = map(dying, (pathlib.Path.replace, pathlib.Path.unlink))
for left in range(1, 45):
    if not os.fork():
        helpers.train(out=f"run{left}", checkpoint_seconds=0)
        os._exit(0)
    assert os.waitstatus_to_exitcode(os.wait()[1]) == 9
"""


def test_death_between_any_two_writes_loses_nothing():
    subprocess.run([sys.executable, "-c", DIES], check=True)
    for n in range(1, 45):
        assert result_of(train(out=f"run{n}", checkpoint_seconds=0).path) == result_of("whole")

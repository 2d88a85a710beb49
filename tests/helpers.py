"""What several test files share."""

import hashlib
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat
import psutil

import rlnb
from rlnb.runs import presets, settings
from rlnb.runs.checkpoint import Checkpoints
from rlnb.runs.files import write_json, write_yaml
from rlnb.runs.folder import RunFolder
from rlnb.runs.stop import Stop
from rlnb.training import opening

ROOT = Path(__file__).parents[1]
STORED = sorted(ROOT.glob("tests/releases/format-*/*"))
RELEASED = [path for path in STORED if path.name != "reinforce"]  # whose class is in its cells
TOY = "gym:toys:Reach-v0"
METHODS = ["Dreamer", "PlaNet", "ActorPool", "Plan2Explore", "DreamerV3", "TDMPC2"]
TINY = {"env": TOY, "preset": "smoke", "steps": 60, "seed_steps": 20, "collect_steps": 20}
TINY_ROLLOUTS = {"env": TOY, "preset": "smoke", "steps": 84, "rollout": 7}
LAMP = {"env": "gym:toys:Lamp-v0", "rollout": 4, "steps": 24}
DEVICE_CASES = [(name, {}) for name in METHODS] + [
    ("Dreamer", {"env": "gym:toys:Mixed-v0", "bits": 5, "critics": 2, "overshooting": 3}),
    ("Dreamer", {"env": "gym:toys:Choose-v0", "global_kl": 1}),
    ("ActorPool", {"act_with": "plan"}),
    ("PPO", {"value_norm": "popart", "value_clip": 0.2}),
    ("PPO", {"env": "gym:toys:Recall-v0", "net": "convlstm"}),
    ("PPO", {"net": "lstm"}),
    ("MAPPO", {"net": "attention"}),
    ("MAPPO", {"env": "battle:3m", "net": "gru"}),
    ("Curriculum", {"env": "mpe:sparse_spread"}),
    ("A2C", LAMP),
    ("SelfPlay", {"env": "pz:pettingzoo.classic.tictactoe_v3"}),
    ("DreamerV3", {"env": "gym:toys:Choose-v0"}),
    ("TDMPC2", {"plan_from": "last plan", "ensemble_bonus": 0.1, "noise_correlation": 0.5}),
    ("SAC", {}),
    ("SAC", {"env": "gym:toys:Mixed-v0"}),
    ("DQN", {"env": "gym:toys:Recall-v0"}),
    ("DQN", {"env": "Taxi-v4"}),
    ("A2C", LAMP | {"algo": "acktr", "net": "resnet"}),
]


def tiny(method, /, **changes):
    base = TINY if "collect_steps" in method.Settings.model_fields else TINY_ROLLOUTS
    base = base | {"env": "gym:toys:Choose-v0"} if issubclass(method, rlnb.DQN) else base
    team = {"env": "mpe:simple_spread"} if issubclass(method, rlnb.MAPPO) else {}
    return method.Settings.resolve(**base | team | {"eval_every": 20} | changes)


def change_preset(monkeypatch, method, /, **values):
    """As a later release might."""
    rules = [*presets.own_rules(method.Settings), presets.Rule(set=values)]
    usual = settings.own_rules
    monkeypatch.setattr(
        settings, "own_rules", lambda kind: rules if kind is method.Settings else usual(kind)
    )


def trained(method, /, **changes):
    """A method, iterated by hand to the end of its steps."""
    learner = method(tiny(method, **changes))
    while learner.env_steps < learner.settings.steps:
        learner.iterate()
    learner.close()
    return learner


def hash_of(weights):
    tensors = (t.numpy().tobytes() for module in weights.values() for t in module.values())
    return hashlib.sha256(b"".join(tensors)).hexdigest()


def result_of(folder):
    """All that a run found, without the times at which it did."""
    folder = RunFolder(folder)
    rows = [(steps, name, value) for steps, _, name, value in folder.read_metrics()]
    weights = Checkpoints(folder.path).load(only=["weights"])["weights"]
    return hash_of(weights), rows, folder.summary()["eval"]


def train(method=None, /, **changes):
    method = method or rlnb.Dreamer
    return rlnb.train(method, tiny(method, **changes))


def resumes_bit_for_bit(method, recwarn, stops=(0.3, 0.6), /, **changes):
    whole = train(method, out="whole", **changes)
    for goal in (*stops, 2):
        reached = [0.0]
        opening.train(
            method,
            tiny(method, out="broken", **changes),
            Stop(lambda: reached[-1] > goal),  # noqa: B023
            lambda progress, _: reached.append(progress.env_steps / progress.steps),  # noqa: B023
        )
        assert (rlnb.load("broken").summary["status"] == "finished") == (goal > 1)
    assert result_of("whole") == result_of("broken") and whole.evaluate() == whole.summary["eval"]
    assert not [w for w in recwarn if "repeat itself" in str(w.message)]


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


def flags(**parameters):
    return [word for name, value in parameters.items() for word in ("-p", name, str(value))]


def start(*words, **options):
    command = [sys.executable, "-m", "rlnb", *map(str, words)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, **pipes | options)


def command(*words, code=0, **options):
    process = start(*words, **options)
    out, err = process.communicate(timeout=600)
    assert process.returncode == code, out + err
    return out, err


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


def alive(processes):
    def running(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(running, processes))


@contextmanager
def chromium(**options):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            **options
        )


def blocks(page, language):
    """The fenced code of a page of the docs."""
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


def write_notebook(path, definitions="Method = rlnb.Dreamer", parameters=""):
    """The shortest notebook that trains."""
    cell = nbformat.v4.new_code_cell
    declared = "".join(f"{name} = {value!r}\n" for name, value in TINY.items()) + parameters
    cells = [
        cell("import rlnb\n" + definitions),
        cell(declared, metadata={"tags": ["parameters"]}),
        cell("settings = rlnb.configure(Method)"),
        cell("run = rlnb.train(Method, settings)\nrun"),
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)
    return path

"""Time and memory of whole commands: `timings.py NAME [KEEP_IN]`, with a function's name."""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from contextlib import suppress
from pathlib import Path

import psutil

NOTEBOOK = Path(__file__).parents[1] / "notebooks" / "dreamer.ipynb"


def watched(command: list, folder: str) -> tuple[float, int, str]:
    """Its seconds, the peak over time of its processes' resident bytes, and what it printed."""
    began, peak = time.monotonic(), 0
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        process = psutil.Popen(list(map(str, command)), cwd=folder, stdout=out, stderr=errors)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(True)]
                peak = max(peak, sum(p.memory_info().rss for p in family))
                process.wait(0.5)
        seconds = time.monotonic() - began
        out.seek(0), errors.seek(0)
        if process.returncode:
            sys.exit(f"{command} failed:\n{errors.read()}")
        return seconds, peak, out.read()


def measure(folder: str, *words: object) -> float:
    module = [sys.executable, "-m"] * (words[0] != "make")
    seconds, peak, _ = watched([*module, *words], folder)
    print(f"{' '.join(map(str, words))}: {seconds:.2f} s, {peak / 1e9:.2f} GB", flush=True)
    return seconds


def read(*path: str) -> dict:
    return json.loads(Path(*path).read_text())


def demo(folder: str) -> None:
    subprocess.run(["git", "clone", "-q", NOTEBOOK.parents[1], folder], check=True)
    measure(folder, "make", ".venv/installed")
    measure(folder, "make", "demo")


def smoke(folder: str) -> None:
    measure(folder, "papermill", NOTEBOOK, "out.ipynb", "-p", "preset", "smoke")


def jobs(folder: str) -> None:
    sweep = "notebook: dreamer\nparameters: {steps: 16_000}\ngrid: {seed: [0, 1]}"
    Path(folder, "s.yaml").write_text(sweep)
    one, two = (measure(folder, "rlnb", "sweep", "s.yaml", "--jobs", n, "--out", n) for n in (1, 2))
    print(f"{one / two:.2f} times as fast")


def compare(folder: str) -> None:
    """200 copies of one run's records, as 4 tasks × 5 variants × 10 seeds, at the demo's length."""
    measure(folder, "rlnb", "run", "dreamer", "--preset", "smoke", "--out", "one")
    one = Path(folder, "one")
    summary, config = (
        json.loads((one / "summary.json").read_text()),
        (one / "config.yaml").read_text(),
    )
    for n in range(200):
        run = Path(folder, "runs", str(n))
        shutil.copytree(one, run, ignore=shutil.ignore_patterns("checkpoint"))
        changed = config.replace("seed: 0", f"seed: {n % 10}").replace("swingup", f"task{n // 50}")
        (run / "config.yaml").write_text(changed.replace("horizon: 4", f"horizon: {n // 10 % 5}"))
        summary["eval"]["return_mean"] = n * 37 % 1000
        (run / "summary.json").write_text(json.dumps(summary))
        names = [f"loss/{i}" for i in range(7)] + ["eval/return"]
        rows = (f"{t * 200},{t},{name},{t * n % 97 / 7}\n" for t in range(200) for name in names)
        (run / "metrics.csv").write_text("env_steps,seconds,name,value\n" + "".join(rows))
    measure(folder, "rlnb", "run", "compare", "-p", "runs", "runs")


def greeting(folder: str) -> None:
    command = [Path(sys.executable).with_name("rlnb"), "--help"]
    each = timeit.repeat(lambda: subprocess.check_output(command), number=1, repeat=9)
    print(f"rlnb --help: a median of {statistics.median(each):.3f} s")


def _added(folder: str, name: str, method: str, steps: int) -> float:
    """Beside a script that calls `rlnb.train`. Each side's own training time is taken off."""
    code = f"rlnb.train(M := rlnb.{method}, rlnb.configure(M, steps={steps}, out='bare'))"
    bare = watched([sys.executable, "-c", f"import rlnb; {code}"], folder)[0]
    bare -= read(folder, "bare", "summary.json")["seconds"]
    whole = measure(folder, "rlnb", "run", name, "-p", "steps", steps, "--out", "whole")
    whole -= read(folder, "whole", "summary.json")["seconds"]
    cells = read(folder, "whole", "notebook.ipynb")["cells"]
    films = [cell for cell in cells if "<video" in str(cell.get("outputs"))]
    return whole - bare - sum(cell["metadata"]["papermill"]["duration"] for cell in films)


def overhead(folder: str) -> None:
    for name, method, steps in (("ppo", "PPO", 64_000), ("dreamer", "Dreamer", 4_000)):
        added = [_added(tempfile.mkdtemp(dir=folder), name, method, steps) for _ in range(5)]
        spread = f"{min(added):.1f} to {max(added):.1f}"
        print(f"{name}: a median of {statistics.median(added):.1f} s more, video aside ({spread})")


def per_run(folder: str) -> None:
    """What each further seed adds to a sweep, less what it takes as a script of `rlnb.train`."""
    for name, method, steps in (("ppo", "PPO", 8_000), ("dreamer", "Dreamer", 4_000)):
        for flag in ([], ["--full-reports"]):
            here, spent = tempfile.mkdtemp(dir=folder), []
            for seeds in (1, 1, 6):  # the first is a warm-up
                sweep = {"notebook": name, "parameters": {"steps": steps}}
                text = json.dumps(sweep | {"grid": {"seed": list(range(seeds))}})
                Path(here, "s.yaml").write_text(text)
                out = Path(here, str(len(spent)))
                whole = measure(here, "rlnb", "sweep", "s.yaml", "--out", out, *flag)
                spent.append(whole - sum(map(_working, out.glob("runs/*"))))
            code = f"import rlnb; rlnb.train(M := rlnb.{method}, rlnb.configure(M, steps={steps}"
            bare = [
                watched([sys.executable, "-c", f"{code}, out='bare{n}'))"], here)[0]
                - _working(Path(here, f"bare{n}"))
                for n in range(3)
            ]
            added = (spent[2] - spent[1]) / 5 - statistics.median(bare)
            print(name, *flag, f"adds {added:.1f} s to a run", flush=True)


def _working(run: Path) -> float:
    """Seconds of training and evaluating, which are taken off since they drift."""
    return sum(read(str(run), "summary.json")["time"].values())


STARTING = """
import time
began = time.monotonic()
import rlnb
method = rlnb.{method}(rlnb.configure(rlnb.{method}, compile={on}))
while method.env_steps < {steps}:
    method.iterate()
assert all(path.startswith("played") for path in method.compiled_paths().values())
method.close()
print(time.monotonic() - began)
"""


def starting(folder: str) -> None:
    """From a new process to the end of the iteration in which the last recording is played."""
    for method, steps in (("PPO", 512), ("MAPPO", 6_400), ("A2C", 600), ("Dreamer", 4_000)):
        codes = [STARTING.format(method=method, steps=steps, on=on) for on in (0, 1)]
        turns = [[watched([sys.executable, "-c", c], folder)[2] for c in codes] for _ in range(5)]
        plain, compiled = (statistics.median(map(float, s)) for s in zip(*turns, strict=True))
        print(f"{method}: {compiled:.2f} s, and {plain:.2f} s not compiled", flush=True)


FINDING = """
import time, gymnasium, rlnb
class Mine(rlnb.{method}):
    def {loss}(self, *given):
        return 2 * super().{loss}(*given)
settings, train = rlnb.configure(Mine, steps={steps}, {more}), rlnb.train
began = time.monotonic()
train(Mine, settings)
print(time.monotonic() - began)
"""


def finding(folder: str) -> None:
    """A finished `laptop` run with a loss of the user's own, looked up by a new process."""
    cases = [("PPO", "policy_loss", ""), ("MAPPO", "policy_loss", ""), ("A2C", "value_loss", "")]
    cases += [("QD", "value_loss", "offer_episodes=1,"), ("Dreamer", "reward_loss", "")]
    cases += [("Dreamer", "reward_loss", "obs='pixels',"), ("PlaNet", "reward_loss", "")]
    for method, loss, more in cases:
        code = FINDING.format(method=method, loss=loss, steps=64, more=f"{more} eval_episodes=1")
        Path(folder, "find.py").write_text(code)
        said = [watched([sys.executable, "find.py"], folder)[2] for _ in range(4)]
        seconds = statistics.median(float(text.split()[-1]) for text in said[1:])
        print(f"{method} {more} {seconds:.2f} s", flush=True)


def long(folder: str) -> None:
    """Ten times the usual steps. Its first tenth, less the warm-up, is the usual run."""
    import pandas as pd

    for name, steps, more in (("ppo", 640_000, []), ("dreamer", 400_000, ["-p", "updates", "2"])):
        command = [sys.executable, "-m", "rlnb", "run", name, "-p", "steps", str(steps), *more]
        run, memory = Path(folder, name), {}
        process = psutil.Popen([*command, "--out", run], stdout=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error, OSError, ValueError):
                done = int((run / "metrics.csv").read_text().splitlines()[-1].split(",")[0])
                held = sum(p.memory_info().rss for p in process.children(True))
                memory.setdefault(10 * done // steps, []).append(held / 1e6)
            time.sleep(1)
        times = pd.read_csv(run / "metrics.csv").groupby("env_steps").seconds.first()
        pace = (times.diff() / times.index.diff()).groupby(10 * times.index // (steps + 1)).median()
        print(f"{name}, steps a second in each tenth:", *(1 / pace).round().astype(int))
        print("  MB:", *(round(statistics.median(memory[n])) for n in range(10) if n in memory))
        print(f"  report: {(run / 'report.html').stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    works = {
        work.__name__: work
        for work in (
            demo,
            smoke,
            jobs,
            compare,
            greeting,
            overhead,
            per_run,
            starting,
            finding,
            long,
        )
    }
    with tempfile.TemporaryDirectory() as temporary:
        works[sys.argv[1]](sys.argv[2] if sys.argv[2:] else temporary)

"""Time and memory of whole commands: `timings.py demo|smoke|jobs|compare [KEEP_IN]`."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

NOTEBOOK = Path(__file__).parents[1] / "notebooks" / "dreamer.ipynb"


def measure(folder: str, *words: object) -> float:
    """Memory is the peak, over time, of the resident sizes of all processes added up."""
    began, peak = time.monotonic(), 0
    command = [sys.executable, "-m"] * (words[0] != "make") + list(map(str, words))
    process = psutil.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(True)]))
        time.sleep(0.2)
    if process.returncode:
        sys.exit(f"{command} failed")
    seconds = time.monotonic() - began
    print(f"{' '.join(map(str, words))}: {seconds:.1f} s, {peak / 1e9:.2f} GB", flush=True)
    return seconds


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


with tempfile.TemporaryDirectory() as temporary:
    folder = sys.argv[2] if sys.argv[2:] else temporary
    {"demo": demo, "smoke": smoke, "jobs": jobs, "compare": compare}[sys.argv[1]](folder)

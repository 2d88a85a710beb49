"""One run of a sweep, as a process of its own that saves and stops when its parent is gone."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from rlnb.notebook.startup import skip_slow_imports
from rlnb.runs.children import become_child, start_child, take_input
from rlnb.runs.errors import BadInput, RunFailed
from rlnb.runs.folder import RunFolder, has_finished
from rlnb.runs.stop import Stop

PATIENCE = 600  # seconds for which a lost worker's run may still be saving, and hold the lock


@dataclass
class Job:
    """Paths are absolute, and must mean the same on every machine that takes part."""

    notebook: str
    parameters: dict[str, Any]
    folder: str
    steps: int
    threads: int
    wants_gpu: bool
    modules: str  # where the notebook came from, and its own imports are
    cwd: str
    checked: dict[str, Any] | None = None  # the code's `fingerprint`, and the time `at` that check
    brief: bool = False  # another seed's report has the videos and the worked examples
    halt: str = ""  # a file whose existence stops this job alone, wherever it runs

    def finished(self) -> bool:
        folder = RunFolder(self.folder)
        try:
            summary = folder.summary()
        except BadInput:
            return False
        done = has_finished(summary, self.steps)
        # A kill may have come between the last summary and the report.
        report = folder.report_file
        return (
            done
            and report.exists()
            and report.stat().st_mtime >= folder.summary_file.stat().st_mtime
        )


def run_job(job: Job, asked: Callable[[], int], gpu: str | None = None) -> str | None:
    """Returns what went wrong, if anything did. `asked` counts as `Stop.count` does."""

    def stopping() -> int:
        return max(asked(), os.path.exists(job.halt))

    if job.finished() or stopping():
        return None
    limits = {
        name: str(job.threads)
        for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "LP_NUM_THREADS")
    } | {"LOKY_MAX_CPU_COUNT": str(job.threads)}
    limits |= {} if gpu is None else {"CUDA_VISIBLE_DEVICES": gpu}
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "bufsize": 0}
    process = start_child("rlnb.sweeps.job", limits, cwd=job.cwd, **streams)
    said: list[bytes] = []
    reader = threading.Thread(target=lambda: said.append(process.stderr.read()), daemon=True)
    with process:
        reader.start()
        told = 0
        with suppress(OSError):  # it has ended already, and says why
            process.stdin.write(json.dumps(asdict(job)).encode() + b"\n")
        while process.poll() is None:
            if stopping() > told:
                told += 1
                with suppress(OSError):
                    process.stdin.write(b"\n")
            reader.join(0.2)
        reader.join(5)
    if process.returncode == 0 or stopping():
        return None
    lines = b"".join(said).decode(errors="replace").strip().splitlines()
    return lines[-1] if lines else f"Its process ended with code {process.returncode}."


def _serve() -> None:
    """After the job, each line of input is a request to stop. So is the end of input."""
    become_child()
    from rlnb.notebook.launch import launch

    parent = take_input()
    with open(parent, "rb", buffering=0, closefd=False) as orders:
        job, requests = Job(**json.loads(orders.readline())), []

    def listen() -> None:
        while os.read(parent, 1):
            requests.append(1)
        requests[:1] = [1]

    threading.Thread(target=listen, daemon=True).start()
    parameters, stop = job.parameters | {"out": job.folder}, Stop(requests.__len__)
    messages = {"patience": PATIENCE, "sweep": job.checked}
    try:
        launch(Path(job.notebook), parameters, stop, Path(job.modules), messages, job.brief)
    except (BadInput, RunFailed) as error:
        sys.exit(" ".join(str(error).split()))
    except KeyboardInterrupt:
        sys.exit("It was stopped.")


if __name__ == "__main__":
    skip_slow_imports()
    _serve()

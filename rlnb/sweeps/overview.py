"""One progress view for all of a sweep's runs."""

import sys
import time
from collections import Counter
from contextlib import suppress

from tqdm import tqdm

from rlnb.runs.errors import BadInput
from rlnb.runs.folder import RunFolder, has_finished
from rlnb.sweeps.job import Job


class Overview:
    def __init__(self, jobs: list[Job]):
        self.jobs, self.done = jobs, {job.folder for job in jobs if job.finished()}
        self.looked_at, self.said = 0.0, ""
        layout = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}]"
        self.bar = tqdm(
            total=1, file=sys.stdout, bar_format=layout, disable=not sys.stdout.isatty()
        )

    def tick(self, at_once: bool = False) -> None:
        if time.monotonic() < self.looked_at + 2 and not at_once:
            return
        self.looked_at, counts, steps = time.monotonic(), Counter(finished=0), 0
        for job in self.jobs:
            status, reached = "finished", job.steps
            if job.folder not in self.done:
                status, reached = _state(RunFolder(job.folder), job)
            if status == "finished":
                self.done.add(job.folder)
            counts[status] += 1
            steps += min(reached, job.steps)
        text = f"{len(self.jobs)} runs: " + ", ".join(
            f"{n} {status}" for status, n in sorted(counts.items())
        )
        if not self.bar.disable:
            self.bar.n = steps / sum(job.steps for job in self.jobs)
            self.bar.set_description_str(text)
        elif text != self.said:
            print(text, flush=True)
        self.said = text

    def close(self) -> None:
        self.tick(at_once=True)
        self.bar.close()


def _state(folder: RunFolder, job: Job) -> tuple[str, int]:
    with suppress(BadInput):
        summary = folder.summary()
        if summary["status"] == "finished" and not has_finished(summary, job.steps):
            return "waiting", summary["env_steps"]
        return summary["status"], max(summary["env_steps"], folder.last_logged_step())
    return "waiting", 0

"""Where a sweep's jobs run: side by side on this machine, or on a Dask cluster.

Both call `tick` while they wait, and return for each job what went wrong, or None.
"""

import os
import queue
import subprocess
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from loky import cpu_count  # which knows of Slurm's affinity, and of a container's quota

from rlnb.runs.errors import BadInput, describe
from rlnb.runs.stop import Stop
from rlnb.sweeps.job import Job, run_job

Tick = Callable[[], None]
WORKER_WAIT = 600  # seconds; under Slurm, workers wait in a queue first
LAST_WAIT = 5  # seconds in which workers can see a second Ctrl-C


def visible_gpus() -> list[str]:
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu for gpu in listed.split(",") if gpu not in ("", "-1")]
    with suppress(OSError, subprocess.CalledProcessError):
        query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        return subprocess.check_output(query, text=True, stderr=subprocess.DEVNULL).split()
    return []


def run_here(jobs: list[Job], at_once: int, stop: Stop, tick: Tick) -> list[str | None]:
    fit = max(1, cpu_count() // max(job.threads for job in jobs))
    if at_once > fit:
        print(f"Running {fit} at a time, which is what {cpu_count()} cores have room for.")
    places: queue.Queue[str | None] = queue.Queue()
    gpus = visible_gpus()
    for place in range(min(at_once, fit)):
        places.put(gpus[place % len(gpus)] if gpus else None)

    def work(job: Job) -> str | None:
        gpu = places.get()
        try:
            # A job that names its own GPU needs to see them all.
            named = ":" in str(job.parameters.get("device"))
            return run_job(job, stop.count, None if named else gpu)
        finally:
            places.put(gpu)

    with ThreadPoolExecutor(places.qsize()) as pool:
        return _gather([pool.submit(work, job) for job in jobs], tick)


def _gather(futures: list[Any], tick: Tick) -> list[str | None]:
    while not all(future.done() for future in futures):
        tick()
        time.sleep(0.2)
    return [
        describe(future.exception()) if future.exception() else future.result()
        for future in futures
    ]


def _on_worker(job: Job, alive: str) -> str | None:
    from distributed import Status, get_worker

    worker = get_worker()
    # Dask cannot stop a task that has started, so each one watches its own worker, and a file
    # with a byte for each request to stop.
    closing = (Status.closing, Status.closed)

    def stopping() -> int:
        try:
            return max(os.path.getsize(alive), worker.status in closing)
        except OSError:
            return 1

    return run_job(job, stopping)


def _sees(path: str) -> bool:
    return os.path.exists(path)


def connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise BadInput(
            '--cluster needs Dask. In the checkout, run `pip install ".[cluster]"`.'
        ) from None
    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BadInput(
            f"No Dask scheduler answers at {address} ({error}). Start `dask scheduler`."
        ) from None


def _requests(job: Job, offers: list[dict[str, float]]) -> dict[str, int]:
    """Only resources that some worker declares are asked for: any other would wait for ever."""
    wanted = {"CPU": job.threads, "GPU": int(job.wants_gpu)}
    asked = {name: n for name, n in wanted.items() if n and any(name in offer for offer in offers)}
    if not any(all(offer.get(name, 0) >= n for name, n in asked.items()) for offer in offers):
        raise BadInput(
            f"No worker has the resources {asked}. Lower threads, or start a larger worker."
        )
    return asked


def run_on_cluster(
    jobs: list[Job], client: Any, folder: Path, stop: Stop, tick: Tick
) -> list[str | None]:
    deadline = time.monotonic() + WORKER_WAIT
    while not (workers := client.scheduler_info(n_workers=-1)["workers"]) and not stop:
        if time.monotonic() > deadline:
            raise BadInput(
                f"No worker joined the cluster in {WORKER_WAIT} seconds. Start `dask worker`."
            )
        time.sleep(0.5)
    if stop:
        raise KeyboardInterrupt
    alive = folder.absolute() / f".sweeping-{uuid.uuid4().hex[:8]}"
    alive.touch()

    insisted_at: list[float] = []

    def watch() -> None:
        tick()
        os.truncate(alive, stop.count())
        if stop.count() > 1:
            insisted_at.append(time.monotonic())
            if insisted_at[-1] > insisted_at[0] + LAST_WAIT:  # no worker may be left to answer
                raise KeyboardInterrupt

    try:
        for worker, seen in client.run(_sees, str(alive), on_error="return").items():
            if seen is not True:
                raise BadInput(
                    f"The worker {worker} cannot use {alive.parent}. Every worker needs rlnb "
                    "installed, and the sweep's folder on a shared mount under this same path."
                )
        requests = [_requests(job, [w["resources"] for w in workers.values()]) for job in jobs]
        futures = [
            client.submit(_on_worker, job, str(alive), resources=asked or None, pure=False)
            for job, asked in zip(jobs, requests, strict=True)
        ]
        return _gather(futures, watch)
    finally:
        alive.unlink(missing_ok=True)

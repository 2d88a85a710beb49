"""`rlnb sweep`: check every run, do those that are left, and compare them all."""

import warnings
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from filelock import FileLock

from rlnb.analysis.baselines import read_baselines
from rlnb.analysis.grouping import check_vary
from rlnb.analysis.reading import read_runs
from rlnb.catalogue import find_notebook
from rlnb.notebook.launch import launch
from rlnb.runs.errors import BadInput, RunFailed
from rlnb.runs.files import slug
from rlnb.runs.manifest import COMPARISON_FILES, MANIFEST, read_manifest
from rlnb.runs.stop import Stop
from rlnb.runs.suites import check_references
from rlnb.sweeps import runners
from rlnb.sweeps.grid import read_file, read_sweep
from rlnb.sweeps.job import Job
from rlnb.sweeps.overview import Overview
from rlnb.sweeps.plan import Planner, read_source
from rlnb.sweeps.search import Search


def _refuse_other_files(folder: Path) -> None:
    if folder.is_file() or (read_manifest(folder) is None and any(folder.glob("[!.]*"))):
        raise BadInput(
            f"{folder} holds other files and no sweep. Give a new or empty folder as --out."
        )


def run_sweep(
    path: Path,
    out: Path | None = None,
    at_once: int = 1,
    cluster: str | None = None,
    index: int | None = None,
    dry_run: bool = False,
    afresh: bool = False,
    full_reports: bool = False,
) -> Path:
    """Returns the sweep's folder. With `afresh`, only runs that it would make today are kept."""
    entries, folder = read_sweep(path), out or Path("outputs") / slug(path.stem)
    sweep = read_file(path)
    if at_once < 1:
        raise BadInput(f"--jobs {at_once} is not valid. It takes a whole number ≥ 1.")
    if index is not None and sweep.search:
        raise BadInput(
            "A search learns from its trials, so --index cannot split it. Use --cluster."
        )
    if index is not None and not 0 <= index < len(entries):
        raise BadInput(f"--index {index} is not in {path}, whose runs are 0 to {len(entries) - 1}.")
    _refuse_other_files(folder)
    with ExitStack() as stack:
        client = stack.enter_context(runners.connect(cluster)) if cluster and not dry_run else None
        stop = stack.enter_context(Stop())

        def carry_out(jobs: list[Job], watch: Callable[[], None]) -> list[str | None]:
            with closing(Overview(jobs)) as overview:

                def tick() -> None:
                    overview.tick()
                    watch()

                if client:
                    faults = runners.run_on_cluster(jobs, client, folder, stop, tick)
                else:
                    faults = runners.run_here(jobs, at_once, stop, tick)
            if stop:
                raise KeyboardInterrupt
            return faults

        sources = dict.fromkeys(entry.notebook for entry in entries)
        notebooks = {source: read_source(source, folder, index is not None) for source in sources}
        planner = Planner(path, notebooks, stop, afresh)
        checked = planner.check(entries, folder)
        configs = [run["claim"]["config"] for run in checked]
        envs = {config["env"] for config in configs}
        vary = check_vary(sweep.vary, (config["env_args"] for config in configs))
        references = check_references(sweep.references, envs)
        baselines = read_baselines(path.parent / sweep.baselines, envs) if sweep.baselines else []
        search = sweep.search and Search(sweep.search, entries[0], checked[0], planner, folder)
        if search:
            print(search.describe(), flush=True)
            if dry_run:
                return folder
            search.run(carry_out)
            entries, checked = search.finalists()
        jobs, manifest = planner.plan(entries, checked, folder)
        labels = [entry.label(without=("seed",)) for entry in entries]
        for number, job in enumerate(jobs):
            job.brief = labels.index(labels[number]) < number and not full_reports
        if dry_run:
            for number, (entry, job) in enumerate(zip(entries, jobs, strict=True)):
                print(f"{number:4}  {'finished' if job.finished() else 'to run':9}{entry.label()}")
            return folder
        manifest.vary, manifest.references, manifest.baselines = vary, references, baselines
        manifest.search = search.conclude() if search else None
        planner.lay_out(folder, manifest)
        if not all(job.finished() for job in jobs):
            _remove_comparison(folder)
        chosen = slice(None) if index is None else slice(index, index + 1)
        faults = carry_out(jobs[chosen], lambda: None)
    if index is None or all(job.finished() for job in jobs):
        report_sweep(folder)
    failed = [
        f"\n  {e.label()}: {fault}"
        for e, fault in zip(entries[chosen], faults, strict=True)
        if fault
    ]
    if failed:
        raise RunFailed(
            f"{len(failed)} of {len(faults)} runs failed. The same command tries them again."
            + "".join(failed)
        )
    return folder


def _remove_comparison(folder: Path) -> None:
    """It is about to be out of date."""
    for name in ("report.html", *COMPARISON_FILES):
        (folder / name).unlink(missing_ok=True)


def report_sweep(folder: Path) -> Path:
    """Execute the package's own comparison notebook. Nothing in `folder` is executed."""
    with FileLock(folder / f".{MANIFEST}.lock"):  # the last jobs of an array may end together
        report = launch(find_notebook("compare"), {"runs": str(folder)}, exercises=False)
    for record in read_runs(folder):
        for caution in record.cautions:
            warnings.warn(caution, stacklevel=2)
    return report

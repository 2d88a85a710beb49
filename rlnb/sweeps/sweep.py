"""`rlnb sweep`: check every run, do those that are left, and compare them all."""

import json
import sys
import time
import warnings
from collections import Counter
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import nbformat
from filelock import FileLock
from nbformat import NotebookNode
from tqdm import tqdm

from rlnb.analysis.grouping import check_vary
from rlnb.analysis.reading import read_runs
from rlnb.catalogue import find_notebook
from rlnb.notebook.kernel import Execution, private_channel, read_notebook, tagged, with_parameters
from rlnb.notebook.launch import launch, raise_fault
from rlnb.runs.errors import BadInput, RunFailed
from rlnb.runs.files import digest, slug, write_atomically
from rlnb.runs.folder import RunFolder, has_finished
from rlnb.runs.manifest import MANIFEST, Manifest, read_manifest, write_manifest
from rlnb.runs.stop import Stop
from rlnb.runs.suites import check_references
from rlnb.sweeps import runners
from rlnb.sweeps.grid import Entry, read_file, read_sweep
from rlnb.sweeps.job import Job
from rlnb.sweeps.placing import Checked, Place, place_runs


def _check(
    path: Path, source: Path, notebook: NotebookNode, entries: list[Entry], folder: Path, stop: Stop
) -> list[Checked]:
    """Run the notebook as far as its `configure`, which then checks all of `entries`."""
    if not any("configure(" in cell.source for cell in notebook.cells if cell.cell_type == "code"):
        raise BadInput(f"{path}: {source} never calls rlnb.configure, so it has no runs to sweep.")
    cell = "\n".join(cell.source for cell in tagged(notebook, "parameters"))
    runs = [(f"{path}, run ({entry.label()})", entry.parameters) for entry in entries]
    with private_channel() as channel:
        message = {"cell": cell, "runs": runs, "folder": folder.absolute()}
        channel.send("entries", json.loads(json.dumps(message, default=str)))
        execution = Execution(notebook, channel, source.parent)
        execution.watch(lambda: None, stop.count)
        if stop:
            raise KeyboardInterrupt
        if (checked := channel.read("checked")) is None:
            raise_fault(execution)
            raise BadInput(f"{path}: {source} ran to its end without calling rlnb.configure.")
    return checked


def _refuse_other_files(folder: Path) -> None:
    if folder.is_file() or (read_manifest(folder) is None and any(folder.glob("[!.]*"))):
        raise BadInput(
            f"{folder} holds other files and no sweep. Give a new or empty folder as --out."
        )


class _Overview:
    """One progress view for all of a sweep's runs."""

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
    if at_once < 1:
        raise BadInput(f"--jobs {at_once} is not valid. It takes a whole number ≥ 1.")
    if index is not None and not 0 <= index < len(entries):
        raise BadInput(f"--index {index} is not in {path}, whose runs are 0 to {len(entries) - 1}.")
    _refuse_other_files(folder)
    with ExitStack() as stack:
        client = stack.enter_context(runners.connect(cluster)) if cluster and not dry_run else None
        stop = stack.enter_context(Stop())
        sources = dict.fromkeys(entry.notebook for entry in entries)
        notebooks = {source: _read(source, folder, index is not None) for source in sources}
        began, found = time.time(), {}
        for source, notebook in notebooks.items():
            own = [entry for entry in entries if entry.notebook == source]
            found[source] = iter(_check(path, source, notebook, own, folder, stop))
        checked = [next(found[entry.notebook]) for entry in entries]
        sweep, configs = read_file(path), [run["claim"]["config"] for run in checked]
        vary = check_vary(sweep.vary, (config["env_args"] for config in configs))
        references = check_references(sweep.references, {config["env"] for config in configs})
        places = place_runs(path, entries, checked, folder / "runs", afresh)
        _tell_notes(places)
        copies = {
            source: _copy_name(folder, source, notebook) for source, notebook in notebooks.items()
        }
        jobs = [
            _job(e, run, place, copies[e.notebook], folder, began)
            for e, run, place in zip(entries, checked, places, strict=True)
        ]
        labels = [entry.label(without=("seed",)) for entry in entries]
        for number, job in enumerate(jobs):
            job.brief = labels.index(labels[number]) < number and not full_reports
        if dry_run:
            for number, (entry, job) in enumerate(zip(entries, jobs, strict=True)):
                print(f"{number:4}  {'finished' if job.finished() else 'to run':9}{entry.label()}")
            return folder
        manifest = _manifest(folder, entries, checked, places, vary)
        manifest.references = references
        _lay_out(folder, manifest, {copies[s]: notebook for s, notebook in notebooks.items()})
        if not all(job.finished() for job in jobs):  # they are about to be out of date
            for stale in (folder / "report.html", *folder.glob("comparison.*")):
                if stale.suffix in (".html", ".csv", ".md", ".tex", ".pdf"):
                    stale.unlink(missing_ok=True)
        chosen = slice(None) if index is None else slice(index, index + 1)
        with closing(_Overview(jobs[chosen])) as overview:
            if client:
                faults = runners.run_on_cluster(jobs, client, folder, stop, overview.tick)
            else:
                faults = runners.run_here(jobs[chosen], at_once, stop, overview.tick)
    if stop:
        raise KeyboardInterrupt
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


def _read(source: Path, folder: Path, in_array: bool) -> NotebookNode:
    """The jobs of an array may start days apart, so all of them use the first one's copy."""
    notebook = with_parameters(read_notebook(source), {})
    copies = list(folder.glob(f"notebooks/{slug(source.stem)}-{'?' * 8}.ipynb"))
    if in_array and copies and _copy_name(folder, source, notebook) not in copies:
        copy = max(copies, key=lambda copy: copy.stat().st_mtime)
        print(f"Using the sweep's copy, {copy}. For the edited {source}, give a new --out.")
        return read_notebook(copy)
    return notebook


def _copy_name(folder: Path, source: Path, notebook: NotebookNode) -> Path:
    mark = digest([cell.source for cell in notebook.cells])[:8]
    return folder / "notebooks" / f"{slug(source.stem)}-{mark}.ipynb"


def _tell_notes(places: list[Place]) -> None:
    """One line for each kind of note, however many runs it is about."""
    kinds: dict[str, list[tuple[str, str]]] = {}
    for place in places:
        for note in place.notes:
            kinds.setdefault(note.partition(":")[0], []).append((place.name, note))
    for (name, note), *others in kinds.values():
        more = f" So it is with {len(others)} more." if others else ""
        warnings.warn(f"{name} {note}{more} To start afresh, add --afresh.", stacklevel=2)


def _job(
    entry: Entry, checked: Checked, place: Place, notebook: Path, folder: Path, checked_at: float
) -> Job:
    config = checked["claim"]["config"]
    return Job(
        notebook=str(notebook.absolute()),
        parameters=json.loads(json.dumps(entry.parameters, default=str)),
        folder=str((folder / "runs" / place.name).absolute()),
        steps=place.steps,
        threads=config["threads"],
        wants_gpu=config["device"] != "cpu",
        modules=str(entry.notebook.parent.absolute()),
        cwd=str(Path.cwd()),
        checked={"at": checked_at, "fingerprint": checked["claim"]["fingerprint"]},
    )


def _manifest(
    folder: Path, entries: list[Entry], checked: list[Checked], places: list[Place], vary: list[str]
) -> Manifest:
    earlier = read_manifest(folder)
    manifest = Manifest([], vary, earlier.claims if earlier else {})
    for entry, run, place in zip(entries, checked, places, strict=True):
        manifest.runs.append(
            {"folder": f"runs/{place.name}", "variant": entry.label(without=("seed", "env"))}
            | {key: run["claim"]["config"][key] for key in ("env", "seed")}
        )
        if place.is_new:
            manifest.claims[place.name] = run["claim"]
    return manifest


def _lay_out(folder: Path, manifest: Manifest, copies: dict[Path, NotebookNode]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        write_manifest(folder, manifest)
        for copy, notebook in copies.items():
            copy.parent.mkdir(exist_ok=True)
            write_atomically(copy, nbformat.writes(notebook))
    except OSError as error:
        raise BadInput(f"Cannot write to {folder}: {error.strerror}. Give another --out.") from None


def report_sweep(folder: Path) -> Path:
    """Execute the package's own comparison notebook. Nothing in `folder` is executed."""
    with FileLock(folder / f".{MANIFEST}.lock"):  # the last jobs of an array may end together
        report = launch(find_notebook("compare"), {"runs": str(folder)})
    for record in read_runs(folder):
        for caution in record.cautions:
            warnings.warn(caution, stacklevel=2)
    return report

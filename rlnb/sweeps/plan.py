"""From a sweep's entries to its jobs: check each, give it a folder, and write down the list."""

import json
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from rlnb.notebook.kernel import Execution, private_channel, read_notebook, tagged, with_parameters
from rlnb.notebook.launch import raise_fault
from rlnb.runs.errors import BadInput
from rlnb.runs.files import digest, slug, write_atomically
from rlnb.runs.manifest import Manifest, read_manifest, write_manifest
from rlnb.runs.stop import Stop
from rlnb.sweeps.grid import Entry
from rlnb.sweeps.job import Job
from rlnb.sweeps.placing import Checked, Place, place_runs


@dataclass
class Planner:
    """`path` is the sweep file, and `notebooks` are those that it names, read once."""

    path: Path
    notebooks: dict[Path, NotebookNode]
    stop: Stop
    afresh: bool
    checked_at: float = 0

    def check(self, entries: list[Entry], folder: Path, lenient: bool = False) -> list[Checked]:
        """If `lenient`, an entry that cannot run is given as {"refused": why}."""
        self.checked_at, found = time.time(), {}
        for source in self.notebooks:
            own = [entry for entry in entries if entry.notebook == source]
            found[source] = iter(self._check(source, own, folder, lenient))
        return [next(found[entry.notebook]) for entry in entries]

    def _check(
        self, source: Path, entries: list[Entry], folder: Path, lenient: bool
    ) -> list[Checked]:
        """Run the notebook as far as its `configure`, which then checks all of `entries`."""
        path, notebook = self.path, self.notebooks[source]
        if not any("configure(" in c.source for c in notebook.cells if c.cell_type == "code"):
            raise BadInput(
                f"{path}: {source} never calls rlnb.configure, so it has no runs to sweep."
            )
        cell = "\n".join(cell.source for cell in tagged(notebook, "parameters"))
        runs = [(f"{path}, run ({entry.label()})", entry.parameters) for entry in entries]
        with private_channel() as channel:
            message = {"cell": cell, "runs": runs, "folder": folder.absolute(), "lenient": lenient}
            channel.send("entries", json.loads(json.dumps(message, default=str)))
            execution = Execution(notebook, channel, source.parent)
            execution.watch(lambda: None, self.stop.count)
            if self.stop:
                raise KeyboardInterrupt
            if (checked := channel.read("checked")) is None:
                raise_fault(execution)
                raise BadInput(f"{path}: {source} ran to its end without calling rlnb.configure.")
        return checked

    def plan(
        self, entries: list[Entry], checked: list[Checked], folder: Path
    ) -> tuple[list[Job], Manifest]:
        """It writes nothing."""
        places = place_runs(self.path, entries, checked, folder / "runs", self.afresh)
        _tell_notes(places)
        copies = {path: _copy_name(folder, path, book) for path, book in self.notebooks.items()}
        jobs = [
            _job(entry, run, place, copies[entry.notebook], folder, self.checked_at)
            for entry, run, place in zip(entries, checked, places, strict=True)
        ]
        return jobs, _manifest(folder, entries, checked, places)

    def lay_out(self, folder: Path, manifest: Manifest) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            write_manifest(folder, manifest)
            (folder / "notebooks").mkdir(exist_ok=True)
            for source, notebook in self.notebooks.items():
                write_atomically(_copy_name(folder, source, notebook), nbformat.writes(notebook))
        except OSError as error:
            raise BadInput(
                f"Cannot write to {folder}: {error.strerror}. Give another --out."
            ) from None


def read_source(source: Path, folder: Path, in_array: bool) -> NotebookNode:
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
    folder: Path, entries: list[Entry], checked: list[Checked], places: list[Place]
) -> Manifest:
    earlier = read_manifest(folder)
    manifest = Manifest([], claims=earlier.claims if earlier else {})
    for entry, run, place in zip(entries, checked, places, strict=True):
        manifest.runs.append(
            {"folder": f"runs/{place.name}", "variant": entry.label(without=("seed", "env"))}
            | {key: run["claim"]["config"][key] for key in ("env", "seed")}
        )
        if place.is_new:
            manifest.claims[place.name] = run["claim"]
    return manifest

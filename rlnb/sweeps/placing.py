"""Giving each run of a sweep its folder: the one that already holds it, or a new one."""

import itertools
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rlnb.runs.errors import BadInput
from rlnb.runs.files import digest, slug
from rlnb.runs.folder import RunFolder
from rlnb.sweeps.grid import Entry

Checked = dict[str, Any]  # what `Claims.check` gives


@dataclass
class Place:
    """A run that is found keeps the `steps` of its own preset."""

    name: str
    steps: int
    is_new: bool
    notes: list[str] = field(default_factory=list)


def place_runs(
    path: Path, entries: list[Entry], checked: list[Checked], runs: Path, afresh: bool
) -> list[Place]:
    """A run keeps its folder however the grid around it changes, and when `steps` is raised."""
    shared = Counter(run["mark"] for run in checked)
    places: dict[str, Place] = {}
    seen = set()
    for entry, run in zip(entries, checked, strict=True):
        config = run["claim"]["config"]
        if (key := digest([run["mark"], config])) in seen:
            raise BadInput(
                f"{path}: run ({entry.label()}) is the same as an earlier one. Remove it."
            )
        seen.add(key)
        several_lengths = shared[run["mark"]] > 1
        stored = [
            found
            for found in run["stored"]
            if found["name"] not in places and _will_do(found, several_lengths, afresh)
        ]
        if stored:
            place = _stored_place(min(stored, key=_drawbacks))
        else:
            names = (
                f"{slug(entry.label(), 60)}-{digest([run['mark'], attempt])[:10]}"
                for attempt in itertools.count()
            )
            free = (n for n in names if n not in places and not RunFolder(runs / n).holds_run())
            place = Place(next(free), config["steps"], is_new=True)
        places[place.name] = place
    return list(places.values())


def _will_do(found: dict[str, Any], several_lengths: bool, afresh: bool) -> bool:
    if afresh:
        return found["probed"] and not any(_drawbacks(found))
    return not several_lengths or found["stored_steps"] == found["steps"]


def _drawbacks(found: dict[str, Any]) -> tuple[int, bool]:
    other_length = not found["steps"] == found["stored_steps"] == found["planned_steps"]
    return len(found["notes"]), other_length


def _stored_place(found: dict[str, Any]) -> Place:
    notes, steps = found["notes"], found["steps"]
    if found["stored_steps"] > steps:
        notes.append(f"was asked for {found['stored_steps']:,} steps before, and is not cut back.")
    return Place(found["name"], steps, False, notes)

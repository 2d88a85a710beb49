"""Which of a sweep's folders already holds a run that it wants?

A notebook's own parameters can change its code, and only the run's own kernel sees that. So what
the sweep's check sees is compared with what an earlier check saw: the folder's *claim*.
"""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rlnb.runs.errors import BadInput
from rlnb.runs.files import digest
from rlnb.runs.folder import RunFolder
from rlnb.runs.manifest import read_manifest
from rlnb.training.identity import Identity, Request


class Claims:
    def __init__(self, sweep: Path):
        manifest = read_manifest(sweep)
        self.folders = {path.name: RunFolder(path) for path in sorted(sweep.glob("runs/*-*"))}
        claims = manifest.claims if manifest else {}
        self.claims = {
            name: (Identity.read(claims[name]), claims[name]["own"])
            for name in self.folders
            if name in claims
        }

    def check(self, request: Request, own: dict[str, Any]) -> dict[str, Any]:
        """The claim of a new run, and the stored runs that could stand for it, as JSON."""
        seed = request.settings.seed
        claimed = {
            name: identity
            for name, (identity, theirs) in self.claims.items()
            if theirs == own and identity.config["seed"] == seed
        }
        found = []
        for name, identity in (claimed | self._of_release_1(request, own)).items():
            if (verdict := request.judge(identity)).fits:
                found.append(
                    {"name": name, "notes": verdict.notes, "probed": bool(identity.fingerprint)}
                    | {"steps": verdict.settings.steps, **self._lengths(name, identity)}
                )
        mark = digest([request.identity.mark(), own])
        return {"claim": asdict(request.identity) | {"own": own}, "mark": mark, "stored": found}

    def _of_release_1(self, request: Request, own: dict[str, Any]) -> dict[str, Identity]:
        """That release kept no claims, but ended each folder's name with a hash of one."""
        unclaimed = self.folders.keys() - self.claims.keys()
        if not unclaimed or not (then := request.under_release_1()):
            return {}
        named = then.named() | own
        marks = digest(named)[:10], digest([named, then.config | own])[:10]
        return {name: then for name in sorted(unclaimed) if name.endswith(marks)}

    def _lengths(self, name: str, claimed: Identity) -> dict[str, int]:
        steps, planned = claimed.config["steps"], None
        with suppress(BadInput, KeyError):  # the run's own job will say what is wrong with it
            steps, planned = (
                self.folders[name].config()["steps"],
                self.folders[name].planned_steps(),
            )
        return {"stored_steps": steps, "planned_steps": planned or steps}

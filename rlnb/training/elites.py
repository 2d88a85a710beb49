"""The elites of a quality-diversity run, read from the archive in its folder."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

import safetensors.torch

from rlnb.methods.onpolicy.qd.archive import Archive
from rlnb.methods.onpolicy.qd.database import Database, file_url
from rlnb.methods.onpolicy.qd.method import archive_file
from rlnb.rl.policies import Policy
from rlnb.runs.errors import BadInput
from rlnb.training.run import Run


@contextmanager
def archive_of(run: Run) -> Iterator[Archive]:
    path = archive_file(run.path, run.config.get("agent"))
    if "experiment" not in run.config or not path.is_file():
        raise BadInput(f"{run.path} has no archive. Give a doom_qd run that has made an offer.")
    with closing(Database(file_url(path))) as database:
        yield Archive(database, run.config.experiment)


@dataclass(frozen=True)
class Elite:
    """`fitness`, `length` and `events` are means over the episodes behind its offer."""

    id: int
    agent: str
    step: int
    fitness: float
    length: float
    events: dict[str, float]
    _run: Run = field(repr=False, compare=False)

    def policy(self) -> Policy:
        method = self._run.method()
        with archive_of(self._run) as archive:
            method.networks.load_state_dict(safetensors.torch.load(archive.policy(self.id)))
        return method.policy()


def elites(run: Run) -> list[Elite]:
    """The living elites, the fittest first."""
    with archive_of(run) as archive:
        names, rows = archive.terms["events"], archive.elites()
    found = (Elite(*row[:-1], dict(zip(names, row.counts, strict=True)), run) for row in rows)  # type: ignore[call-arg]
    return sorted(found, key=lambda elite: -elite.fitness)

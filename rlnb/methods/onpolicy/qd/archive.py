"""A quality-diversity archive: the fittest policy found so far for each way to behave.

There is no grid. A niche is a box around the candidate, so one newcomer can replace several elites.
"""

import hashlib
import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection, select

from rlnb.methods.onpolicy.qd.database import Database, experiments, offers, weights
from rlnb.runs.errors import BadInput, RunFailed, nearest
from rlnb.runs.folder import differences

ELITE, EVICTED, REFUSED = "elite", "evicted", "refused"


@dataclass(frozen=True)
class Candidate:
    """One frozen policy's means over some episodes."""

    agent: str
    step: int
    fitness: float  # the game's own return
    length: float
    counts: list[float]  # of each of the experiment's events


def behaviours(candidates: Sequence[Any], per: str) -> np.ndarray:
    """Points in event space, [candidates, events]."""
    counts = np.array([candidate.counts for candidate in candidates], float)
    return counts / [[c.length] for c in candidates] if per == "step" else counts


def rivals(candidate: Any, elites: Sequence[Any], per: str, niches: int) -> list[Any]:
    """The elites within half a niche of the candidate along every event."""
    points = behaviours([candidate, *elites], per)
    near = (np.abs(points[1:] - points[0]) <= points.max(0) / (2 * niches)).all(1)
    return [elite for elite, is_near in zip(elites, near, strict=True) if is_near]


class Archive:
    """One experiment in a database. Given `terms`, it is started if it is new.

    The terms name the `events`, and say how niches are measured: `per` and `niches`.
    """

    def __init__(self, database: Database, name: str, terms: Mapping[str, Any] | None = None):
        self.database, self.name = database, name

        def join(connection: Connection) -> Any:
            known = {row.name: row for row in connection.execute(experiments.select())}
            if name in known:
                return known[name]
            if terms is None:
                raise BadInput(f"The archive has no experiment {name!r}. {nearest(name, known)}")
            new = experiments.insert().values(name=name, terms=terms)
            return connection.execute(new.returning(experiments)).one()

        self.id, _, self.terms = database.transaction(join, alone=terms is not None)
        if terms and (found := differences(self.terms, json.loads(json.dumps(terms)))):
            raise BadInput(
                f"The experiment {name!r} was started on other terms: {'; '.join(found[:8])}. "
                "Give this run the same values, or another experiment."
            )
        self._own = offers.c.experiment == self.id

    def offer(self, candidate: Candidate, policy: bytes) -> bool:
        """Whether it was accepted. The same offer again only gets the same answer again."""
        if not np.isfinite([candidate.fitness, *candidate.counts]).all():
            raise RunFailed("a candidate's fitness or events are not finite")
        record = asdict(candidate)
        checksum = hashlib.sha256(json.dumps(record).encode() + policy).hexdigest()
        record |= {"experiment": self.id, "checksum": checksum, "time": time.time()}

        def judge(connection: Connection) -> bool:
            earlier = select(offers.c.status).where(self._own, offers.c.checksum == checksum)
            if status := connection.scalar(earlier):
                return status != REFUSED
            wins, near = self._contest(candidate, self._living(connection))
            row = offers.insert().values(record | {"status": ELITE if wins else REFUSED})
            new = connection.scalar(row.returning(offers.c.id))
            if wins:
                beaten = [elite.id for elite in near]
                evict = offers.update().where(offers.c.id.in_(beaten))
                connection.execute(evict.values(status=EVICTED, evicted_by=new))
                connection.execute(weights.delete().where(weights.c.elite.in_(beaten)))
                connection.execute(weights.insert().values(elite=new, safetensors=policy))
            return wins

        return self.database.transaction(judge, alone=True)

    def would_accept(self, candidate: Candidate) -> bool:
        return self._contest(candidate, self.elites())[0]

    def _contest(self, candidate: Candidate, living: Sequence[Any]) -> tuple[bool, list[Any]]:
        """Whether the candidate is fitter than all its rivals, and who those are."""
        near = rivals(candidate, living, self.terms["per"], self.terms["niches"])
        return all(candidate.fitness > elite.fitness for elite in near), near

    def _living(self, connection: Connection) -> Sequence[Any]:
        columns = offers.c["id", "agent", "step", "fitness", "length", "counts"]
        query = select(*columns).where(self._own, offers.c.status == ELITE)
        return connection.execute(query.order_by(offers.c.id)).all()

    def elites(self) -> Sequence[Any]:
        """Rows with an `id` and a candidate's fields."""
        return self.database.transaction(self._living)

    def history(self) -> Sequence[Any]:
        """Every offer, in the order of the verdicts."""
        return self.database.transaction(self._history)

    def _history(self, connection: Connection) -> Sequence[Any]:
        return connection.execute(offers.select().where(self._own).order_by(offers.c.id)).all()

    def policy(self, elite: int) -> bytes:
        query = select(weights.c.safetensors).join(offers).where(self._own, offers.c.id == elite)
        if found := self.database.transaction(lambda connection: connection.scalar(query)):
            return found
        raise BadInput(f"Elite {elite} is no longer in the archive. List the elites again.")

    def copy_to(self, database: Database) -> None:
        """Make an archive that holds nothing else a copy of this experiment as it is now."""
        copy = Archive(database, self.name, self.terms)

        def write(source: Connection, target: Connection) -> None:
            target.execute(weights.delete())
            target.execute(offers.delete())
            for row in self._history(source):
                target.execute(offers.insert().values(row._asdict() | {"experiment": copy.id}))
            for elite in self._living(source):
                found = source.execute(weights.select().where(weights.c.elite == elite.id)).one()
                target.execute(weights.insert().values(found._asdict()))

        def read(source: Connection) -> None:
            with database.engine.begin() as target:
                write(source, target)

        self.database.transaction(read)

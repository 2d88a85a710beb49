"""The archive's tables, and transactions on SQLite or PostgreSQL that outlast a lost connection."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sql
from sqlalchemy import Column, Connection, ForeignKey, Table

from rlnb.runs.errors import BadInput, RunFailed

VERSION = 1
FILE = "archive.sqlite"  # in a run folder
Result = TypeVar("Result")

_tables = sql.MetaData()
schema = Table("rlnb_schema", _tables, Column("version", sql.Integer, nullable=False))
experiments = Table(
    "rlnb_experiments",
    _tables,
    Column("id", sql.Integer, primary_key=True),
    Column("name", sql.Text, nullable=False, unique=True),
    Column("terms", sql.JSON, nullable=False),  # what all its agents must agree on
)
offers = Table(
    "rlnb_offers",
    _tables,
    Column("id", sql.Integer, primary_key=True),  # rises in the order of the verdicts
    Column("experiment", ForeignKey(experiments.c.id), nullable=False),
    Column("checksum", sql.Text, nullable=False),
    Column("agent", sql.Text, nullable=False),
    Column("step", sql.BigInteger, nullable=False),
    Column("time", sql.Double, nullable=False),
    Column("fitness", sql.Double, nullable=False),
    Column("length", sql.Double, nullable=False),
    Column("counts", sql.JSON, nullable=False),
    Column("status", sql.Text, nullable=False),  # elite, evicted or refused
    Column("evicted_by", sql.Integer),
    sql.UniqueConstraint("experiment", "checksum"),
    sql.Index("rlnb_living", "experiment", "status"),
)
weights = Table(
    "rlnb_weights",
    _tables,
    Column("elite", ForeignKey(offers.c.id), primary_key=True),
    Column("safetensors", sql.LargeBinary, nullable=False),
)


def parse_url(text: str) -> sql.URL:
    """No message repeats the text, which may hold a password."""
    try:
        url = sql.make_url(text.strip())
    except (sql.exc.ArgumentError, ValueError):
        url = sql.URL.create("unknown")
    if url.password is not None or any(
        "password" in f"{k}{v}".lower() for k, v in url.query.items()
    ):
        raise BadInput(
            "archive holds a password, which would be written into the notebook and the run "
            "folder. Take it out of the URL, and put it in the environment variable PGPASSWORD."
        )
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername != "sqlite" or url.database in (None, "", ":memory:"):
        raise BadInput("archive must be like postgresql://user@host/database or sqlite:///file.")
    return url


def file_url(path: Path) -> sql.URL:
    return sql.URL.create("sqlite", database=str(path))


class Database:
    """After a first contact, a lost database is tried again for `patience` seconds."""

    def __init__(self, url: sql.URL, patience: float = 0):
        self.sqlite, self.patience, self.name = url.drivername == "sqlite", patience, url.database
        options: dict[str, Any] = {"connect_timeout": 10, "tcp_user_timeout": 30_000}
        try:
            self.engine = sql.create_engine(
                url, connect_args={"timeout": 60} if self.sqlite else options
            )
        except ImportError:
            raise BadInput('PostgreSQL needs its driver: pip install "rlnb[postgres]".') from None
        try:
            with self.engine.begin() as connection:
                self._prepare(connection)
        except sql.exc.DBAPIError as error:
            self.close()
            raise BadInput(
                f"Cannot open the archive {self.name}: {_cause(error)}. Check the file or the "
                "server, the URL, and PGPASSWORD."
            ) from None

    def _prepare(self, connection: Connection) -> None:
        if not sql.inspect(connection).has_table(schema.name):
            lock = "BEGIN IMMEDIATE" if self.sqlite else "SELECT pg_advisory_xact_lock(1919708770)"
            connection.exec_driver_sql(lock)
            _tables.create_all(connection)
            if connection.scalar(schema.select()) is None:
                connection.execute(schema.insert().values(version=VERSION))
        if (found := connection.scalar(schema.select())) != VERSION:
            raise BadInput(
                f"The archive {self.name} has version {found}, and this rlnb reads version "
                f"{VERSION}. Upgrade rlnb to open it."
            )

    def transaction(self, work: Callable[[Connection], Result], alone: bool = False) -> Result:
        """`work` may be done again after it has committed. It sees one state of the database, and
        if `alone`, no other writer comes between its reading and its writing."""
        deadline = None
        while True:
            try:
                with self.engine.begin() as connection:
                    for statement in self._opening(alone):
                        connection.exec_driver_sql(statement)
                    return work(connection)
            except sql.exc.DBAPIError as error:
                deadline = deadline or time.monotonic() + self.patience
                passing = error.connection_invalidated or isinstance(
                    error, sql.exc.OperationalError
                )
                if not passing or time.monotonic() >= deadline:
                    raise RunFailed(f"the archive does not answer: {_cause(error)}") from None
                time.sleep(0.25)

    def _opening(self, alone: bool) -> list[str]:
        if self.sqlite:
            return ["BEGIN IMMEDIATE" if alone else "BEGIN"]
        if not alone:
            return ["SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"]
        # A machine that vanishes in the middle of an offer must not hold the lock for ever.
        timeout = "SET LOCAL idle_in_transaction_session_timeout = '60s'"
        return [timeout, f"LOCK TABLE {schema.name} IN EXCLUSIVE MODE"]

    def close(self) -> None:
        self.engine.dispose()


def _cause(error: sql.exc.DBAPIError) -> str:
    return str(error.orig).partition("\n")[0].rstrip(". ")

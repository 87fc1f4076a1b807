"""Opens the server, brings its schema up to date, and knows its wings and models."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from mempalace.core import postgres
from mempalace.core.config import Config
from mempalace.core.errors import ServerError
from mempalace.core.postgres import Connection, errors
from mempalace.transfer.sync.schema import MIGRATIONS
from mempalace.vectors.identity import are_alike

_MIGRATION_LOCK = 0x4D50414C
_SETTINGS = {"lock_timeout": "60s", "idle_in_transaction_session_timeout": "5min", "jit": "off"}


class ServerWing(NamedTuple):
    id: int
    name: str
    remote: str | None


class ServerModel(NamedTuple):
    id: int
    name: str
    probe: bytes
    baseline: float


class Server:
    """`id` tells one database from another, under any URL. `person` is our role."""

    def __init__(self, connection: Connection, place: str) -> None:
        self.connection = connection
        self.place = place
        query = "SELECT id::text, session_user, has_table_privilege('records', 'INSERT') FROM meta"
        (row,) = connection.execute(query)
        self.id: str = row[0]
        self.person: str = row[1]
        self.may_write: bool = row[2]

    def wings(self) -> list[ServerWing]:
        return [
            ServerWing(*row) for row in self.connection.execute("SELECT * FROM wings ORDER BY id")
        ]

    def add_wing(self, name: str, remote: str | None) -> None:
        query = "INSERT INTO wings (name, remote) VALUES (%s, %s) ON CONFLICT DO NOTHING"
        try:
            self.connection.execute(query, [name, remote])
        except errors.InsufficientPrivilege:
            raise ServerError(
                f"Your role has no wing {name!r} at {self.place}, and may not add one; "
                "ask its administrator."
            ) from None

    def give_remote(self, wing: int, remote: str) -> None:
        if self.may_write:
            query = "UPDATE wings SET remote = %s WHERE id = %s AND remote IS NULL"
            self.connection.execute(query, [remote, wing])

    def models(self, name: str, probe: bytes | None = None) -> list[ServerModel]:
        """Those of this name; with `probe`, only those whose vectors are the same as its."""
        rows = self.connection.execute("SELECT * FROM models WHERE name = %s ORDER BY id", [name])
        found = (ServerModel(*row) for row in rows)
        return [model for model in found if probe is None or are_alike(model.probe, probe)]

    def add_model(self, name: str, probe: bytes, baseline: float) -> int:
        if not self.models(name, probe):
            query = "INSERT INTO models (name, probe, baseline) VALUES (%s, %s, %s)"
            self.connection.execute(query, [name, probe, baseline])
        return self.models(name, probe)[0].id


@contextmanager
def opened(config: Config, may_migrate: bool = True) -> Iterator[Server]:
    place = postgres.place_of(config.sync_url)
    with postgres.connect(config.sync_url) as connection:
        path = connection.settings["search_path"]
        connection.settings |= {"search_path": f"mempalace,{path}", **_SETTINGS}
        if _version(connection, place) < len(MIGRATIONS):
            if not may_migrate:
                raise ServerError(f"Nothing is shared at {place} yet; run `mempalace sync` first.")
            _migrate(connection, place)
        yield Server(connection, place)


def _version(connection: Connection, place: str) -> int:
    exists = "SELECT FROM pg_tables WHERE schemaname = 'mempalace' AND tablename = 'meta'"
    if connection.execute(exists).fetchone() is None:
        return 0
    ((version,),) = connection.execute("SELECT version FROM mempalace.meta")
    if version > len(MIGRATIONS):
        raise ServerError(
            f"The database at {place} has schema {version}, which is newer than this mempalace's "
            f"{len(MIGRATIONS)}; upgrade mempalace."
        )
    return int(version)


def _migrate(connection: Connection, place: str) -> None:
    try:
        with connection.transaction():
            connection.execute("SELECT pg_advisory_xact_lock(%s)", [_MIGRATION_LOCK])
            version = _version(connection, place)
            exists = "SELECT FROM pg_namespace WHERE nspname = 'mempalace'"
            if connection.execute(exists).fetchone() is None:
                connection.execute("CREATE SCHEMA mempalace")
            for number, script in enumerate(MIGRATIONS[version:], version + 1):
                connection.execute(script)
                connection.execute("UPDATE mempalace.meta SET version = %s", [number])
    except errors.InsufficientPrivilege:
        raise ServerError(
            f"Your role may not set up the database at {place}; have its owner run "
            "`mempalace sync` once, with this version."
        ) from None

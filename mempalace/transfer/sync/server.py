"""Opens the server, brings its schema up to date, and knows its wings and models."""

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
    """A wing on the sync server, with its git remote if it has one."""

    id: int
    name: str
    remote: str | None


class ServerModel(NamedTuple):
    """An embedding model that the server knows. `probe` is a sample vector that identifies it."""

    id: int
    name: str
    probe: bytes
    baseline: float


class Server:
    """An open sync server. `id` identifies the database under any URL, and `person` is our role."""

    def __init__(self, connection: Connection, place: str) -> None:
        self.connection = connection
        self.place = place
        query = "SELECT id::text, session_user, has_table_privilege('records', 'INSERT') FROM meta"
        ((database_id, person, may_write),) = connection.execute(query)
        self.id: str = database_id
        self.person: str = person
        self.may_write: bool = may_write

    def wings(self) -> list[ServerWing]:
        """List the server's wings that this database user may see."""
        rows = self.connection.execute("SELECT * FROM wings ORDER BY id")
        return [ServerWing(*row) for row in rows]

    def add_wing(self, name: str, remote: str | None) -> None:
        """Add a wing to the server unless it exists, or raise if this database user may not."""
        query = "INSERT INTO wings (name, remote) VALUES (%s, %s) ON CONFLICT DO NOTHING"
        try:
            self.connection.execute(query, [name, remote])
        except errors.InsufficientPrivilege:
            raise ServerError(
                f"Your role has no wing {name!r} at {self.place}, and may not add one; "
                "ask its administrator."
            ) from None

    def set_remote(self, wing: int, remote: str) -> None:
        """Set the git remote of a wing that has none, if our role may write."""
        if self.may_write:
            query = "UPDATE wings SET remote = %s WHERE id = %s AND remote IS NULL"
            self.connection.execute(query, [remote, wing])

    def models(self, name: str, probe: bytes | None = None) -> list[ServerModel]:
        """List the server's embedding models of a name, and matching a sample vector if given."""
        rows = self.connection.execute("SELECT * FROM models WHERE name = %s ORDER BY id", [name])
        found = (ServerModel(*row) for row in rows)
        return [model for model in found if probe is None or are_alike(model.probe, probe)]

    def add_model(self, name: str, probe: bytes, baseline: float) -> int:
        """Register an embedding model unless it is known, and return its id."""
        if not self.models(name, probe):
            query = "INSERT INTO models (name, probe, baseline) VALUES (%s, %s, %s)"
            self.connection.execute(query, [name, probe, baseline])
        return self.models(name, probe)[0].id


@contextmanager
def open_server(config: Config, may_migrate: bool = True) -> Iterator[Server]:
    """Connect to the configured server, and bring its schema up to date if that is allowed."""
    place = postgres.server_address(config.sync_url)
    with postgres.connect(config.sync_url) as connection:
        path = connection.settings["search_path"]
        connection.settings |= {"search_path": f"mempalace,{path}", **_SETTINGS}
        if _schema_version(connection, place) < len(MIGRATIONS):
            if not may_migrate:
                raise ServerError(f"Nothing is shared at {place} yet; run `mempalace sync` first.")
            _migrate(connection, place)
        yield Server(connection, place)


def _schema_version(connection: Connection, place: str) -> int:
    """Read the server's schema version, 0 if it has none. Raise if it is newer than ours."""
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
    """Run the migrations that the server lacks, under a lock and in one transaction."""
    try:
        with connection.transaction():
            connection.execute("SELECT pg_advisory_xact_lock(%s)", [_MIGRATION_LOCK])
            version = _schema_version(connection, place)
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

"""Connects to PostgreSQL. Each failure becomes one sentence, and none holds the password."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mempalace.core.errors import ServerError

try:
    import psycopg
    from pgvector import HalfVector
    from pgvector.psycopg import register_vector
    from psycopg import errors, sql
    from psycopg.conninfo import conninfo_to_dict
    from psycopg.pq import TransactionStatus
except ImportError:
    raise ServerError(
        'PostgreSQL needs an extra; run `pip install ".[postgres]"` in your clone of mempalace.'
    ) from None

__all__ = [
    "Connection",
    "HalfVector",
    "connect",
    "errors",
    "server_address",
    "set_search_width",
    "sql",
]

_OLDEST_SERVER = 14  # the first that has `RETURN` as the body of a function
_OLDEST_PGVECTOR = (0, 8)  # the first whose index scan goes on until a filter is satisfied
# A network that goes away must not hold a background mine for hours.
_DEFAULTS = {"connect_timeout": 10, "keepalives_idle": 30, "application_name": "mempalace"}


class Connection(psycopg.Connection[Any]):
    """A connection that sends its `settings` with each transaction.

    Nothing is kept in the server's session, since a pooler may run each transaction in another. The
    settings hold in `execute` and in `transaction`, but not for a cursor outside of both.
    """

    settings: dict[str, str]

    def execute(self, *arguments: Any, **options: Any) -> psycopg.Cursor[Any]:
        """Run a statement, sending this connection's settings first if no transaction is open."""
        if self.info.transaction_status != TransactionStatus.IDLE:
            return super().execute(*arguments, **options)
        with self.pipeline():  # one transaction, and one round trip
            self._apply_settings()
            return super().execute(*arguments, **options)

    @contextmanager
    def transaction(self, *arguments: Any, **options: Any) -> Iterator[psycopg.Transaction]:
        """Begin a transaction, and apply this connection's settings in it."""
        with super().transaction(*arguments, **options) as transaction:
            self._apply_settings()
            yield transaction

    def _apply_settings(self) -> None:
        """Send this connection's settings to the server, for the current transaction only."""
        query = "SELECT set_config(k, v, true) FROM unnest(%s::text[], %s::text[]) s (k, v)"
        super().execute(query, [list(self.settings), list(self.settings.values())])


@contextmanager
def connect(url: str) -> Iterator[Connection]:
    """Connect in autocommit mode, with pgvector's types on the search path."""
    settings = _parse_url(url)
    connection = None
    try:
        given: dict[str, Any] = _DEFAULTS | settings | {"client_encoding": "utf8"}
        with Connection.connect(autocommit=True, prepare_threshold=None, **given) as connection:
            connection.settings = {}
            connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
            _require_version(connection, server_address(url))
            _use_pgvector(connection, server_address(url))
            yield connection
    except psycopg.Error as error:
        reason = _short_reason(error)
        if password := str(settings.get("password", "")):
            reason = reason.replace(password, "…")
        raise ServerError(
            _explain_failure(error, reason, server_address(url), bool(connection))
        ) from None


def set_search_width(connection: Connection, count: int) -> None:
    """Widen HNSW searches to find `count` rows. Past pgvector's limit, they go on in rounds."""
    connection.settings["hnsw.ef_search"] = str(min(max(2 * count, 100), 1000))


def server_address(url: str) -> str:
    """Return a URL's host, port and database, which are safe to show."""
    settings = _parse_url(url)
    port = f":{settings['port']}" if "port" in settings else ""
    return f"{settings.get('host', 'localhost')}{port}/{settings.get('dbname', '')}".rstrip("/")


def _parse_url(url: str) -> dict[str, Any]:
    """Parse a server's URL, refusing one whose unescaped @ or / would expose the password."""
    try:
        settings = conninfo_to_dict(url)
    except (psycopg.Error, ValueError):
        settings = {}
    place = "".join(str(settings.get(key, "")) for key in ("host", "port", "dbname"))
    if not settings or "@" in place or not str(settings.get("port", 0)).replace(",", "").isdigit():
        raise ServerError(
            "The server's URL is malformed; write it as postgresql://USER:PASSWORD@HOST/DATABASE, "
            "with any @, / or % in the password percent-encoded."
        )
    return settings


def _require_version(connection: Connection, place: str) -> None:
    """Raise an error if the PostgreSQL server is too old."""
    if (major := connection.info.server_version // 10_000) < _OLDEST_SERVER:
        raise ServerError(
            f"The server at {place} runs PostgreSQL {major}; "
            f"upgrade it to {_OLDEST_SERVER} or later."
        )


def _use_pgvector(connection: Connection, place: str) -> None:
    """Create the pgvector extension if needed, check its version and register its types."""
    query = (
        "SELECT extnamespace::regnamespace::text, extversion FROM pg_extension WHERE extname = %s"
    )
    if not connection.execute(query, ["vector"]).fetchone():
        try:
            connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
        except errors.UniqueViolation:
            pass  # another client got there first
        except (errors.InsufficientPrivilege, errors.FeatureNotSupported, errors.UndefinedFile):
            raise ServerError(
                f"The database at {place} lacks pgvector; have its administrator install that, "
                "and run `CREATE EXTENSION vector` in it."
            ) from None
    ((schema, version),) = connection.execute(query, ["vector"])
    if tuple(map(int, version.split(".")[:2])) < _OLDEST_PGVECTOR:
        raise ServerError(f"The database at {place} has pgvector {version}; upgrade it to 0.8.")
    ((path,),) = connection.execute("SHOW search_path")
    connection.settings["search_path"] = f"{path},{schema}"
    connection.settings["hnsw.iterative_scan"] = "relaxed_order"
    register_vector(connection)


def _short_reason(error: psycopg.Error) -> str:
    """Cut a driver's error down to the cause in its first line."""
    line = (error.diag.message_primary or str(error)).strip().partition("\n")[0]
    return line.rpartition("failed: ")[2].removeprefix("FATAL:").strip().rstrip(".")


def _explain_failure(error: psycopg.Error, reason: str, place: str, was_connected: bool) -> str:
    """Word a failure as one sentence for the user, with the next step."""
    if isinstance(error, errors.InsufficientPrivilege):
        return f"Your role may not do this at {place} ({reason}); ask its administrator."
    if was_connected:
        return f"The server at {place} failed ({reason}); try again."
    if "password" in reason:
        return f"The server at {place} refused the user or password; check them in its URL."
    return f"Cannot connect to {place} ({reason}); check its URL, and that it is running."

"""A connection to the ledger, its transactions, and helpers for binding values."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress

from mempalace.core import disk, platform
from mempalace.core.config import Config
from mempalace.core.errors import (
    GarbledError,
    PalaceError,
)
from mempalace.core.locks import PATIENCE, requesting

LEDGER_FILE = "palace.sqlite3"
# SQL for the ids in a parameter that `id_list` made, and for being one of them.
LISTED = "SELECT value FROM json_each(?)"
IN_LIST = f"IN ({LISTED})"

_OLDEST_SQLITE = (3, 34)  # that of RHEL 9 and Debian 11
LONGEST_WAL, _LONGEST_BULK_WAL = 4_000_000, 64_000_000  # bytes
_POLL = 0.003
_URI_ESCAPES = str.maketrans({"%": "%25", "?": "%3F", "#": "%23"})


class Ledger(sqlite3.Connection):
    """A connection to a palace's SQLite file.

    It waits up to `patience` seconds for the write lock.
    """

    path = ""
    longest_wal = LONGEST_WAL
    patience = PATIENCE
    config: Config | None = None
    was_upgraded = False  # from an older format, by this connection
    unpacked_blocks: dict[int, str]  # the cache of `blocks.read`

    @contextmanager
    def writing(self, *, frees_space: bool = False) -> Iterator[None]:
        """Run a block as one write transaction.

        It refuses to start when the disk is low, unless the work `frees_space`.
        """
        if self.config and not frees_space:
            disk.require_free_space(self.config)
        self.execute_with_retry("BEGIN IMMEDIATE")
        try:
            with self:
                yield
        except BaseException:
            self.unpacked_blocks.clear()  # the rows of blocks that were rolled back are used again
            raise
        with suppress(OSError, sqlite3.Error):  # it is committed, and the next writer tries again
            if os.path.getsize(f"{self.path}-wal") > self.longest_wal:
                self._checkpoint()

    def _checkpoint(self) -> None:
        """Copy the WAL into the main file while nobody can write.

        SQLite's own checkpoints run beside writers, and before 3.51.3 one that meets a reset of the
        WAL can corrupt the file.
        """
        with closing(connect(self.path, "mode=rw", 0)) as blocker:
            with self._queue_for_writing():
                blocker.execute("BEGIN IMMEDIATE")
            self.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def _queue_for_writing(self) -> AbstractContextManager[None]:
        """Hold the lock file that puts waiting writers in a queue.

        SQLite has no queue, so a process that has just written would always be first to write
        again.
        """
        if not self.config:
            return nullcontext()
        return requesting(platform.join(self.config.palace, "writer.lock"))

    def limit_wal(self, size: int) -> None:
        """Set the size above which a commit copies the WAL into the main file.

        SQLite cuts the file back to this size as it starts over, so a longer file is all in use.
        """
        self.longest_wal = size
        self.execute(f"PRAGMA journal_size_limit = {size}")

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Run a block as one read transaction, so that all its reads see the same state."""
        self.execute("BEGIN")
        with self:
            yield

    def execute_with_retry(self, statement: str) -> None:
        """Run a statement, retrying while the ledger is locked, until the lock timeout.

        SQLite's own wait backs off, and so misses a busy mine's short gaps.
        """
        deadline = time.monotonic() + self.patience
        self.execute("PRAGMA busy_timeout = 0")
        try:
            with self._queue_for_writing():
                while True:
                    try:
                        self.execute(statement).fetchall()
                        return
                    except sqlite3.OperationalError as error:
                        if error_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                            raise
                    time.sleep(_POLL)
        finally:
            self.set_patience(self.patience)

    def set_patience(self, seconds: float) -> None:
        """Set how long this connection waits for a lock."""
        self.patience = seconds
        self.execute(f"PRAGMA busy_timeout = {int(seconds * 1000)}")

    def prepare_for_bulk(self) -> None:
        """Enlarge the cache and the WAL for a long run of writes.

        Ids are random, so each batch touches pages all over their indexes.
        """
        self.enlarge_cache()
        self.limit_wal(_LONGEST_BULK_WAL)

    def enlarge_cache(self) -> None:
        """Let this connection keep 48 MB of pages in memory."""
        self.execute("PRAGMA cache_size = -48000")

    @contextmanager
    def syncing_once(self) -> Iterator[None]:
        """Run a block whose commits wait for the disk together, as it ends.

        A power cut before then loses only the last commits, each of them whole.
        """
        changes = self.total_changes
        self.relax_durability()
        try:
            yield
        finally:
            self.execute("PRAGMA synchronous = FULL")
        if self.total_changes != changes:
            with self.writing(frees_space=True):  # any write syncs all of the WAL
                self.execute(f"PRAGMA user_version = {self.number('PRAGMA user_version')}")

    def relax_durability(self) -> None:
        """Stop commits from waiting for the disk.

        Only for data that can be made again after a power cut.
        """
        self.execute("PRAGMA synchronous = NORMAL")

    def number(self, query: str, *parameters: object) -> int:
        """Run a query and return its first value as an integer, or 0 if there is none."""
        row = self.execute(query, parameters).fetchone()
        return int(row[0] or 0) if row else 0

    def insert(self, statement: str, *parameters: object) -> int:
        """Run an INSERT and return the new row's id."""
        return self.execute(statement, parameters).lastrowid or 0


def sqlite_version() -> tuple[int, ...]:
    """Return the version of the SQLite library, as numbers."""
    return tuple(map(int, sqlite3.sqlite_version.split(".")))


def require_sqlite() -> None:
    """Raise an error if this Python's SQLite is too old."""
    if sqlite_version() < _OLDEST_SQLITE:
        raise PalaceError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and mempalace needs 3.34 or later; "
            "install it with another Python, such as one from uv or conda-forge."
        )


def raw(text: str) -> bytes:
    """Encode text to bind as `CAST(? AS TEXT)`, since sqlite3 refuses a lone surrogate."""
    return text.encode("utf-8", "surrogatepass")


def as_limit(count: int | None) -> int:
    """Turn a count into a value for LIMIT. None, or a count too large for SQLite, is no limit."""
    return -1 if count is None or count >= 2**63 else count


def sql_list(constants: Iterable[str]) -> str:
    """Write constants of ours, such as roles, as a list for SQL's IN. Never for a user's text."""
    return "({})".format(", ".join(f"'{constant}'" for constant in constants))


def id_list(ids: Iterable[int]) -> str:
    """Encode row ids as a JSON array, so that any number can be bound as one SQL parameter."""
    return f"[{','.join(map(str, ids))}]"


def connect(path: str, mode: str, patience: float) -> Ledger:
    """Open an SQLite file with the settings and functions that the ledger needs."""
    require_sqlite()
    ledger = sqlite3.connect(
        # An empty host, or a share's would be taken for it.
        f"file:{'//' * path.startswith('/')}{path.translate(_URI_ESCAPES)}?{mode}",
        uri=True,
        timeout=patience,
        isolation_level=None,
        factory=Ledger,
    )
    ledger.path, ledger.patience = path, patience
    ledger.unpacked_blocks = {}
    ledger.execute("PRAGMA wal_autocheckpoint = 0")
    ledger.execute("PRAGMA fullfsync = ON")  # on macOS, a plain fsync stops at the drive's cache
    ledger.text_factory = decoded
    return ledger


def peek(palace: str, question: Callable[[Ledger], bool]) -> bool | None:
    """Ask a palace's ledger something without the cost of checking it. None if that fails."""
    path = platform.join(palace, LEDGER_FILE)
    with suppress(sqlite3.Error), closing(connect(path, "mode=rw", 0)) as ledger:
        return question(ledger)
    return None


def decoded(data: bytes) -> str:
    """Decode stored text, and raise `GarbledError` if it is not UTF-8."""
    try:
        return data.decode("utf-8", "surrogatepass")
    except UnicodeDecodeError:
        raise GarbledError("garbled text") from None


def is_damage(error: sqlite3.Error) -> bool:
    """True if an SQLite error means that the file is corrupt.

    SQLite reports some kinds under its general code.
    """
    return error_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or str(
        error
    ).startswith(("unsupported file format", "vtable constructor", "invalid fts5"))


def error_code(error: sqlite3.Error) -> int:
    """Return an SQLite error's primary result code."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF

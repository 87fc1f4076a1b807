"""Opens the ledger, brings it to the current format, and runs transactions on it."""

from __future__ import annotations

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress

from mempalace.core import disk, platform
from mempalace.core.config import Config
from mempalace.core.errors import (
    GarbledError,
    LedgerBusyError,
    LedgerDamagedError,
    NotFoundError,
    PalaceError,
)
from mempalace.core.files import make_private_folder, open_private
from mempalace.core.locks import PATIENCE, palace_shared, requesting
from mempalace.store.compression import decompress
from mempalace.store.schema import APPLICATION_ID, MIGRATIONS

IN_LIST = "IN (SELECT value FROM json_each(?))"  # takes an `id_list`

_OLDEST_SQLITE = (3, 34)  # that of RHEL 9 and Debian 11
_LONGEST_WAL, _LONGEST_BULK_WAL = 4_000_000, 64_000_000  # bytes
_POLL = 0.003
_URI_ESCAPES = str.maketrans({"%": "%25", "?": "%3F", "#": "%23"})


class Ledger(sqlite3.Connection):
    """A connection that waits up to `patience` seconds for the write lock."""

    path = ""
    longest_wal = _LONGEST_WAL
    patience = PATIENCE
    config: Config | None = None
    was_upgraded = False  # from an older format, by this connection

    @contextmanager
    def writing(self, *, frees_space: bool = False) -> Iterator[None]:
        if self.config and not frees_space:
            disk.require_room(self.config)
        self.insist("BEGIN IMMEDIATE")
        with self:
            yield
        with suppress(OSError, sqlite3.Error):  # it is committed, and the next writer tries again
            if os.path.getsize(f"{self.path}-wal") > self.longest_wal:
                self._checkpoint()

    def _checkpoint(self) -> None:
        """Copy the WAL into the file while nobody can write. SQLite's own checkpoints run beside
        writers, and before 3.51.3 one that meets a reset of the WAL can corrupt the file."""
        with closing(_connect(self.path, "mode=rw", 0)) as doorkeeper:
            with self._in_line():
                doorkeeper.execute("BEGIN IMMEDIATE")
            self.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def _in_line(self) -> AbstractContextManager[None]:
        """SQLite has no queue, so one who has just written would always be first to write again.
        Whoever waits for the write lock holds this, and the others come after."""
        if not self.config:
            return nullcontext()
        return requesting(platform.join(self.config.palace, "writer.lock"))

    def limit_wal(self, size: int) -> None:
        """SQLite cuts the file back to this as it starts over, so a longer one is all in use."""
        self.longest_wal = size
        self.execute(f"PRAGMA journal_size_limit = {size}")

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Let several reads see one state."""
        self.execute("BEGIN")
        with self:
            yield

    def insist(self, statement: str) -> None:
        """Poll for a lock. SQLite's own wait backs off, and so misses a busy mine's short gaps."""
        deadline = time.monotonic() + self.patience
        self.execute("PRAGMA busy_timeout = 0")
        try:
            with self._in_line():
                while True:
                    try:
                        self.execute(statement).fetchall()
                        return
                    except sqlite3.OperationalError as error:
                        if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                            raise
                    time.sleep(_POLL)
        finally:
            self.execute(f"PRAGMA busy_timeout = {int(self.patience * 1000)}")

    def prepare_for_bulk(self) -> None:
        """Ids are random, so each batch touches pages all over their indexes. This keeps more of
        those in memory, and copies them from the WAL less often."""
        self.execute("PRAGMA cache_size = -48000")
        self.limit_wal(_LONGEST_BULK_WAL)

    def write_derived_only(self) -> None:
        """What a power cut takes can be made again, so commits need not wait for the disk."""
        self.execute("PRAGMA synchronous = NORMAL")

    def number(self, query: str, *parameters: object) -> int:
        """The first column of the first row; 0 if there is no row or it is null."""
        row = self.execute(query, parameters).fetchone()
        return int(row[0] or 0) if row else 0

    def insert(self, statement: str, *parameters: object) -> int:
        return self.execute(statement, parameters).lastrowid or 0


def ledger_path(palace: str) -> str:
    return platform.join(palace, "palace.sqlite3")


def sqlite_version() -> tuple[int, ...]:
    return tuple(map(int, sqlite3.sqlite_version.split(".")))


def require_sqlite() -> None:
    if sqlite_version() < _OLDEST_SQLITE:
        raise PalaceError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and mempalace needs 3.34 or later; "
            "install it with another Python, such as one from uv or conda-forge."
        )


def require_palace(palace: str) -> None:
    if not os.path.isfile(ledger_path(palace)):
        raise NotFoundError(
            f"There is no palace in {palace}; check --palace, or run `mempalace install`."
        )


def damage_marker(palace: str) -> str:
    """The file by which hooks remember that they met a damaged ledger."""
    return platform.join(palace, "damaged.json")


def raw(text: str) -> bytes:
    """Text to bind as `CAST(? AS TEXT)`: sqlite3 refuses a string with a lone surrogate."""
    return text.encode("utf-8", "surrogatepass")


def as_limit(count: int | None) -> int:
    """A count to bind for LIMIT. None is no limit, and so is one that SQLite could not hold."""
    return -1 if count is None or count >= 2**63 else count


def id_list(ids: Iterable[int]) -> str:
    """Ids to bind for `IN_LIST`, which has no limit on their number."""
    return f"[{','.join(map(str, ids))}]"


@contextmanager
def open_for_writing(config: Config, patience: float = PATIENCE) -> Iterator[Ledger]:
    make_private_folder(config.palace)
    path = ledger_path(config.palace)
    with palace_shared(config.palace, patience), open_file(path, config, patience) as ledger:
        yield ledger


@contextmanager
def open_file(path: str, config: Config | None, patience: float = PATIENCE) -> Iterator[Ledger]:
    """Open or create a ledger by its path. `config` gives the free space at which writing stops."""
    if not os.path.exists(path):
        # SQLite would create it readable by all, and its WAL takes the same mode.
        with suppress(FileExistsError):
            os.close(open_private(path, os.O_WRONLY | os.O_EXCL))
    with _explained(path), closing(_connect(path, "mode=rw", patience)) as ledger:
        version = _version(ledger, path)
        ledger.config = config
        ledger.limit_wal(_LONGEST_WAL)
        ledger.execute("PRAGMA synchronous = FULL")
        ledger.execute("PRAGMA secure_delete = ON")  # so that forgetting need not rewrite the file
        if ledger.execute("PRAGMA journal_mode").fetchone() != ("wal",):
            ledger.insist("PRAGMA journal_mode = WAL")
        if version < len(MIGRATIONS):
            _migrate(ledger, path)
            ledger.was_upgraded = version > 0
        yield ledger


@contextmanager
def open_for_reading(palace: str) -> Iterator[Ledger]:
    """A palace that does not exist yet reads as empty, and is not created."""
    path = ledger_path(palace)
    if os.path.exists(palace) and not os.path.isdir(palace):
        raise PalaceError(
            f"{palace} is a file, and a palace is a folder; give the one that holds "
            "palace.sqlite3, or copy a backup into an empty one under that name."
        )
    with _explained(path):
        if os.path.exists(path):
            with palace_shared(palace, PATIENCE), _reader(path) as (ledger, mode):
                if version := _version(ledger, path):
                    with _current(ledger, path, version, mode) as current:
                        yield current
                    return
        with open_in_memory() as ledger:
            yield ledger


@contextmanager
def open_snapshot(palace: str) -> Iterator[Ledger]:
    """For several reads that must see one state."""
    with open_for_reading(palace) as ledger, ledger.snapshot():
        yield ledger


@contextmanager
def open_in_memory() -> Iterator[Ledger]:
    with closing(blank_database()) as ledger:
        _migrate(ledger, "memory")
        yield ledger


def blank_database() -> Ledger:
    return _connect("empty", "mode=memory", PATIENCE)


@contextmanager
def _current(ledger: Ledger, path: str, version: int, mode: str) -> Iterator[Ledger]:
    """The ledger in today's format. An older one that cannot be written is upgraded in a copy."""
    if version < len(MIGRATIONS) and mode != "mode=rw":
        with closing(_connect("", "mode=rwc", PATIENCE)) as copy:
            ledger.backup(copy)
            _migrate(copy, path)
            yield copy
        return
    if version < len(MIGRATIONS):
        _migrate(ledger, path)
    yield ledger


@contextmanager
def _reader(path: str) -> Iterator[tuple[Ledger, str]]:
    """A connection and its mode. A full disk has no room for the -shm file, which a reader can do
    without while the WAL is empty."""
    with closing(_connect(path, mode := _reading_mode(path), PATIENCE)) as ledger:
        try:
            ledger.execute("PRAGMA user_version").fetchall()
        except sqlite3.OperationalError as error:
            if _code(error) not in _STORAGE_FAULTS or disk.size_of(f"{path}-wal"):
                raise
        else:
            yield ledger, mode
            return
    with closing(_connect(path, "immutable=1", PATIENCE)) as ledger:
        yield ledger, "immutable=1"


def _reading_mode(path: str) -> str:
    # A read-only connection would leave its -wal and -shm files behind, or fail to make them.
    if os.path.exists(f"{path}-wal"):
        return "mode=rw"
    is_writable = os.access(path, os.W_OK) and os.access(os.path.dirname(path), os.W_OK)
    return "mode=rw" if is_writable else "immutable=1"


def _connect(path: str, mode: str, patience: float) -> Ledger:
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
    ledger.execute("PRAGMA wal_autocheckpoint = 0")
    ledger.execute("PRAGMA fullfsync = ON")  # on macOS, a plain fsync stops at the drive's cache
    ledger.text_factory = _decoded
    ledger.create_function("decompress", 1, _decompressed, deterministic=True)
    ledger.execute("PRAGMA trusted_schema = ON")  # or some builds let no view call it
    return ledger


def _decompressed(data: bytes) -> bytes:
    """sqlite3 hides what a function raises, so damage goes on as text that cannot be decoded."""
    try:
        return decompress(data)
    except GarbledError:
        return b"\xff"


def _decoded(data: bytes) -> str:
    try:
        return data.decode("utf-8", "surrogatepass")
    except UnicodeDecodeError:
        raise GarbledError("garbled text") from None


def is_damage(error: sqlite3.Error) -> bool:
    """SQLite reports some kinds under its general code."""
    return _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or str(error).startswith(
        ("unsupported file format", "vtable constructor", "invalid fts5")
    )


def _damaged(path: str, cause: object) -> LedgerDamagedError:
    return LedgerDamagedError(f"{path} is damaged ({cause}); run `mempalace repair`.")


def _version(ledger: Ledger, path: str) -> int:
    version, application, tables = ledger.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_schema) "
        "FROM pragma_user_version, pragma_application_id"
    ).fetchone()
    if application != APPLICATION_ID and tables:
        raise PalaceError(f"{path} belongs to another program; choose another palace folder.")
    if version > len(MIGRATIONS):
        raise PalaceError(
            f"{path} has format {version}, which is newer than this mempalace's "
            f"{len(MIGRATIONS)}; upgrade mempalace."
        )
    return int(version)


def _migrate(ledger: Ledger, path: str) -> None:
    with ledger.writing():
        # Asked again under the lock: another process may have got here first.
        for script in MIGRATIONS[_version(ledger, path) :]:
            for statement in script.split(";\n"):  # executescript would commit first
                ledger.execute(statement)
        ledger.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        ledger.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def _code(error: sqlite3.Error) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except GarbledError as error:
        raise _damaged(path, error) from error
    except sqlite3.Error as error:
        code = _code(error)
        if str(error).startswith("user-defined function"):
            raise KeyboardInterrupt from None  # the one thing that ours can raise
        if code == sqlite3.SQLITE_BUSY:
            raise LedgerBusyError(f"{path} is busy with another writer; try again.") from error
        if is_damage(error):
            raise _damaged(path, error) from error
        if code in _STORAGE_FAULTS:
            raise PalaceError(
                f"Cannot use {path} ({error}); check its permissions and the disk's free space."
            ) from error
        raise


_STORAGE_FAULTS = (
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_PERM,
)

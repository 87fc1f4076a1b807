"""Opens the ledger for reading or writing, and migrates it to the current format."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import NoReturn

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
from mempalace.core.locks import PATIENCE, palace_folder_lock
from mempalace.store import features, markers, schema
from mempalace.store.connection import (
    LEDGER_FILE,
    LONGEST_WAL,
    Ledger,
    connect,
    error_code,
    is_damage,
)

_QUICK_TO_MIGRATE = 30_000_000  # bytes of a ledger, which take about a quarter of a second
_STORAGE_FAULTS = (
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_PERM,
)


def ledger_path(palace: str) -> str:
    """Return the path of the ledger in a palace's folder."""
    return platform.join(palace, LEDGER_FILE)


def require_palace(palace: str) -> None:
    """Raise an error if the folder holds no ledger."""
    if not os.path.isfile(ledger_path(palace)):
        raise NotFoundError(
            f"There is no palace in {palace}; check --palace, or run `mempalace install`."
        )


def damage_marker(palace: str) -> str:
    """Return the path of the file in which hooks note that they met a damaged ledger."""
    return platform.join(palace, "damaged.json")


@contextmanager
def open_for_writing(
    config: Config, patience: float = PATIENCE, *, catch_up: bool = True
) -> Iterator[Ledger]:
    """Open or create the palace's ledger, waiting up to `patience` seconds for each lock.

    Derived tables are first brought up to date with what hooks saved, unless `catch_up` is off.
    """
    make_private_folder(config.palace)
    path = ledger_path(config.palace)
    with palace_folder_lock(config.palace, patience), open_file(path, config, patience) as ledger:
        if catch_up and features.is_behind(ledger):
            # It adds little, and a deletion must be able to start when the disk is low.
            with ledger.writing(frees_space=True):
                features.catch_up(ledger)
        yield ledger


@contextmanager
def open_file(path: str, config: Config | None, patience: float = PATIENCE) -> Iterator[Ledger]:
    """Open or create a ledger by its path. `config` gives the free space at which writing stops."""
    if not os.path.exists(path):
        # SQLite would create it readable by all, and its WAL takes the same mode.
        with suppress(FileExistsError):
            os.close(open_private(path, os.O_WRONLY | os.O_EXCL))
    with _explaining_errors(path), closing(connect(path, "mode=rw", patience)) as ledger:
        version = _version(ledger, path)
        ledger.config = config
        ledger.limit_wal(LONGEST_WAL)
        ledger.execute("PRAGMA synchronous = FULL")
        ledger.execute("PRAGMA secure_delete = ON")  # overwrites deleted text at once
        if ledger.execute("PRAGMA journal_mode").fetchone() != ("wal",):
            ledger.execute_with_retry("PRAGMA journal_mode = WAL")
        if version < len(schema.MIGRATIONS):
            if config and patience < PATIENCE and disk.size_of(path) > _QUICK_TO_MIGRATE:
                _migrate_in_background(config)
            _migrate(ledger, path)
            ledger.was_upgraded = version > 0
        yield ledger


@contextmanager
def open_for_reading(palace: str) -> Iterator[Ledger]:
    """Open the ledger as it is, for reading.

    A palace that does not exist yet reads as empty, and is not created.
    """
    path = ledger_path(palace)
    if os.path.exists(palace) and not os.path.isdir(palace):
        raise PalaceError(
            f"{palace} is a file, and a palace is a folder; give the one that holds "
            "palace.sqlite3, or copy a backup into an empty one under that name."
        )
    with _explaining_errors(path):
        if os.path.exists(path):
            with palace_folder_lock(palace, PATIENCE), _reader(path) as (ledger, mode):
                if version := _version(ledger, path):
                    with _in_current_format(ledger, path, version, mode) as current:
                        yield current
                    return
        with open_in_memory() as ledger:
            yield ledger


@contextmanager
def open_snapshot(palace: str, *, catch_up: bool = True) -> Iterator[Ledger]:
    """Open the ledger for several reads that all see the same state.

    With `catch_up` off, derived tables may lack what hooks saved last, and nothing is written.
    """
    with (
        open_for_reading(palace) as ledger,
        features.current_snapshot(ledger) if catch_up else ledger.snapshot(),
    ):
        yield ledger


@contextmanager
def open_in_memory() -> Iterator[Ledger]:
    """Open an empty ledger of the current format, in memory."""
    with closing(blank_database()) as ledger:
        _migrate(ledger, "memory")
        yield ledger


def blank_database() -> Ledger:
    """Open an in-memory database with no tables."""
    return connect("empty", "mode=memory", PATIENCE)


@contextmanager
def _in_current_format(ledger: Ledger, path: str, version: int, mode: str) -> Iterator[Ledger]:
    """Give the ledger in the current format.

    An older one is migrated in place, or in a temporary copy if it cannot be written.
    """
    if version < len(schema.MIGRATIONS) and mode != "mode=rw":
        with closing(connect("", "mode=rwc", PATIENCE)) as copy:
            ledger.backup(copy)
            _migrate(copy, path)
            yield copy
        return
    if version < len(schema.MIGRATIONS):
        _migrate(ledger, path)
    yield ledger


@contextmanager
def _reader(path: str) -> Iterator[tuple[Ledger, str]]:
    """Open a connection for reading, and give it with the mode that worked.

    A full disk has no room for the -shm file, which a reader can do without while the WAL is empty.
    """
    with closing(connect(path, mode := _reading_mode(path), PATIENCE)) as ledger:
        try:
            ledger.execute("PRAGMA user_version").fetchall()
        except sqlite3.OperationalError as error:
            if error_code(error) not in _STORAGE_FAULTS or disk.size_of(f"{path}-wal"):
                raise
        else:
            yield ledger, mode
            return
    with closing(connect(path, "immutable=1", PATIENCE)) as ledger:
        yield ledger, "immutable=1"


def _reading_mode(path: str) -> str:
    """Choose SQLite's mode for a reader: read-write if possible, or else immutable."""
    # A read-only connection would leave its -wal and -shm files behind, or fail to make them.
    if os.path.exists(f"{path}-wal"):
        return "mode=rw"
    is_writable = os.access(path, os.W_OK) and os.access(os.path.dirname(path), os.W_OK)
    return "mode=rw" if is_writable else "immutable=1"


def _damage_error(path: str, cause: object) -> LedgerDamagedError:
    """Build the error that tells the user to repair a damaged ledger."""
    return LedgerDamagedError(f"{path} is damaged ({cause}); run `mempalace repair`.")


def _version(ledger: Ledger, path: str) -> int:
    """Read the ledger's format version, and refuse a newer one or another program's file."""
    version, application, tables = ledger.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_schema) "
        "FROM pragma_user_version, pragma_application_id"
    ).fetchone()
    if application != schema.APPLICATION_ID and tables:
        raise PalaceError(f"{path} belongs to another program; choose another palace folder.")
    if version > len(schema.MIGRATIONS):
        raise PalaceError(
            f"{path} has format {version}, which is newer than this mempalace's "
            f"{len(schema.MIGRATIONS)}; upgrade mempalace."
        )
    return int(version)


def _migrate_in_background(config: Config) -> NoReturn:
    """Leave a long migration to a background mine, which then saves what a hook could not."""
    from mempalace.core.processes import EVERYTHING, mine_in_background  # seldom needed by a hook

    mine_in_background(config, EVERYTHING)
    raise LedgerBusyError(f"The palace in {config.palace} is being upgraded; try again shortly.")


def _migrate(ledger: Ledger, path: str) -> None:
    """Run the migrations that the ledger lacks, in one transaction."""
    with ledger.writing():
        # Asked again under the lock: another process may have got here first.
        version = _version(ledger, path)
        for script in schema.scripts_after(version):
            for statement in script.split(";\n"):  # executescript would commit first
                ledger.execute(statement)
        if 0 < version < len(schema.MIGRATIONS):
            for feature in features.all_features():
                feature.after_migration(ledger)
        ledger.execute(f"PRAGMA application_id = {schema.APPLICATION_ID}")
        ledger.execute(f"PRAGMA user_version = {len(schema.MIGRATIONS)}")


@contextmanager
def _explaining_errors(path: str) -> Iterator[None]:
    """Turn SQLite's errors in a block into a `PalaceError` that names the next step."""
    try:
        yield
    except GarbledError as error:
        raise _damage_error(path, error) from error
    except sqlite3.Error as error:
        code = error_code(error)
        if code == sqlite3.SQLITE_BUSY:
            raise LedgerBusyError(f"{path} is busy with another writer; try again.") from error
        if is_damage(error):
            raise _damage_error(path, error) from error
        if code in _STORAGE_FAULTS:
            raise PalaceError(
                f"Cannot use {path} ({error}); check its permissions and the disk's free space."
            ) from error
        raise


def was_emptied(palace: str) -> bool:
    """True if `nuke` has emptied this palace, and no mine has refilled it since."""
    with suppress(PalaceError), open_for_reading(palace) as ledger:
        return bool(markers.emptied_at(ledger))
    return False

"""Copies every row that can still be read from a damaged ledger into a new one."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from string import ascii_lowercase
from typing import Any

from mempalace.core.errors import GarbledError
from mempalace.store import features
from mempalace.store.connection import Ledger, raw
from mempalace.store.salvage_reader import FILED

# The tables that stand by themselves.
LASTING = (
    "wings", "wing_roots", "sessions", "loose_titles", "sources", "archive", "unknown_records",
    "tombstones", "purges", "markers", "spaces", "former_drawers", "former_wings", "purge_keys",
)  # fmt: skip
VECTORS = ("vector_blocks", "pending")
SHARING = ("origins", "outbox", "shares")  # last, since a share turns the triggers on

# Until format 3, each drawer had a block to itself, in the table `texts`.
_IN_EARLIER_FORMATS = {
    "blocks": "first_drawer = id, last_drawer = id WHERE first_drawer IS NULL",
    "spans": "block = drawer, offset = start WHERE block IS NULL",
}
_PAGE = 4096
_ROWID = "INTEGER PRIMARY KEY"
_FAULTS = (sqlite3.Error, GarbledError, UnicodeError, MemoryError)
_BLIND_PROBES = 5_000  # rowids tried past the last good one, when the table's end is unreadable


def tables_to_copy() -> list[str]:
    """List the tables worth salvaging, in order. The others are derived again from these."""
    of_features = [table.name for table in features.tables() if not table.can_be_rebuilt]
    return [*LASTING, *of_features, *FILED, *VECTORS, *SHARING]


class DamagedLedger:
    """A scratch copy of a damaged ledger, opened as leniently as SQLite allows."""

    def __init__(self, path: str, fresh: Ledger) -> None:
        self._path = path
        self._fresh = fresh
        self._connection = self._open()

    def close(self) -> None:
        """Close the connection to the damaged file, ignoring errors."""
        with suppress(*_FAULTS):
            self._connection.close()

    def copy(self, table: str) -> bool:
        """Copy a table's rows into the new ledger. False if some were unreadable."""
        marks = {"TEXT": "CAST(? AS TEXT)"}
        columns = self._fresh.execute(f"PRAGMA main.table_info({table})").fetchall()
        # A row from an older format lacks the columns that were added, which have defaults.
        values = ", ".join(f"coalesce({marks.get(c[2], '?')}, {c[4] or 'NULL'})" for c in columns)
        kinds = [{"TEXT": str, "INTEGER": int, "BLOB": bytes}.get(c[2], float) for c in columns]
        keys, by_rowid = _primary_key(columns)
        source = "texts" if table == "blocks" and not self._has(table) else table
        if not self._has(source):
            return False
        is_whole = True
        for row in self._by_rowid(source) if by_rowid else self._from_both_ends(source, keys):
            if row is None or len(row) > len(kinds) or not all(map(_is_of, row, kinds)):
                is_whole = False
            else:
                bound = [raw(value) if isinstance(value, str) else value for value in row]
                bound += [None] * (len(kinds) - len(row))
                self._fresh.execute(f"INSERT OR IGNORE INTO {table} VALUES ({values})", bound)
        if table in _IN_EARLIER_FORMATS:
            self._fresh.execute(f"UPDATE {table} SET {_IN_EARLIER_FORMATS[table]}")
        return is_whole

    def _has(self, table: str) -> bool:
        """True if the damaged ledger has this table."""
        with suppress(*_FAULTS):
            self._connection.execute(f"SELECT * FROM {table} LIMIT 0")
            return True
        return False

    def _by_rowid(self, table: str) -> Iterator[tuple[Any, ...] | None]:
        """Read a damaged table's rows in order, yielding None for each read error.

        After an error, the rowids beyond it are tried in turn.
        """
        last, end, seen = 0, None, 0
        with suppress(*_FAULTS):
            end = self._connection.execute(f"SELECT max(rowid) FROM {table}").fetchone()[0] or 0
        query = f"SELECT * FROM {table} WHERE rowid > ? ORDER BY rowid"
        while last < seen + _BLIND_PROBES or (end is not None and last < min(end, seen + 10**7)):
            try:
                for row in self._connection.execute(query, (last,)):
                    last = seen = max(last, row[0])
                    yield row
                return
            except _FAULTS:
                yield None
            last += 1
            # A cursor reads a row ahead, so the fault may have taken a good one with it.
            with suppress(*_FAULTS):
                single = f"SELECT * FROM {table} WHERE rowid = ?"
                yield from self._connection.execute(single, (last,)).fetchall()

    def _from_both_ends(self, table: str, keys: list[int]) -> Iterator[tuple[Any, ...] | None]:
        """Read a damaged table by its key, and backwards after an error, which yields None."""
        for direction in ("ASC", "DESC"):
            order = ", ".join(f"{key + 1} {direction}" for key in keys)
            try:
                yield from self._connection.execute(f"SELECT * FROM {table} ORDER BY {order}")
                return
            except _FAULTS:
                yield None

    def _open(self) -> sqlite3.Connection:
        """Open the damaged file, replacing its header or its first page if need be."""
        page = self._first_page()
        for patch in (b"", page[:100], page):
            if patch:
                self._patch(patch)
            connection = sqlite3.connect(self._path)
            connection.text_factory = self._fresh.text_factory
            with suppress(*_FAULTS):
                connection.execute("PRAGMA writable_schema = ON")  # which tolerates a short file
                if connection.execute("SELECT count(*) FROM sqlite_schema").fetchone()[0]:
                    connection.execute("SELECT * FROM markers LIMIT 0")
                    return connection
            connection.close()
        return sqlite3.connect(":memory:")

    def _patch(self, start: bytes) -> None:
        """Overwrite the start of the damaged ledger's scratch copy with these bytes."""
        with open(self._path, "r+b") as file:
            file.write(start)
            file.seek(28)
            file.write(bytes(12))  # the size and the free list are unknown

    def _first_page(self) -> bytes:
        """Build an SQLite schema page to replace a damaged one, with a new ledger's layout."""
        path = f"{self._path}.schema"
        with closing(sqlite3.connect(path)) as small:
            small.execute("PRAGMA user_version = 1")
            small.execute("PRAGMA writable_schema = ON")
            for table in tables_to_copy():
                root = self._fresh.number(
                    "SELECT rootpage FROM sqlite_schema WHERE name = ?", table
                )
                entry = (table, table, root, self._short_definition(table))
                small.execute("INSERT INTO sqlite_schema VALUES ('table', ?, ?, ?, ?)", entry)
            small.commit()
        with open(path, "rb") as file:
            page = file.read(_PAGE)
        os.unlink(path)
        return page

    def _short_definition(self, table: str) -> str:
        """Write a table's definition with one-letter columns, so that all fit on one page."""
        columns = self._fresh.execute(f"PRAGMA main.table_info({table})").fetchall()
        keys, by_rowid = _primary_key(columns)
        names = ",".join(ascii_lowercase[: len(columns)])
        if by_rowid:  # always the first
            return f"CREATE TABLE {table}(a {_ROWID}{names[1:]})"
        key = ",".join(ascii_lowercase[number] for number in keys)
        return f"CREATE TABLE {table}({names},PRIMARY KEY({key}))WITHOUT ROWID"


def _primary_key(columns: list[Any]) -> tuple[list[int], bool]:
    """Find the numbers of a table's key columns, and whether the key is the rowid."""
    key = sorted((column for column in columns if column[5]), key=lambda column: column[5])
    return [column[0] for column in key], [column[2] for column in key] == ["INTEGER"]


def _is_of(value: object, kind: type) -> bool:
    """True if a salvaged value is null or has its column's type."""
    return value is None or isinstance(value, (float, int) if kind is float else kind)

"""Reads the SQLite files of MemPalace 3.x as they are, with no help from chromadb."""

import json
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from enum import IntEnum
from pathlib import Path

from mempalace.core.errors import UnreadableError
from mempalace.core.json_lines import Record

TEXT = "chroma:document"

_VALUE = "coalesce(string_value, int_value, float_value, bool_value)"


class _Operation(IntEnum):
    """The kinds of write in chromadb's queue."""

    ADD = 0
    UPDATE = 1
    UPSERT = 2
    DELETE = 3


@contextmanager
def open_unchanged(path: str) -> Iterator[sqlite3.Connection]:
    """Open an SQLite file read-only, or open a copy if its WAL or journal would cause a write."""
    with ExitStack() as stack:
        logs = [path + suffix for suffix in ("-wal", "-journal") if os.path.exists(path + suffix)]
        if any(map(os.path.getsize, logs)):
            scratch = stack.enter_context(tempfile.TemporaryDirectory())
            copies = [
                shutil.copyfile(each, Path(scratch, Path(each).name)) for each in (path, *logs)
            ]
            address = copies[0].as_uri()
        else:
            with open(path, "rb") as file:
                uses_wal = file.read(19)[18:] == b"\2"
            address = f"{Path(path).as_uri()}?{'immutable=1' if uses_wal else 'mode=ro'}"
        database = stack.enter_context(closing(sqlite3.connect(address, uri=True, timeout=30)))
        database.text_factory = lambda data: data.decode("utf-8", "replace")
        yield database


@contextmanager
def explaining_errors(path: str) -> Iterator[None]:
    """Turn SQLite's errors into an `UnreadableError` that tells the user what to do."""
    try:
        yield
    except sqlite3.Error as error:
        raise UnreadableError(
            f"{path} cannot be read ({error}); stop MemPalace 3.x if it runs, or try a backup."
        ) from None


class Collection:
    """The drawers in chroma.sqlite3, with the writes that never left its queue applied."""

    def __init__(self, database: sqlite3.Connection, name: str) -> None:
        self._database = database
        database.execute("BEGIN")  # one snapshot, should the old program still be writing
        found = database.execute(
            """SELECT c.id, s.id FROM collections c
               JOIN segments s ON s.collection = c.id AND s.scope = 'METADATA' WHERE c.name = ?""",
            (name,),
        ).fetchone()
        if not found:
            raise sqlite3.DatabaseError(f"it has no collection {name}")
        collection, segment = found
        query = "SELECT embedding_id, id FROM embeddings WHERE segment_id = ? ORDER BY id"
        self._stored: dict[str, int] = dict(database.execute(query, (segment,)))
        self._queued: dict[str, Record] = {}
        self.queue_is_damaged = False
        try:
            self._replay_queue(collection, segment)
        except (sqlite3.Error, ValueError, TypeError):
            self.queue_is_damaged = True

    def ids(self) -> list[str]:
        """List the ids of all 3.x drawers, including those still in chromadb's write queue."""
        return list({**self._stored, **self._queued})

    def read(self, name: str) -> Record | None:
        """Read a 3.x drawer's metadata and text, or return None if the drawer is damaged."""
        if name in self._queued:
            return self._queued[name]
        with suppress(sqlite3.Error):
            query = f"SELECT key, {_VALUE} FROM embedding_metadata WHERE id = ?"
            return dict(self._database.execute(query, (self._stored[name],)))
        return None

    def _replay_queue(self, collection: str, segment: str) -> None:
        """Apply in memory the queued writes that chromadb had not yet stored."""
        query = "SELECT seq_id FROM max_seq_id WHERE segment_id = ?"
        (applied,) = self._database.execute(query, (segment,)).fetchone() or (0,)
        if isinstance(applied, bytes):  # before chromadb 0.6
            applied = int.from_bytes(applied, "big")
        for operation, name, metadata in self._database.execute(
            """SELECT operation, id, metadata FROM embeddings_queue
               WHERE seq_id > ? AND topic LIKE '%' || ? ORDER BY seq_id""",
            (applied, collection),
        ).fetchall():
            exists = name in self._stored or name in self._queued
            if operation == _Operation.DELETE:
                self._stored.pop(name, None)
                self._queued.pop(name, None)
            elif operation in (_Operation.UPSERT, _Operation.UPDATE if exists else _Operation.ADD):
                before = self.read(name) if exists else None
                self._queued[name] = {**(before or {}), **json.loads(metadata or "{}")}


def triples(database: sqlite3.Connection) -> Iterator[Record]:
    """Yield a 3.x graph's facts, with entity names for ids. Old versions lack some columns."""
    names = {row["id"]: row["name"] for row in entities(database)}
    for row in _rows(database, "triples"):
        yield row | {side: names.get(row[side], row[side]) for side in ("subject", "object")}


def entities(database: sqlite3.Connection) -> Iterator[Record]:
    """Yield each row of a 3.x knowledge graph's table of entities as a dictionary."""
    return _rows(database, "entities")


def _rows(database: sqlite3.Connection, table: str) -> Iterator[Record]:
    """Yield every row of a table as a dictionary."""
    cursor = database.execute(f"SELECT * FROM {table} ORDER BY rowid")
    keys = [column[0] for column in cursor.description]
    return (dict(zip(keys, row, strict=True)) for row in cursor)

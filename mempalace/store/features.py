"""The one list of features that keep tables in the ledger, and how those follow the text.

Saving, forgetting, masking, rereading and repair all go through this module, so a feature that is
listed here is covered by each of them. A hook only notes which messages it saved. Whoever opens
the ledger next derives from them.
"""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from enum import Enum, auto
from importlib import import_module
from typing import NamedTuple

from mempalace.core.skipping import SkippedOnError
from mempalace.store import calls, markers
from mempalace.store.connection import IN_LIST, Ledger, id_list

# Each module has a `FEATURE`. They derive in this order: a title may be a commit's subject.
# They are named and not imported, because they lie above the store, and a Stop needs none of them.
FEATURE_MODULES = (
    "mempalace.work.feature",
    "mempalace.rules.feature",
    "mempalace.titles.feature",
    "mempalace.facts.feature",
    "mempalace.digests.feature",
    "mempalace.learning.feature",
    "mempalace.recall.feature",
)

_READER_PATIENCE = 0.2  # seconds that a reader waits for the write lock
_MESSAGES_AT_ONCE = 5_000


class MadeFrom(Enum):
    """What a table's rows are made from, which decides when they are deleted."""

    MESSAGE = auto()  # they go when their message changes or goes, and `derive` makes them again
    SESSION = auto()  # they go when any message of their session changes or goes
    ANY_TEXT = auto()  # a cache, which is emptied when any message changes or goes
    NO_TEXT = auto()  # they stand by themselves, and stay


class Table(NamedTuple):
    """A table that a feature owns. A migration creates it."""

    name: str
    made_from: MadeFrom
    key: str = ""  # the column with the row of the message or session
    text_columns: tuple[str, ...] = ()  # masking rewrites these in place
    loss_notice: str = ""  # what `repair` says if some rows cannot be read

    @property
    def can_be_rebuilt(self) -> bool:
        """True if the table can be derived again from the messages, so `repair` may empty it."""
        return self.made_from in (MadeFrom.MESSAGE, MadeFrom.ANY_TEXT)


class Feature:
    """A feature's tables, and the steps that it adds. Each runs in the caller's transaction."""

    tables: tuple[Table, ...] = ()

    def derive(self, ledger: Ledger, messages: Collection[int]) -> None:
        """Fill the feature's tables from these messages. Their earlier rows have been deleted."""

    def dependents(self, ledger: Ledger, messages: Collection[int]) -> set[int]:
        """Find other messages that must be forgotten together with these."""
        return set()

    def after_deletion(self, ledger: Ledger, sessions: Collection[int]) -> None:
        """Update what the feature says about sessions that have just lost messages."""

    def after_masking(self, ledger: Ledger, table: str, column: str, masked: str) -> None:
        """Update the feature's tables after a value in one column was replaced by `masked`."""

    def after_migration(self, ledger: Ledger) -> None:
        """Finish what a migration's SQL cannot do, in a ledger that had an earlier format."""

    def during_refiling(
        self, ledger: Ledger, sessions: Collection[int]
    ) -> AbstractContextManager[None]:
        """Return a context manager that keeps the feature's data while sessions are reread.

        Their messages are deleted and stored again inside it, with new rows.
        """
        return nullcontext()


def all_features() -> list[Feature]:
    """Import and return every feature."""
    return [import_module(name).FEATURE for name in FEATURE_MODULES]


def tables(made_from: MadeFrom | None = None) -> list[Table]:
    """List the tables of all features, or only those derived from one kind of data."""
    every = [table for feature in all_features() for table in feature.tables]
    return [table for table in every if made_from in (None, table.made_from)]


def derive(ledger: Ledger, messages: Collection[int]) -> None:
    """Fill every feature's tables from these messages, replacing the rows that they had."""
    if not messages:
        return
    delete_message_rows(ledger, messages)
    for feature in all_features():
        with SkippedOnError(f"{type(feature).__name__} from the message in row {min(messages)}"):
            feature.derive(ledger, messages)


def dependents(ledger: Ledger, messages: Collection[int]) -> set[int]:
    """Find the messages that any feature needs to have forgotten together with these."""
    return {each for feature in all_features() for each in feature.dependents(ledger, messages)}


def derive_later(ledger: Ledger, messages: Collection[int]) -> None:
    """Queue these messages, so that the features' tables are filled from them later."""
    markers.add_underived(ledger, messages)


def is_behind(ledger: Ledger) -> bool:
    """True if a hook has saved messages that the features' tables do not cover yet."""
    return markers.has_underived(ledger)


def catch_up(ledger: Ledger) -> None:
    """Fill the features' tables from all messages that hooks queued, in this transaction."""
    derive(ledger, markers.take_underived(ledger))


def rebuild(ledger: Ledger) -> None:
    """Empty every feature's table that is derived from messages, and fill it again."""
    for table in tables():
        if table.can_be_rebuilt:
            ledger.execute(f"DELETE FROM {table.name}")
    markers.take_underived(ledger)
    last = ledger.number("SELECT max(id) FROM messages")
    for first in range(1, last + 1, _MESSAGES_AT_ONCE):
        derive(ledger, range(first, first + _MESSAGES_AT_ONCE))


@contextmanager
def changing(ledger: Ledger, messages: Collection[int]) -> Iterator[None]:
    """Wrap a step that rewrites or deletes these messages, so that no table keeps their old text.

    Afterwards it derives from what is left of them. A call is derived again with its result.
    """
    affected = {*messages, *calls.answered_by(ledger, messages)}
    sessions = f"""SELECT t.session FROM entries e JOIN threads t ON t.id = e.thread
                   WHERE e.message {IN_LIST}"""
    for table in tables(MadeFrom.SESSION):
        query = f"DELETE FROM {table.name} WHERE {table.key} IN ({sessions})"
        ledger.execute(query, (id_list(messages),))
    for table in tables(MadeFrom.ANY_TEXT):
        ledger.execute(f"DELETE FROM {table.name}")
    yield
    derive(ledger, affected)


@contextmanager
def refiling(ledger: Ledger, sessions: Collection[int]) -> Iterator[None]:
    """Wrap a step that deletes and stores sessions' messages again, so features keep their data."""
    with ExitStack() as stack:
        for feature in all_features():
            stack.enter_context(feature.during_refiling(ledger, sessions))
        yield


def delete_message_rows(ledger: Ledger, messages: Collection[int]) -> None:
    """Delete every row that a feature made from one of these messages."""
    listed = id_list(messages)
    for table in tables(MadeFrom.MESSAGE):
        ledger.execute(f"DELETE FROM {table.name} WHERE {table.key} {IN_LIST}", (listed,))


@contextmanager
def current_snapshot(ledger: Ledger) -> Iterator[None]:
    """Begin a read transaction in which the derived tables cover every saved message.

    What it derives is stored if possible. If the ledger is busy or read-only, or the disk is full,
    it goes into private copies of the tables, so that reading never depends on writing.
    """
    if is_behind(ledger):
        with suppress(sqlite3.OperationalError):
            _catch_up_briefly(ledger)
    with ledger.snapshot():
        if not is_behind(ledger):
            yield
            return
        _shadow_tables(ledger)
        catch_up(ledger)
        yield
        ledger.rollback()  # drops the copies


def _catch_up_briefly(ledger: Ledger) -> None:
    """Fill the features' tables from queued messages, waiting only briefly for the write lock."""
    patience = ledger.patience
    ledger.set_patience(min(patience, _READER_PATIENCE))
    try:
        ledger.relax_durability()
        with ledger.writing(frees_space=True):
            catch_up(ledger)
    finally:
        ledger.set_patience(patience)


def _shadow_tables(ledger: Ledger) -> None:
    """Copy the derived tables into temporary ones, so that a reader can update those instead."""
    query = "SELECT type, sql FROM main.sqlite_schema WHERE tbl_name = ? AND sql NOT NULL"
    for name in ("markers", "sessions", *(table.name for table in tables(MadeFrom.MESSAGE))):
        for kind, definition in ledger.execute(query, (name,)).fetchall():
            if kind == "table":
                ledger.execute(definition.replace("TABLE", "TEMP TABLE", 1))
                ledger.execute(f"INSERT INTO temp.{name} SELECT * FROM main.{name}")
            elif kind == "index":
                ledger.execute(definition.replace("INDEX ", "INDEX temp.", 1))

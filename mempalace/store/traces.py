"""Clears what deleted words leave in old segments of the keyword index, in free space and in the
WAL.
"""

import sqlite3

from mempalace.core.errors import DiskLowError, LedgerBusyError
from mempalace.store import keywords, markers
from mempalace.store.connection import Ledger

_MERGE_PAGES = 8000  # per transaction, so that hooks get in between
_QUICK_TO_MERGE = 100_000  # drawers, which take about a second
_QUICK_TO_REWRITE = 50_000  # pages, likewise


def is_slow(ledger: Ledger) -> bool:
    """True if the ledger is so large that clearing deleted text from it is too slow to wait for."""
    return (
        ledger.number("SELECT max(id) FROM drawers") > _QUICK_TO_MERGE
        or ledger.number("PRAGMA page_count") > _QUICK_TO_REWRITE
    )


def merge_keywords(ledger: Ledger) -> None:
    """Merge all segments of each keyword index, since deleted words stay in it until then."""
    for table in keywords.TABLES:
        pages = -_MERGE_PAGES  # negative: start a merge of every segment
        while True:
            before = ledger.total_changes
            with ledger.writing():
                ledger.execute(f"INSERT INTO {table} ({table}, rank) VALUES ('merge', ?)", (pages,))
            if ledger.total_changes - before < 2:
                break
            pages = _MERGE_PAGES
        with ledger.writing():
            ledger.execute(f"INSERT INTO {table} ({table}) VALUES ('optimize')")


def rewrite(ledger: Ledger) -> None:
    """Rewrite the ledger's file with VACUUM.

    SQLite zeroes what it frees, but can leave the old copy of a row that it moves within a page.
    """
    try:
        ledger.execute_with_retry("VACUUM")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_FULL:
            raise
        raise DiskLowError(
            "The ledger's disk, or that of temporary files, has no room for a copy of it; free "
            "some and try again."
        ) from error
    with ledger.writing():
        markers.set_rewrite_due(ledger, False)


def empty_wal(ledger: Ledger) -> None:
    """Checkpoint and truncate the WAL, or raise an error if a reader prevents that."""
    if ledger.number("PRAGMA wal_checkpoint(TRUNCATE)"):
        raise LedgerBusyError(
            "A reader keeps the ledger's WAL from being emptied, so it may hold traces of deleted "
            "text; run `mempalace compact` when that has ended."
        )

"""Deleted words linger in old segments of the keyword index, in free space, and in the WAL."""

from __future__ import annotations

from mempalace.core.errors import LedgerBusyError
from mempalace.ledger.file import metadata
from mempalace.ledger.file.connection import Ledger

_MERGE_PAGES = 8000  # per transaction, so that hooks get in between
_QUICK_TO_REWRITE = 4096  # pages
_QUICK_TO_MERGE = 100_000  # drawers, which take about a second


def needs_rewrite(ledger: Ledger) -> bool:
    """SQLite zeroes what it frees, but can leave the old copy of a row that it moves within a
    page. Only a rewrite rules that out, so a ledger gets one while that is quick."""
    is_small = ledger.number("PRAGMA page_count") < _QUICK_TO_REWRITE
    return is_small or metadata.has_unzeroed_pages(ledger)


def is_slow(ledger: Ledger) -> bool:
    """The keyword index gives up a word only when all of it is merged."""
    return ledger.number("SELECT max(id) FROM drawers") > _QUICK_TO_MERGE


def clear(ledger: Ledger, rewrite: bool) -> None:
    pages = -_MERGE_PAGES  # negative: start a merge of every segment
    while True:
        before = ledger.total_changes
        with ledger.writing():
            ledger.execute("INSERT INTO keywords (keywords, rank) VALUES ('merge', ?)", (pages,))
        if ledger.total_changes - before < 2:
            break
        pages = _MERGE_PAGES
    with ledger.writing():
        ledger.execute("INSERT INTO keywords (keywords) VALUES ('optimize')")
    if rewrite:
        ledger.insist("VACUUM")
        with ledger.writing():
            metadata.set_zeroed(ledger)
    empty_wal(ledger)


def empty_wal(ledger: Ledger) -> None:
    if ledger.number("PRAGMA wal_checkpoint(TRUNCATE)"):
        raise LedgerBusyError(
            "A reader keeps the ledger's WAL from being emptied, so it may hold traces of deleted "
            "text; run `mempalace compact` when that has ended."
        )

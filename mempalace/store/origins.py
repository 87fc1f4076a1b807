"""Who saved what came from a server, or from a colleague's export.

A key is a message's uuid, a session's id, a tunnel's, or "fact" and the time of its recording.
"""

from collections.abc import Iterable
from typing import NamedTuple

from mempalace.store.connection import Ledger
from mempalace.store.texts import drawers_holding


class Author(NamedTuple):
    """Who saved something, and where. `is_foreign` is false for the user on another machine."""

    person: str
    machine: str
    is_foreign: bool


def is_foreign_drawer(ledger: Ledger, drawer: int) -> bool:
    """True if someone else saved any part of a drawer."""
    return bool(ledger.number("SELECT is_foreign FROM drawers WHERE id = ?", drawer))


def add(ledger: Ledger, key: str, author: Author) -> None:
    """Record who saved a synced or imported message, session or fact, unless that is known."""
    ledger.execute(
        "INSERT OR IGNORE INTO origins VALUES (?, ?, ?, ?)",
        (key, author.person, author.machine, author.is_foreign),
    )


def remove(ledger: Ledger, key: str) -> None:
    """Delete the record of who saved a synced or imported item."""
    ledger.execute("DELETE FROM origins WHERE key = ?", (key,))


def adopt(ledger: Ledger, author: Author) -> None:
    """Count all that an author saved as the user's own."""
    query = "DELETE FROM origins WHERE person = ? AND machine = ?"
    ledger.execute(query, (author.person, author.machine))
    ledger.execute("UPDATE drawers SET is_foreign = 0 WHERE is_foreign")
    mark_foreign_drawers(ledger)


def saved_by(ledger: Ledger, key: str, author: Author) -> bool:
    """True if a stored message, session or other item was saved by this author's person."""
    row = ledger.execute(
        "SELECT person FROM origins WHERE key = ? AND is_foreign", (key,)
    ).fetchone()
    return bool(row[0] == author.person) if row else not author.is_foreign


def is_here(ledger: Ledger, key: str) -> bool:
    """True if the palace has a message with this uuid or a session with this id."""
    return bool(
        ledger.number("SELECT 1 FROM messages WHERE uuid = ? AND role != 'forgotten'", key)
        or ledger.number("SELECT wing FROM sessions WHERE name = ?", key)
    )


def mark_foreign_drawers(ledger: Ledger, uuids: Iterable[str] | None = None) -> None:
    """Mark the drawers that hold someone else's messages: those with these uuids, or all."""
    theirs = "SELECT m.id FROM origins o JOIN messages m ON m.uuid = o.key WHERE o.is_foreign {}"
    query = f"UPDATE drawers SET is_foreign = 1 WHERE id IN {drawers_holding(theirs)}"
    if uuids is None:
        ledger.execute(query.format(""))
    else:
        ledger.executemany(query.format("AND o.key = ?"), [(uuid,) for uuid in uuids])


def add_arrived(ledger: Ledger, keys: list[str], author: Author) -> None:
    """Record the author of each of these messages and sessions that the palace now has."""
    for key in keys:
        if is_here(ledger, key):
            add(ledger, key, author)
    mark_foreign_drawers(ledger, keys)


def exist(ledger: Ledger) -> bool:
    """True if anything came from a server or a colleague."""
    return bool(ledger.number("SELECT 1 FROM origins LIMIT 1"))

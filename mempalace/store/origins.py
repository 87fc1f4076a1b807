"""Who saved what came from a server, or from a colleague's export.

A key is a message's uuid, a session's id, a tunnel's, or "fact" and the time of its recording.
"""

from __future__ import annotations

from collections.abc import Iterable

from mempalace.store.connection import Ledger
from mempalace.store.texts import drawers_holding


class Author:
    def __init__(self, person: str, machine: str, is_foreign: bool) -> None:
        self.person = person
        self.machine = machine
        self.is_foreign = is_foreign


def is_foreign_drawer(ledger: Ledger, drawer: int) -> bool:
    return bool(ledger.number("SELECT is_foreign FROM drawers WHERE id = ?", drawer))


def add(ledger: Ledger, key: str, author: Author) -> None:
    ledger.execute(
        "INSERT OR IGNORE INTO origins VALUES (?, ?, ?, ?)",
        (key, author.person, author.machine, author.is_foreign),
    )


def remove(ledger: Ledger, key: str) -> None:
    ledger.execute("DELETE FROM origins WHERE key = ?", (key,))


def adopt(ledger: Ledger, author: Author) -> None:
    """Count what someone saved as the user's own."""
    query = "DELETE FROM origins WHERE person = ? AND machine = ?"
    ledger.execute(query, (author.person, author.machine))
    ledger.execute("UPDATE drawers SET is_foreign = 0 WHERE is_foreign")
    mark_foreign_drawers(ledger)


def saved_by(ledger: Ledger, key: str, author: Author) -> bool:
    """For something that is here: whether the person of `author` saved it."""
    row = ledger.execute(
        "SELECT person FROM origins WHERE key = ? AND is_foreign", (key,)
    ).fetchone()
    return bool(row[0] == author.person) if row else not author.is_foreign


def is_here(ledger: Ledger, key: str) -> bool:
    """Whether there is such a message or session."""
    return bool(
        ledger.number("SELECT 1 FROM messages WHERE uuid = ? AND role != 'forgotten'", key)
        or ledger.number("SELECT wing FROM sessions WHERE name = ?", key)
    )


def mark_foreign_drawers(ledger: Ledger, uuids: Iterable[str] | None = None) -> None:
    """Those that hold these messages, by default any."""
    theirs = "SELECT m.id FROM origins o JOIN messages m ON m.uuid = o.key WHERE o.is_foreign {}"
    query = f"UPDATE drawers SET is_foreign = 1 WHERE id IN {drawers_holding(theirs)}"
    if uuids is None:
        ledger.execute(query.format(""))
    else:
        ledger.executemany(query.format("AND o.key = ?"), [(uuid,) for uuid in uuids])


def add_arrived(ledger: Ledger, keys: list[str], author: Author) -> None:
    """Note the author of those of these messages and sessions that are here now."""
    for key in keys:
        if is_here(ledger, key):
            add(ledger, key, author)
    mark_foreign_drawers(ledger, keys)


def exist(ledger: Ledger) -> bool:
    return bool(ledger.number("SELECT 1 FROM origins LIMIT 1"))

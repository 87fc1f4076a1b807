"""What was deleted, by keys that hold none of its words."""

from __future__ import annotations

from collections.abc import Iterable

from mempalace.core.hashing import digest
from mempalace.ledger.file.connection import Ledger, raw

MESSAGE = "message"  # a uuid
DRAWER = "drawer"  # an id, by which our own output about it is recognised
SESSION = "session"  # forgotten whole, whatever it says later
PARTLY_FORGOTTEN = "scarred"  # a session that lost some of its messages
SPILL = "spill"  # the name of a file of tool output
TEXT = "text"  # the digest of a note, by which the call that filed it is recognised


def add(ledger: Ledger, kind: str, keys: Iterable[str], is_imported: bool = False) -> None:
    query = "INSERT OR IGNORE INTO tombstones VALUES (?, ?, ?)"
    ledger.executemany(query, ((kind, key, is_imported) for key in keys))


def is_ours(ledger: Ledger, kind: str, key: str) -> bool:
    """Whether this palace's own user made that deletion."""
    query = "SELECT NOT is_imported FROM tombstones WHERE kind = ? AND key = ?"
    return bool(ledger.number(query, kind, key))


def has(ledger: Ledger, kind: str, key: str) -> bool:
    query = "SELECT 1 FROM tombstones WHERE kind = ? AND key = CAST(? AS TEXT)"
    return bool(key and ledger.number(query, kind, raw(key)))


def has_prefix(ledger: Ledger, kind: str, start: str) -> bool:
    query = "SELECT 1 FROM tombstones WHERE kind = ? AND key >= ? AND key < ?"
    return bool(ledger.number(query, kind, start, f"{start}\U0010ffff"))


def exist(ledger: Ledger) -> bool:
    return bool(ledger.number("SELECT 1 FROM tombstones LIMIT 1"))


def text_key(text: str) -> str:
    return digest(raw(text), 16).hex()

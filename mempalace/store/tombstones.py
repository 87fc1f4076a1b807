"""Records what was deleted, by keys that hold none of its words, so that it does not come back."""

from collections.abc import Collection, Iterable

from mempalace.core.hashing import digest
from mempalace.store.connection import LISTED, Ledger, id_list, raw
from mempalace.store.texts import drawers_holding

MESSAGE = "message"  # a uuid, or the `moment_key` of a message whose record has none
DRAWER = "drawer"  # an id, by which our own output about it is recognised
SESSION = "session"  # forgotten whole, whatever it says later
PARTLY_FORGOTTEN = "scarred"  # a session that lost some of its messages
CALL = "call"  # the id of one that lost its input or its result, which other records repeat
COPY = "copy"  # the uuid of a message that stays, with the lines masked that repeated another
QUOTE = "quote"  # the id of a call of ours, or the uuid of a record, whose output had the text
SPILL = "spill"  # a side file, as SESSION/NAME; format 1 gave only the name
PHRASE = "phrase"  # the digest of some words of a drawer from MemPalace 3.x
TUNNEL = "tunnel"  # the digest of its ends and its time
SECRET = "secret"  # what masking/known.py needs to find a string again
TEXT = "text"  # the digest of a note, by which the call that filed it is recognised
MASKED = "masked"  # the id of a drawer whose first message was masked after it was saved
WING = "wing"  # "KEY ROW": the wing in which the key of another tombstone was deleted

# Only these leave the machine. A key of any other kind would confirm a guess at deleted text.
EXPORTED = (MESSAGE, SESSION, PARTLY_FORGOTTEN, CALL, COPY, QUOTE, SPILL, TUNNEL)

# For each kind, the rows that show that the palace has what a key stands for.
_STILL_HERE = {
    MESSAGE: "messages WHERE uuid = CAST(? AS TEXT) AND role != 'forgotten'",
    DRAWER: "drawers WHERE name = CAST(? AS TEXT)",
    SESSION: "sessions WHERE name = CAST(? AS TEXT) AND wing",
    PARTLY_FORGOTTEN: "sessions WHERE name = CAST(? AS TEXT) AND wing",
    SPILL: "sources WHERE offset AND instr(path, '/tool-results/' || CAST(? AS TEXT))",
    TEXT: "notes WHERE digest = CAST(? AS TEXT)",
}

SHORTEST_PREFIX = 8  # of a session's id, as listings print it


def add(ledger: Ledger, kind: str, keys: Iterable[str], is_imported: bool = False) -> None:
    """Add tombstones of one kind, by their keys."""
    query = "INSERT OR IGNORE INTO tombstones VALUES (?, ?, ?)"
    ledger.executemany(query, ((kind, key, is_imported) for key in keys))


def note_wings(ledger: Ledger, keys: Collection[str], messages: Iterable[int]) -> None:
    """Record which wings these tombstones came from, so another wing's export can omit them.

    Call it before the messages are erased.
    """
    query = f"SELECT DISTINCT wing FROM drawers WHERE id IN {drawers_holding(LISTED)}"
    for (wing,) in ledger.execute(query, (id_list(messages),)).fetchall():
        add(ledger, WING, (f"{key} {wing}" for key in keys))


def is_ours(ledger: Ledger, kind: str, key: str) -> bool:
    """True if a tombstone is from a deletion made in this palace, and was not imported."""
    query = "SELECT NOT is_imported FROM tombstones WHERE kind = ? AND key = ?"
    return bool(ledger.number(query, kind, key))


def has(ledger: Ledger, kind: str, key: str) -> bool:
    """True if there is a tombstone with this kind and key."""
    query = "SELECT 1 FROM tombstones WHERE kind = ? AND key = CAST(? AS TEXT)"
    return bool(key and ledger.number(query, kind, raw(key)))


def has_prefix(ledger: Ledger, kind: str, start: str) -> bool:
    """True if any tombstone of this kind has a key that begins with `start`."""
    query = "SELECT 1 FROM tombstones WHERE kind = ? AND key >= ? AND key < ?"
    return bool(ledger.number(query, kind, start, f"{start}\U0010ffff"))


def exist(ledger: Ledger) -> bool:
    """True if anything was ever deleted."""
    return bool(ledger.number("SELECT 1 FROM tombstones LIMIT 1"))


def text_key(text: str) -> str:
    """Hash a text into a key that reveals none of its words."""
    return digest(raw(text), 16).hex()


def moment_key(time: int, text: str) -> str:
    """Make the key for a message that has no uuid, from its time and text."""
    return text_key(f"{time} {text}")


def is_moment(ledger: Ledger, kind: str, key: str) -> bool:
    """True if a tombstone names its message by a hash of time and text, and not by a uuid."""
    is_digest = len(key) == 32 and not key.strip("0123456789abcdef")
    query = "SELECT 1 FROM messages WHERE uuid = ?"
    return kind == MESSAGE and is_digest and not ledger.number(query, key)


def portable_tombstones(ledger: Ledger) -> list[tuple[str, str]]:
    """List the kind and key of every tombstone, except the notes of which wing each is from."""
    return ledger.execute("SELECT kind, key FROM tombstones WHERE kind != ?", (WING,)).fetchall()


def keys_of(ledger: Ledger, kind: str) -> list[str]:
    """List the keys of all tombstones of one kind."""
    return [key for (key,) in ledger.execute("SELECT key FROM tombstones WHERE kind = ?", (kind,))]


def forgotten_session_in(ledger: Ledger, path: str) -> str:
    """Find the wholly forgotten session that a file is named for or lies below, if any."""
    parts = (part.removesuffix(".jsonl") for part in reversed(path.split("/")))
    return next((part for part in parts if has(ledger, SESSION, part)), "")


def is_still_here(ledger: Ledger, kind: str, key: str) -> bool:
    """True if this palace holds the thing that another palace's tombstone stands for."""
    return kind in _STILL_HERE and bool(
        ledger.number(f"SELECT 1 FROM {_STILL_HERE[kind]}", raw(key))
    )

"""Where in the archive an id occurs, so that a deletion reads only what it has to change."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from mempalace.store import tombstones
from mempalace.store.connection import Ledger, raw

Place = tuple[int, int]  # a source, and an offset in one of its chunks
UNNAMED = "*"  # stands for output of ours that may have lost its ids, as in a pipe

_AT_ONCE = 50
_DOOMED = "erase "


def unindexed(ledger: Ledger) -> list[Place]:
    """The next few chunks."""
    return ledger.execute(
        f"SELECT * FROM unindexed_chunks ORDER BY 1, 2 LIMIT {_AT_ONCE}"
    ).fetchall()


def store(ledger: Ledger, place: Place, keys: Iterable[str]) -> None:
    query = "INSERT OR IGNORE INTO mentions VALUES (CAST(? AS TEXT), ?, ?)"
    ledger.executemany(query, ((raw(key), *place) for key in keys))
    ledger.execute("DELETE FROM unindexed_chunks WHERE source = ? AND offset = ?", place)


def call_key(source: int, call: str) -> str:
    return f"call {source} {call}"


def own_calls(ledger: Ledger, source: int) -> list[str]:
    """The calls in a source that ran mempalace."""
    start = call_key(source, "")
    query = "SELECT key FROM mentions WHERE key > ? AND key < ?"
    found = ledger.execute(query, (start, f"{start}\U0010ffff"))
    return [key.removeprefix(start) for (key,) in found]


def places_of(ledger: Ledger, key: str) -> list[Place]:
    return ledger.execute("SELECT source, offset FROM mentions WHERE key = ?", (key,)).fetchall()


def request_purge(ledger: Ledger, keys: Iterable[str]) -> None:
    ledger.executemany("INSERT OR IGNORE INTO purge_keys VALUES (?)", ((key,) for key in keys))
    ledger.execute("INSERT INTO purges VALUES (NULL)")


def purge_keys(ledger: Ledger) -> list[str]:
    return [key for (key,) in ledger.execute("SELECT key FROM purge_keys")]


def to_purge(ledger: Ledger) -> list[Place]:
    return ledger.execute(
        f"""SELECT DISTINCT source, offset FROM purge_keys p CROSS JOIN mentions m
            ON m.key IN (p.key, substr(p.key, 1, {tombstones.SHORTEST_PREFIX})) ORDER BY 1, 2"""
    ).fetchall()


def last_purge(ledger: Ledger) -> int:
    return ledger.number("SELECT max(id) FROM purges")


def end_purge(ledger: Ledger, purge: int) -> None:
    """If another deletion has come meanwhile, all keys stay for its purge."""
    with ledger.writing():
        ledger.execute("DELETE FROM purges WHERE id <= ?", (purge,))
        ledger.execute("DELETE FROM purge_keys WHERE NOT EXISTS (SELECT 1 FROM purges)")


def learn(ledger: Ledger, learned: Collection[tuple[str, str]], uuids: Iterable[str] = ()) -> None:
    """Store tombstones that follow from others. A purge erases what they name, and these too."""
    for kind, key in learned:
        tombstones.add(ledger, kind, [key])
    named = [*uuids, *(key for kind, key in learned if kind == tombstones.MESSAGE)]
    query = "SELECT 1 FROM messages WHERE uuid = ? AND role != 'forgotten'"
    keys = [f"{_DOOMED}{uuid}" for uuid in named if ledger.number(query, uuid)]
    keys += [key for kind, key in learned if kind in (tombstones.SPILL, tombstones.QUOTE)]
    if keys:
        request_purge(ledger, keys)


def doomed(ledger: Ledger) -> list[str]:
    """The uuids of messages that were found to repeat what is forgotten."""
    return [key.removeprefix(_DOOMED) for key in purge_keys(ledger) if key.startswith(_DOOMED)]

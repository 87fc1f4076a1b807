"""Keeps the queue of purges, and an index of ids by which one reads only the chunks it needs."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from mempalace.store import tombstones
from mempalace.store.connection import Ledger, raw

OUTPUT_WITHOUT_IDS = "*"  # the key of output of ours whose ids a pipe may have cut off

_CHUNKS_AT_ONCE = 50
_ERASE_PREFIX = "erase "


class ChunkPlace(NamedTuple):
    """A chunk of the archive, given by its source and an offset within the chunk."""

    source: int
    offset: int


def unindexed_chunks(ledger: Ledger) -> list[ChunkPlace]:
    """List the next few chunks of the archive whose ids are not indexed yet."""
    query = f"SELECT * FROM unindexed_chunks ORDER BY 1, 2 LIMIT {_CHUNKS_AT_ONCE}"
    return [ChunkPlace(*row) for row in ledger.execute(query)]


def store(ledger: Ledger, place: ChunkPlace, keys: Iterable[str]) -> None:
    """Record which ids a chunk of the archive mentions, and mark the chunk as indexed."""
    query = "INSERT OR IGNORE INTO mentions VALUES (CAST(? AS TEXT), ?, ?)"
    ledger.executemany(query, ((raw(key), *place) for key in keys))
    ledger.execute("DELETE FROM unindexed_chunks WHERE source = ? AND offset = ?", place)


def call_key(source: int, call: str) -> str:
    """Build the key under which a source's tool call that ran mempalace is indexed."""
    return f"call {source} {call}"


def own_calls(ledger: Ledger, source: int) -> list[str]:
    """List the ids of the calls in a source that ran mempalace."""
    start = call_key(source, "")
    query = "SELECT key FROM mentions WHERE key > ? AND key < ?"
    found = ledger.execute(query, (start, f"{start}\U0010ffff"))
    return [key.removeprefix(start) for (key,) in found]


def chunks_with(ledger: Ledger, key: str) -> list[ChunkPlace]:
    """List the chunks of the archive that mention an id, such as a session's or a drawer's."""
    query = "SELECT source, offset FROM mentions WHERE key = ?"
    return [ChunkPlace(*row) for row in ledger.execute(query, (key,))]


def request_purge(ledger: Ledger, keys: Iterable[str]) -> None:
    """Queue a purge of deleted text's traces, also from archive chunks that mention these ids."""
    ledger.executemany("INSERT OR IGNORE INTO purge_keys VALUES (?)", ((key,) for key in keys))
    ledger.execute("INSERT INTO purges VALUES (NULL)")


def purge_keys(ledger: Ledger) -> list[str]:
    """List the ids of deleted items whose mentions are yet to be cleared from the archive."""
    return [key for (key,) in ledger.execute("SELECT key FROM purge_keys")]


def chunks_to_purge(ledger: Ledger) -> list[ChunkPlace]:
    """List the archive's chunks that mention an id queued for purging, or its short prefix."""
    rows = ledger.execute(
        f"""SELECT DISTINCT source, offset FROM purge_keys p CROSS JOIN mentions m
            ON m.key IN (p.key, substr(p.key, 1, {tombstones.SHORTEST_PREFIX})) ORDER BY 1, 2"""
    )
    return [ChunkPlace(*row) for row in rows]


def last_purge(ledger: Ledger) -> int:
    """Return the number of the latest queued purge, or 0 if none is queued."""
    return ledger.number("SELECT max(id) FROM purges")


def end_purge(ledger: Ledger, purge: int) -> None:
    """Remove finished purges from the queue, and their ids to clear unless another is queued."""
    with ledger.writing():
        ledger.execute("DELETE FROM purges WHERE id <= ?", (purge,))
        ledger.execute("DELETE FROM purge_keys WHERE NOT EXISTS (SELECT 1 FROM purges)")


def store_learned(
    ledger: Ledger, learned: Collection[tuple[str, str]], uuids: Iterable[str] = ()
) -> None:
    """Store the further tombstones that screening found, and queue a purge of what they cover.

    The messages with these `uuids` are erased by that purge too.
    """
    for kind, key in learned:
        tombstones.add(ledger, kind, [key])
    named = [*uuids, *(key for kind, key in learned if kind == tombstones.MESSAGE)]
    query = "SELECT 1 FROM messages WHERE uuid = ? AND role != 'forgotten'"
    keys = [f"{_ERASE_PREFIX}{uuid}" for uuid in named if ledger.number(query, uuid)]
    keys += [key for kind, key in learned if kind in (tombstones.SPILL, tombstones.QUOTE)]
    if keys:
        request_purge(ledger, keys)


def uuids_to_erase(ledger: Ledger) -> list[str]:
    """List the uuids of the messages that were found to repeat forgotten text."""
    return [
        key.removeprefix(_ERASE_PREFIX)
        for key in purge_keys(ledger)
        if key.startswith(_ERASE_PREFIX)
    ]

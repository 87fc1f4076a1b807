"""Stores which wings are shared, and the outbox of changes that wait for the server."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from mempalace.store.connection import IN_LIST, LISTED, Ledger, id_list
from mempalace.store.texts import messages_held_by

# The outbox's kinds. The triggers in migrations/format_1.py give each one's key.
DELETION, MESSAGE, SESSION, DRAWER, PLACE = "deletion", "message", "session", "drawer", "place"
FACT, TUNNEL, CHUNK, ARCHIVE = "fact", "tunnel", "chunk", "archive"
REWRITTEN = "rewritten"  # a message whose earlier text must leave the server


class Share(NamedTuple):
    """A wing that is shared with a server, or once was, and how far it has been pulled."""

    wing: int
    server: str
    server_wing: int
    is_active: bool = True
    has_archive: bool = False
    cursor: str = ""


def all_shares(ledger: Ledger) -> list[Share]:
    """List the sync settings of each wing that is shared with a server, or once was."""
    return [Share(*row) for row in ledger.execute("SELECT * FROM shares")]


def exist(ledger: Ledger) -> bool:
    """True if any wing is shared, or once was."""
    return bool(ledger.number("SELECT 1 FROM shares"))


def store(ledger: Ledger, share: Share) -> None:
    """Store the sync settings of a shared wing, replacing any that it had."""
    ledger.execute("REPLACE INTO shares VALUES (?, ?, ?, ?, ?, ?)", share)


def drop_all(ledger: Ledger) -> None:
    """Delete the sync settings of every shared wing."""
    ledger.execute("DELETE FROM shares")


def set_cursor(ledger: Ledger, wings: Iterable[int], cursor: str) -> None:
    """Record how far these wings have been pulled from the server."""
    query = "UPDATE shares SET cursor = ? WHERE wing = ?"
    ledger.executemany(query, [(cursor, wing) for wing in wings])


def queue(ledger: Ledger, kind: str, keys: Iterable[str]) -> None:
    """Queue changes of one kind to be sent to the server, by their keys."""
    ledger.executemany("INSERT INTO outbox VALUES (NULL, ?, ?)", [(kind, key) for key in keys])


def queue_if_sharing(ledger: Ledger, kind: str, key: str) -> None:
    """Queue a change to be sent to the server, if any wing is or was shared."""
    if exist(ledger):
        queue(ledger, kind, [key])


def queue_rewritten(ledger: Ledger, drawers: list[int]) -> None:
    """Queue rewritten drawers, with their messages and facts, to be sent to the server again."""
    if not exist(ledger):
        return
    chosen = f"drawers d WHERE d.id {IN_LIST}"
    for kind, source in (
        (REWRITTEN, f"uuid FROM messages WHERE id IN {messages_held_by(LISTED)}"),
        (REWRITTEN, f"'{FACT}' FROM facts, {chosen} AND source_drawer = name"),
        (DRAWER, f"name FROM {chosen}"),
        (PLACE, f"name FROM {chosen} AND room_is_chosen"),
    ):
        rows = ledger.execute(f"SELECT DISTINCT {source}", (id_list(drawers),))
        queue(ledger, kind, [key for (key,) in rows])


def queue_results_of(ledger: Ledger, calls: Iterable[int]) -> None:
    """Queue the results of these tool calls, if they are edits, to be sent to the server again.

    On a server an edit's patch lies with its result, and repeats the call.
    """
    query = f"""SELECT m.uuid FROM calls c JOIN messages m ON m.id = c.result
                JOIN call_files f ON f.call = c.message WHERE c.message {IN_LIST} AND f.edited"""
    if exist(ledger):
        queue(ledger, REWRITTEN, [uuid for (uuid,) in ledger.execute(query, (id_list(calls),))])


def queue_wing(ledger: Ledger, wing: int) -> None:
    """Queue all that a wing holds to be sent to the server, in order of dependency."""
    keys = {
        MESSAGE: f"""uuid FROM (
            SELECT m.uuid, e.id FROM entries e JOIN threads t ON t.id = e.thread
            JOIN messages m ON m.id = e.message
            WHERE t.session IN (SELECT id FROM sessions WHERE wing = :wing)
            UNION ALL
            SELECT m.uuid, (1 << 60) + m.id FROM drawers d
            CROSS JOIN messages m ON m.id IN {messages_held_by("d.id")}
            WHERE d.wing = :wing AND d.room_is_chosen AND d.kind != 'file') ORDER BY id""",
        PLACE: "name FROM drawers WHERE wing = :wing AND room_is_chosen AND kind != 'file'",
        FACT: "id FROM facts",
        TUNNEL: """json_array(source_wing, source_room, target_wing, target_room) FROM tunnels
                   WHERE :wing IN (source_wing, target_wing)""",
        ARCHIVE: """DISTINCT e.source FROM sessions s JOIN threads t ON t.session = s.id
                    JOIN entries e ON e.thread = t.id WHERE s.wing = :wing""",
    }
    for kind, source in keys.items():
        query = f"INSERT INTO outbox (kind, key) SELECT :kind, * FROM (SELECT {source})"
        ledger.execute(query, {"kind": kind, "wing": wing})


def waiting(ledger: Ledger, limit: int) -> list[tuple[int, str, str]]:
    """List the id, kind and key of the oldest changes that wait to be sent to the server."""
    return ledger.execute("SELECT * FROM outbox ORDER BY id LIMIT ?", (limit,)).fetchall()


def count_waiting(ledger: Ledger) -> int:
    """Count the changes that wait to be sent to the server."""
    return ledger.number("SELECT count(*) FROM outbox")


def is_waiting(ledger: Ledger, kind: str, key: str) -> bool:
    """True if this change waits to be sent to the server."""
    return bool(ledger.number("SELECT 1 FROM outbox WHERE key = ? AND kind = ?", key, kind))


def mark_sent(ledger: Ledger, last: int) -> None:
    """Remove the changes up to the id `last` from the queue for the server."""
    ledger.execute("DELETE FROM outbox WHERE id <= ?", (last,))


def keep_deletions_only(ledger: Ledger) -> None:
    """Remove everything but deletions from the queue for the server."""
    ledger.execute("PRAGMA secure_delete = ON")
    ledger.execute("DELETE FROM outbox WHERE kind != ?", (DELETION,))


@contextmanager
def not_queueing(ledger: Ledger) -> Iterator[None]:
    """Keep a block's changes out of the queue for the server, as when they came from there.

    It runs in the caller's transaction.
    """
    last = ledger.number("SELECT max(id) FROM outbox")
    yield
    ledger.execute("DELETE FROM outbox WHERE id > ?", (last,))


def are_one_on_server(ledger: Ledger, wing: int, other: int) -> bool:
    """True if two local wings sync with the same wing on the server, as two clones do."""
    query = (
        "SELECT 1 FROM shares a JOIN shares b USING (server_wing) WHERE (a.wing, b.wing) = (?, ?)"
    )
    return bool(ledger.number(query, wing, other))

"""Writes and deletes our rows in the server's table of records, and reads what has changed."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from mempalace.conversation.messages import READER_VERSION
from mempalace.core.json_lines import Record
from mempalace.core.postgres import Connection
from mempalace.transfer.records import as_json, key_of

TOMBSTONE, ARCHIVE = "tombstone", "archive"
# For these kinds, the last row to reach the server wins. The other kinds never change.
_REPLACEABLE_KINDS = "('session', 'place', 'tunnel', 'tombstone', 'archive')"
_PAGE = 500
_UNSEEN = """wing = ANY (%(wings)s) AND xid >= pg_snapshot_xmin(%(since)s::pg_snapshot)
             AND NOT pg_visible_in_snapshot(xid, %(since)s::pg_snapshot)"""


class PushedRow(NamedTuple):
    """A record to write to the server, with the columns by which a deletion finds it."""

    kind: str
    key: str
    wing: int
    body: Record
    session: str | None = None
    uuid: str | None = None
    drawers: list[str] | None = None
    other_wing: int | None = None


class PulledRow(NamedTuple):
    """A record read from the server, with who saved it and its position in the order of writes."""

    position: int
    kind: str
    key: str
    wing: int
    person: str
    machine: str
    body: str


class PullCursor(NamedTuple):
    """How far a pull has come: all that the snapshot `since` saw, and `until` up to `position`.

    A position alone would skip a transaction that commits after a later one.
    """

    since: str = "1:1:"
    until: str = ""
    position: int = 0

    @classmethod
    def parse(cls, text: str) -> PullCursor:
        """Read a pull cursor from its stored JSON. Empty text means that nothing was pulled yet."""
        return cls(*json.loads(text or "[]"))


def put(connection: Connection, machine: str, rows: Iterable[PushedRow]) -> list[str]:
    """Write rows to the server in order, and return the kind of each that was added or replaced."""
    latest = {(r.kind, r.key, r.wing): r._asdict() | {"body": as_json(r.body)} for r in rows}
    fields = ", ".join(PushedRow._fields)
    query = f"""INSERT INTO records (machine, {fields})
                SELECT %s, {fields} FROM json_populate_recordset(NULL::records, %s::json)
                ON CONFLICT (key, kind, wing, saved_by) DO UPDATE SET body = excluded.body,
                    machine = excluded.machine, position = DEFAULT, xid = DEFAULT
                WHERE records.kind IN {_REPLACEABLE_KINDS} RETURNING kind"""
    if not latest:
        return []
    listed = json.dumps(list(latest.values()), ensure_ascii=False)
    return [kind for (kind,) in connection.execute(query, [machine, listed])]


def delete(
    connection: Connection, uuids: Collection[str], sessions: Collection[str]
) -> tuple[list[PushedRow], set[str]]:
    """Delete the user's messages and sessions from the server. Return tombstones and drawer ids.

    Their sessions' archives and titles go too, since they repeat the text.
    """
    gone = connection.execute(
        """DELETE FROM records WHERE saved_by = session_user AND kind != 'tombstone'
           AND (uuid = ANY (%s) OR session = ANY (%s)) RETURNING wing, session, uuid, drawers""",
        [list(uuids), list(sessions)],
    ).fetchall()
    tombstones = []
    drawers: set[str] = set()
    for wing, session, uuid, names in gone:
        body = {"session": session, "uuid": None if session in sessions else uuid}
        tombstones.append(PushedRow(TOMBSTONE, key_of(body), wing, body))
        drawers.update(names or ())
    for kind in (ARCHIVE, "session"):
        delete_of_sessions(connection, kind, {session for _, session, _, _ in gone if session})
    return tombstones, drawers


def delete_outdated(connection: Connection, rows: Sequence[PushedRow]) -> None:
    """Delete the user's copies of these messages on the server that an older parser produced.

    Rows of format 1 name no parser version, and count as older.
    """
    if newer := [row for row in rows if row.body.get("reader") == READER_VERSION]:
        sessions, uuids = [row.session for row in newer], [row.uuid for row in newer]
        connection.execute(
            # In this form, the query uses the index on uuid even if the table has no statistics.
            """DELETE FROM records WHERE ctid = ANY (ARRAY (
                   SELECT r.ctid FROM unnest(%s::text[], %s::text[]) given (session, uuid),
                   LATERAL (SELECT ctid, * FROM records WHERE uuid = given.uuid OFFSET 0) r
                   WHERE r.session = given.session AND saved_by = session_user
                   AND kind = 'message' AND strpos(body, %s) = 0))""",
            [sessions, uuids, f'"reader": {READER_VERSION}'],
        )


def delete_of_sessions(connection: Connection, kind: str, sessions: Collection[str]) -> None:
    """Delete from the server this user's records of one kind, such as archive, for sessions."""
    query = "DELETE FROM records WHERE saved_by = session_user AND kind = %s AND session = ANY (%s)"
    if sessions:
        connection.execute(query, [kind, list(sessions)])


def delete_session_if_empty(connection: Connection, session: str) -> None:
    """Delete our record of a session if the server has no message of it."""
    query = """DELETE FROM records r WHERE saved_by = session_user AND kind = 'session' AND key = %s
               AND NOT EXISTS (SELECT FROM records WHERE session = r.key AND kind = 'message')"""
    connection.execute(query, [session])


def has_ours(connection: Connection, kind: str, key: str) -> bool:
    """True if the server has a record of this kind and key that this user saved."""
    query = "SELECT FROM records WHERE key = %s AND kind = %s AND saved_by = session_user"
    return connection.execute(query, [key, kind]).fetchone() is not None


def snapshot(connection: Connection) -> str:
    """Read PostgreSQL's current snapshot, which says which transactions have committed."""
    ((taken,),) = connection.execute("SELECT pg_current_snapshot()::text")
    return str(taken)


def transaction_id(connection: Connection) -> str:
    """Read the server's id for the current transaction."""
    ((xid,),) = connection.execute("SELECT pg_current_xact_id()::text")
    return str(xid)


def is_ahead(cursor: PullCursor, now: str) -> bool:
    """True if a pull cursor is ahead of the server, which means the server was restored."""
    return int((cursor.until or cursor.since).split(":")[1]) > int(now.split(":")[1])


def count_unseen(
    connection: Connection, wings: Sequence[int], cursor: PullCursor
) -> tuple[int, int]:
    """Return the position just before the records not yet pulled, and about how many there are."""
    query = f"""WITH unseen AS MATERIALIZED (SELECT position FROM records WHERE {_UNSEEN})
                SELECT coalesce(min(position) - 1, 0), count(*) FROM unseen
                WHERE position > %(position)s"""
    ((start, count),) = connection.execute(query, {"wings": wings, **cursor._asdict()})
    return start, count


def next_page(
    connection: Connection,
    wings: Sequence[int],
    cursor: PullCursor,
    archived: Sequence[int],
    own: Sequence[str],
) -> list[PulledRow]:
    """Read the next page of records to pull, without the text that this sync has just pushed."""
    # A first pull also takes rows that a restore left with ids from the future.
    query = f"""SELECT position, kind, key, wing, saved_by, machine, body FROM records r
                WHERE {_UNSEEN} AND position > %(position)s
                AND (pg_visible_in_snapshot(xid, %(until)s::pg_snapshot) OR %(is_first)s
                     AND xid > pg_snapshot_xmax(pg_current_snapshot()) AND xid::xid <> xmin)
                AND (kind != 'archive' OR wing = ANY (%(archived)s))
                AND NOT (kind IN ('message', 'note', 'archive') AND xid = ANY (%(own)s::xid8[]))
                AND (kind NOT IN ('place', 'tunnel') OR NOT EXISTS (
                    SELECT FROM records l WHERE l.key = r.key AND l.kind = r.kind
                    AND l.wing = ANY (%(wings)s) AND l.position > r.position
                    AND (l.saved_by = r.saved_by OR r.kind = 'tunnel')))
                ORDER BY position LIMIT {_PAGE}"""
    given = {"wings": wings, "archived": archived, "own": own, "is_first": cursor.since == "1:1:"}
    return [PulledRow(*row) for row in connection.execute(query, given | cursor._asdict())]


def delete_texts(connection: Connection, uuids: list[str]) -> None:
    """Delete our messages and notes with these uuids, to make way for newly masked ones."""
    query = """DELETE FROM records WHERE saved_by = session_user AND kind IN ('message', 'note')
               AND uuid = ANY (%s)"""
    connection.execute(query, [uuids])


def delete_place(connection: Connection, key: str) -> None:
    """Delete from the server this user's record that a drawer was moved to a wing and room."""
    query = "DELETE FROM records WHERE saved_by = session_user AND kind = 'place' AND key = %s"
    connection.execute(query, [key])


def delete_facts(connection: Connection, machine: str, wings: list[int]) -> None:
    """Delete all the facts that this user pushed from one machine to these wings."""
    query = """DELETE FROM records WHERE saved_by = session_user AND kind = 'fact'
               AND machine = %s AND wing = ANY (%s)"""
    connection.execute(query, [machine, wings])

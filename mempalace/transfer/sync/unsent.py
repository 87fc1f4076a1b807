"""Reads what the outbox names, as far as this palace's user saved it."""

import json
from collections.abc import Collection, Iterator
from typing import NamedTuple

from mempalace.core.json_lines import Record
from mempalace.store import archive, message_records
from mempalace.store.connection import IN_LIST, Ledger, raw
from mempalace.store.scope import OWN
from mempalace.store.texts import messages_held_by
from mempalace.transfer import outbound

_OWN_MESSAGES = f"m.id IN (SELECT id FROM messages WHERE uuid {IN_LIST} AND {OWN.key('uuid')})"


class UnsentDrawer(NamedTuple):
    """A drawer to push, with the fields that the server needs and users do not see."""

    id: int
    name: str
    wing: int
    is_foreign: bool
    previous: str | None
    continues: bool
    files: str  # a JSON array
    prompt_length: int


def messages(ledger: Ledger, uuids: Collection[str]) -> Iterator[Record]:
    """Read the user's own messages to push, with the wings of their sessions and drawers."""
    for record in message_records.messages_where(ledger, _OWN_MESSAGES, json.dumps(list(uuids))):
        drawers = json.dumps([drawer["id"] for drawer in record["drawers"]])
        query = "SELECT wing, folder, client, is_headless FROM sessions WHERE name = ?"
        home, folder, client, is_headless = ledger.execute(
            query, (record["session_id"],)
        ).fetchone()
        held = ledger.execute(
            f"SELECT iif(room_is_chosen, wing, ?), exchange FROM drawers WHERE name {IN_LIST}",
            (home, drawers),
        ).fetchall()
        yield record | {
            "home": home,
            "places": sorted({wing for wing, _ in held}),
            "folder": folder,
            "client": client,
            "is_headless": bool(is_headless),
            "path": path_of(ledger, record["source"]),
        }


def notes(ledger: Ledger, uuids: Collection[str]) -> Iterator[Record]:
    """Read our notes with these uuids, except those mined from project files."""
    condition = f"{_OWN_MESSAGES.replace('m.id', 'n.message')} AND m.role != 'file'"
    return message_records.notes_where(ledger, condition, json.dumps(list(uuids)))


def messages_in(ledger: Ledger, names: Collection[str]) -> list[str]:
    """List the uuids of the messages in the drawers with these ids."""
    query = f"""SELECT m.uuid FROM drawers d
                CROSS JOIN messages m ON m.id IN {messages_held_by("d.id")}
                WHERE d.name {IN_LIST}"""
    return [uuid for (uuid,) in ledger.execute(query, (json.dumps(list(names)),))]


def sessions(ledger: Ledger, names: Collection[str]) -> Iterator[Record]:
    """Read the user's own sessions to push, with the wings that their drawers were moved to."""
    query = f"""SELECT name AS session_id, wing, title, title_rank, started, ended,
                       {OWN.title("s.id")} AS opens_with_ours,
                       (SELECT json_group_array(DISTINCT d.wing) FROM threads t
                        JOIN drawers d ON d.thread = t.id AND d.room_is_chosen
                        WHERE t.session = s.id) AS places
                FROM sessions s WHERE name {IN_LIST} AND {OWN.key("name")}"""
    for record in message_records.rows(ledger, "session", query, json.dumps(list(names))):
        yield record | {"places": json.loads(record["places"])}


def drawers(ledger: Ledger, names: Collection[str]) -> list[UnsentDrawer]:
    """Read the drawers with these ids, except superseded ones and those of project files."""
    query = f"""SELECT d.id, d.name, d.wing, d.is_foreign,
                       (SELECT name FROM drawers WHERE id = d.previous), d.continues,
                       (SELECT json_group_array(DISTINCT path) FROM call_files
                        WHERE exchange = d.exchange),
                       d.prompt_length FROM drawers d
                WHERE d.name {IN_LIST} AND d.kind != 'file' AND NOT d.superseded ORDER BY d.name"""
    return [UnsentDrawer(*row) for row in ledger.execute(query, (json.dumps(list(names)),))]


def places(ledger: Ledger, names: Collection[str]) -> Iterator[Record]:
    """Read the wing and room to which each of the user's drawers was moved by hand, to push.

    A note is identified by its uuid, since an edit reuses its drawer id.
    """
    query = f"""SELECT d.name AS id, d.wing, d.room,
                       iif(d.session IS NULL, m.uuid, NULL) AS uuid
                FROM drawers d JOIN messages m ON m.id = d.anchor
                WHERE d.name {IN_LIST} AND d.room_is_chosen AND NOT d.is_foreign
                AND d.kind != 'file' AND (d.session OR d.previous IS NULL)"""
    return message_records.rows(ledger, "place", query, json.dumps(list(names)))


def facts(ledger: Ledger, ids: Collection[str]) -> Iterator[Record]:
    """Read facts to push, each with a wing: its drawer's, its own, or one named as its subject."""
    query = f"""SELECT subject, predicate, object, starts, ends, source_drawer, source_file,
                       recorded,
                       coalesce((SELECT wing FROM drawers WHERE name = source_drawer), wing,
                                (SELECT id FROM wings WHERE name = subject
                                 AND source_drawer IS NULL)) AS wing
                FROM facts WHERE id {IN_LIST}"""
    return message_records.rows(ledger, "fact", query, json.dumps(list(map(int, ids))))


def fact_ids(ledger: Ledger) -> list[str]:
    """List the row ids of all facts, as strings."""
    return [str(row) for (row,) in ledger.execute("SELECT id FROM facts")]


def tunnel(ledger: Ledger, key: str) -> Record | None:
    """Read the link between two rooms that is queued for pushing, or None if it was removed."""
    query = """SELECT label, source_drawer, target_drawer, created FROM tunnels
               WHERE (source_wing, source_room, target_wing, target_room) = (?, ?, ?, ?)"""
    return next(message_records.rows(ledger, "tunnel", query, *json.loads(key)), None)


def path_of(ledger: Ledger, source: int) -> str:
    """Read a source's path, which is empty if the source is gone."""
    row = ledger.execute("SELECT path FROM sources WHERE id = ?", (source,)).fetchone()
    return str(row[0]) if row else ""


def chunks_of(ledger: Ledger, transcript: str, side_folder: str) -> list[int]:
    """List the rows of the archive for a transcript and its side files, except pulled ones."""
    query = """SELECT a.id FROM sources s JOIN archive a ON a.source = s.id
               WHERE (path = CAST(? AS TEXT) OR path > CAST(? AS TEXT) AND path < CAST(? AS TEXT))
               AND s.inode NOT LIKE 'pulled %'
               ORDER BY a.source, a.offset"""
    bounds = (raw(transcript), raw(f"{side_folder}/"), raw(f"{side_folder}0"))
    return [chunk for (chunk,) in ledger.execute(query, bounds)]


def chunk(ledger: Ledger, row: int) -> tuple[Record, bytes] | None:
    """Read one archive chunk's record and bytes to push. None if pulled or not Claude Code's."""
    query = """SELECT s.path, s.id AS version, s.state, a.offset, a.stop
               FROM archive a JOIN sources s ON s.id = a.source
               WHERE a.id = ? AND s.inode NOT LIKE 'pulled %' AND s.kind != 'translated'"""
    for found in message_records.rows(ledger, "archive", query, row):
        state = json.dumps(outbound.state_without_text(json.loads(found["state"])))
        return found | {"state": state}, archive.read(ledger, row)
    return None

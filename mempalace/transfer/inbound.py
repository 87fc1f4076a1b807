"""Merges the rows of an export or a server into the ledger."""

from __future__ import annotations

import json
from typing import NamedTuple

from mempalace.conversation.cursor import source_kind
from mempalace.facts import fact_queries
from mempalace.store import archive, origins, sources
from mempalace.store.connection import Ledger, raw
from mempalace.store.texts import drawers_holding, messages_held_by, opening_message

_TEXT = "CAST(? AS TEXT)"
_LIVE_SESSION = f"sessions WHERE name = {_TEXT} AND wing"


class DrawerPlace(NamedTuple):
    """What a drawer's messages do not determine."""

    wing: int
    room: str
    room_is_chosen: bool
    timestamp: int
    branch: str


class ImportedSource(NamedTuple):
    path: str
    offset: int = 0
    checksum: int = 0
    edges: int = 0
    state: str = "{}"
    watermark: int = 0
    has_known_gaps: bool = False


def session_here(ledger: Ledger, name: str) -> tuple[int, str, int]:
    """Its row, its client and the rank of its title; zeros if it has no message here."""
    query = f"SELECT id, client, title_rank FROM {_LIVE_SESSION}"
    return ledger.execute(query, (raw(name),)).fetchone() or (0, "", 0)


def set_period(ledger: Ledger, session: int, started: int, ended: int) -> None:
    """A fork's messages have their parent's times, so its own cannot be told from them."""
    query = "UPDATE sessions SET started = ?, ended = ? WHERE id = ?"
    ledger.execute(query, (started, ended, session))


def period(ledger: Ledger, session: int) -> tuple[int, ...]:
    query = "SELECT started, ended FROM sessions WHERE id = ?"
    return tuple(ledger.execute(query, (session,)).fetchone() or ())


def place_drawer(ledger: Ledger, name: str, place: DrawerPlace) -> None:
    """A room that was chosen here is kept."""
    ledger.execute(
        """UPDATE drawers SET timestamp = :timestamp, branch = :branch,
               wing = iif(:room_is_chosen, :wing, wing), room = iif(:room_is_chosen, :room, room),
               room_is_chosen = :room_is_chosen
           WHERE name = :name AND NOT room_is_chosen""",
        {**place._asdict(), "name": name},
    )


def source_row(ledger: Ledger, source: ImportedSource) -> int:
    """The row with this version of a file. A new one counts as replaced until `resume_from`.

    A source with no `edges` has the checksum of its archive, which says nothing of a file here.
    """
    path, version = raw(source.path), f"imported {source.offset} {source.checksum}"
    return ledger.number(
        f"""SELECT id FROM sources WHERE path = {_TEXT}
            AND (inode = ? OR offset = ?
                 AND (checksum = ? OR ? AND inode NOT LIKE 'imported %'))""",
        path,
        version,
        source.offset,
        source.checksum,
        not source.edges,
    ) or ledger.insert(
        f"""INSERT INTO sources (path, replaced, inode, state, has_known_gaps, kind)
            VALUES ({_TEXT}, 1, ?, ?, ?, ?)""",
        path,
        version,
        source.state,
        source.has_known_gaps,
        source_kind(json.loads(source.state)),
    )


def extend_archive(ledger: Ledger, source: int, chunk: archive.Chunk) -> bool:
    """A chunk that was merged since an earlier export takes the place of its parts."""
    is_new = ledger.execute(
        """UPDATE sources SET offset = :stop WHERE id = :id AND inode LIKE 'imported %'
           AND offset < :stop AND NOT EXISTS (
               SELECT 1 FROM archive WHERE source = :id AND offset < :start AND stop > :start)""",
        {"id": source, "start": chunk.offset, "stop": chunk.stop},
    ).rowcount
    if is_new:
        archive.drop_overlapping(ledger, source, chunk)
        archive.add(ledger, source, chunk)
    return bool(is_new)


def last_prompt(ledger: Ledger, source: int) -> tuple[int, str]:
    """Its offset in the file, and its uuid."""
    query = """SELECT e.offset, m.uuid FROM entries e JOIN messages m ON m.id = e.message
               WHERE e.source = ? AND e.is_prompt ORDER BY e.offset DESC LIMIT 1"""
    return ledger.execute(query, (source,)).fetchone() or (0, "")


def resume_from(ledger: Ledger, row: int, source: ImportedSource, unknown: dict[str, int]) -> None:
    """All of a source has arrived, so a mine of its file may go on from its cursor."""
    if ledger.execute(
        f"""UPDATE sources SET replaced = 0, checksum = ?, edges = ?, watermark = ?
            WHERE id = ? AND offset = ? AND inode LIKE 'imported %'
            AND NOT EXISTS (SELECT 1 FROM sources WHERE path = {_TEXT} AND NOT replaced)""",
        (source.checksum, source.edges, source.watermark, row, source.offset, raw(source.path)),
    ).rowcount:
        sources.count_unknown(ledger, row, unknown)


def add_fact(
    ledger: Ledger,
    triple: fact_queries.Triple,
    period: tuple[int | None, int | None],
    recorded: int,
    cited: tuple[str | None, str | None],
    wing: int,
    author: origins.Author | None,
) -> bool:
    """The earliest end wins, so the order of arrival does not matter. False if nothing changed."""
    starts, ends = period
    query = """SELECT id, ends FROM facts WHERE subject_key = ? AND predicate = ? AND object_key = ?
               AND starts IS ? AND recorded = ? ORDER BY ends IS ? DESC"""
    known = ledger.execute(query, (*triple.keys, starts, recorded, ends)).fetchone()
    if not known:
        fact_queries.insert(ledger, triple, starts, ends, *cited, recorded, wing)
        if author and author.is_foreign:
            origins.add(ledger, f"fact {recorded}", author)
    elif ends is not None and (known[1] is None or ends < known[1]):
        fact_queries.end(ledger, known[0], ends)
    else:
        return False
    return True


def messages_of(ledger: Ledger, key: str, is_session: bool) -> dict[int, str]:
    """The rows and uuids of a session's messages, or of those with one uuid."""
    in_session = """id IN (SELECT e.message FROM sessions s JOIN threads t ON t.session = s.id
                           JOIN entries e ON e.thread = t.id WHERE s.name = ?)"""
    query = f"""SELECT id, uuid FROM messages
                WHERE role != 'forgotten' AND {in_session if is_session else "uuid = ?"}"""
    return dict(ledger.execute(query, (key,)))


def is_withdrawn(ledger: Ledger, message: int) -> bool:
    """Whether it has been moved to a wing that was never shared, which no other palace knows."""
    query = f"""SELECT 1 FROM drawers d WHERE d.id IN {drawers_holding("?")}
               AND d.room_is_chosen AND d.wing NOT IN (SELECT wing FROM shares)"""
    return bool(ledger.number(query, message))


def drawers_at(ledger: Ledger, name: str, note: str) -> list[tuple[int, str, str, int]]:
    """The row, id, first message and wing of a drawer, or of each of the note with this uuid."""
    of_note = drawers_holding("SELECT id FROM messages WHERE uuid = ?")
    chosen = f"d.id IN {of_note} AND d.session IS NULL" if note else "d.name = ?"
    query = f"""SELECT d.id, d.name, m.uuid, d.wing FROM drawers d
                CROSS JOIN messages m ON m.id = {opening_message("d.id")} WHERE {chosen}"""
    return ledger.execute(query, (note or name,)).fetchall()


def put_chunk(ledger: Ledger, path: str, version: str, state: str, chunk: archive.Chunk) -> None:
    """It takes the place of those that it covers, which its saver has merged or scrubbed."""
    inode = f"pulled {version}"
    source = ledger.number(
        "SELECT id FROM sources WHERE inode = ? AND path = CAST(? AS TEXT)", inode, raw(path)
    ) or ledger.insert(
        "INSERT INTO sources (path, replaced, inode) VALUES (CAST(? AS TEXT), 1, ?)",
        raw(path),
        inode,
    )
    archive.drop_overlapping(ledger, source, chunk)
    archive.add(ledger, source, chunk)
    ledger.execute(
        "UPDATE sources SET offset = max(offset, ?), state = ?, kind = ? WHERE id = ?",
        (chunk.stop, state, source_kind(json.loads(state)), source),
    )


def awaiting_vectors(
    ledger: Ledger, space: int, after: int, limit: int
) -> list[tuple[int, str, str]]:
    """The row, id and text of drawers that came from a server and have no current vector."""
    query = f"""SELECT d.id, d.name, t.text FROM pending p CROSS JOIN drawers d ON d.id = p.drawer
               JOIN drawer_texts t ON t.id = d.id WHERE p.space = ? AND p.drawer > ? AND EXISTS (
                   SELECT 1 FROM {messages_held_by("d.id")} JOIN messages m ON m.id = message
                   JOIN origins o ON o.key = m.uuid)
               ORDER BY p.drawer LIMIT ?"""
    return ledger.execute(query, (space, after, limit)).fetchall()

"""Merges the rows of an export or a server into the ledger."""

import json
from typing import NamedTuple

from mempalace.conversation.cursor import source_kind
from mempalace.facts import fact_queries
from mempalace.store import archive, origins, sources
from mempalace.store.connection import Ledger, raw
from mempalace.store.texts import drawer_texts, drawers_holding, messages_held_by, opening_message

_TEXT = "CAST(? AS TEXT)"


class DrawerPlace(NamedTuple):
    """The properties of a drawer that do not follow from its messages."""

    wing: int
    room: str
    room_is_chosen: bool
    timestamp: int
    branch: str


class ImportedSource(NamedTuple):
    """A source file of another palace, and how far that palace had read it."""

    path: str
    offset: int = 0
    checksum: int = 0
    edges: int = 0
    state: str = "{}"
    watermark: int = 0
    has_known_gaps: bool = False


class StoredSession(NamedTuple):
    """What an import needs to know of a session that is already here."""

    row: int = 0
    client: str = ""
    title_rank: int = 0


class StoredDrawer(NamedTuple):
    """A drawer in this palace: its row, the id that users see, its first message and its wing."""

    row: int
    name: str
    first_uuid: str  # of the message that it starts with
    wing: int


class DrawerText(NamedTuple):
    """A drawer's row, the id that users see, and its text."""

    row: int
    name: str
    text: str


def find_session(ledger: Ledger, name: str) -> StoredSession:
    """Read a session's row, agent and title rank by its id, or blanks if it is not stored."""
    query = f"SELECT id, client, title_rank FROM sessions WHERE name = {_TEXT} AND wing"
    return StoredSession(*ledger.execute(query, (raw(name),)).fetchone() or ())


def set_period(ledger: Ledger, session: int, started: int, ended: int) -> None:
    """Set a session's start and end. A fork's messages have their parent's times, not its own."""
    query = "UPDATE sessions SET started = ?, ended = ? WHERE id = ?"
    ledger.execute(query, (started, ended, session))


def period_of(ledger: Ledger, session: int) -> tuple[int, ...]:
    """Read a session's start and end, or an empty tuple if there is no such session."""
    query = "SELECT started, ended FROM sessions WHERE id = ?"
    return tuple(ledger.execute(query, (session,)).fetchone() or ())


def place_drawer(ledger: Ledger, name: str, place: DrawerPlace) -> None:
    """Set a drawer's time, branch and any hand-picked room, unless it was moved by hand here."""
    ledger.execute(
        """UPDATE drawers SET timestamp = :timestamp, branch = :branch,
               wing = iif(:room_is_chosen, :wing, wing), room = iif(:room_is_chosen, :room, room),
               room_is_chosen = :room_is_chosen
           WHERE name = :name AND NOT room_is_chosen""",
        {**place._asdict(), "name": name},
    )


def find_or_add_source(ledger: Ledger, source: ImportedSource) -> int:
    """Find or add the row for an imported version of a source file, and return its id.

    It counts as replaced until `resume_from`. A source with no `edges` has the checksum of its
    archive, which says nothing of a file here.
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
    """Append bytes to an imported source's archive, over any that they overlap. True if new."""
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
    """Find the offset and uuid of a source's last prompt, or 0 and an empty string."""
    query = """SELECT e.offset, m.uuid FROM entries e JOIN messages m ON m.id = e.message
               WHERE e.source = ? AND e.is_prompt ORDER BY e.offset DESC LIMIT 1"""
    return ledger.execute(query, (source,)).fetchone() or (0, "")


def resume_from(ledger: Ledger, row: int, source: ImportedSource, unknown: dict[str, int]) -> None:
    """Make a fully imported source the current one, so that a mine continues from its cursor."""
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
    """Add an incoming fact, or give the stored one its earlier end. True if anything changed.

    The earliest end wins, so the order of arrival does not matter.
    """
    starts, ends = period
    query = """SELECT id, ends FROM facts WHERE subject_key = ? AND predicate = ? AND object_key = ?
               AND starts IS ? AND recorded = ? ORDER BY ends IS ? DESC"""
    known = ledger.execute(query, (*triple.keys, starts, recorded, ends)).fetchone()
    if not known:
        fact_queries.insert(ledger, triple, starts, ends, *cited, recorded, wing)
        if author and author.is_foreign:
            origins.add(ledger, f"fact {recorded}", author)
        return True
    fact, known_end = known
    if ends is not None and (known_end is None or ends < known_end):
        fact_queries.set_end(ledger, fact, ends)
        return True
    return False


def messages_of(ledger: Ledger, key: str, is_session: bool) -> dict[int, str]:
    """Map row id to uuid for all messages of one session, or for all messages with one uuid."""
    in_session = """id IN (SELECT e.message FROM sessions s JOIN threads t ON t.session = s.id
                           JOIN entries e ON e.thread = t.id WHERE s.name = ?)"""
    query = f"""SELECT id, uuid FROM messages
                WHERE role != 'forgotten' AND {in_session if is_session else "uuid = ?"}"""
    return dict(ledger.execute(query, (key,)))


def is_in_unshared_wing(ledger: Ledger, message: int) -> bool:
    """True if a message was moved by hand to a wing that was never shared with the sync server."""
    query = f"""SELECT 1 FROM drawers d WHERE d.id IN {drawers_holding("?")}
               AND d.room_is_chosen AND d.wing NOT IN (SELECT wing FROM shares)"""
    return bool(ledger.number(query, message))


def find_drawers(ledger: Ledger, name: str, note: str) -> list[StoredDrawer]:
    """Find all drawers of a note by its uuid or, if no uuid is given, one drawer by its id."""
    of_note = drawers_holding("SELECT id FROM messages WHERE uuid = ?")
    chosen = f"d.id IN {of_note} AND d.session IS NULL" if note else "d.name = ?"
    query = f"""SELECT d.id, d.name, m.uuid, d.wing FROM drawers d
                CROSS JOIN messages m ON m.id = {opening_message("d.id")} WHERE {chosen}"""
    return [StoredDrawer(*row) for row in ledger.execute(query, (note or name,))]


def put_pulled_chunk(
    ledger: Ledger, path: str, version: str, state: str, chunk: archive.Chunk
) -> None:
    """Store archive bytes from the sync server, replacing older chunks of the same byte range."""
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


def awaiting_vectors(ledger: Ledger, space: int, after: int, limit: int) -> list[DrawerText]:
    """List the next drawers that came from a server and have no current vector."""
    query = f"""SELECT d.id, d.name FROM pending p CROSS JOIN drawers d ON d.id = p.drawer
               WHERE p.space = ? AND p.drawer > ? AND EXISTS (
                   SELECT 1 FROM {messages_held_by("d.id")} JOIN messages m ON m.id = message
                   JOIN origins o ON o.key = m.uuid)
               ORDER BY p.drawer LIMIT ?"""
    names = dict(ledger.execute(query, (space, after, limit)))
    return [DrawerText(row, names[row], text) for row, text in drawer_texts(ledger, names).items()]

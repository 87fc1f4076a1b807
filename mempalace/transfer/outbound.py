"""Reads the ledger out as records that mean the same in any palace. docs/export.md lists them."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice

from mempalace.core.json_lines import Record
from mempalace.store import lookup, tombstones
from mempalace.store.connection import IN_LIST, Ledger, id_list
from mempalace.store.message_records import messages_where, notes_where, rows
from mempalace.store.selection import Filters, Where
from mempalace.store.texts import drawer_texts, drawers_holding

# The lists in a reader's state that hold ids. Others hold checksums of text as it was written.
_DRAWERS_AT_ONCE = 500
_IDS_IN_STATE = ("chains", "note", "own_calls", "questions", "quoting_calls")
_TEXT_IN_STATE = ("title", "branch")
# SQL: a message, the first blank, has a drawer that passes a filter, the second.
_PASSES = (
    f"EXISTS (SELECT 1 FROM {drawers_holding('{}')} JOIN drawers d ON d.id = drawer WHERE {{}})"
)


def chosen_sessions(ledger: Ledger, filters: Filters, where: Where) -> dict[int, bool]:
    """Find the sessions to export, oldest first, each with whether all its messages pass.

    A session is exported if any of its messages passes the filters.
    """
    if not where:
        return {row: True for (row,) in ledger.execute("SELECT id FROM sessions WHERE wing")}
    session = lookup.session(ledger, filters.session) if filters.session else None
    wing = lookup.wing(ledger, filters.wing) if filters.wing else None
    query = f"""SELECT s.id, min(passes) FROM sessions s JOIN (
                    SELECT t.session, {_PASSES.format("e.message", where.sql)} AS passes
                    FROM threads t JOIN entries e ON e.thread = t.id
                    WHERE t.session = coalesce(?, t.session)) ON session = s.id
                WHERE s.wing = coalesce(?, s.wing)
                OR s.id IN (SELECT session FROM drawers WHERE wing = ?)
                GROUP BY s.id HAVING max(passes)"""
    return dict(ledger.execute(query, (*where.parameters, session, wing, wing)))


def session(ledger: Ledger, row: int) -> Record:
    """Read the record of one session."""
    query = """SELECT s.name AS session_id, w.name AS wing, title, title_rank, started, ended,
                      folder, client, is_headless
               FROM sessions s JOIN wings w ON w.id = s.wing WHERE s.id = ?"""
    return next(rows(ledger, "session", query, row))


def messages(ledger: Ledger, session: int, where: Where) -> Iterator[Record]:
    """Read the records of a session's messages that pass the filter."""
    passes = f"s.id = ? AND {_PASSES.format('m.id', where.sql)}"
    return messages_where(ledger, passes, session, *where.parameters)


def notes(ledger: Ledger, where: Where) -> Iterator[Record]:
    """Read the records of the notes that pass the filter."""
    return notes_where(ledger, _PASSES.format("m.id", where.sql), *where.parameters)


def drawers(
    ledger: Ledger, session: int | None, where: Where, owned: bool = True
) -> Iterator[Record]:
    """Read the export records of one session's drawers or, given no session, of notes' drawers.

    The first of an exchange lists its files. Unless `owned`, a fork also gets its parent's drawers.
    """
    belongs, sessions = "d.thread IN (SELECT id FROM threads WHERE session IS ?)", [session]
    if not owned:
        belongs += " OR d.id IN (SELECT drawer FROM borrowed WHERE session = ?)"
        sessions.append(session)
    query = f"""SELECT d.name AS id, d.id AS text, w.name AS wing, d.room, s.name AS session_id,
                       d.timestamp, coalesce(f.path, n.source_file) AS source_file, d.kind,
                       d.importance, d.branch, d.room_is_chosen, d.superseded, d.line,
                       iif(d.id = (SELECT min(id) FROM drawers WHERE exchange = d.exchange),
                           d.exchange, 0) AS files
                FROM drawers d JOIN wings w ON w.id = d.wing
                LEFT JOIN sessions s ON s.id = d.session LEFT JOIN sources f ON f.id = d.source
                LEFT JOIN notes n ON n.message = d.anchor
                WHERE ({belongs}) AND {where.sql} ORDER BY d.id"""
    records = rows(ledger, "drawer", query, *sessions, *where.parameters)
    while batch := list(islice(records, _DRAWERS_AT_ONCE)):
        texts = drawer_texts(ledger, (record["text"] for record in batch))
        for record in batch:
            files = _files_of_exchange(ledger, record["files"])
            yield record | {"text": texts[record["text"]], "files": files}


def _files_of_exchange(ledger: Ledger, exchange: int) -> list[Record]:
    """List the files that an exchange's tool calls touched, and whether they edited each."""
    query = "SELECT path, max(edited) AS edited FROM call_files WHERE exchange = ? GROUP BY path"
    return list(rows(ledger, "", query, exchange))


def wings(ledger: Ledger, where: Where) -> Iterator[Record]:
    """Read the records of wings, with their folders and former names."""
    roots = (
        "SELECT path, is_repository, remote, birthmark, is_pinned FROM wing_roots WHERE wing = ?"
    )
    query = f"""SELECT id AS roots, name, is_unclaimed, is_chosen,
                       (SELECT json_group_array(name) FROM former_wings WHERE wing = wings.id)
                           AS former_names FROM wings
                WHERE ? OR id IN (SELECT wing FROM drawers d WHERE {where.sql})"""
    for record in rows(ledger, "wing", query, not where, *where.parameters):
        record["former_names"] = json.loads(record["former_names"])
        yield record | {"roots": list(rows(ledger, "", roots, record["roots"]))}


def facts(ledger: Ledger, where: Where) -> Iterator[Record]:
    """Read the export records of all facts, or only of those that cite a drawer being exported."""
    query = f"""SELECT subject, predicate, object, starts, ends, source_drawer, source_file,
                       recorded, (SELECT name FROM wings WHERE id = wing) AS wing
                FROM facts WHERE ? OR EXISTS (
                    SELECT 1 FROM drawers d WHERE d.name = source_drawer AND {where.sql})"""
    return rows(ledger, "fact", query, not where, *where.parameters)


def tunnels(ledger: Ledger, where: Where) -> Iterator[Record]:
    """Read the export records of links between rooms: all, or those touching an exported room."""
    query = f"""SELECT s.name AS source_wing, source_room, o.name AS target_wing, target_room,
                       label, source_drawer, target_drawer, created
                FROM tunnels t JOIN wings s ON s.id = t.source_wing
                JOIN wings o ON o.id = t.target_wing WHERE ? OR EXISTS (
                    SELECT 1 FROM drawers d WHERE (d.wing = s.id AND d.room = source_room
                    OR d.wing = o.id AND d.room = target_room) AND {where.sql}) ORDER BY t.id"""
    return rows(ledger, "tunnel", query, not where, *where.parameters)


def former_drawers(ledger: Ledger, where: Where) -> Iterator[Record]:
    """Read the export records that map drawer ids no longer in use to their messages."""
    query = f"""SELECT name AS id, uuid, part, position FROM former_drawers f WHERE EXISTS (
                    SELECT 1 FROM messages m WHERE m.uuid = f.uuid AND m.part = f.part
                    AND {_PASSES.format("m.id", where.sql)})
                AND name NOT IN (SELECT key FROM tombstones WHERE kind = '{tombstones.MASKED}')"""
    return rows(ledger, "former_drawer", query, *where.parameters)


def deletions(ledger: Ledger, filters: Filters, where: Where) -> Iterator[Record]:
    """Read the tombstones to export. A filtered export omits those known to be of other wings."""
    query = f"SELECT DISTINCT wing FROM drawers d WHERE {where.sql}"
    chosen = {str(wing) for (wing,) in ledger.execute(query, where.parameters)}
    if filters.wing:
        chosen.add(str(lookup.wing(ledger, filters.wing)))
    is_chosen: dict[str, bool] = {}
    for noted in tombstones.keys_of(ledger, tombstones.WING) if where else ():
        key, _, wing = noted.rpartition(" ")
        is_chosen[key] = is_chosen.get(key) or wing in chosen
    for kind in tombstones.EXPORTED:
        for key in tombstones.keys_of(ledger, kind):
            if is_chosen.get(key, True) and not tombstones.is_moment(ledger, kind, key):
                yield {"type": "tombstone", "kind": kind, "key": key}


def origins(ledger: Ledger, where: Where) -> Iterator[Record]:
    """Read the export records that say which person and machine saved each message or session."""
    query = f"""SELECT * FROM origins WHERE ? OR EXISTS (
                    SELECT 1 FROM messages m
                    WHERE uuid = key AND {_PASSES.format("m.id", where.sql)})
                OR key IN (SELECT name FROM sessions WHERE id IN (
                    SELECT session FROM drawers d WHERE {where.sql}))"""
    return rows(ledger, "origin", query, not where, *where.parameters, *where.parameters)


def loose_titles(ledger: Ledger) -> Iterator[Record]:
    """Read the records of titles that are not attached to a session yet."""
    return rows(ledger, "title", "SELECT leaf_uuid, title FROM loose_titles")


def sources(ledger: Ledger) -> Iterator[Record]:
    """Read the record of each source file, with how far it has been read."""
    query = """SELECT id, path, replaced, offset, checksum, edges, state, watermark, has_known_gaps,
                      (SELECT json_group_object(type, count) FROM unknown_records
                       WHERE source = sources.id) AS unknown FROM sources"""
    for record in rows(ledger, "source", query):
        yield record | {key: json.loads(record[key]) for key in ("state", "unknown")}


def state_without_text(state: Record) -> Record:
    """Copy a cursor's parser state without the entries that hold text or checksums of text."""
    return {
        key: value
        for key, value in state.items()
        if key in _IDS_IN_STATE or not (key in _TEXT_IN_STATE or isinstance(value, list | dict))
    }


def sessions_by_path(ledger: Ledger) -> dict[str, set[int]]:
    """Map each source file's path to the sessions that have a message from it."""
    found: dict[str, set[int]] = {}
    for path, session in ledger.execute(
        """SELECT DISTINCT f.path, t.session FROM entries e JOIN threads t ON t.id = e.thread
           JOIN sources f ON f.id = e.source"""
    ):
        found.setdefault(path, set()).add(session)
    return found


def session_names(ledger: Ledger, sessions: Iterable[int]) -> set[str]:
    """Look up the session ids that users see for these rows of the sessions table."""
    query = f"SELECT name FROM sessions WHERE id {IN_LIST}"
    return {name for (name,) in ledger.execute(query, (id_list(sessions),))}

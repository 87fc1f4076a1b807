"""Stores each source file's cursor, which says how far it has been read, and its watermark."""

import json

from mempalace.conversation.cursor import SourceCursor
from mempalace.conversation.messages import READER_VERSION
from mempalace.core import clock
from mempalace.core.files import is_absolute
from mempalace.core.json_lines import Record, label
from mempalace.store import archive, tombstones
from mempalace.store.connection import IN_LIST, Ledger, id_list, raw

_ALIKE_LOGS = 100
_HIDDEN = "/forgotten/"
_PLACES = ("folder", "home", "branch", "working_folder", "repository")
_COLUMNS = "id, offset, checksum, edges, inode, seen, state, kind"


def load_cursor(ledger: Ledger, path: str) -> SourceCursor:
    """Load a file's cursor, or a new one if the file has not been read."""
    query = f"SELECT {_COLUMNS} FROM sources WHERE path = CAST(? AS TEXT) AND NOT replaced"
    row = ledger.execute(query, (raw(path),)).fetchone()
    if not row:
        row = ledger.execute(query, (raw(_stored_path(ledger, path)),)).fetchone()
    return SourceCursor(*row) if row else SourceCursor()


def signatures_below(ledger: Ledger, folder: str) -> dict[str, str]:
    """Map each known file below a folder to its size, time and inode when it was last read."""
    query = """SELECT path, seen FROM sources
               WHERE path > CAST(? AS TEXT) AND path < CAST(? AS TEXT) AND NOT replaced"""
    return dict(ledger.execute(query, (raw(f"{folder}/"), raw(f"{folder}0"))))


def store_cursor(ledger: Ledger, path: str, cursor: SourceCursor) -> bool:
    """Store a cursor's new position.

    False, and nothing written, if another process moved it since it was loaded. A cursor that was
    started over takes a new row, and the old one keeps its archive.
    """
    stored = load_cursor(ledger, path)
    if stored.loaded_as != cursor.loaded_as:
        return False
    if not cursor.id:
        ledger.execute("UPDATE sources SET replaced = 1 WHERE id = ?", (stored.id,))
        query = "INSERT INTO sources (path) VALUES (CAST(? AS TEXT))"
        cursor.id = ledger.insert(query, raw(_stored_path(ledger, path)))
    state = _without_places(cursor.state) if _stored_path(ledger, path) != path else cursor.state
    position = (cursor.offset, cursor.checksum, cursor.edges, cursor.inode, cursor.seen)
    ledger.execute(
        """UPDATE sources SET offset = ?, checksum = ?, edges = ?, inode = ?, seen = ?, state = ?,
               saved = ?, kind = ? WHERE id = ?""",
        (*position, json.dumps(state), clock.now(), cursor.kind, cursor.id),
    )
    cursor.loaded_as = (cursor.id, cursor.offset)
    return True


def current_below(ledger: Ledger, folder: str) -> list[tuple[int, str]]:
    """List the row and path of the latest archived version of each file below a folder."""
    query = """SELECT max(id), path FROM sources WHERE offset AND path > CAST(? AS TEXT)
               AND path < CAST(? AS TEXT) GROUP BY path"""
    return ledger.execute(query, (raw(f"{folder}/"), raw(f"{folder}0"))).fetchall()


def current_paths(ledger: Ledger) -> list[str]:
    """List the paths of all files on disk that have a cursor."""
    query = "SELECT path FROM sources WHERE NOT replaced"
    return [path for (path,) in ledger.execute(query) if is_absolute(path)]


def archived_paths(ledger: Ledger) -> list[str]:
    """List the paths of all files on disk of which anything is archived."""
    query = "SELECT DISTINCT path FROM sources WHERE offset ORDER BY path"
    return [path for (path,) in ledger.execute(query) if is_absolute(path)]


def of_session(ledger: Ledger, session: int) -> list[tuple[int, str, str]]:
    """List each archived version of a session's files: its row, path and reader's state.

    The fullest transcript comes first.
    """
    return ledger.execute(
        """SELECT v.id, v.path, v.state FROM sources v JOIN (
               SELECT f.path, min(t.agent != '') AS is_side FROM threads t
               JOIN entries e ON e.thread = t.id JOIN sources f ON f.id = e.source
               WHERE t.session = ? GROUP BY f.path
           ) USING (path) WHERE EXISTS (SELECT 1 FROM archive WHERE source = v.id)
           ORDER BY is_side, v.has_known_gaps, v.offset DESC, v.id DESC""",
        (session,),
    ).fetchall()


def has_gaps(ledger: Ledger, source: int, state: Record) -> bool:
    """True if some of a source's records were paused, excluded or lost."""
    return bool(state.get("was_paused") or state.get("has_gaps")) or has_known_gaps(ledger, source)


def has_known_gaps(ledger: Ledger, source: int) -> bool:
    """True if `repair` found and reported that part of a source's archive is lost."""
    return bool(ledger.number("SELECT has_known_gaps FROM sources WHERE id = ?", source))


def last_save(ledger: Ledger) -> int:
    """Read the time at which any cursor last moved."""
    return ledger.number("SELECT max(saved) FROM sources")


def reopen(ledger: Ledger, transcript: str, side_folder: str) -> None:
    """Have the next mine reread a session's files, if a pause or `nuke` kept text of theirs out."""
    ledger.execute(
        """UPDATE sources SET replaced = 1
           WHERE (path = CAST(? AS TEXT) OR path > CAST(? AS TEXT) AND path < CAST(? AS TEXT))
           AND NOT replaced
           AND (json_extract(state, '$.was_paused') OR json_extract(state, '$.withheld'))""",
        (raw(transcript), raw(f"{side_folder}/"), raw(f"{side_folder}0")),
    )


def count_unknown(ledger: Ledger, source: int, counts: dict[str, int]) -> None:
    """Add to a source's counts of records that its reader did not understand."""
    ledger.executemany(
        """INSERT INTO unknown_records VALUES (?, ?, ?)
           ON CONFLICT (source, type) DO UPDATE SET count = count + excluded.count""",
        [(source, kind, count) for kind, count in counts.items()],
    )


def prompts_since_watermark(ledger: Ledger, path: str) -> int:
    """Count the prompts that a transcript has gained since its last checkpoint."""
    return ledger.number(
        """SELECT count(*) FROM sources s
           JOIN entries e ON e.source = s.id AND e.offset >= s.watermark AND e.is_prompt
           WHERE s.path = CAST(? AS TEXT) AND NOT s.replaced""",
        raw(path),
    )


def set_watermark(ledger: Ledger, path: str, offset: int) -> None:
    """Record the byte offset of a transcript's last checkpoint, even past text never read."""
    ledger.execute(
        """INSERT INTO sources (path, watermark) VALUES (CAST(? AS TEXT), ?)
           ON CONFLICT (path) WHERE NOT replaced DO UPDATE SET watermark = excluded.watermark""",
        (raw(_stored_path(ledger, path)), offset),
    )


def chat_logs_opening(ledger: Ledger, opening: str) -> list[Record]:
    """Read the saved parser state of the latest plain chat logs that begin the same way."""
    query = """SELECT json_extract(state, '$.translator') FROM sources WHERE kind = 'translated'
               AND json_extract(state, '$.translator.opening') = ? ORDER BY id DESC LIMIT ?"""
    return [json.loads(state) for (state,) in ledger.execute(query, (opening, _ALIKE_LOGS))]


def describe(ledger: Ledger, source: int) -> tuple[str, bool]:
    """Read a source's path, and whether it is one document, which may hold many sessions."""
    query = """SELECT path, coalesce(json_extract(state, '$.format') NOT LIKE '% lines', 0)
               FROM sources WHERE id = ?"""
    return ledger.execute(query, (source,)).fetchone() or ("", False)


def latest_version(ledger: Ledger, path: str) -> int:
    """Find the last source at this path of which anything is archived, or 0."""
    return ledger.number(
        "SELECT max(id) FROM sources WHERE path = CAST(? AS TEXT) AND offset", raw(path)
    )


def recount_unknown(ledger: Ledger, source: int, counts: dict[str, int]) -> None:
    """Replace a source's counts of records that its reader did not understand."""
    ledger.execute("DELETE FROM unknown_records WHERE source = ?", (source,))
    count_unknown(ledger, source, counts)


def any_due(ledger: Ledger) -> bool:
    """True if any session must be read again from the archive."""
    query = "SELECT 1 FROM sessions WHERE wing IS NOT NULL AND reader < ? LIMIT 1"
    return bool(ledger.number(query, READER_VERSION))


def named_for(ledger: Ledger, names: set[str]) -> list[tuple[int, str]]:
    """List the row and path of each source whose file or folder has one of these names."""
    return [
        (source, path)
        for source, path in ledger.execute("SELECT id, path FROM sources")
        if not names.isdisjoint(path.removesuffix(".jsonl").split("/"))
    ]


def hide(ledger: Ledger, source: int, path: str, hidden: str = "") -> None:
    """Replace the stored path of a forgotten session's file with a hash.

    The cursor stays, without the names of its folders, branch and remote.
    """
    if (hidden := hidden or _stored_path(ledger, path)) != path:
        (state,) = ledger.execute("SELECT state FROM sources WHERE id = ?", (source,)).fetchone()
        query = "UPDATE OR REPLACE sources SET path = CAST(? AS TEXT), state = ? WHERE id = ?"
        ledger.execute(query, (raw(hidden), json.dumps(_without_places(json.loads(state))), source))


def hide_if_unused(ledger: Ledger, path: str, side_folder: str) -> None:
    """Erase a forgotten session's file from the archive and hash its path, if no longer used.

    A file is used while any message is from it. This serves files that are not named for their
    session. Their side files go too.
    """
    query = """SELECT id, path, state FROM sources WHERE path = CAST(?1 AS TEXT)
               OR path > CAST(?2 AS TEXT) AND path < CAST(?3 AS TEXT) ORDER BY id"""
    bounds = raw(f"{side_folder}/"), raw(f"{side_folder}0")
    found = ledger.execute(query, (raw(path), *bounds)).fetchall()
    states = [json.loads(state) for _, each, state in found if each == path]
    if path.startswith(_HIDDEN) or not any(_is_forgotten(ledger, state) for state in states):
        return
    query = f"SELECT 1 FROM entries WHERE source {IN_LIST} LIMIT 1"
    if not ledger.number(query, id_list(source for source, _, _ in found)):
        for source, each, _ in found:
            archive.empty(ledger, source)
            is_named = _stored_path(ledger, each) != each
            hide(ledger, source, each, "" if is_named else _hidden_path(each))


def reveal(ledger: Ledger, path: str) -> None:
    """Restore a source's real path in place of its hash, for when the file gains new messages."""
    if tombstones.exist(ledger):
        query = "UPDATE OR IGNORE sources SET path = CAST(? AS TEXT) WHERE path = ?"
        ledger.execute(query, (raw(path), _hidden_path(path)))


def _is_forgotten(ledger: Ledger, state: Record) -> bool:
    """True if the session in a reader's state has been forgotten."""
    session = label(state.get("session"))
    return bool(state.get("is_forgotten")) or tombstones.has(ledger, tombstones.SESSION, session)


def _stored_path(ledger: Ledger, path: str) -> str:
    """Return the path under which a file's cursor is stored: its own, or a hash if forgotten."""
    if path.startswith(_HIDDEN) or not tombstones.exist(ledger):
        return path
    if session := tombstones.forgotten_session_in(ledger, path):
        return f"{_HIDDEN}{session}/{tombstones.text_key(path)}"
    is_hidden = ledger.number("SELECT 1 FROM sources WHERE path = ?", _hidden_path(path))
    return _hidden_path(path) if is_hidden else path


def _hidden_path(path: str) -> str:
    """Make the hashed path that is stored in place of a forgotten file's real path."""
    return _HIDDEN + tombstones.text_key(path)


def _without_places(state: Record) -> Record:
    """Copy a reader's state with every folder, branch and remote blanked, at any depth."""
    inner = {key: _without_places(value) for key, value in state.items() if isinstance(value, dict)}
    return state | inner | dict.fromkeys(state.keys() & _PLACES, "")


def kind_of(ledger: Ledger, source: int) -> str:
    """Read whether a source is a transcript, a translated file or a side file; "" if unknown."""
    row = ledger.execute("SELECT kind FROM sources WHERE id = ?", (source,)).fetchone()
    return str(row[0]) if row else ""

"""One session in opencode's database, with its subagents. Its path is DATABASE/SESSION.

The file has credentials too, so only the tables and columns named here are ever read.
"""

import json
import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from mempalace.agents.contract import History, LineBatch
from mempalace.agents.opencode.messages import Opencode
from mempalace.agents.reading.json_line import parse_line
from mempalace.agents.reading.tailing import BATCH
from mempalace.agents.reading.translator import FileContext
from mempalace.agents.session_files import initial_state, is_session_name
from mempalace.conversation.cursor import SourceCursor
from mempalace.core import clock, platform
from mempalace.core.errors import UnreadableError
from mempalace.core.json_lines import Record, as_line, label, member, objects, text, without

FORMAT = "opencode rows"

_MAGIC = b"SQLite format 3\0"
_PLACEHOLDERS = ("New session - ", "Child session - ")
_HEADLESS_RULE = '"permission":"plan_enter","pattern":"*","action":"deny"'  # which `run` sets
_FAMILY = """WITH RECURSIVE family (id, created) AS (
                 SELECT id, 0 FROM {0} WHERE id = :session UNION
                 SELECT s.id, s.time_created FROM {0} s JOIN family f ON s.parent_id = f.id)"""


class _ThreadEnd(NamedTuple):
    """The last message of a session or of one of its subagents."""

    thread: str
    message: str
    changed: int  # when the message or a part of it last changed
    size: int


class _Tables:
    """The queries for one version of opencode's tables."""

    def __init__(self, sessions: str, messages: str, order: str, kind: str, parts: str) -> None:
        # `order` is the indexed column by which a session's messages follow each other.
        self.sessions = sessions
        size = f"""coalesce(length(m.data), 0) + (
            SELECT coalesce(sum(length(data)), 0) FROM {parts} WHERE message_id = m.id)"""
        # The messages after a position, and the one at it if its size has changed.
        self.messages = f"""SELECT {order}, id, {size}, time_created, {kind}, CAST(data AS BLOB)
                            FROM {messages} m WHERE session_id = ?1 AND ({order}, id) >= (?2, ?3)
                            AND (id != ?3 OR {size} != ?4) ORDER BY {order}, id"""
        self.later_reply = f"""SELECT 1 FROM {messages} WHERE session_id = ?
                               AND ({order}, id) > (?, ?) AND {kind} = 'assistant'"""
        place = "id" if parts == "part" else "ordinal"
        self.parts = f"SELECT CAST(data AS BLOB) FROM {parts} WHERE message_id = ? ORDER BY {place}"
        # A `_ThreadEnd` for each thread.
        self.ends = f"""{_FAMILY.format(sessions)}
            SELECT f.id, m.id, max(m.time_updated, coalesce(
                (SELECT max(time_updated) FROM {parts} WHERE message_id = m.id), 0)), {size}
            FROM family f CROSS JOIN {messages} m ON m.id = (
                SELECT id FROM {messages} WHERE session_id = f.id
                ORDER BY {order} DESC, id DESC LIMIT 1)
            ORDER BY f.created, f.id"""


_ROLE = "iif(json_valid(data), json_extract(data, '$.role'), '')"
_VERSIONS = (
    _Tables("session_v2", "session_message", "seq", "type", "session_part"),
    _Tables("session", "message", "time_created", _ROLE, "part"),
)


class StoredSession(History):
    """The history of one session in opencode's database.

    Rows change in place until a reply is complete, so an open one is read again each time. opencode
    may also write a reply's parts after it has marked the reply complete, as in an import, a fork
    or a subtask. So a thread's last reply is read again if its size has changed.
    """

    is_rewritten = True

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._file, self._id = os.path.split(path)

    def change_signature(self) -> str:
        """Return a string that changes with the title, or the session's or a subagent's end."""
        with _open_snapshot(self._file) as database:
            tables, session = self._find_session(database)
            return _session_signature(session, self._thread_ends(database, tables))

    def starting_folder(self) -> str | None:
        """Read the session's working folder from opencode's database."""
        with _open_snapshot(self._file) as database:
            return label(self._find_session(database)[1]["directory"])

    def last_time(self) -> int | None:
        """Return when the last message of the session or a subagent last changed, or None."""
        with _open_snapshot(self._file) as database:
            ends = self._thread_ends(database, self._find_session(database)[0])
        return max(filter(None, (_valid_time(end.changed) for end in ends)), default=None)

    def read(self, stored: SourceCursor) -> Iterator[LineBatch]:
        """Yield the session's messages after the stored cursor, translated, in batches."""
        self.modified, cursor = clock.now(), stored
        cursor.seen = ""
        lines: list[bytes] = []
        size = 0
        cursor.state = cursor.state or initial_state(self.path, self.modified) | {"format": FORMAT}
        with _open_snapshot(self._file) as database:
            tables, session = self._find_session(database)
            ends = self._thread_ends(database, tables)
            for records in self._new_records(database, tables, session, ends, cursor.state):
                found = list(map(as_line, records))
                lines += found
                size += sum(map(len, found))
                if size > BATCH:
                    yield LineBatch(cursor, cursor.offset, lines, 0)
                    lines, size = [], 0
        cursor.seen = _session_signature(session, ends)
        yield LineBatch(cursor, cursor.offset, lines, 0)

    def _new_records(
        self,
        database: sqlite3.Connection,
        tables: _Tables,
        session: Record,
        ends: list[_ThreadEnd],
        state: Record,
    ) -> Iterator[list[Record]]:
        """Yield the translated records of each unread message, and then of a changed title.

        The read position in `state` is advanced just before a message's records are yielded.
        """
        own = state.setdefault("translator", {})
        translator = Opencode(own, FileContext(self.path))
        own.update(session=label(self._id), folder=label(session["directory"]), agent="")
        if _HEADLESS_RULE in text(session["permission"]):
            own["is_headless"] = True
        positions = state.setdefault(f"read_in_{tables.sessions}", {})
        for thread, last, _, last_size in ends:
            own["agent"] = "" if thread == self._id else label(thread)
            position = positions.get(thread, [-1, ""])
            if position[1:] == [last, last_size]:
                continue
            for reached, message in _messages_after(database, tables, thread, *position):
                if message["kind"] in ("assistant", "idle") and not message["is_open"]:
                    positions[thread] = reached
                yield list(translator.translate([message, *message.pop("unread")]))
        self.skipped += translator.skipped
        title = text(session["title"])
        checksum = zlib.crc32(title.encode("utf-8", "replace"))
        if state.get("title") != checksum:
            state["title"] = checksum
            yield [] if title.startswith(_PLACEHOLDERS) else list(translator.title_records(title))

    def _find_session(self, database: sqlite3.Connection) -> tuple[_Tables, Record]:
        """Return the queries for the tables that hold the session, and the session's row.

        If both opencode 1's and opencode 2's tables have it, the one updated last wins.
        """
        names = ("time_updated", "directory", "title", "permission")
        found = [
            (tables, dict(zip(names, row, strict=True)))
            for tables in _versions_in(database)
            for row in database.execute(
                f"SELECT {', '.join(names)} FROM {tables.sessions} WHERE id = ?", (self._id,)
            )
        ]
        if not found:
            raise FileNotFoundError(2, "opencode has no such session", self.path)
        return max(found, key=lambda each: _valid_time(each[1]["time_updated"]) or 0)

    def _thread_ends(self, database: sqlite3.Connection, tables: _Tables) -> list[_ThreadEnd]:
        """List the id, time and size of the last message of the session and of each subagent."""
        return [_ThreadEnd(*row) for row in database.execute(tables.ends, {"session": self._id})]


def is_database(path: str) -> bool:
    """True if a path is a SQLite file."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def sessions_in(file: str) -> list[str]:
    """List the paths of a database's sessions that no other session started, oldest first."""
    with _open_snapshot(file) as database:
        rows = [
            row
            for tables in _versions_in(database)
            for row in database.execute(
                f"""SELECT time_created, id FROM {tables.sessions} s WHERE NOT EXISTS (
                        SELECT 1 FROM {tables.sessions} WHERE id = s.parent_id) ORDER BY 1"""
            )
        ]
    names = dict.fromkeys(name for _, name in rows if is_session_name(text(name)))
    return [platform.join(file, name) for name in names]


def root_of(file: str, session: str) -> str | None:
    """Find the path of a session, or of the top session that it is a subagent of."""
    with _open_snapshot(file) as database:
        for tables in _versions_in(database):
            query = f"""WITH RECURSIVE line (id, parent) AS (
                SELECT id, parent_id FROM {tables.sessions} WHERE id = ? UNION
                SELECT s.id, s.parent_id FROM {tables.sessions} s JOIN line ON s.id = parent)
                SELECT id FROM line"""
            if line := database.execute(query, (label(session),)).fetchall():
                return platform.join(file, str(line[-1][0]))
    return None


@contextmanager
def _open_snapshot(file: str) -> Iterator[sqlite3.Connection]:
    """Open the database for reading only, and as of one moment."""
    address = "".join(f"%{byte:02x}" for byte in os.fsencode(file))
    try:
        with closing(sqlite3.connect(f"file:{address}?mode=ro", timeout=1, uri=True)) as database:
            database.text_factory = lambda data: data.decode("utf-8", "replace")
            database.execute("BEGIN")
            yield database
    except sqlite3.Error as error:
        os.stat(file)  # a missing file raises its own error
        raise UnreadableError(
            f"opencode's database {file} cannot be read ({error}); if opencode itself works, "
            "update mempalace."
        ) from None


def _versions_in(database: sqlite3.Connection) -> list[_Tables]:
    """List the versions of opencode's tables that a database has."""
    query = "SELECT 1 FROM pragma_table_info(?) WHERE name IN ('slug', 'directory', 'parent_id')"
    return [v for v in _VERSIONS if len(database.execute(query, (v.sessions,)).fetchall()) == 3]


def _messages_after(
    database: sqlite3.Connection,
    tables: _Tables,
    thread: str,
    last_order: int,
    last_name: str,
    last_size: int | None = None,
) -> Iterator[tuple[list[object], Record]]:
    """Yield a thread's messages after the last one that was read, each with its position.

    That last one comes again if its size has changed. A position from format 2 has no size. A reply
    that was never completed is closed by the next one.
    """
    rows = database.execute(tables.messages, (thread, last_order, last_name, last_size))
    for order, name, size, time, kind, stored in rows:
        values = [parse_line(stored or b"")]
        data = values[0] if isinstance(values[0], dict) else {}
        if not data.get("content"):
            values += (
                parse_line(part or b"") for (part,) in database.execute(tables.parts, [name])
            )
        is_open = (
            kind == "assistant"
            and not member(data, "time").get("completed")
            and not database.execute(tables.later_reply, (thread, order, name)).fetchone()
        )
        yield (
            [order, name, size],
            {
                "kind": kind,
                "time": _valid_time(member(data, "time").get("created")) or _valid_time(time),
                "data": without(data, "content"),
                "parts": data.get("content") or objects(values[1:]),
                "is_open": is_open,
                "unread": [value for value in values if not isinstance(value, dict)],
            },
        )


def _valid_time(value: object) -> int | None:
    """Return a value if it is a plausible time in milliseconds."""
    return value if type(value) is int and 0 < value <= clock.LATEST else None


def _session_signature(session: Record, ends: list[_ThreadEnd]) -> str:
    """Compute a string that changes with a session's title or any thread's last message."""
    return str(zlib.crc32(json.dumps([session["title"], ends], default=str).encode()))

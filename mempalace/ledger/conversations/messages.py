"""Stores messages into their sessions, each once."""

from __future__ import annotations

from collections.abc import Callable

from mempalace.core.model import Client, Kind, Message, Origin, Role, Title
from mempalace.ledger.conversations.drawer_packer import TYPED_ROLES, DrawerPacker, OpenThread
from mempalace.ledger.conversations.titles import set_title
from mempalace.ledger.file.connection import Ledger
from mempalace.masking.masker import is_same_revision, may_be_same_text


class MessageFiler:
    """Lives for one transaction. `wing_for` gives the wing of a session's starting folder."""

    def __init__(self, ledger: Ledger, source: int, wing_for: Callable[[str], int]) -> None:
        self.added = 0
        self.packer = DrawerPacker(ledger, source)
        self._ledger = ledger
        self._source = source
        self._wing_for = wing_for
        self._threads: dict[tuple[str, str], OpenThread] = {}
        self._times: dict[int | None, list[int]] = {}
        self._titled: set[int | None] = set()

    def file_all(self, messages: list[Message]) -> None:
        for message in messages:
            self._file(message)
        self._ledger.executemany(
            "UPDATE threads SET exchange = ? WHERE id = ?",
            [(thread.exchange, thread.id) for thread in self._threads.values()],
        )
        self._ledger.executemany(
            "UPDATE sessions SET started = min(started, ?), ended = max(ended, ?) WHERE id = ?",
            [(min(times), max(times), session) for session, times in self._times.items()],
        )
        self.packer.flush()

    def _file(self, message: Message) -> None:
        ledger, origin = self._ledger, message.origin
        thread = self._thread(origin)
        known = find_message(ledger, message, self.packer.flush)
        message_id = known or ledger.insert(
            "INSERT INTO messages (uuid, part, role, timestamp, call_id) VALUES (?, ?, ?, ?, ?)",
            message.uuid,
            message.part,
            message.role,
            origin.timestamp,
            message.call_id,
        )
        is_prompt = message.opens and message.role == Role.USER
        if not ledger.execute(
            """INSERT OR IGNORE INTO entries (thread, message, source, offset, is_prompt)
               VALUES (?, ?, ?, ?, ?)""",
            (thread.id, message_id, self._source, origin.offset, is_prompt),
        ).rowcount:
            self._follow_file_order(thread, message_id, origin.offset)
            return
        self._times.setdefault(thread.session, []).append(origin.timestamp)
        if message.opens or not thread.exchange:
            thread.exchange = message_id
        if message.opens and message.role in TYPED_ROLES and message.kind == Kind.SPEECH:
            self._offer_title(thread, message)
        if known:
            ledger.execute(
                "INSERT OR IGNORE INTO borrowed SELECT ?, drawer FROM spans WHERE message = ?",
                (thread.session, known),
            )
            return
        self.added += 1
        self.packer.pack(thread, message, message_id, self._anchor(thread, message, message_id))
        for path in message.files:
            ledger.execute(
                """INSERT INTO touches VALUES (?, ?, ?) ON CONFLICT (exchange, path)
                   DO UPDATE SET edited = edited OR excluded.edited""",
                (thread.exchange, path, message.edits),
            )

    def _follow_file_order(self, thread: OpenThread, message: int, offset: int) -> None:
        """A replay changes nothing, unless this reading has just found earlier messages."""
        last = "SELECT source FROM entries WHERE thread = ? ORDER BY id DESC LIMIT 1"
        if self._ledger.number(last, thread.id) == self._source:
            self._ledger.execute(
                """UPDATE entries SET id = (SELECT max(id) + 1 FROM entries), source = ?, offset = ?
                   WHERE message = ? AND thread = ? AND source != ?""",
                (self._source, offset, message, thread.id, self._source),
            )

    def _anchor(self, thread: OpenThread, message: Message, message_id: int) -> int:
        if message.kind in (Kind.SPEECH, Kind.SUBAGENT):
            return thread.exchange
        if message.role != Role.TOOL_RESULT:
            return message_id
        if not message.call_id:
            return thread.exchange  # the output of a shell command that the user typed
        query = "SELECT max(id) FROM messages WHERE call_id = ? AND role = 'tool_call'"
        return self._ledger.number(query, message.call_id) or message_id

    def _offer_title(self, thread: OpenThread, message: Message) -> None:
        if thread.session not in self._titled:
            self._titled.add(thread.session)
            if not self._ledger.number(
                "SELECT title_rank FROM sessions WHERE id = ?", thread.session
            ):
                title = Title(message.text, Title.FIRST_PROMPT, message.origin.session_id)
                set_title(self._ledger, title)

    def _thread(self, origin: Origin) -> OpenThread:
        key = (origin.session_id, origin.agent)
        if key not in self._threads:
            session, wing = self._session(origin)
            self._ledger.execute(
                "INSERT OR IGNORE INTO threads (session, agent) VALUES (?, ?)",
                (session, origin.agent),
            )
            thread, exchange = self._ledger.execute(
                "SELECT id, exchange FROM threads WHERE session = ? AND agent = ?",
                (session, origin.agent),
            ).fetchone()
            self._threads[key] = OpenThread(thread, session, wing, exchange or 0)
        return self._threads[key]

    def _session(self, origin: Origin) -> tuple[int, int]:
        ledger = self._ledger
        ledger.execute("INSERT OR IGNORE INTO sessions (name) VALUES (?)", (origin.session_id,))
        query = "SELECT id, wing, client FROM sessions WHERE name = ?"
        session, wing, client = ledger.execute(query, (origin.session_id,)).fetchone()
        if wing is None or client == Client.LEGACY != origin.client:
            wing = self._wing_for(origin.folder)
            ledger.execute(
                """UPDATE sessions SET wing = ?, folder = ?, client = ?, started = ?, ended = ?
                   WHERE id = ?""",
                (wing, origin.folder, origin.client, origin.timestamp, origin.timestamp, session),
            )
        return session, wing


def find_message(ledger: Ledger, message: Message, flush: Callable[[], None] | None = None) -> int:
    """The stored message with this uuid and text, even if other masking rules applied then.

    `flush` writes out drawers that are still in memory.
    """
    query = "SELECT id FROM messages WHERE uuid = ? AND part = ? AND role != 'forgotten'"
    for (candidate,) in ledger.execute(query, (message.uuid, message.part)).fetchall():
        if flush:
            flush()
        stored = message_text(ledger, candidate)
        # A copy may have only the preview of an output whose file is gone.
        is_preview = message.role == Role.TOOL_RESULT and stored.startswith(message.text)
        is_same = is_same_revision if message.revises else may_be_same_text
        if is_preview or is_same(stored, message.text):
            return int(candidate)
    return 0


def is_filed(ledger: Ledger, message: Message) -> bool:
    """Whether its session has this message already."""
    known = find_message(ledger, message)
    query = """SELECT 1 FROM entries e JOIN threads t ON t.id = e.thread
               JOIN sessions s ON s.id = t.session WHERE e.message = ? AND s.name = ?"""
    return bool(known and ledger.number(query, known, message.origin.session_id))


def message_text(ledger: Ledger, message: int) -> str:
    pieces = ledger.execute(
        """SELECT t.text, s.start, s.stop FROM spans s JOIN drawer_texts t ON t.id = s.drawer
           WHERE s.message = ? ORDER BY s.drawer""",
        (message,),
    )
    return "".join(text[start:stop] for text, start, stop in pieces)

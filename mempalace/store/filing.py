"""Stores messages into their sessions, each once."""

import json
from collections.abc import Callable
from functools import partial

from mempalace.conversation.messages import READER_VERSION, Client, Kind, Message, Origin, Role
from mempalace.core.skipping import SkippedOnError
from mempalace.masking.masker import is_same_revision, may_be_same_text
from mempalace.store import features
from mempalace.store.calls import CallWriter
from mempalace.store.compression import ZSTD
from mempalace.store.connection import IN_LIST, Ledger
from mempalace.store.drawer_packer import DrawerPacker, OpenThread
from mempalace.store.texts import drawers_holding, message_text, messages_at, set_quotations


class MessageFiler:
    """Stores messages in their sessions and drawers, within one transaction.

    `wing_for` chooses a new session's wing. If a session's project has moved, it is called with the
    old wing.
    """

    def __init__(
        self, ledger: Ledger, source: int, wing_for: Callable[[Origin, int], int], codec: str = ZSTD
    ) -> None:
        self.added = self.known = 0
        self.follows_file_order = True
        self.derives_later = False
        self._entered: set[int] = set()  # the messages that are new to a thread
        self.packer = DrawerPacker(ledger, source, codec)
        self._ledger = ledger
        self._source = source
        self._wing_for = wing_for
        self._threads: dict[tuple[str, str], OpenThread] = {}
        self._times: dict[int | None, list[int]] = {}
        self._texts: dict[int, str] = {}  # of the new messages, whose drawers are still in memory
        # Not a method, or the cycle would keep each batch until the next garbage collection.
        self._text_of = partial(_text_of, ledger, self._texts)
        self._calls = CallWriter(ledger, self._text_of)
        self._borrowed: list[tuple[int | None, int]] = []  # sessions, and messages that they share
        self._stored_uuids: set[str] = set()
        self._new_calls: dict[tuple[int, str | None], int] = {}  # by their threads and ids
        self._moved: set[str] = set()
        self._headless: set[int | None] = set()

    def file_all(self, messages: list[Message]) -> None:
        """Store and index these messages, and fill the features' tables now or queue that."""
        self._stored_uuids = _stored_uuids(self._ledger, messages)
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
        query = f"INSERT OR IGNORE INTO borrowed SELECT ?, * FROM {drawers_holding('?')}"
        self._ledger.executemany(query, self._borrowed)
        for (_, agent), thread in self._threads.items():
            if thread.session and (agent or self._calls.has_delegated):
                self._calls.link_subagents(thread.session)
        changed = self._entered | self._calls.changed
        if self.derives_later:
            features.derive_later(self._ledger, changed)
        else:
            features.derive(self._ledger, changed)

    def _file(self, message: Message) -> None:
        """Store one message unless the palace has it, and add it to its conversation."""
        ledger, origin = self._ledger, message.origin
        thread = self._thread(origin)
        if origin.has_moved and origin.folder not in self._moved:
            self._move(thread, origin)
        if origin.is_headless and not origin.agent and thread.session not in self._headless:
            self._headless.add(thread.session)
            query = "UPDATE sessions SET is_headless = 1 WHERE id = ? AND NOT is_headless"
            ledger.execute(query, (thread.session,))
        call = self._call_of(thread, message)
        if not message.text:
            self._record_call(thread, message, 0, call)
            return
        may_be_known = message.uuid in self._stored_uuids
        known = find_message(ledger, message, self._text_of) if may_be_known else 0
        self._stored_uuids.add(message.uuid)
        if known:
            self.known += 1
        message_id = known or ledger.insert(
            "INSERT INTO messages (uuid, part, role, timestamp, call_id) VALUES (?, ?, ?, ?, ?)",
            message.uuid,
            message.part,
            str(message.role),
            origin.timestamp,
            message.call_id,
        )
        if self._enter(thread, message, message_id):
            self._place(thread, message, message_id, call, is_new=not known)
        self._record_call(thread, message, message_id, call)

    def _enter(self, thread: OpenThread, message: Message, message_id: int) -> bool:
        """Append a message to its conversation's list. False if it was there already."""
        offset = message.origin.offset
        is_prompt = message.opens and message.role == Role.USER
        is_new = self._ledger.execute(
            """INSERT OR IGNORE INTO entries (thread, message, source, offset, is_prompt)
               VALUES (?, ?, ?, ?, ?)""",
            (thread.id, message_id, self._source, offset, int(is_prompt)),
        ).rowcount
        if not is_new and self.follows_file_order:
            self._follow_file_order(thread, message_id, offset)
        if message.parent:
            self._note_parent(thread, message.parent, message_id)
        return bool(is_new)

    def _place(
        self, thread: OpenThread, message: Message, message_id: int, call: int, is_new: bool
    ) -> None:
        """Put a message into an exchange and drawers, or link the drawers that a fork shares."""
        self._entered.add(message_id)
        self._times.setdefault(thread.session, []).append(message.origin.timestamp)
        if message.opens or not thread.exchange:
            thread.exchange = message_id
        if is_new:
            self.added += 1
            self._texts[message_id] = message.text
            if message.role == Role.TOOL_CALL:
                self._new_calls[thread.id, message.call_id] = message_id
            if message.quotations:
                set_quotations(self._ledger, message_id, message.quotations)
            self.packer.pack(
                thread, message, message_id, call or _anchor(thread, message, message_id)
            )
        else:
            self._borrowed.append((thread.session, message_id))

    def _record_call(self, thread: OpenThread, message: Message, row: int, call: int) -> None:
        """Store what a message reports about a tool call: the call, its result or its side file."""
        if not (message.call or message.result or message.spill):
            return
        with SkippedOnError(f"the tool call in message {message.uuid}"):
            self._calls.add(message, row, thread.exchange, thread.session)
            if call and message.result:
                self._calls.settle(call, message.result, row)
            elif message.call_id and message.result:
                self._calls.hold_result(message.call_id, message.result, row)
        if message.spill:
            name, size = message.spill
            self._ledger.execute(
                "REPLACE INTO spills VALUES (?, ?, ?)", (name, thread.session, size)
            )

    def _call_of(self, thread: OpenThread, message: Message) -> int:
        """Find the row of the call that a tool result answers, or 0."""
        if message.role != Role.TOOL_RESULT or not message.call_id:
            return 0
        if (thread.id, message.call_id) in self._new_calls:
            return self._new_calls[thread.id, message.call_id]
        query = """SELECT max(m.id) FROM messages m CROSS JOIN entries e ON e.message = m.id
                   WHERE m.call_id = ? AND m.role = 'tool_call' AND e.thread = ?"""
        return self._ledger.number(query, message.call_id, thread.id)

    def _note_parent(self, thread: OpenThread, parent: str, prompt: int) -> None:
        """Store which record a prompt follows, and mark any messages that the user rewound.

        If an earlier prompt follows the same record, all from that prompt up to this one was
        rewound.
        """
        given = {"thread": thread.id, "parent": parent, "prompt": prompt}
        query = "INSERT OR IGNORE INTO prompt_parents VALUES (:thread, :parent, :prompt)"
        siblings = "SELECT count(*) FROM prompt_parents WHERE thread = ? AND parent = ?"
        is_new = self._ledger.execute(query, given).rowcount
        if is_new and self._ledger.number(siblings, thread.id, parent) > 1:
            self._ledger.execute(
                """UPDATE entries SET is_rewound = 1 WHERE thread = :thread
                   AND id >= (SELECT min(e.id) FROM prompt_parents p
                              CROSS JOIN entries e USING (thread, message)
                              WHERE p.thread = :thread AND p.parent = :parent)
                   AND id < (SELECT id FROM entries
                             WHERE thread = :thread AND message = :prompt)""",
                given,
            )

    def _move(self, thread: OpenThread, origin: Origin) -> None:
        """Record that a session's project has moved to another folder."""
        self._moved.add(origin.folder)
        query = "UPDATE sessions SET folder = :folder WHERE id = :id AND folder != :folder"
        if self._ledger.execute(query, {"folder": origin.folder, "id": thread.session}).rowcount:
            self._wing_for(origin, thread.wing)

    def _follow_file_order(self, thread: OpenThread, message: int, offset: int) -> None:
        """Move a known message to the end of its conversation, to match this file's order.

        That happens only if this file has just added earlier messages, which another file lacked.
        """
        last = "SELECT source FROM entries WHERE thread = ? ORDER BY id DESC LIMIT 1"
        if self._ledger.number(last, thread.id) == self._source:
            self._ledger.execute(
                """UPDATE entries SET id = (SELECT max(id) + 1 FROM entries), source = ?, offset = ?
                   WHERE message = ? AND thread = ? AND source != ?""",
                (self._source, offset, message, thread.id, self._source),
            )

    def _thread(self, origin: Origin) -> OpenThread:
        """Find or create a record's thread: its session's main conversation, or a subagent's."""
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
        """Find or create a record's session, and return its row and its wing."""
        ledger = self._ledger
        ledger.execute("INSERT OR IGNORE INTO sessions (name) VALUES (?)", (origin.session_id,))
        query = "SELECT id, wing, client FROM sessions WHERE name = ?"
        session, wing, client = ledger.execute(query, (origin.session_id,)).fetchone()
        replaces_import = client == Client.LEGACY and origin.client != Client.LEGACY
        if wing is None or replaces_import:
            wing = self._wing_for(origin, 0)
            ledger.execute(
                """UPDATE sessions SET wing = ?, folder = ?, client = ?, started = ?, ended = ?,
                       reader = ? WHERE id = ?""",
                (
                    wing,
                    origin.folder,
                    origin.client,
                    origin.timestamp,
                    origin.timestamp,
                    READER_VERSION,
                    session,
                ),
            )
        return session, wing


def _text_of(ledger: Ledger, unflushed: dict[int, str], message: int) -> str:
    """Read a message's text, even if its drawers are not flushed yet."""
    return unflushed.get(message) or message_text(ledger, message)


def _stored_uuids(ledger: Ledger, messages: list[Message]) -> set[str]:
    """Find which of these messages' uuids the palace has. In a first mine, that is almost none."""
    query = f"SELECT uuid FROM messages WHERE uuid {IN_LIST}"
    wanted = json.dumps([message.uuid for message in messages], ensure_ascii=False)
    return {uuid for (uuid,) in ledger.execute(query, (wanted,))}


def _anchor(thread: OpenThread, message: Message, message_id: int) -> int:
    """Choose the message under which a message's drawers are grouped.

    That is the exchange's prompt for talk and shell output, or else the message itself. The caller
    groups a tool result under its call.
    """
    is_shell_output = message.role == Role.TOOL_RESULT and not message.call_id
    is_talk = message.kind in (Kind.SPEECH, Kind.SUBAGENT)
    return thread.exchange if is_talk or is_shell_output else message_id


def find_message(
    ledger: Ledger, message: Message, text_of: Callable[[int], str] | None = None
) -> int:
    """Find the stored message with this uuid and text, or 0, even if it was masked differently.

    `text_of` reads messages whose drawers are still in memory.
    """
    for candidate in messages_at(ledger, message.uuid, message.part):
        stored = text_of(candidate) if text_of else message_text(ledger, candidate)
        # A copy may have only the preview of an output whose file is gone.
        is_preview = message.role == Role.TOOL_RESULT and stored.startswith(message.text)
        is_same = is_same_revision if message.revises else may_be_same_text
        if is_preview or is_same(stored, message.text):
            return int(candidate)
    return 0


def has_uuid(ledger: Ledger, uuid: str) -> bool:
    """True if the palace has, or once had, a message with this uuid."""
    return bool(ledger.number("SELECT 1 FROM messages WHERE uuid = ?", uuid))


def is_filed(ledger: Ledger, message: Message) -> bool:
    """True if the message's session has it already, or if it has no text to store."""
    if not message.text:
        return True
    known = find_message(ledger, message)
    query = """SELECT 1 FROM entries e JOIN threads t ON t.id = e.thread
               JOIN sessions s ON s.id = t.session WHERE e.message = ? AND s.name = ?"""
    return bool(known and ledger.number(query, known, message.origin.session_id))

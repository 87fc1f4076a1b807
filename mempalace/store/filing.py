"""Stores messages into their sessions, each once."""

from __future__ import annotations

from collections.abc import Callable

from mempalace.conversation.messages import READER_VERSION, Client, Kind, Message, Origin, Role
from mempalace.core.skipping import SkippedOnError
from mempalace.masking.masker import is_same_revision, may_be_same_text
from mempalace.store import features
from mempalace.store.calls import CallWriter
from mempalace.store.connection import Ledger
from mempalace.store.drawer_packer import DrawerPacker, OpenThread
from mempalace.store.texts import drawers_holding, message_text, messages_at, set_quotations


class MessageFiler:
    """Lives for one transaction.

    `wing_for` gives a new session's wing. For one whose project has moved, it is given the old.
    """

    def __init__(self, ledger: Ledger, source: int, wing_for: Callable[[Origin, int], int]) -> None:
        self.added = self.known = 0
        self.follows_file_order = True
        self.derives_later = False
        self._entered: set[int] = set()  # the messages that are new to a thread
        self.packer = DrawerPacker(ledger, source)
        self._ledger = ledger
        self._source = source
        self._wing_for = wing_for
        self._threads: dict[tuple[str, str], OpenThread] = {}
        self._times: dict[int | None, list[int]] = {}
        self._work = CallWriter(ledger, self._text_of)
        self._texts: dict[int, str] = {}  # of the new messages, whose drawers are still in memory
        self._moved: set[str] = set()
        self._headless: set[int | None] = set()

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
        for (_, agent), thread in self._threads.items():
            if thread.session and (agent or self._work.has_delegated):
                self._work.link_subagents(thread.session)
        changed = self._entered | self._work.changed
        if self.derives_later:
            features.derive_later(self._ledger, changed)
        else:
            features.derive(self._ledger, changed)

    def _file(self, message: Message) -> None:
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
            return self._record_work(thread, message, 0, call)
        known = find_message(ledger, message, self._text_of)
        self.known += bool(known)
        message_id = known or ledger.insert(
            "INSERT INTO messages (uuid, part, role, timestamp, call_id) VALUES (?, ?, ?, ?, ?)",
            message.uuid,
            message.part,
            message.role,
            origin.timestamp,
            message.call_id,
        )
        if self._enter(thread, message, message_id):
            self._place(thread, message, message_id, call, is_new=not known)
        return self._record_work(thread, message, message_id, call)

    def _enter(self, thread: OpenThread, message: Message, message_id: int) -> bool:
        """Give it its place in the thread. False if it had one."""
        offset, is_prompt = message.origin.offset, message.opens and message.role == Role.USER
        is_new = self._ledger.execute(
            """INSERT OR IGNORE INTO entries (thread, message, source, offset, is_prompt)
               VALUES (?, ?, ?, ?, ?)""",
            (thread.id, message_id, self._source, offset, is_prompt),
        ).rowcount
        if not is_new and self.follows_file_order:
            self._follow_file_order(thread, message_id, offset)
        if message.parent:
            self._note_parent(thread, message.parent, message_id)
        return bool(is_new)

    def _place(
        self, thread: OpenThread, message: Message, message_id: int, call: int, is_new: bool
    ) -> None:
        """Put a message that is new to its thread into its exchange and its drawers."""
        self._entered.add(message_id)
        self._times.setdefault(thread.session, []).append(message.origin.timestamp)
        if message.opens or not thread.exchange:
            thread.exchange = message_id
        if is_new:
            self.added += 1
            self._texts[message_id] = message.text
            if message.quotations:
                set_quotations(self._ledger, message_id, message.quotations)
            self.packer.pack(
                thread, message, message_id, call or _anchor(thread, message, message_id)
            )
        else:
            query = f"INSERT OR IGNORE INTO borrowed SELECT ?, * FROM {drawers_holding('?')}"
            self._ledger.execute(query, (thread.session, message_id))

    def _record_work(self, thread: OpenThread, message: Message, row: int, call: int) -> None:
        with SkippedOnError(f"the work record of message {message.uuid}"):
            self._work.add(message, row, thread.exchange)
            if call and message.result:
                self._work.settle(call, message.result, row)
            elif message.call_id and message.result:
                self._work.hold(message.call_id, message.result, row)
        if message.spill:
            name, size = message.spill
            self._ledger.execute(
                "REPLACE INTO spills VALUES (?, ?, ?)", (name, thread.session, size)
            )

    def _call_of(self, thread: OpenThread, message: Message) -> int:
        if message.role != Role.TOOL_RESULT or not message.call_id:
            return 0
        query = """SELECT max(m.id) FROM messages m CROSS JOIN entries e ON e.message = m.id
                   WHERE m.call_id = ? AND m.role = 'tool_call' AND e.thread = ?"""
        return self._ledger.number(query, message.call_id, thread.id)

    def _note_parent(self, thread: OpenThread, parent: str, prompt: int) -> None:
        """If an earlier prompt has the same parent, all from that one up to this was rewound."""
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
        self._moved.add(origin.folder)
        query = "UPDATE sessions SET folder = :folder WHERE id = :id AND folder != :folder"
        if self._ledger.execute(query, {"folder": origin.folder, "id": thread.session}).rowcount:
            self._wing_for(origin, thread.wing)

    def _text_of(self, message: int) -> str:
        return self._texts.get(message) or message_text(self._ledger, message)

    def _follow_file_order(self, thread: OpenThread, message: int, offset: int) -> None:
        """A replay changes nothing, unless this reading has just found earlier messages."""
        last = "SELECT source FROM entries WHERE thread = ? ORDER BY id DESC LIMIT 1"
        if self._ledger.number(last, thread.id) == self._source:
            self._ledger.execute(
                """UPDATE entries SET id = (SELECT max(id) + 1 FROM entries), source = ?, offset = ?
                   WHERE message = ? AND thread = ? AND source != ?""",
                (self._source, offset, message, thread.id, self._source),
            )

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
                    *[origin.timestamp] * 2,
                    READER_VERSION,
                    session,
                ),
            )
        return session, wing


def _anchor(thread: OpenThread, message: Message, message_id: int) -> int:
    """The message whose run of drawers this one joins, unless it is a call's result."""
    is_shell_output = message.role == Role.TOOL_RESULT and not message.call_id
    is_talk = message.kind in (Kind.SPEECH, Kind.SUBAGENT)
    return thread.exchange if is_talk or is_shell_output else message_id


def find_message(
    ledger: Ledger, message: Message, text_of: Callable[[int], str] | None = None
) -> int:
    """The stored message with this uuid and text, even if other masking rules applied then.

    `text_of` also knows the messages whose drawers are still in memory.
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
    return bool(ledger.number("SELECT 1 FROM messages WHERE uuid = ?", uuid))


def is_filed(ledger: Ledger, message: Message) -> bool:
    """Whether its session has this message already, or there is nothing to have."""
    if not message.text:
        return True
    known = find_message(ledger, message)
    query = """SELECT 1 FROM entries e JOIN threads t ON t.id = e.thread
               JOIN sessions s ON s.id = t.session WHERE e.message = ? AND s.name = ?"""
    return bool(known and ledger.number(query, known, message.origin.session_id))

"""Reads sessions again from the archive, when today's readers make more of it than those that
filed them. Each session is one transaction, with its forks, so this can be killed anywhere.

No message is lost by it: one that the archive does not give again is filed from its stored text. If
nobody said it, or it is a copy, it becomes a notification.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby, product

from mempalace.agents.session_files import is_prompt_log
from mempalace.agents.stored_messages import ToolCallRebuilder
from mempalace.capture.replay import Replay
from mempalace.conversation.messages import Message, Origin, Role
from mempalace.core import clock
from mempalace.core.config import Config
from mempalace.core.json_lines import Record
from mempalace.core.locks import give_way
from mempalace.core.progress import Progress
from mempalace.core.skipping import SkippedOnError
from mempalace.masking.masker import may_be_same_text
from mempalace.projects.regroup import regroup
from mempalace.projects.wing_choice import wing_of_session
from mempalace.store import archive, keywords, refiling, sources, titles, tombstones
from mempalace.store.connection import Ledger
from mempalace.store.filing import MessageFiler

_Sourced = tuple[int, Message]  # a source, and a message from it


def reread(ledger: Ledger, config: Config, progress: Progress) -> int:
    """Every session that is due. Gives their number."""
    while keywords.last_of_format_1(ledger):
        give_way(config.palace)
        with ledger.writing():
            keywords.bring_up_to_date(ledger)
    if due := refiling.due(ledger):
        progress.start("Rereading", len(due))
    for session in due:
        give_way(config.palace)
        with SkippedOnError(f"rereading the session in row {session}"):
            _reread_session(ledger, config, session)
        progress.advance(1)
    with SkippedOnError("regrouping the wings"):
        regroup(ledger, config)
    return len(due)


def _reread_session(ledger: Ledger, config: Config, session: int) -> None:
    # The slow half runs before the write lock is taken, unless another writer gets in between.
    with ledger.snapshot():
        version, reading = ledger.number("PRAGMA data_version"), _read(ledger, session)
    with ledger.writing():
        if version != ledger.number("PRAGMA data_version"):
            reading = _read(ledger, session)
        if reading:
            reading.file(config)


def messages_to_come(ledger: Ledger, session: int) -> list[Message]:
    """Those that a session will have once it is read again; none if it is not due."""
    reading = _read(ledger, session)
    return [message for _, message in reading.messages()] if reading else []


def _read(ledger: Ledger, session: int) -> _Reading | None:
    return _Reading(ledger, session) if refiling.is_due(ledger, session) else None


class _Reading:
    """The stored messages keep their order. Each is replaced by what the archive gives for it,
    and those that only today's reader finds go between them."""

    def __init__(self, ledger: Ledger, session: int) -> None:
        self._ledger = ledger
        self._sessions = refiling.with_forks(ledger, session)
        self._old = [*refiling.stored_messages(ledger, self._sessions)]
        self._slots: list[list[_Sourced]] = [[] for _ in self._old]
        self._replaced: set[int] = set()
        self._retracted: set[str] = set()
        self._added: set[tuple[object, ...]] = set()
        self._unknown: dict[int, dict[str, int]] = {}
        self._index: dict[tuple[str, str, int], list[int]] = {}
        by_source: dict[int, list[Record]] = {}
        for number, old in enumerate(self._old):
            key = _key(old["session_id"], old["uuid"], old["part"], old["text"])
            self._index.setdefault(key, []).append(number)
            by_source.setdefault(old["source"], []).append(old)
        self._names = {old["session_id"] for old in self._old}
        self._uuids = {old["uuid"] for old in self._old}
        for source, own in by_source.items():
            if len(by_source) > 1 and is_prompt_log(sources.describe(ledger, source)[0]):
                self._retracted |= {old["uuid"] for old in own}
            else:
                self._place(source, self._replay(source, own))

    def file(self, config: Config) -> None:
        ledger = self._ledger

        def wing_for(origin: Origin, earlier: int) -> int:
            return wing_of_session(ledger, config, origin, None, earlier)

        for name, title in product(self._names, self._retracted):
            titles.withdraw(ledger, name, title)
        with refiling.emptied(ledger, self._sessions):
            for source, run in groupby(self.messages(), key=lambda each: each[0]):
                MessageFiler(ledger, source, wing_for).file_all([message for _, message in run])
        for source, counts in self._unknown.items():
            sources.recount_unknown(ledger, source, counts)

    def messages(self) -> Iterable[_Sourced]:
        rebuilder = ToolCallRebuilder()
        for number, (old, slot) in enumerate(zip(self._old, self._slots, strict=True)):
            if number not in self._replaced:
                stored = _as_message(old)
                if stored.uuid in self._retracted:
                    stored.role, stored.opens = Role.NOTIFICATION, False
                kept = rebuilder.rebuild(stored, old["work"] or {}, old["reader"])
                yield from ((old["source"], message) for message in kept)
            yield from slot

    def _replay(self, source: int, own: list[Record]) -> Iterable[Message | None]:
        path, is_document = sources.describe(self._ledger, source)
        replay = Replay(self._ledger, path, clock.parse(own[0]["timestamp"]) or 0)
        offsets = [old["offset"] for old in own]
        bounds = (min(offsets), max(offsets)) if is_document else ()
        for offset, _, data in archive.chunks(self._ledger, source, *bounds):
            for message in replay.read(offset, data):
                if message and is_document:
                    message.origin.offset = offset
                if not message or message.origin.session_id in self._names:
                    yield message
            if not is_document:
                self._unknown[source] = replay.reader.unknown
        self._retracted |= replay.retracted

    def _place(self, source: int, replayed: Iterable[Message | None]) -> None:
        """A message that only today's reader finds stays out if it stands beside one that was
        forgotten: the user could not have named it, and may well have meant it."""
        at, found, is_after_loss = None, list[Message](), False
        for message in replayed:
            if message is None:
                found, is_after_loss = [], True
            elif (number := self._match(message)) is not None:
                before = self._slots[number if at is None else at]
                before += [(source, each) for each in found if not is_after_loss]
                if number not in self._replaced and self._takes_over(message, self._old[number]):
                    self._replaced.add(number)
                    self._slots[number].append((self._old[number]["source"], message))
                at, found, is_after_loss = number, [], False
            elif self._is_new(message):
                if (
                    at is not None
                    and not found
                    and (message.uuid in self._uuids or not message.text)
                ):
                    self._slots[at].append((source, message))
                else:
                    found.append(message)
        if at is not None and not is_after_loss:
            self._slots[at] += [(source, each) for each in found]

    def _match(self, message: Message) -> int | None:
        """The stored message that this one is, preferring its own thread and its own text."""
        origin = message.origin
        numbers = self._index.get(
            _key(origin.session_id, message.uuid, message.part, message.text), []
        )

        def unlikeness(number: int) -> tuple[bool, ...]:
            old = self._old[number]
            is_same = may_be_same_text(old["text"], message.text)
            return old["agent"] != origin.agent, not is_same, number in self._replaced

        return min(numbers, key=unlikeness, default=None) if message.text else None

    def _takes_over(self, message: Message, old: Record) -> bool:
        """Not an earlier revision, nor the preview of an output whose file the archive lacks."""
        if message.revises and not may_be_same_text(old["text"], message.text):
            return False
        if message.spill and len(message.text) < len(old["text"]):
            message.text = old["text"]
        message.uuid, message.origin.offset = old["uuid"], old["offset"]
        message.origin.timestamp = clock.parse(old["timestamp"]) or 0
        return True

    def _is_new(self, message: Message) -> bool:
        origin = message.origin
        key = (origin.session_id, origin.agent, message.uuid, message.part)
        is_repeat = key in self._added
        self._added.add(key)
        # The client writes a queued prompt twice, and forgetting one may have left the other.
        may_be_copy = message.is_queued or _has_no_id(origin.session_id, message.uuid)
        has_lost = may_be_copy and tombstones.has(self._ledger, tombstones.PARTLY_FORGOTTEN, key[0])
        return not (is_repeat or has_lost)


def _has_no_id(session: str, uuid: str) -> bool:
    """Such a message goes by its offset in the file, which masking shifts in the archive."""
    return uuid.startswith(f"{session}:") and uuid[len(session) + 1 :].isdecimal()


def _key(session: str, uuid: str, part: int, text: str) -> tuple[str, str, int]:
    return session, text if _has_no_id(session, uuid) else uuid, part


def _as_message(old: Record) -> Message:
    where = old["session_id"], old["agent"], old["folder"], old["branch"]
    origin = Origin(*where, clock.parse(old["timestamp"]) or 0, old["offset"])
    origin.client = old["client"]
    message = Message(old["uuid"], old["part"], old["role"], old["text"], origin)
    message.opens, message.call_id, message.parent = (
        old["opens"],
        old["call_id"],
        old["parent"] or "",
    )
    message.quotations = [(q["start"], q["stop"], q["provenance"]) for q in old["quotations"]]
    return message

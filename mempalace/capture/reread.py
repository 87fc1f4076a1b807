"""Reads sessions again from the archive, when today's readers get more out of them.

Each session is one transaction, with its forks, so this can be killed anywhere. No message is lost:
one that the archive does not give again is filed from its stored text. If nobody said it, or it is
a copy, it becomes a notification.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby, product

from mempalace.agents.session_files import is_prompt_log
from mempalace.agents.stored_messages import ToolCallRebuilder
from mempalace.capture.replay import Replay
from mempalace.conversation.messages import Message, Origin, Role
from mempalace.core import clock
from mempalace.core.config import Config
from mempalace.core.errors import DiskLowError, LedgerBusyError
from mempalace.core.json_lines import Record
from mempalace.core.locks import give_way
from mempalace.core.progress import Progress
from mempalace.core.skipping import SkippedOnError
from mempalace.forget.purging import shrink
from mempalace.masking.masker import may_be_same_text
from mempalace.projects.regroup import regroup
from mempalace.projects.wing_choice import wing_of_session
from mempalace.store import archive, keywords, refiling, sources, titles, tombstones
from mempalace.store.connection import Ledger
from mempalace.store.filing import MessageFiler

_MANY_SESSIONS = 20  # as after an upgrade, when their old rows leave much of the file unused
_SourcedMessage = tuple[int, Message]  # a source, and a message from it


def reread(ledger: Ledger, config: Config, progress: Progress) -> int:
    """Read again from the archive each session that an older version saved, and count them.

    It also reindexes old keywords, and splits and merges wings to match repositories.
    """
    while keywords.last_of_format_1(ledger):
        give_way(config.palace)
        with ledger.writing():
            keywords.bring_up_to_date(ledger)
    if due := refiling.due_sessions(ledger):
        progress.start("Rereading", len(due))
    for session in due:
        give_way(config.palace)
        with SkippedOnError(f"rereading the session in row {session}"):
            _reread_session(ledger, config, session)
        progress.advance(1)
    with SkippedOnError("regrouping the wings"):
        regroup(ledger, config)
    if len(due) > _MANY_SESSIONS:
        with suppress(DiskLowError, LedgerBusyError):  # later saves then fill that space
            shrink(ledger, config)
    return len(due)


def _reread_session(ledger: Ledger, config: Config, session: int) -> None:
    """Read one session and its forks from the archive, and store their messages anew."""
    # The slow half runs before the write lock is taken, unless another writer gets in between.
    with ledger.snapshot():
        version = ledger.number("PRAGMA data_version")
        rereading = _read_if_due(ledger, session)
    with ledger.writing():
        if version != ledger.number("PRAGMA data_version"):
            rereading = _read_if_due(ledger, session)
        if rereading:
            rereading.refile(config)


def messages_after_reread(ledger: Ledger, session: int) -> list[Message]:
    """List the messages that a session will have once it is reread, or none if it is not due."""
    rereading = _read_if_due(ledger, session)
    return [message for _, message in rereading.messages()] if rereading else []


def _read_if_due(ledger: Ledger, session: int) -> _Rereading | None:
    """Merge a session's stored messages with its archive's, or None if it needs no rereading."""
    return _Rereading(ledger, session) if refiling.is_due(ledger, session) else None


class _Rereading:
    """A session's stored messages, merged with those that its archive gives now.

    The stored messages keep their order. Each is replaced by what the archive gives for it, and
    those that only today's reader finds go between them.
    """

    def __init__(self, ledger: Ledger, session: int) -> None:
        self._ledger = ledger
        self._sessions = refiling.with_forks(ledger, session)
        self._old = list(refiling.stored_messages(ledger, self._sessions))
        # For each stored message: its replacement, and the new messages next to it.
        self._slots: list[list[_SourcedMessage]] = [[] for _ in self._old]
        self._replaced: set[int] = set()
        self._retracted: set[str] = set()
        self._added: set[tuple[object, ...]] = set()
        self._unknown: dict[int, dict[str, int]] = {}
        self._index: dict[tuple[str, str, int], list[int]] = {}
        by_source: dict[int, list[Record]] = {}
        for number, old in enumerate(self._old):
            key = _match_key(old["session_id"], old["uuid"], old["part"], old["text"])
            self._index.setdefault(key, []).append(number)
            by_source.setdefault(old["source"], []).append(old)
        self._names = {old["session_id"] for old in self._old}
        self._uuids = {old["uuid"] for old in self._old}
        for source, own in by_source.items():
            if len(by_source) > 1 and is_prompt_log(sources.describe(ledger, source)[0]):
                self._retracted |= {old["uuid"] for old in own}
            else:
                self._assign_slots(source, self._replay(source, own))

    def refile(self, config: Config) -> None:
        """Replace the sessions' stored messages with those just read again from the archive."""
        ledger = self._ledger

        def wing_for(origin: Origin, earlier: int) -> int:
            return wing_of_session(ledger, config, origin, None, earlier)

        for name, title in product(self._names, self._retracted):
            titles.withdraw(ledger, name, title)
        with refiling.filing_again(ledger, self._sessions):
            for source, run in groupby(self.messages(), key=lambda each: each[0]):
                MessageFiler(ledger, source, wing_for).file_all([message for _, message in run])
        for source, counts in self._unknown.items():
            sources.recount_unknown(ledger, source, counts)

    def messages(self) -> Iterable[_SourcedMessage]:
        """Yield the messages that the sessions have after rereading, in order, with sources."""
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
        """Yield these sessions' messages from a source's archive, and None for a forgotten one."""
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

    def _assign_slots(self, source: int, replayed: Iterable[Message | None]) -> None:
        """Place each message read from the archive at the stored one it replaces or follows.

        A message that only today's reader finds stays out if it stands beside one that was
        forgotten: the user could not have named it, and may well have meant it.
        """
        last = None  # the stored message that was matched most recently
        pending: list[_SourcedMessage] = []
        follows_forgotten = False
        for message in replayed:
            if message is None:
                pending, follows_forgotten = [], True
            elif (number := self._find_stored(message)) is not None:
                if not follows_forgotten:
                    self._slots[number if last is None else last] += pending
                old = self._old[number]
                if number not in self._replaced and self._prepare_replacement(message, old):
                    self._replaced.add(number)
                    self._slots[number].append((old["source"], message))
                last = number
                pending, follows_forgotten = [], False
            elif self._admit_new(message):
                may_place_now = message.uuid in self._uuids or not message.text
                if may_place_now and last is not None and not pending:
                    self._slots[last].append((source, message))
                else:
                    pending.append((source, message))
        if last is not None and not follows_forgotten:
            self._slots[last] += pending

    def _find_stored(self, message: Message) -> int | None:
        """Find the stored message that matches one read from the archive, or return None."""
        origin = message.origin
        key = _match_key(origin.session_id, message.uuid, message.part, message.text)

        def distance(number: int) -> tuple[bool, ...]:
            old = self._old[number]
            is_same = may_be_same_text(old["text"], message.text)
            return old["agent"] != origin.agent, not is_same, number in self._replaced

        return min(self._index.get(key, []), key=distance, default=None) if message.text else None

    def _prepare_replacement(self, message: Message, old: Record) -> bool:
        """Copy a stored message's uuid, offset and time to the reread one that replaces it.

        False, and nothing copied, if the reread message is an older revision.
        """
        if message.revises and not may_be_same_text(old["text"], message.text):
            return False
        if message.spill and len(message.text) < len(old["text"]):
            message.text = old["text"]  # the archive has only the preview of this output
        message.uuid = old["uuid"]
        message.origin.offset = old["offset"]
        message.origin.timestamp = clock.parse(old["timestamp"]) or 0
        return True

    def _admit_new(self, message: Message) -> bool:
        """Decide whether to add a message that rereading found and the palace lacks.

        It stays out if it was seen before in this rereading, or may be a copy of a forgotten one.
        """
        session = message.origin.session_id
        key = (session, message.origin.agent, message.uuid, message.part)
        is_repeat = key in self._added
        self._added.add(key)
        # The client writes a queued prompt twice, and forgetting one may have left the other.
        may_be_copy = message.is_queued or _has_no_id(session, message.uuid)
        if may_be_copy and tombstones.has(self._ledger, tombstones.PARTLY_FORGOTTEN, session):
            return False
        return not is_repeat


def _has_no_id(session: str, uuid: str) -> bool:
    """True if a message's uuid is only its offset in the file, which masking may shift."""
    return uuid.startswith(f"{session}:") and uuid[len(session) + 1 :].isdecimal()


def _match_key(session: str, uuid: str, part: int, text: str) -> tuple[str, str, int]:
    """Build the key on which a stored message is matched with one read from the archive."""
    return session, text if _has_no_id(session, uuid) else uuid, part


def _as_message(old: Record) -> Message:
    """Turn a stored message's record back into a `Message`."""
    where = old["session_id"], old["agent"], old["folder"], old["branch"]
    origin = Origin(*where, clock.parse(old["timestamp"]) or 0, old["offset"])
    origin.client = old["client"]
    message = Message(old["uuid"], old["part"], old["role"], old["text"], origin)
    message.opens = old["opens"]
    message.call_id = old["call_id"]
    message.parent = old["parent"] or ""
    message.quotations = [(q["start"], q["stop"], q["provenance"]) for q in old["quotations"]]
    return message

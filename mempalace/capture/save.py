"""Saves conversations, for hooks and mines alike: read, screen, file, and move the cursor.

The slow steps run before the write lock is taken. The rows and the cursor that covers them
commit together, so a save can be killed anywhere and repeated. If another process commits first,
a save reads again, because that process may have read before the latest text was written.

The modules for rare steps are imported on use, to keep them out of an ordinary Stop.
"""

import os
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from mempalace.agents.archive_reader import ArchiveReader
from mempalace.agents.contract import History
from mempalace.agents.records import REVISES
from mempalace.agents.session_files import side_folder
from mempalace.conversation.cursor import SaveOutcome, SourceCursor, SourceKind
from mempalace.conversation.messages import Client, Found, Message, Origin, Title
from mempalace.core import limits
from mempalace.core.config import Config
from mempalace.core.files import change_signature
from mempalace.core.json_lines import Record
from mempalace.masking.private_spans import FROM_BEFORE, GOES_ON
from mempalace.screen import exclusions
from mempalace.screen.screening import Screen
from mempalace.store import archive, calls, markers, sources, tombstones
from mempalace.store.compression import ZLIB
from mempalace.store.connection import Ledger
from mempalace.store.filing import MessageFiler, has_uuid, is_filed
from mempalace.store.texts import texts_with_uuid
from mempalace.store.titles import set_title

if TYPE_CHECKING:
    from mempalace.screen.private_talk import PrivateSpan


class _LongLineError(Exception):
    """A line is longer than this saver may read."""


class Batch(NamedTuple):
    """A stretch of a history that has been read and screened, and is ready to commit."""

    cursor: SourceCursor  # where the history's next stretch begins
    reached: int  # how many of the history's bytes are done
    chunk: archive.Chunk
    found: Found
    deletions: int  # the palace's count of deletions when the lines were screened
    learned: list[tuple[str, str]]  # new tombstones that follow from existing ones
    private_ranges: list["PrivateSpan"]  # each `<private>` range that these lines close
    masked: list[tuple[bytes, Record]]  # turns that may already be stored with less masked


class Saver:
    """Saves agents' histories in the ledger, and counts what was added.

    `wing` overrides the project of new sessions. Only a saver that `refills` saves talk from before
    a `nuke`, and a `scoped` one keeps to what `install` covered. Between batches, `may_go_on` is
    told how many bytes of a history are done, and returns False to stop the save.
    """

    codec = ZLIB
    derives_later = True  # a hook only stores and indexes
    longest_line = float("inf")  # bytes; a save stops short of a longer one

    def __init__(
        self,
        ledger: Ledger,
        config: Config,
        wing: str | None = None,
        *,
        refills: bool = False,
        scoped: bool = False,
        may_go_on: Callable[[int], bool] = lambda reached: True,
    ) -> None:
        self.messages = 0
        self.drawers = 0
        self.needs_mine = False  # to read a session again, or to clear traces
        self.known = 0  # messages that the palace had already
        self.unknown: Counter[str] = Counter()
        self.screen = Screen(config, ledger, 0 if refills else markers.emptied_at(ledger))
        self.screen.is_saving = True
        self.coverage = config  # the config whose scopes apply to the next history
        self._ledger = ledger
        self._config = config
        self._wing = wing
        self._scoped = scoped
        self._may_go_on = may_go_on
        self._private_ranges: list[PrivateSpan] = []  # those that earlier batches closed

    def save(self, history: History) -> str:
        """Save what is new in a transcript and its side files, and return the outcome."""
        if not (changed := self.changed_files(history)):
            return SaveOutcome.UNCHANGED
        return self.reason_to_skip(history) or self.save_files(history, changed)

    def reason_to_skip(self, history: History) -> str | None:
        """Return why a transcript must not be saved, such as an exclusion, or None."""
        if self._wing and self.screen.is_excluded(self._wing):
            return SaveOutcome.EXCLUDED
        if not self._scoped:
            return exclusions.refusal(history, self._config, ledger=self._ledger)
        cursor = sources.load_cursor(self._ledger, history.path)
        return exclusions.quick_refusal(history.path, cursor, self.coverage) or exclusions.refusal(
            history, self.coverage, scoped=cursor.is_new, ledger=self._ledger
        )

    def changed_files(self, history: History) -> list[str]:
        """List which of a transcript and its side files have changed since the last save."""
        cursor = sources.load_cursor(self._ledger, history.path)
        seen = sources.signatures_below(self._ledger, side_folder(history.path))
        side = [
            path for path, now in history.side_files() if change_signature(now) != seen.get(path)
        ]
        if side and tombstones.forgotten_session_in(self._ledger, history.path):
            side = []
        was_misread = (cursor.kind, history.kind) == (SourceKind.TRANSCRIPT, SourceKind.TRANSLATED)
        has_changed = was_misread or history.change_signature() != cursor.seen
        return [history.path, *side] if has_changed else side

    def save_files(self, history: History, changed: list[str]) -> str:
        """Save a transcript's changed files without checking exclusions; return the outcome."""
        for path in changed:
            try:
                if not (conversation := history.conversation_in(path)):
                    while not self._save_side_file(path):
                        if not self._may_go_on(0):
                            return SaveOutcome.UNFINISHED
                elif (outcome := self._save_history(conversation, history)) != SaveOutcome.SAVED:
                    return outcome
            except FileNotFoundError:
                continue  # the agent cleans up while we read
            except _LongLineError:
                return SaveOutcome.UNFINISHED
            if path != changed[-1] and not self._may_go_on(0):
                return SaveOutcome.UNFINISHED
        return SaveOutcome.SAVED

    def read_batches(self, history: History, main: History) -> Iterator[Batch]:
        """Read and screen a transcript's new lines, and yield them in batches ready to store."""

        def read_spill(folder: str, name: str) -> str | None:
            data = main.read_spill(folder, name)
            return self.screen.text(data) if data else None

        for stretch in history.read(sources.load_cursor(self._ledger, history.path)):
            if max(map(len, stretch.lines), default=0) > self.longest_line:
                raise _LongLineError
            deletions = markers.deletion_count(self._ledger)
            cursor, state = stretch.cursor, stretch.cursor.state
            cursor.kind = history.kind
            reader = ArchiveReader(state, read_spill)
            lines = list(self.screen.lines(stretch.lines, stretch.start, state, history.modified))
            if history.is_rewritten:
                data = self._read_new_messages(lines, reader)
                cursor.offset += len(data)
            else:
                data = reader.read_lines(lines)
            chunk = archive.Chunk(stretch.start, cursor.offset, data, self.codec)
            learned, closed = self.screen.learned, self.screen.closed_private_ranges
            masked = [
                (line, record)
                for _, line, record in lines
                if isinstance(record, dict)
                and any(map(record.get, (FROM_BEFORE, GOES_ON, REVISES)))
                and b"[REDACTED:private]" in line
            ]
            yield Batch(
                cursor, stretch.reached, chunk, reader.found, deletions, learned, closed, masked
            )

    def commit(self, path: str, batch: Batch) -> bool:
        """Store a batch's lines, messages and cursor in one transaction.

        False, and nothing stored, if another save or a deletion happened since the batch was read.
        """
        messages, titles, unknown = batch.found
        with self._ledger.writing():
            if batch.deletions != markers.deletion_count(self._ledger):
                return False
            if messages:
                sources.reveal(self._ledger, path)
            if not sources.store_cursor(self._ledger, path, batch.cursor):
                return False
            if batch.chunk.stop > batch.chunk.offset:
                archive.add(self._ledger, batch.cursor.id, batch.chunk)
            if batch.masked:
                from mempalace.forget.private_turns import mask_saved

                mask_saved(self._ledger, batch.masked)
            sources.count_unknown(self._ledger, batch.cursor.id, unknown)
            self.unknown.update(unknown)
            self.file_messages(messages, batch.cursor.id, titles)
            if batch.cursor.state.get("is_forgotten"):
                sources.hide_if_unused(self._ledger, path, side_folder(path))
            if batch.private_ranges or self._private_ranges:
                self._erase_private(batch.private_ranges, messages)
            if batch.learned:
                from mempalace.forget.mentions import store_learned

                store_learned(self._ledger, batch.learned)
        return True

    def file_messages(
        self, messages: list[Message], source: int, titles: Iterable[Title] = ()
    ) -> None:
        """Store screened messages and titles, in the caller's transaction."""
        for title in titles:
            set_title(self._ledger, title)
        if any(message.revises for message in messages):
            messages = self._apply_revisions(messages, source)
        filer = MessageFiler(self._ledger, source, self._wing_for, self.codec)
        filer.derives_later = self.derives_later
        filer.file_all(messages)
        self.messages += filer.added
        self.known += filer.known
        self.drawers += filer.packer.added

    def _erase_private(self, ranges: "list[PrivateSpan]", messages: list[Message]) -> None:
        """Erase the stored messages that lie inside `<private>` ranges that have closed."""
        from mempalace.forget.private_turns import erase_between

        # A subagent's file is saved after the one in which the range around it closed.
        delegating = {each.origin.session_id for each in messages if each.origin.agent}
        earlier = [closed for closed in self._private_ranges if closed.session in delegating]
        for closed in ranges + earlier:
            erase_between(self._ledger, *closed)
        self._private_ranges += ranges
        self.needs_mine = True

    def _apply_revisions(self, messages: list[Message], source: int) -> list[Message]:
        """Update stored messages that the agent rewrote, and return those still to be stored."""
        latest: dict[object, Message] = {}  # a later revision takes the first one's place
        for message in messages:
            key = (message.origin.session_id, message.uuid, message.part)
            latest[key if message.revises else message] = message
        fresh = []
        for message in latest.values():
            if message.revises and has_uuid(self._ledger, message.uuid):
                from mempalace.store.editing import revise

                if revise(self._ledger, message, source):
                    self.messages += 1
                    continue
            fresh.append(message)
        return fresh

    def _save_history(self, history: History, main: History) -> str:
        """Store a transcript batch by batch, reading again if another process got in between."""
        while True:
            for batch in self.read_batches(history, main):
                if not self.commit(history.path, batch):
                    if self._should_give_way(history, batch):
                        return SaveOutcome.OVERTAKEN
                    break
                if batch.cursor.seen:
                    return SaveOutcome.SAVED
                if not self._may_go_on(batch.reached if history.path == main.path else 0):
                    return SaveOutcome.UNFINISHED
            if not self._may_go_on(0):
                return SaveOutcome.UNFINISHED

    def _should_give_way(self, history: History, refused: Batch) -> bool:
        """True to leave a transcript to another process that is saving it. A hook never does."""
        return False

    def _read_new_messages(
        self, lines: Iterable[tuple[int, bytes, object]], reader: ArchiveReader
    ) -> bytes:
        """Read the lines of a file that its agent rewrites whole, and return those to archive.

        Those are the lines with new messages, and their sessions' lines that hold no message. Only
        the new messages are left in `reader`.
        """
        kept = []
        fresh: list[Message] = []
        state = reader.state
        sessions = {state.get("last_with_news")}
        for offset, line, record in lines:
            reader.read(record, offset)
            new = [message for message in reader.messages if not is_filed(self._ledger, message)]
            # aider's ids are made from the text, which an earlier reader may have split otherwise.
            is_aiders = bool(new) and new[0].origin.client == Client.AIDER
            if is_aiders and texts_with_uuid(self._ledger, new[0].uuid):
                new = []
            self.known += sum(bool(each.text) for each in reader.messages) - len(new)
            if new or not any(each.text for each in reader.messages):
                kept.append((state["session"], line))
            if new:
                sessions.add(state["session"])
                state["last_with_news"] = state["session"]
            fresh += (each for each in reader.messages if each in new or not each.text)
            reader.messages.clear()
        reader.messages = fresh
        return b"".join(line for session, line in kept if session in sessions)

    def _save_side_file(self, path: str) -> bool:
        """Archive a file kept beside a transcript. False if another process got there first.

        A file that has grown costs its new bytes. Any other change makes a new version.
        """
        cursor = sources.load_cursor(self._ledger, path)
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            # This is stored, because copying the file later would move its time out of the pause.
            state = {"withheld": True} if self.screen.withholds(path, status) else cursor.state
            if status.st_size > limits.LONGEST_RECORD:
                state = {"too_long": True}
                self.unknown[limits.TOO_LONG] += 1
            data = b"" if state else file.read()
        data = self.screen.mask_side_file(path, data)
        if len(data) < cursor.offset or zlib.crc32(data[: cursor.offset]) != cursor.checksum:
            cursor = cursor.started_over()
        chunk = archive.Chunk(cursor.offset, len(data), data[cursor.offset :], self.codec)
        cursor.offset, cursor.checksum = len(data), zlib.crc32(data)
        cursor.seen, cursor.state = change_signature(status), state
        with self._ledger.writing():
            if not state and self.screen.withholds(path, status):
                return True  # it was forgotten while we read it
            if not sources.store_cursor(self._ledger, path, cursor):
                return False
            if chunk.stop > chunk.offset:
                archive.add(self._ledger, cursor.id, chunk)
                size = len(data.decode("utf-8", "surrogateescape"))
                self.needs_mine |= calls.note_grown_output(
                    self._ledger, os.path.basename(path), size
                )
        return True

    def _wing_for(self, origin: Origin, earlier: int) -> int:
        """Find or create the wing for the session that a message came from."""
        from mempalace.projects.wing_choice import wing_of_session

        return wing_of_session(self._ledger, self._config, origin, self._wing, earlier)

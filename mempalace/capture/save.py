"""The one path by which conversations are written: read, screen, file, and move the cursor.

The slow steps run before the write lock is taken. The rows and the cursor that covers them
commit together, so a save can be killed anywhere and repeated. If another process commits first,
a save reads again, because that process may have read before the latest text was written.
"""

from __future__ import annotations

import os
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from mempalace.agents.archive_reader import ArchiveReader
from mempalace.agents.contract import History, Stretch
from mempalace.agents.records import REVISES
from mempalace.agents.session_files import side_folder
from mempalace.conversation.cursor import Outcome, SourceKind
from mempalace.conversation.messages import Found, Message, Origin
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
from mempalace.store.titles import set_title

if TYPE_CHECKING:
    from mempalace.screen.private_talk import Span


class _LongLineError(Exception):
    pass


class Batch:
    """A stretch that is ready to commit. `deletions` is their count when it was screened."""

    def __init__(
        self, stretch: Stretch, chunk: archive.Chunk, found: Found, deletions: int
    ) -> None:
        self.cursor = stretch.cursor
        self.reached = stretch.reached
        self.chunk = chunk
        self.found = found
        self.deletions = deletions
        self.learned: list[tuple[str, str]] = []
        self.spans: list[Span] = []
        self.masked: list[tuple[bytes, Record]] = []  # turns that may be saved with less masked


class Saver:
    """Saves histories and counts what that added.

    `wing` overrides the project of new sessions. Only a saver that `refills` saves talk from
    before a `nuke`, and a `scoped` one keeps to what `install` covered. Between batches,
    `may_go_on` is told how many bytes of a history are done.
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
        self.screen = Screen(config, ledger, 0 if refills else markers.emptied(ledger))
        self.screen.is_saving = True
        self.coverage = config  # whose scopes hold for the next history
        self._ledger = ledger
        self._config = config
        self._wing = wing
        self._scoped = scoped
        self._may_go_on = may_go_on
        self._spans: list[Span] = []

    def save(self, history: History) -> str:
        """Save what is new in a history and its side files, and give the `Outcome`."""
        if not (changed := self.changed_files(history)):
            return Outcome.UNCHANGED
        return self.refusal(history) or self.save_files(history, changed)

    def refusal(self, history: History) -> str | None:
        if self._wing and self.screen.is_excluded(self._wing):
            return Outcome.EXCLUDED
        if not self._scoped:
            return exclusions.refusal(history, self._config, ledger=self._ledger)
        cursor = sources.load_cursor(self._ledger, history.path)
        return exclusions.quick_refusal(history.path, cursor, self.coverage) or exclusions.refusal(
            history, self.coverage, scoped=cursor.is_new, ledger=self._ledger
        )

    def changed_files(self, history: History) -> list[str]:
        cursor = sources.load_cursor(self._ledger, history.path)
        seen = sources.seen_below(self._ledger, side_folder(history.path))
        side = [
            path for path, now in history.side_files() if change_signature(now) != seen.get(path)
        ]
        if side and tombstones.forgotten_session_in(self._ledger, history.path):
            side = []
        was_misread = (cursor.kind, history.kind) == (SourceKind.TRANSCRIPT, SourceKind.TRANSLATED)
        return [history.path] * (was_misread or history.change_signature() != cursor.seen) + side

    def save_files(self, history: History, changed: list[str]) -> str:
        """For a history that is known to be wanted."""
        for path in changed:
            try:
                if not (conversation := history.conversation_in(path)):
                    while not self._save_side_file(path):
                        if not self._may_go_on(0):
                            return Outcome.UNFINISHED
                elif (outcome := self._save_lines(conversation, history)) != Outcome.SAVED:
                    return outcome
            except FileNotFoundError:
                continue  # the agent cleans up while we read
            except _LongLineError:
                return Outcome.UNFINISHED
            if path != changed[-1] and not self._may_go_on(0):
                return Outcome.UNFINISHED
        return Outcome.SAVED

    def batches(self, history: History, main: History) -> Iterator[Batch]:
        """From the stored cursor to the end. `main` is the history whose side file this may be."""

        def read_spill(folder: str, name: str) -> str | None:
            data = main.read_spill(folder, name)
            return self.screen.text(data) if data else None

        for stretch in history.read(sources.load_cursor(self._ledger, history.path)):
            if max(map(len, stretch.lines), default=0) > self.longest_line:
                raise _LongLineError
            cursor, deletions = stretch.cursor, markers.deletions(self._ledger)
            cursor.kind, reader = history.kind, ArchiveReader(cursor.state, read_spill)
            lines = [
                *self.screen.lines(stretch.lines, stretch.start, cursor.state, history.modified)
            ]
            if history.is_rewritten:
                data = self._read_news(lines, reader)
                cursor.offset += len(data)
            else:
                data = reader.read_lines(lines)
            chunk = archive.Chunk(stretch.start, cursor.offset, data, self.codec)
            batch = Batch(stretch, chunk, reader.found, deletions)
            batch.learned, batch.spans = self.screen.learned, self.screen.spans
            batch.masked = [
                (line, record)
                for _, line, record in lines
                if isinstance(record, dict)
                and any(map(record.get, (FROM_BEFORE, GOES_ON, REVISES)))
                and b"[REDACTED:private]" in line
            ]
            yield batch

    def commit(self, path: str, batch: Batch) -> bool:
        """False if the cursor has moved, or something was deleted, since the lines were read."""
        with self._ledger.writing():
            is_current = batch.deletions == markers.deletions(self._ledger)
            if is_current and batch.found[0]:
                sources.reveal(self._ledger, path)
            if not (is_current and sources.store_cursor(self._ledger, path, batch.cursor)):
                return False
            if batch.chunk.stop > batch.chunk.offset:
                archive.add(self._ledger, batch.cursor.id, batch.chunk)
            if batch.masked:
                from mempalace.forget.private_turns import mask_saved

                mask_saved(self._ledger, batch.masked)
            self.file(batch.found, batch.cursor.id)
            if batch.cursor.state.get("is_forgotten"):
                sources.hide_if_unused(self._ledger, path, side_folder(path))
            if batch.spans or self._spans:
                self._erase_private(batch)
            if batch.learned:
                from mempalace.forget.mentions import learn

                learn(self._ledger, batch.learned)
        return True

    def file(self, found: Found, source: int) -> None:
        """Within the caller's transaction, file what a reader made of screened lines."""
        messages, titles, unknown = found
        sources.count_unknown(self._ledger, source, unknown)
        self.unknown.update(unknown)
        for title in titles:
            set_title(self._ledger, title)
        self.file_messages(messages, source)

    def file_messages(self, messages: list[Message], source: int) -> None:
        """Within the caller's transaction. The messages have been screened."""
        if any(message.revises for message in messages):
            messages = self._revise(messages, source)
        filer = MessageFiler(self._ledger, source, self._wing_for)
        filer.derives_later = self.derives_later
        filer.file_all(messages)
        self.messages += filer.added
        self.known += filer.known
        self.drawers += filer.packer.added

    def _erase_private(self, batch: Batch) -> None:
        """A subagent's file is saved after the one in which the span around it closed."""
        from mempalace.forget.private_turns import erase_between

        delegating = {each.origin.session_id for each in batch.found[0] if each.origin.agent}
        for span in (*batch.spans, *(span for span in self._spans if span[0] in delegating)):
            erase_between(self._ledger, *span)
        self._spans += batch.spans
        self.needs_mine = True

    def _revise(self, messages: list[Message], source: int) -> list[Message]:
        """Of a message that is written again, the last revision counts, in the first's place."""
        latest: dict[object, Message] = {}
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

    def _save_lines(self, history: History, main: History) -> str:
        while True:
            for batch in self.batches(history, main):
                if not self.commit(history.path, batch):
                    if self._gives_way(history, batch):
                        return Outcome.OVERTAKEN
                    break
                if batch.cursor.seen:
                    return Outcome.SAVED
                if not self._may_go_on(batch.reached * (history.path == main.path)):
                    return Outcome.UNFINISHED
            if not self._may_go_on(0):
                return Outcome.UNFINISHED

    def _gives_way(self, history: History, refused: Batch) -> bool:
        """Whether to leave a history to the process that committed first. A hook never does."""
        return False

    def _read_news(
        self, lines: Iterable[tuple[int, bytes, object]], reader: ArchiveReader
    ) -> bytes:
        """The lines with new messages, and the other lines of their sessions.

        Only the new messages are left in `reader`.
        """
        kept, fresh, state = [], list[Message](), reader.state
        sessions = {state.get("last_with_news")}
        for offset, line, record in lines:
            reader.read(record, offset)
            news = [message for message in reader.messages if not is_filed(self._ledger, message)]
            self.known += sum(bool(each.text) for each in reader.messages) - len(news)
            if news or not any(each.text for each in reader.messages):
                kept.append((state["session"], line))
            if news:
                sessions.add(state["session"])
                state["last_with_news"] = state["session"]
            fresh += (each for each in reader.messages if each in news or not each.text)
            reader.messages.clear()
        reader.messages = fresh
        return b"".join(line for session, line in kept if session in sessions)

    def _save_side_file(self, path: str) -> bool:
        """Archive a side file. False, and nothing written, if another process committed first.

        A file that has grown costs its new bytes. Any other change makes a new version.
        """
        cursor = sources.load_cursor(self._ledger, path)
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            # Remembered, because copying the file later would move its time out of the pause.
            state = {"withheld": True} if self.screen.withholds(path, status) else cursor.state
            if status.st_size > limits.LONGEST_RECORD:
                state = {"too_long": True}
                self.unknown[limits.TOO_LONG] += 1
            data = b"" if state else file.read()
        data = self.screen.side_file(path, data)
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
                name = os.path.basename(path)
                self.needs_mine |= calls.spill_arrived(self._ledger, name, size)
        return True

    def _wing_for(self, origin: Origin, earlier: int) -> int:
        from mempalace.projects.wing_choice import wing_of_session  # most saves need none

        return wing_of_session(self._ledger, self._config, origin, self._wing, earlier)

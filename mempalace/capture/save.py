"""The one path by which text is written: read, screen, file, and move the cursor.

The slow steps run before the write lock is taken. The rows and the cursor that covers them
commit together, so a save can be killed anywhere and repeated.
"""

from __future__ import annotations

import os
import time
import zlib
from functools import partial

from mempalace.agents.claude_code import transcripts
from mempalace.agents.claude_code.reader import ClaudeCodeReader
from mempalace.agents.reading import tailing
from mempalace.capture.exclusions import Outcome, refusal_of
from mempalace.capture.screen import Screen
from mempalace.capture.wings import wing_for
from mempalace.core import clock, limits, model
from mempalace.core.config import Config
from mempalace.core.json_lines import label
from mempalace.core.model import Message
from mempalace.ledger.conversations import archive, sources
from mempalace.ledger.conversations.messages import MessageFiler
from mempalace.ledger.conversations.titles import set_title
from mempalace.ledger.file import markers
from mempalace.ledger.file.compression import ZLIB
from mempalace.ledger.file.connection import Ledger

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import BinaryIO

    from mempalace.agents.claude_code.reader import Found


class Batch:
    """Lines that are ready to commit. `deletions` is their count when the lines were screened."""

    def __init__(
        self, cursor: model.SourceCursor, chunk: archive.Chunk, found: Found, deletions: int
    ) -> None:
        self.cursor = cursor
        self.chunk = chunk
        self.found = found
        self.deletions = deletions


class Saver:
    """Saves transcripts and counts what that added.

    `wing` overrides the project of new sessions. Past `deadline`, on the monotonic clock, a
    save stops after its current batch. Only one that `refills` saves talk from before a `nuke`.
    """

    codec = ZLIB

    def __init__(
        self,
        ledger: Ledger,
        config: Config,
        wing: str | None = None,
        deadline: float | None = None,
        refills: bool = False,
    ) -> None:
        self.messages = 0
        self.drawers = 0
        self.known = 0  # messages that the palace had already
        self.unknown: dict[str, int] = {}
        self._ledger = ledger
        self._config = config
        self._wing = wing
        self._deadline = deadline
        self._screen = Screen(config, ledger, 0 if refills else markers.emptied(ledger))

    def save(self, transcript: str) -> str:
        """Save what is new in a transcript and its side files, and give the `Outcome`."""
        transcript = os.path.realpath(transcript)
        changed = self.changed_files(transcript)
        if not changed:
            return Outcome.UNCHANGED
        return refusal_of(transcript, self._config) or self.save_files(transcript, changed)

    def save_files(self, transcript: str, changed: list[str]) -> str:
        """For a transcript that is known to be wanted."""
        for path in changed:
            try:
                if transcripts.has_records(path, transcript):
                    finished = self._save_lines(path, transcript)
                else:
                    finished = self._save_side_file(path)
            except FileNotFoundError:
                continue  # the client cleans up while we read
            if not finished or (path != changed[-1] and self._is_out_of_time()):
                return Outcome.UNFINISHED
        return Outcome.SAVED

    def changed_files(self, transcript: str) -> list[str]:
        cursor = sources.load_cursor(self._ledger, transcript)
        changed = [transcript] if tailing.appearance(os.stat(transcript)) != cursor.seen else []
        seen = sources.seen_below(self._ledger, transcripts.side_folder(transcript))
        for path, status in transcripts.side_files(transcript):
            if tailing.appearance(status) != seen.get(path):
                changed.append(path)
        return changed

    def _is_out_of_time(self) -> bool:
        return self._deadline is not None and time.monotonic() > self._deadline

    def _save_lines(self, path: str, transcript: str) -> bool:
        with open(path, "rb") as file:
            while True:
                for batch in self.batches(path, transcript, file):
                    if not self.commit(path, batch):
                        break  # another process saved these lines first, or deleted something
                    if batch.cursor.seen:
                        return True
                    if self._is_out_of_time():
                        return False
                if self._is_out_of_time():
                    return False

    def batches(self, path: str, transcript: str, file: BinaryIO) -> Iterator[Batch]:
        """From the stored cursor to the end of the file. They share one cursor, which moves on."""
        stored = sources.load_cursor(self._ledger, path)
        cursor = tailing.resume(file, os.fstat(file.fileno()), stored)
        while True:
            status, start = os.fstat(file.fileno()), cursor.offset
            modified, deletions = clock.modified(status), markers.deletions(self._ledger)
            lines = tailing.read_lines(file, status, cursor)
            cursor.state = cursor.state or first_state(transcript, modified)
            reader = ClaudeCodeReader(cursor.state, partial(self._read_spill, transcript))
            kept = []
            for offset, line, record in self._screen.lines(lines, start, cursor.state, modified):
                kept.append(line)
                if not line.isspace():
                    reader.read(record, offset)
            chunk = archive.Chunk(start, cursor.offset, b"".join(kept), self.codec)
            yield Batch(cursor, chunk, reader.found, deletions)
            if cursor.seen:
                return

    def commit(self, path: str, batch: Batch) -> bool:
        """False if the cursor has moved, or something was deleted, since the lines were read."""
        with self._ledger.writing():
            is_current = batch.deletions == markers.deletions(self._ledger)
            if not (is_current and sources.store_cursor(self._ledger, path, batch.cursor)):
                return False
            if batch.chunk.stop > batch.chunk.offset:
                archive.add(self._ledger, batch.cursor.id, batch.chunk)
            self.file(batch.found, batch.cursor.id)
        return True

    def file(self, found: Found, source: int) -> None:
        """Within the caller's transaction, file what a reader made of screened lines."""
        messages, titles, unknown = found
        sources.count_unknown(self._ledger, source, unknown)
        for title in titles:
            set_title(self._ledger, title)
        self.file_messages(messages, source)
        for kind, count in unknown.items():
            self.unknown[kind] = self.unknown.get(kind, 0) + count

    def file_messages(self, messages: list[Message], source: int) -> None:
        """Within the caller's transaction. The messages have been screened."""
        filer = MessageFiler(self._ledger, source, self._wing_for)
        filer.file_all(messages)
        self.messages += filer.added
        self.known += len(messages) - filer.added
        self.drawers += filer.packer.added

    def _save_side_file(self, path: str) -> bool:
        """Side files are rewritten, not appended to, so each version is archived whole."""
        cursor = sources.load_cursor(self._ledger, path)
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            # Remembered, because copying the file later would move its time out of the pause.
            state = {"withheld": True} if self._screen.withholds(path, status) else cursor.state
            if status.st_size > limits.LONGEST_RECORD:
                state = {"too_long": True}
                self.unknown[limits.TOO_LONG] = self.unknown.get(limits.TOO_LONG, 0) + 1
            data = b"" if state else file.read()
        data = self._screen.side_file(path, data)
        chunk = None
        if (len(data), zlib.crc32(data)) != (cursor.offset, cursor.checksum):
            cursor, chunk = (
                tailing.start_over(cursor),
                archive.Chunk(0, len(data), data, self.codec),
            )
            cursor.offset, cursor.checksum = len(data), zlib.crc32(data)
        cursor.seen, cursor.state = tailing.appearance(status), state
        with self._ledger.writing():
            if chunk and not state and self._screen.withholds(path, status):
                return True  # it was forgotten while we read it
            if sources.store_cursor(self._ledger, path, cursor) and chunk:
                archive.add(self._ledger, cursor.id, chunk)
        return True

    def _read_spill(self, transcript: str, folder: str, name: str) -> str | None:
        if not (path := transcripts.find_spill(transcript, folder, name)):
            return None
        with open(path, "rb") as file:
            return self._screen.text(file.read())

    def _wing_for(self, folder: str) -> int:
        return wing_for(self._ledger, self._config, folder, self._wing)


def first_state(transcript: str, modified: int) -> dict[str, object]:
    """What stands in for a session, folder or time that the records do not give."""
    parent, name = os.path.split(transcript)
    session = label(name.removesuffix(".jsonl"))
    return {"session": session, "folder": label(os.path.basename(parent)), "time": modified}

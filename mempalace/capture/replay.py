"""Reads the archive of a source as a save read the source itself."""

from __future__ import annotations

from collections.abc import Iterator

from mempalace.agents import records, session_files
from mempalace.agents.archive_reader import ArchiveReader, spill_paths
from mempalace.agents.reading.formats import retranslated
from mempalace.conversation.messages import Message
from mempalace.core.json_lines import text
from mempalace.screen.forgotten import Forgotten
from mempalace.store import archive, sources
from mempalace.store.connection import Ledger


class Replay:
    """Takes a source's chunks in order. `time` stands in where its records give none.

    `retracted` gathers the uuids and titles that an earlier translator should not have given.
    """

    def __init__(self, ledger: Ledger, path: str, time: int = 0) -> None:
        self.retracted: set[str] = set()
        self._ledger = ledger
        self._transcript = session_files.transcript_of(path)
        self._forgotten = Forgotten(ledger)
        state = session_files.first_state(self._transcript, time)
        self.reader = ArchiveReader(state, self._read_spill)

    def read(self, offset: int, data: bytes) -> Iterator[Message | None]:
        """The messages in a chunk, and None in place of each record that was forgotten."""
        for line, _, value in records.pieces_in(data):
            kept, record = self._forgotten.screen(line, value, offset)
            if isinstance(record, dict) and record.get(records.FORGOTTEN_FLAG):
                yield None
            if kept and not records.is_padding(kept):
                again = retranslated(record, self.reader.state)
                if again is not record and isinstance(again, dict) and records.RETRACTS in again:
                    self.retracted.add(text(again[records.RETRACTS]))
                self.reader.read(again, offset)
            yield from self.reader.messages
            self.reader.messages.clear()
            offset += len(line)

    def _read_spill(self, folder: str, name: str) -> str:
        for path in spill_paths(self._transcript, folder, name):
            if source := sources.latest_version(self._ledger, path):
                data = b"".join(archive.content(self._ledger, source))
                return data.decode("utf-8", "surrogateescape")
        return ""

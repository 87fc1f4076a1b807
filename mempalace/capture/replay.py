"""Turns a source's archive back into messages, the way that a save read the source itself."""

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
    """Reads messages from one source's archived chunks, which must be given in order.

    `time` stands in where the records have none. `retracted` gathers the uuids and titles that an
    earlier translator should not have given.
    """

    def __init__(self, ledger: Ledger, path: str, time: int = 0) -> None:
        self.retracted: set[str] = set()
        self._ledger = ledger
        self._transcript = session_files.transcript_of(path)
        self._forgotten = Forgotten(ledger)
        state = session_files.initial_state(self._transcript, time)
        self.reader = ArchiveReader(state, self._read_spill)

    def read(self, offset: int, data: bytes) -> Iterator[Message | None]:
        """Yield the messages in a chunk, and None in place of each record that was forgotten."""
        for line, value in records.split_all_records(data):
            kept, record = self._forgotten.screen(line, value, offset)
            if isinstance(record, dict) and record.get(records.FORGOTTEN_FLAG):
                yield None
            if kept and not records.is_padding(kept):
                current = retranslated(record, self.reader.state)
                if (
                    current is not record
                    and isinstance(current, dict)
                    and records.RETRACTS in current
                ):
                    self.retracted.add(text(current[records.RETRACTS]))
                self.reader.read(current, offset)
            yield from self.reader.messages
            self.reader.messages.clear()
            offset += len(line)

    def _read_spill(self, folder: str, name: str) -> str:
        """Read from the archive a tool output that the client kept in a side file."""
        for path in spill_paths(self._transcript, folder, name):
            if source := sources.latest_version(self._ledger, path):
                data = b"".join(archive.content(self._ledger, source))
                return data.decode("utf-8", "surrogateescape")
        return ""

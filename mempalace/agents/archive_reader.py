"""Makes messages of the archive's records: Claude Code's own, and those translated."""

import os
from collections.abc import Iterator

from mempalace.agents import records, session_files, tools
from mempalace.agents.claude_code import markup
from mempalace.agents.claude_code.reader import ClaudeCodeReader
from mempalace.agents.records import OUTCOME, REVISES, TRANSLATED
from mempalace.conversation.messages import Client, Message, Origin
from mempalace.core import platform
from mempalace.core.json_lines import Record, label, member
from mempalace.core.skipping import SkippedOnError


class ArchiveReader(ClaudeCodeReader):
    """Reads archived records into messages, whichever agent they came from."""

    def read(self, record: object, offset: int) -> None:
        """Collect the messages in any agent's archived record."""
        if isinstance(record, dict) and record.get(TRANSLATED) == Client.CODEX:
            from mempalace.agents.codex.calls import CodexCalls  # no other agent's hook needs it

            with SkippedOnError(f"a call of session {self.state['session']}"):
                record = CodexCalls(self.state.setdefault("codex", {})).rewritten(record)
        super().read(record, offset)

    def messages_in(self, record: Record, kind: str, origin: Origin) -> Iterator[Message] | None:
        """Return the messages in any agent's archived record, or None if its type has none."""
        if TRANSLATED not in record or "message" not in record:
            return super().messages_in(record, kind, origin)
        origin.client = label(record[TRANSLATED])
        origin.remote = label(record.get("gitRemote"))
        origin.commit = label(record.get("gitCommit"))
        return self._translated_messages(record, origin)

    def _translated_messages(self, record: Record, origin: Origin) -> Iterator[Message]:
        """Yield the messages in a record that was translated from another agent's."""
        uuid = label(record.get("uuid"))
        for part, block in enumerate(records.message_blocks(record)):
            if block.get("type") == "tool_use":
                yield from self._tool_call(record, block, uuid, part, origin)
            elif block.get("type") == "tool_result":
                yield from self._translated_result(block, uuid, part, origin)
            else:
                role, text = label(block.get("role")), records.text_of(block)
                message = Message(uuid, part, role, text, origin)
                message.revises = bool(record.get(REVISES))
                yield message

    def _translated_result(
        self, block: Record, uuid: str, part: int, origin: Origin
    ) -> Iterator[Message]:
        """Yield a translated tool result's messages, with the outcome that its agent gave."""
        for message in self._tool_result(block, uuid, part, origin, None):
            if message.result and (told := member(block, OUTCOME)):
                message.result = tools.reported_result(told, message.result)
            yield message


def spill_keys(record: Record) -> Iterator[str]:
    """Yield "SESSION/NAME" for each file of large tool output that a record points to.

    A fork may have its own copy of the file, so the record's own session is given too.
    """
    for block in records.message_blocks(record):
        for part in records.blocks(block.get("content")):
            if stub := markup.parse_spill_stub(records.text_of(part)):
                for session in (stub.folder, record.get("sessionId")):
                    yield label(f"{session}/{stub.name}")


def spill_paths(transcript: str, folder: str, name: str) -> list[str]:
    """List where a file of large tool output may be: under this session or the one in `folder`."""
    own = session_files.side_folder(transcript)
    parents = (own, platform.join(os.path.dirname(own), folder))
    return [f"{parent}/tool-results/{name}" for parent in parents]


def messages_of(record: Record, time: int, own_calls: list[str]) -> list[Message]:
    """Read the messages in one record, without the records before it."""
    state = {"session": "", "folder": "", "time": time, "own_calls": own_calls}
    reader = ArchiveReader(state, lambda folder, name: None)
    reader.read(record, 0)
    return [message for message in reader.messages if message.text]

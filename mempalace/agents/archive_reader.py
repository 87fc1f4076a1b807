"""Reads the lines of the archive: Claude Code's own, and those translated from other formats."""

from __future__ import annotations

from collections.abc import Iterator

from mempalace.agents import records
from mempalace.agents.claude_code.reader import ClaudeCodeReader
from mempalace.agents.records import TRANSLATED
from mempalace.core.json_lines import Record, label
from mempalace.core.model import Message, Origin

REVISES = "revises"  # on a record that takes the place of any earlier one with its uuid


class ArchiveReader(ClaudeCodeReader):
    def messages_in(self, record: Record, kind: str, origin: Origin) -> Iterator[Message] | None:
        if TRANSLATED not in record or "message" not in record:
            return super().messages_in(record, kind, origin)
        origin.client = label(record[TRANSLATED])
        return self._translated(record, origin)

    def _translated(self, record: Record, origin: Origin) -> Iterator[Message]:
        uuid = label(record.get("uuid"))
        for part, block in enumerate(records.message_blocks(record)):
            if block.get("type") == "tool_use":
                yield from self._tool_call(block, uuid, part, origin)
            elif block.get("type") == "tool_result":
                yield from self._tool_result(block, uuid, part, origin)
            else:
                role, text = label(block.get("role")), records.text_of(block)
                message = Message(uuid, part, role, text, origin)
                message.revises = bool(record.get(REVISES))
                yield message

"""Claude.ai's export. It lists the messages of every branch in the order of their writing."""

from collections.abc import Iterator

from mempalace.agents import records
from mempalace.agents.reading.translator import Translator, call_block, derived_id, result_block
from mempalace.conversation.messages import Client, Role
from mempalace.core import clock
from mempalace.core.json_lines import Record, label, objects, text, without

_ROLES = {"human": Role.USER, "assistant": Role.ASSISTANT}
_PLACEHOLDER = "This block is not supported on your current device"


class ClaudeAi(Translator):
    client = Client.CLAUDE_AI

    @classmethod
    def recognises(cls, record: Record) -> bool:
        """True if a record is a conversation of Claude.ai's export, which has `chat_messages`."""
        return isinstance(record.get("chat_messages"), list)

    def read(self, record: Record) -> Iterator[Record]:
        """Translate one exported Claude.ai conversation into records: its title and messages."""
        messages = objects(record.get("chat_messages"))
        spoken = [self._blocks(message) for message in messages]
        if not any(spoken):
            self.skipped["a conversation with no messages"] += 1
            return
        started, name = text(record.get("created_at")), text(record.get("name"))
        session = label(record.get("uuid")) or derived_id(
            started, name, text(messages[0].get("text"))
        )
        self.begin_session(session, self.client, clock.parse(started))
        yield from self.title_records(name)
        yield self.archive_only(without(record, "chat_messages"))
        for message, blocks in zip(messages, spoken, strict=True):
            self.set_time(clock.parse(message.get("created_at")))
            uuid = self.message_id(message.get("uuid"))
            yield self.turn(uuid, blocks, message) if blocks else self.archive_only(message)

    def _blocks(self, message: Record) -> list[Record]:
        """List a message's content blocks. An attachment's text counts as a tool result."""
        if not (role := _ROLES.get(label(message.get("sender")))):
            return []
        content = records.blocks(message.get("content"))
        blocks = [block for each in content if (block := self._block(role, each))]
        # The message's own text repeats its blocks, with the thinking among them.
        whole = text(message.get("text"))
        is_repeat = _PLACEHOLDER in whole or any(b.get("type") == "thinking" for b in content)
        if whole and not is_repeat and not any("text" in block for block in blocks):
            blocks.append(self.text_block(role, whole))
        for attached in objects(message.get("attachments")):
            if extracted := text(attached.get("extracted_content")):
                blocks.append(
                    result_block(f"{text(attached.get('file_name'))}\n{extracted}".lstrip("\n"))
                )
        return blocks

    def _block(self, role: str, block: Record) -> Record | None:
        """Convert a Claude.ai content block to the archive's form. None if thinking or empty."""
        kind = block.get("type")
        if kind == "tool_use":
            return call_block(block.get("name"), block.get("input"), block.get("id"))
        if kind == "tool_result":
            parts = map(records.text_of, records.blocks(block.get("content")))
            return result_block("\n".join(filter(None, parts)), block.get("tool_use_id"))
        words = text(block.get("text"))
        return self.text_block(role, words) if words and kind != "thinking" else None

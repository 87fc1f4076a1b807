"""The files that a record is about: those that its calls name, and its own side files."""

from collections.abc import Iterator
from typing import NamedTuple

from mempalace.agents import records, tools
from mempalace.agents.archive_reader import spill_keys
from mempalace.conversation.tool_input import argument
from mempalace.core.json_lines import Record, label, member

_FOLDER_ARGUMENTS = ("path", "workdir", "cwd", "dir_path")


class RawCall(NamedTuple):
    """A tool call as a record has it."""

    id: str
    tool: str
    arguments: object

    def named_paths(self) -> Iterator[str]:
        """Yield the files and folders that the arguments name, apart from any in a command."""
        yield from tools.call_of(self.tool, self.arguments).paths
        yield from (argument(self.arguments, key) for key in _FOLDER_ARGUMENTS)


def calls_of(record: Record) -> Iterator[RawCall]:
    """Yield each tool call in a record."""
    for block in records.message_blocks(record):
        if block.get("type") == "tool_use":
            yield RawCall(label(block.get("id")), label(block.get("name")), block.get("input"))


def attached_path(record: Record) -> str:
    """Return the path of the file or folder that a record attaches to a prompt, or ""."""
    return argument(member(record, "attachment"), "filename", "path")


def side_file_keys(record: Record) -> Iterator[str]:
    """Yield "SESSION/NAME" for each file of a record: large tool outputs, a subagent's metadata."""
    yield from spill_keys(record)
    if records.is_from_subagent(record) and (agent := label(record.get("agentId"))):
        yield f"{records.session_of(record)}/agent-{agent}.meta.json"

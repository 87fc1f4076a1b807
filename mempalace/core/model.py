"""What readers produce and the ledger stores.

These are plain classes because `dataclasses` takes longer to import than a save takes to run.
"""

from __future__ import annotations

import json

from mempalace.core.json_lines import Record


class Role:
    """Who or what produced a message."""

    USER = "user"
    ASSISTANT = "assistant"
    COMMAND = "command"
    SHELL = "shell"
    TOOL_CALL = "tool_call"
    TOOL_RESULT = "tool_result"
    NOTIFICATION = "notification"
    SUMMARY = "summary"
    SUBAGENT_PROMPT = "subagent_prompt"
    SUBAGENT_REPLY = "subagent_reply"
    NOTE = "note"
    DIARY = "diary"
    FILE = "file"
    IMPORTED = "imported"  # a piece of conversation from MemPalace 3.x, which kept no roles


class Kind:
    """What a drawer holds. Messages of different kinds never share a drawer."""

    SPEECH = "speech"
    TOOL = "tool"
    SUBAGENT = "subagent"
    SUMMARY = "summary"
    FILE = "file"

    EMBEDDED = (SPEECH, FILE)  # unless the config asks for every kind


class Section:
    """What a line of a digest tells."""

    GOAL, DECISION, PROBLEM, FIX = "goal", "decision", "problem", "fix"
    RESULT, FILE, OPEN = "result", "file", "open"


class Client:
    """The program that a session was held in."""

    CLAUDE_CODE = "claude-code"
    CODEX = "codex"
    GEMINI = "gemini"
    CHATGPT = "chatgpt"
    CLAUDE_AI = "claude-ai"
    CHAT_LOG = "chat-log"
    LEGACY = "mempalace-3"  # known only through an import, whose thread has this name too


_KIND_OF_ROLE = {
    Role.USER: Kind.SPEECH,
    Role.ASSISTANT: Kind.SPEECH,
    Role.NOTE: Kind.SPEECH,
    Role.DIARY: Kind.SPEECH,
    Role.IMPORTED: Kind.SPEECH,
    Role.FILE: Kind.FILE,
    Role.SUMMARY: Kind.SUMMARY,
    Role.SUBAGENT_PROMPT: Kind.SUBAGENT,
    Role.SUBAGENT_REPLY: Kind.SUBAGENT,
}


class Origin:
    """Where and when a record was written. `agent` is empty in a session's main thread."""

    __slots__ = ("agent", "branch", "client", "folder", "offset", "session_id", "timestamp")

    def __init__(
        self, session_id: str, agent: str, folder: str, branch: str, timestamp: int, offset: int
    ) -> None:
        self.session_id = session_id
        self.agent = agent
        self.folder = folder
        self.branch = branch
        self.timestamp = timestamp
        self.offset = offset
        self.client = Client.CLAUDE_CODE


class Message:
    """One block of text. `part` tells apart the blocks of a record, which share its uuid."""

    __slots__ = (
        "call_id",
        "edits",
        "files",
        "layout",
        "opens",
        "origin",
        "part",
        "revises",
        "role",
        "text",
        "uuid",
    )

    def __init__(self, uuid: str, part: int, role: str, text: str, origin: Origin) -> None:
        self.uuid = uuid
        self.part = part
        self.role = role
        self.text = text
        self.origin = origin
        self.opens = False  # whether it starts an exchange
        self.call_id: str | None = None  # pairs a tool call with its result
        self.files: list[str] = []  # those that a tool call touches
        self.edits = False  # whether the call changes them
        self.revises = False  # whether it replaces a message with its uuid and another text
        # For text that has been in drawers before: each one's id, and how much of it that held.
        self.layout: list[tuple[str, int]] = []

    @property
    def kind(self) -> str:
        # The arguments of a slash command are the user's own words; a bare one says nothing.
        if self.role == Role.COMMAND and " " in self.text:
            return Kind.SPEECH
        return _KIND_OF_ROLE.get(self.role, Kind.TOOL)


class Title:
    """A name for a session. A later one replaces it unless its rank is lower."""

    FIRST_PROMPT, GENERATED, CHOSEN = 1, 2, 3

    __slots__ = ("leaf_uuid", "rank", "session_id", "text")

    def __init__(self, text: str, rank: int, session_id: str, leaf_uuid: str = "") -> None:
        self.text = text
        self.rank = rank
        self.session_id = session_id
        self.leaf_uuid = leaf_uuid  # old clients name one of the session's messages instead


class SourceKind:
    """How the archive holds a source."""

    TRANSCRIPT = "transcript"  # its own lines, masked
    TRANSLATED = "translated"  # records made from it, in the outline of agents/records.py
    SIDE_FILE = "side file"  # each version whole, with no messages of its own


class SourceCursor:
    """How far a source has been read. An id of 0 means that it has no row yet.

    `offset` is where the source's archive ends, which for a file of lines is a position in the
    file too. Any other source keeps its position in `state`, with all else that its reader must
    remember. `seen` is how the source looked when it was last read to its end.
    """

    def __init__(
        self,
        id: int = 0,
        offset: int = 0,
        checksum: int = 0,
        edges: int = 0,
        inode: str = "",
        seen: str = "",
        state: str = "{}",
    ) -> None:
        self.id = id
        self.offset = offset
        self.checksum = checksum
        self.edges = edges
        self.inode = inode
        self.seen = seen
        self.state: Record = json.loads(state)
        self.loaded_as = (id, offset)

    @property
    def is_new(self) -> bool:
        return not (self.offset or self.seen)

    @property
    def kind(self) -> str:
        return source_kind(self.state)

    def started_over(self) -> SourceCursor:
        """A cursor at the start. Storing it makes a new row, and the old one keeps its archive."""
        fresh = SourceCursor()
        fresh.loaded_as = self.loaded_as
        return fresh


def source_kind(state: Record) -> str:
    if "format" in state:
        return SourceKind.TRANSLATED
    return SourceKind.TRANSCRIPT if "session" in state else SourceKind.SIDE_FILE


class Outcome:
    """What came of saving a file. All but the first three are shown as the reason for a skip."""

    SAVED = "saved"
    UNCHANGED = "unchanged"
    UNFINISHED = "unfinished"
    EXCLUDED = "excluded in config"
    BEFORE_INSTALL = "ended before `install --no-backfill`"
    OUT_OF_SCOPE = "outside the projects that mempalace is installed in"
    FOREIGN = "not a conversation in a known format"
    OWN_EXPORT = "written by mempalace; `mempalace import` reads its JSON Lines"
    OLD_PALACE = "a palace of MemPalace 3.x, which `mempalace import` reads"
    NO_MESSAGES = "without any message"
    EMPTY = "empty"
    FORGOTTEN = "forgotten"
    OVERTAKEN = "being saved by another mine"


Found = tuple[list[Message], list[Title], dict[str, int]]  # the last counts unknown record types

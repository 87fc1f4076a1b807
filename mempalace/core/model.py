"""What readers produce and the ledger stores.

These are plain classes because `dataclasses` takes longer to import than a save takes to run.
"""

from __future__ import annotations

import json
from collections.abc import Sequence

from mempalace.core.json_lines import Record

# Raise it when the readers make more of the same records. Sessions are then read again from the
# archive, in the background.
READER_VERSION = 3
SUBPARTS = 10_000  # between the parts of the messages that one block gives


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
    PLAN = "plan"  # an approved plan, with which the agent opens a fresh session
    PEER = "peer"  # what another agent or session sent
    IMAGE = "image"
    INTERRUPTION = "interruption"
    ERROR = "error"  # of the model's API
    PULL_REQUEST = "pull_request"  # the address of one that the agent linked to the session
    NOTE = "note"
    DIARY = "diary"
    FILE = "file"
    IMPORTED = "imported"  # a piece of conversation from MemPalace 3.x, which kept no roles


class Provenance:
    """Where a piece of text came from."""

    TYPED = "typed"  # by the user
    PASTED = "pasted"
    OTHER_PERSON = "other person"
    AGENT = "agent"
    TOOL = "tool"  # a program's output, or the content of a file


Quotation = tuple[int, int, str]  # a stretch of a message: its start, stop and provenance


class Moment:
    """When memory is given unasked."""

    PROMPT = "prompt"
    READ = "read"
    FAILURE = "failure"
    SUBAGENT = "subagent"

    ALL = (PROMPT, READ, FAILURE, SUBAGENT)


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


class StatementKind:
    """What a statement that outlasts its session is."""

    RULE = "rule"  # found in what the user typed
    ADDED = "added"  # a rule that was filed as a note
    CHANGE = "change"  # no rule by itself, but it may take one back
    NOTE = "note"
    MARKS = PINNED, UNPINNED, RETIRED = "pinned", "unpinned", "retired"


class Client:
    """The program that a session was held in."""

    CLAUDE_CODE = "claude-code"
    CODEX = "codex"
    GEMINI = "gemini"
    QWEN = "qwen"
    OPENCODE = "opencode"
    COPILOT = "copilot"
    PI = "pi"
    CURSOR = "cursor"
    AIDER = "aider"
    CHATGPT = "chatgpt"
    CLAUDE_AI = "claude-ai"
    CHAT_LOG = "chat-log"
    LEGACY = "mempalace-3"  # known only through an import, whose thread has this name too


_KIND_OF_ROLE = {
    Role.USER: Kind.SPEECH,
    Role.ASSISTANT: Kind.SPEECH,
    Role.PLAN: Kind.SPEECH,
    Role.NOTE: Kind.SPEECH,
    Role.DIARY: Kind.SPEECH,
    Role.IMPORTED: Kind.SPEECH,
    Role.FILE: Kind.FILE,
    Role.SUMMARY: Kind.SUMMARY,
    Role.PEER: Kind.SUBAGENT,
    Role.SUBAGENT_PROMPT: Kind.SUBAGENT,
    Role.SUBAGENT_REPLY: Kind.SUBAGENT,
}


class Action:
    """What a tool call does, whatever its agent calls the tool."""

    RUN, READ, EDIT, DELEGATE, TRACK, OTHER = "run", "read", "edit", "delegate", "track", "other"


class CallOutcome:
    PASSED, FAILED, REFUSED = "passed", "failed", "refused"
    INTERRUPTED, UNKNOWN = "interrupted", "unknown"


class ToolCall:
    """`tasks` are its changes to the agent's task list, each a key, a subject and a status."""

    def __init__(self, name: str, arguments: object, action: str) -> None:
        self.name = name
        self.arguments = arguments
        self.action = action
        self.paths: list[str] = []
        self.tasks: list[tuple[str, str, str]] = []
        self.replaces_tasks = False


class ToolResult:
    def __init__(self, outcome: str, exit_code: int | None = None) -> None:
        self.outcome = outcome
        self.exit_code = exit_code
        self.patch = ""  # as the agent applied it, in unified form
        self.subagent = ""  # the one that the call started
        self.task_key = ""  # of the task that the call created


class Origin:
    """Where and when a record was written. `agent` is empty in a session's main thread."""

    client = Client.CLAUDE_CODE
    has_moved = False  # whether the project has been moved to `folder` since the session began
    is_headless = False  # whether a program started the session, and not a person at a terminal
    remote = commit = ""  # of the repository in `folder` when the session began, if the agent says

    def __init__(
        self, session_id: str, agent: str, folder: str, branch: str, timestamp: int, offset: int
    ) -> None:
        self.session_id = session_id
        self.agent = agent
        self.folder = folder
        self.branch = branch
        self.timestamp = timestamp
        self.offset = offset


class Message:
    """One block of text. `part` tells apart the blocks of a record, which share its uuid.

    A tool's result may have no text. It is then not stored, but settles its call.
    """

    opens = False  # whether it starts an exchange
    parent = ""  # of a prompt, the record that it follows; a second with the same is a rewind
    call_id: str | None = None  # pairs a tool call with its result
    call: ToolCall | None = None
    result: ToolResult | None = None
    spill: tuple[str, int] | None = None  # the side file with its text, and how much that had
    is_queued = False  # whether it was typed in mid-turn
    revises = False  # whether it replaces a message with its uuid and another text
    quotations: Sequence[Quotation] = ()  # of a prompt, the stretches that the user did not type
    # For text that has been in drawers before: each one's id, and how much of it that held.
    layout: Sequence[tuple[str, int]] = ()

    def __init__(self, uuid: str, part: int, role: str, text: str, origin: Origin) -> None:
        self.uuid = uuid
        self.part = part
        self.role = role
        self.text = text
        self.origin = origin

    @property
    def kind(self) -> str:
        # The arguments of a slash command are the user's own words; a bare one says nothing.
        if self.role == Role.COMMAND and " " in self.text:
            return Kind.SPEECH
        return _KIND_OF_ROLE.get(self.role, Kind.TOOL)


class Title:
    """A name for a session. A later one replaces it unless its rank is lower."""

    STAND_IN, FIRST_PROMPT, GENERATED, CHOSEN = 0, 1, 2, 3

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
        kind: str = SourceKind.SIDE_FILE,
    ) -> None:
        self.id = id
        self.offset = offset
        self.checksum = checksum
        self.edges = edges
        self.inode = inode
        self.seen = seen
        self.state: Record = json.loads(state)
        self.kind = kind
        self.loaded_as = (id, offset)

    @property
    def is_new(self) -> bool:
        return not (self.offset or self.seen)

    def started_over(self) -> SourceCursor:
        """A cursor at the start. Storing it makes a new row, and the old one keeps its archive."""
        fresh = SourceCursor()
        fresh.loaded_as = self.loaded_as
        return fresh


def source_kind(state: Record) -> str:
    """For a source from an export or a server, which has only its reader's state."""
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

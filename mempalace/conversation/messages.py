"""What readers produce and the ledger stores.

These are plain classes because `dataclasses` takes longer to import than a save takes to run.
"""

from __future__ import annotations

from collections.abc import Sequence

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


class Kind:
    """What a drawer holds. Messages of different kinds never share a drawer."""

    SPEECH = "speech"
    TOOL = "tool"
    SUBAGENT = "subagent"
    SUMMARY = "summary"
    FILE = "file"

    EMBEDDED = (SPEECH, FILE)  # unless the config asks for every kind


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


Found = tuple[list[Message], list[Title], dict[str, int]]  # the last counts unknown record types

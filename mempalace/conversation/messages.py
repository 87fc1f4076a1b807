"""The messages and titles that readers produce and the store keeps.

These are plain classes, because `dataclasses` takes longer to import than a save takes to run.
"""

from collections.abc import Sequence
from enum import IntEnum, StrEnum
from typing import NamedTuple

# Raise it when the readers make more of the same records. Sessions are then read again from the
# archive, in the background.
READER_VERSION = 4
SUBPARTS = 10_000  # between the parts of the messages that one block gives


class Role(StrEnum):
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


TYPED_ROLES = (Role.USER, Role.COMMAND)  # those in which the user types to the agent


class Provenance(StrEnum):
    """Where a piece of text came from."""

    TYPED = "typed"  # by the user
    PASTED = "pasted"
    OTHER_PERSON = "other person"
    AGENT = "agent"
    TOOL = "tool"  # a program's output, or the content of a file


Quotation = tuple[int, int, str]  # a stretch of a message: its start, stop and provenance


class Kind(StrEnum):
    """What a drawer holds. Messages of different kinds never share a drawer."""

    SPEECH = "speech"
    TOOL = "tool"
    SUBAGENT = "subagent"
    SUMMARY = "summary"
    FILE = "file"


EMBEDDED_KINDS = (Kind.SPEECH, Kind.FILE)  # unless the config asks for every kind


class Client(StrEnum):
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


_KIND_OF_ROLE: dict[str, Kind] = {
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


class Action(StrEnum):
    """What a tool call does, whatever its agent calls the tool."""

    RUN = "run"  # a shell command
    READ = "read"
    EDIT = "edit"
    DELEGATE = "delegate"  # starts a subagent
    TRACK = "track"  # changes the agent's task list
    COMMIT = "commit"  # one that the agent's own program makes, and not a shell command
    OTHER = "other"


class CallOutcome(StrEnum):
    """How a tool call came out."""

    PASSED = "passed"
    FAILED = "failed"
    REFUSED = "refused"
    INTERRUPTED = "interrupted"
    UNKNOWN = "unknown"


class ToolCall:
    """A call of a tool, and the paths of the files that it reads or edits."""

    def __init__(self, name: str, arguments: object, action: str) -> None:
        self.name = name
        self.arguments = arguments
        self.action = action
        self.paths: list[str] = []
        self.folder = ""  # in which it began, if the agent says


class ToolResult:
    """What the agent reported about how a tool call came out."""

    def __init__(self, outcome: str, exit_code: int | None = None) -> None:
        self.outcome = outcome
        self.exit_code = exit_code
        self.patch = ""  # as the agent applied it, in unified form
        # The patch of each file that the agent saw change. These replace the paths of the call.
        self.edits: dict[str, str] = {}
        self.subagent = ""  # the one that the call started


class Origin:
    """Where and when a record was written. `agent` is empty in a session's main thread."""

    client: str = Client.CLAUDE_CODE  # a server may send one that this version does not know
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
    def kind(self) -> Kind:
        """The kind of drawer that this message goes into."""
        # The arguments of a slash command are the user's own words; a bare one says nothing.
        if self.role == Role.COMMAND and " " in self.text:
            return Kind.SPEECH
        return _KIND_OF_ROLE.get(self.role, Kind.TOOL)


class TitleRank(IntEnum):
    """How good a title's source is. A title replaces another unless its rank is lower."""

    STAND_IN = 0  # ours, until there is better evidence
    DERIVED = 1  # ours, from the work or what was asked
    GENERATED = 2  # by the agent
    CHOSEN = 3  # by the user


class Title(NamedTuple):
    """A name for a session."""

    text: str
    rank: int
    session_id: str
    leaf_uuid: str = ""  # old clients name one of the session's messages instead


Found = tuple[list[Message], list[Title], dict[str, int]]  # the last counts unknown record types

"""The interface of an agent. Nothing outside this package knows more of one than this.

An `Agent` can be mined. A `LiveAgent` is also saved by hooks, and `install` sets it up.
"""

import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from mempalace.conversation.cursor import SourceCursor, SourceKind
from mempalace.core import platform
from mempalace.core.config import Config
from mempalace.core.errors import PalaceError
from mempalace.core.files import change_signature, resolved
from mempalace.core.json_lines import Record, text

if TYPE_CHECKING:
    from mempalace.agents.settings_edit import Edit
    from mempalace.core.findings import Finding


class LineBatch(NamedTuple):
    """A batch of lines for the archive, with the cursor that stands after them."""

    cursor: SourceCursor
    start: int  # the cursor's offset before these lines
    lines: list[bytes]
    reached: int  # how many of the source's bytes are done, for a progress bar


class MovedMemory(NamedTuple):
    """The notes that an agent keeps for itself in a folder that a setting names."""

    files: list[str]
    projects: list[str]  # those that are known to use the folder
    is_shared: bool  # if not, it belongs to the one project


class History(ABC):
    """A source of conversations: one file, or one session in a database."""

    kind = SourceKind.TRANSLATED
    is_rewritten = False  # if so, old messages may come again, and only new ones are archived

    def __init__(self, path: str) -> None:
        self.path = path
        self.modified = 0  # the file's time, as of the last batch
        self.skipped: Counter[str] = Counter()  # unreadable records, by reason

    @abstractmethod
    def read(self, stored: SourceCursor) -> Iterator[LineBatch]:
        """Yield the source's lines after the stored cursor, in batches.

        Only the last batch's cursor has `seen` set, which marks the source as read to its end.
        """

    @abstractmethod
    def starting_folder(self) -> str | None:
        """Find the session's first folder: "" if not known yet, None if there is no session."""

    def change_signature(self) -> str:
        """Return a cheap string that changes whenever there may be something new to read."""
        return change_signature(os.stat(self.path))

    def last_time(self) -> int | None:
        """Return the time of the last record, if that is cheap to find."""
        return None

    def has_messages(self) -> bool:
        """True if the source holds a message. By default it is assumed to."""
        return True

    def is_turn_unwritten(self, reply: str) -> bool:
        """True if the agent has not yet written its final `reply` to the transcript."""
        return False

    def side_files(self) -> Iterable[tuple[str, os.stat_result]]:
        """List the path and status of each file that is saved along with this history."""
        return ()

    def subagents(self) -> "Iterable[History]":
        """List the transcripts of this session's subagents, for a hook to save along with it."""
        return ()

    def conversation_in(self, path: str) -> "History | None":
        """Return a reader for this file or one saved with it, or None if it is no conversation."""
        return self

    def read_spill(self, folder: str, name: str) -> bytes | None:
        """Read the side file with a large tool output that a record only points to."""
        return None


class HookPayload:
    """What an agent tells a hook, in the same fields for every agent."""

    is_repeat = False  # set if our last answer made the agent go on
    session_id = ""
    folder = ""
    history_path = ""
    last_reply = ""
    follows_compaction = False
    opens_session = False  # a first prompt, in an agent that is given its wake-up with that
    event = ""  # the agent's own name for what happened
    # For unasked recall: a prompt, a command, or a subagent that starts.
    prompt = ""
    command = ""
    output = ""
    has_failed = False
    subagent = ""  # the subagent in which the event happened, or that starts
    starts_subagent = False


class HookAnswer:
    """What a hook tells the agent, before it is put into that agent's JSON."""

    event = ""  # the event of the payload that this answers

    def __init__(self, *, context: str = "", notice: str = "", request: str = "") -> None:
        self.context = context  # for the model
        self.notice = notice  # for the user
        self.request = request  # makes the model go on


class Agent:
    """A coding agent or a chat format whose conversations can be mined."""

    def __init__(
        self, name: str, assistant: str, translator: str = "", resume: str = "", title: str = ""
    ) -> None:
        self.name = name  # stored with its sessions
        self.assistant = assistant  # what its replies are labelled with
        self.translator = translator  # a class name for `load_class`
        self.resume = resume  # the command that resumes a session, without the id
        self.title = title or assistant  # what its makers call the program

    def resume_command(self, session_id: str, folder: str) -> str | None:
        """Build the shell command that resumes a session in its folder, if there is one."""
        if not self.resume or session_id.startswith("-"):
            return None
        separator = "" if self.resume.endswith("=") else " "
        resume = self.resume + separator + platform.quote(session_id)
        then = ";" if platform.IS_WINDOWS else " &&"
        return f"cd {platform.quote(folder)}{then} {resume}" if platform.isabs(folder) else resume


class LiveAgent(Agent, ABC):
    """An agent that `install` sets up and that hooks save.

    Hooks import these classes, so their methods import late whatever only `install`, `mine` or
    `doctor` needs.
    """

    hooks_with_notices: tuple[str, ...] = ()  # the hooks whose `notice` the user is shown
    # Set if it can be installed for one project: the key under which `install` notes its
    # `settings_folder`. The other agents have an entry each, which agents/setups.py describes.
    folders_key = ""
    is_restorable = False  # whether the archive has its own lines, and not their translation
    after_install = ""  # what the user must still do

    @abstractmethod
    def find_histories(self, config: Config) -> Iterator[str]:
        """Yield the path of each history that the agent keeps on this machine."""

    def find_project_histories(
        self, config: Config, projects: Iterable[str]
    ) -> Iterator[tuple[str, str]]:
        """Yield each history that a setting has moved for one of these projects, and the project.

        The setting may have come with the repository, so the caller must check whose each file is.
        """
        return iter(())

    def histories_in(self, path: str) -> list[str]:
        """List the sessions' paths, if `path` is the agent's database or a folder with one."""
        return []

    def history_folders(self, config: Config) -> list[str]:
        """List the folders in which the agent keeps histories, one for each project."""
        return []

    def memory_files(self, history_folder: str) -> list[str]:
        """List the files of notes that the agent keeps for itself about a project."""
        return []

    def moved_memories(self, config: Config, known: list[str]) -> Iterator[MovedMemory]:
        """Yield the agent's notes that a setting has moved, given the known projects' folders."""
        return iter(())

    def project_of(self, history_folder: str, known: list[str]) -> str | None:
        """Find the project folder that a history folder is about, trying the `known` first."""
        return None

    @abstractmethod
    def history(self, path: str) -> History:
        """Make the reader for the history at a path."""

    def read_payload(self, fields: Record) -> HookPayload:
        """Parse the hook fields that most agents share. Copilot CLI's are in camel case."""
        payload = HookPayload()
        payload.session_id = text(fields.get("session_id") or fields.get("sessionId"))
        payload.folder = resolved(text(fields.get("cwd")))
        path = fields.get("transcript_path") or fields.get("transcriptPath")
        payload.history_path = resolved(text(path))
        payload.follows_compaction = fields.get("source") == "compact"
        payload.event = text(fields.get("hook_event_name"))
        payload.prompt = text(fields.get("prompt"))
        payload.subagent = text(fields.get("agent_id"))
        return payload

    def find_history(self, config: Config, session_id: str) -> str | None:
        """Find a session's history by its id, for a payload with no path or a wrong one."""
        return None

    @abstractmethod
    def format_answer(self, answer: HookAnswer) -> Record:
        """Turn a hook's answer into the JSON that this agent expects."""

    @abstractmethod
    def settings_folder(self, config: Config) -> str:
        """Return the folder that holds the agent's settings."""

    def history_root(self, config: Config) -> str:
        """Return the folder with the agent's histories, by this process's environment."""
        return self.settings_folder(config)

    def history_roots(self, config: Config) -> list[str]:
        """List the folders with the agent's transcripts: today's, and those `install` noted.

        The noted ones are needed under cron, which lacks the user's environment variables.
        """
        from mempalace.agents import setups

        return list(dict.fromkeys([self.history_root(config), *setups.folders(config, self.name)]))

    def is_present(self, config: Config) -> bool:
        """True if the agent's folders or its program are on this machine."""
        from shutil import which

        folders = (self.settings_folder(config), self.history_root(config))
        return any(map(os.path.isdir, folders)) or bool(which(self.resume.partition(" ")[0]))

    def is_set_up(self, config: Config) -> bool:
        """True if background mines may save the agent's history into this palace."""
        from mempalace.agents import setups

        return setups.is_for_this_palace(config, self.name)

    def runs_hook_named(self, config: Config, name: str) -> bool:
        """True if the agent's settings run this hook of ours, so the plugin's need not run."""
        return False

    @abstractmethod
    def hooks_edit(self, config: Config, project: str | None, wanted: bool) -> "Edit":
        """Plan the edit that adds or removes our hooks, for one project or for all."""

    @abstractmethod
    def server_edit(self, config: Config, project: str | None, wanted: bool) -> "Edit | None":
        """Plan the edit that adds or removes our MCP server. None if there is none to make."""

    def has_hooks(self, config: Config) -> bool:
        """True if the agent's settings for all projects have any hook of ours."""
        try:
            return self.hooks_edit(config, None, wanted=False).changes
        except (PalaceError, OSError):
            return False

    def installed_palace(self, config: Config, project: str | None) -> str | None:
        """Find the palace that an earlier `install` named, in our config or in the hooks."""
        from mempalace.agents import setups
        from mempalace.core.commands import palace_in

        if noted := text(setups.entry(config, self.name).get("palace")):
            return noted
        commands = self.hooks_edit(config, project, wanted=False).commands
        return next(filter(None, map(palace_in, commands)), None)

    def extra_install_fields(self, config: Config) -> Record:
        """Return more fields for the agent's entry in our config, before `install` edits."""
        return {}

    def obstacle(self, config: Config) -> str:
        """Say why the agent would not run our installed hooks, and how to fix it, or return ""."""
        return ""

    def blocking_settings(self, config: Config, project: str | None) -> "list[Finding]":
        """Report, for `install`, the settings that turn our hooks or our server off."""
        from mempalace.agents import own_entries

        return own_entries.blocking_settings(self, config)

    def with_plugin_scopes(self, config: Config) -> Config:
        """Return the config, with any projects that only a plugin set up added to its scopes."""
        return config

    def check(self, config: Config) -> "list[Finding]":
        """Check, for `doctor`, that the hooks and the server are installed and run."""
        from mempalace.agents import own_entries

        return own_entries.check(self, config)

    def restore_path(self, config: Config, original: str, name: str, folder: str) -> str:
        """Choose where a restored transcript must lie for the agent to resume it."""
        return original

    def mend_for_resume(self, lines: Iterable[bytes], has_gaps: bool) -> Iterator[bytes]:
        """Mend archived lines so that the agent accepts them as a restored transcript."""
        return iter(lines)


def load_class(name: str) -> Any:
    """Import a class or function in this package, named as "module:name". pkgutil is too slow."""
    module, _, attribute = name.partition(":")
    return getattr(import_module(f"mempalace.agents.{module}"), attribute)

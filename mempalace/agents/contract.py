"""What an agent offers. Nothing outside this package knows more of one than this.

An `Agent` can be mined. A `LiveAgent` is also saved by hooks, and `install` sets it up.
"""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from mempalace.conversation.cursor import SourceCursor, SourceKind
from mempalace.core import platform
from mempalace.core.errors import PalaceError
from mempalace.core.files import change_signature, resolved
from mempalace.core.json_lines import text

if TYPE_CHECKING:
    from mempalace.agents.settings_edit import Edit
    from mempalace.core.config import Config
    from mempalace.core.findings import Finding
    from mempalace.core.json_lines import Record


class Stretch:
    """Lines for the archive, with the cursor that stands after them.

    `start` is the cursor's offset before them, and `reached` how many of the source's bytes are
    done, for a progress bar.
    """

    def __init__(self, cursor: SourceCursor, start: int, lines: list[bytes], reached: int) -> None:
        self.cursor = cursor
        self.start = start
        self.lines = lines
        self.reached = reached


class History(ABC):
    """One file or database of conversations.

    One that `is_rewritten` in place may give old messages again, and only the new are archived.
    `skipped` counts the records that could not be read, by their reason.
    """

    kind = SourceKind.TRANSLATED
    is_rewritten = False

    def __init__(self, path: str) -> None:
        self.path = path
        self.modified = 0  # the file's time, as of the last stretch
        self.skipped: Counter[str] = Counter()

    @abstractmethod
    def read(self, stored: SourceCursor) -> Iterator[Stretch]:
        """What is new since a cursor. The last stretch, and no other, has its cursor `seen`."""

    @abstractmethod
    def starting_folder(self) -> str | None:
        """Where its session started: "" if it does not say yet, None if it holds no session."""

    def change_signature(self) -> str:
        """Changes whenever there may be something new, and costs no reading."""
        return change_signature(os.stat(self.path))

    def last_time(self) -> int | None:
        """The time of the last record, if that is cheap to find."""
        return None

    def has_messages(self) -> bool:
        return True

    def is_behind(self, reply: str) -> bool:
        """Whether the end of the turn is still to be written. A hook may be told of its `reply`."""
        return False

    def side_files(self) -> Iterable[tuple[str, os.stat_result]]:
        return ()

    def subagents(self) -> Iterable[History]:
        """Those in files of their own that a mine finds by itself, and a hook saves with this."""
        return ()

    def conversation_in(self, path: str) -> History | None:
        """For itself or one of its side files: the history in that, if it is one."""
        return self

    def read_spill(self, folder: str, name: str) -> bytes | None:
        """A large output that a record only points to."""
        return None


class HookPayload:
    """What an agent tells a hook. `is_repeat` is set if our last answer made it go on.

    `event` is the agent's own name for what happened. The fields from `prompt` on are for unasked
    recall: a prompt, a file that was read, a command with its output, or a subagent that starts.
    """

    is_repeat = False
    session_id = ""
    folder = ""
    history_path = ""
    last_reply = ""
    follows_compaction = False
    opens_session = False  # a first prompt, in an agent that is given its wake-up with that
    event = ""
    prompt = ""
    file_read = ""
    command = ""
    output = ""
    has_failed = False
    subagent = ""  # the one in which it happened, or that starts
    starts_subagent = False


class HookAnswer:
    """`context` is for the model, `notice` for the user, and `request` has the model go on."""

    event = ""  # that of the payload which it answers

    def __init__(self, *, context: str = "", notice: str = "", request: str = "") -> None:
        self.context = context
        self.notice = notice
        self.request = request


class Agent:
    """`name` is stored with its sessions. `translator` is a class for `load`, and `title` is what
    its makers call the program."""

    def __init__(
        self, name: str, assistant: str, translator: str = "", resume: str = "", title: str = ""
    ) -> None:
        self.name = name
        self.assistant = assistant
        self.translator = translator
        self.resume = resume
        self.title = title or assistant

    def resume_command(self, session_id: str, folder: str) -> str | None:
        if not self.resume or session_id.startswith("-"):
            return None
        resume = self.resume + " " * (not self.resume.endswith("=")) + platform.quote(session_id)
        then = ";" if platform.IS_WINDOWS else " &&"
        return f"cd {platform.quote(folder)}{then} {resume}" if platform.isabs(folder) else resume


class LiveAgent(Agent, ABC):
    """Hooks import this, so a subclass imports on use whatever only `install` needs."""

    hooks_with_notices: tuple[str, ...] = ()  # those whose `notice` the user is shown
    # Set if it can be installed for one project: the key under which `install` notes its
    # `settings_folder`. The other agents have an entry each, which agents/setups.py describes.
    folders_key = ""
    is_restorable = False  # whether the archive has its own lines, and not their translation
    after_install = ""  # what the user must still do

    @abstractmethod
    def find_histories(self, config: Config) -> Iterator[str]: ...

    def histories_in(self, path: str) -> list[str]:
        """For a database of its own, or the folder with one: the paths of its sessions."""
        return []

    def history_folders(self, config: Config) -> list[str]:
        """The folders in which it keeps one project's histories each."""
        return []

    def memory_files(self, history_folder: str) -> list[str]:
        """The notes that the agent keeps for itself about a project."""
        return []

    def project_of(self, history_folder: str, known: list[str]) -> str | None:
        """The folder of the project that those are about, which may be among the `known`."""
        return None

    @abstractmethod
    def history(self, path: str) -> History: ...

    def read_payload(self, fields: Record) -> HookPayload:
        """The fields that most agents have from Claude Code. Copilot CLI's are in camel case."""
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
        """The path of a session whose payload has none, or a wrong one."""
        return None

    @abstractmethod
    def phrase(self, answer: HookAnswer) -> Record:
        """The JSON that a hook prints."""

    @abstractmethod
    def settings_folder(self, config: Config) -> str: ...

    def history_root(self, config: Config) -> str:
        """The folder with its histories, by this process's environment."""
        return self.settings_folder(config)

    def history_roots(self, config: Config) -> list[str]:
        """That, and those that `install` noted for cron, which lacks the user's variables."""
        from mempalace.agents import setups

        return [*dict.fromkeys([self.history_root(config), *setups.folders(config, self.name)])]

    def is_present(self, config: Config) -> bool:
        """Whether it is on this machine."""
        from shutil import which

        folders = (self.settings_folder(config), self.history_root(config))
        return any(map(os.path.isdir, folders)) or bool(which(self.resume.partition(" ")[0]))

    def is_set_up(self, config: Config) -> bool:
        """Whether mines that nobody typed may save its history into this palace."""
        from mempalace.agents import setups

        return setups.is_for_this_palace(config, self.name)

    def has_hook(self, config: Config, name: str) -> bool:
        """Whether its settings run this hook of ours, so that a plugin's gives way."""
        return False

    @abstractmethod
    def hooks_edit(self, config: Config, project: str | None, wanted: bool) -> Edit:
        """The change that adds our hooks or takes them out, for one project or for all."""

    @abstractmethod
    def server_edit(self, config: Config, project: str | None, wanted: bool) -> Edit | None:
        """The same for the MCP server. None if there is none of ours to change or add."""

    def has_hooks(self, config: Config) -> bool:
        """Whether its settings for all projects have any of ours."""
        try:
            return self.hooks_edit(config, None, wanted=False).changes
        except (PalaceError, OSError):
            return False

    def installed_palace(self, config: Config, project: str | None) -> str | None:
        """The palace that an earlier `install` wrote into its entry, or else into the hooks."""
        from mempalace.agents import setups
        from mempalace.core.commands import palace_in

        if noted := text(setups.entry(config, self.name).get("palace")):
            return noted
        commands = self.hooks_edit(config, project, wanted=False).commands
        return next(filter(None, map(palace_in, commands)), None)

    def to_remember(self, config: Config) -> Record:
        """More for its entry in our config, as `install` is about to change its settings."""
        return {}

    def obstacle(self, config: Config) -> str:
        """What keeps it from running hooks that are installed, and how to end that."""
        return ""

    def hindrances(self, config: Config, project: str | None) -> list[Finding]:
        """For `install`: the settings that turn our hooks or our server off."""
        from mempalace.agents import own_entries

        return own_entries.hindrances(self, config)

    def with_own_scopes(self, config: Config) -> Config:
        """The config, limited to the projects in which it was set up by other means than ours."""
        return config

    def check(self, config: Config) -> list[Finding]:
        """For `doctor`: whether the hooks and the server are installed, and run."""
        from mempalace.agents import own_entries

        return own_entries.check(self, config)

    def restore_path(self, config: Config, original: str, name: str, folder: str) -> str:
        """If it `is_restorable`: where a transcript must lie to be resumed."""
        return original

    def resumable(self, lines: Iterable[bytes], has_gaps: bool) -> Iterator[bytes]:
        """If it `is_restorable`: archived lines, mended so that the agent accepts them."""
        return iter(lines)


def load(name: str) -> Any:
    """A class in this package, named as "module:Class". pkgutil's way takes too long to import."""
    module, _, attribute = name.partition(":")
    return getattr(__import__(f"mempalace.agents.{module}", fromlist=[attribute]), attribute)

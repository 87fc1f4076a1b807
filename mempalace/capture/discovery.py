"""Decides which files a mine reads, and whether as conversations or as project files."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache

from mempalace.agents import registry, session_files
from mempalace.agents.contract import LiveAgent, MovedMemory
from mempalace.agents.reading import formats
from mempalace.capture.project_walk import walk_project
from mempalace.conversation.cursor import SourceKind
from mempalace.conversation.messages import Client
from mempalace.core import platform
from mempalace.core.config import Config
from mempalace.core.errors import NotFoundError, PalaceError, UnreadableError, describe
from mempalace.core.files import resolved
from mempalace.core.project_folders import lies_in
from mempalace.screen import exclusions
from mempalace.store import sources, wings
from mempalace.store.connection import Ledger

_FIRST_WAVE = 2_000_000  # bytes
_IGNORED = "in .gitignore"
_BESIDE_CONVERSATIONS = "not conversations; --mode projects would take them"

_SESSION_SUFFIXES = (".jsonl", ".json", session_files.COMPRESSED)
_DATA_SUFFIXES = (".jsonl", ".json", ".zip", session_files.COMPRESSED)
_CHAT_SUFFIXES = (*_DATA_SUFFIXES, ".md", ".markdown", ".txt", ".log")


class Mode(StrEnum):
    """How a mine reads the paths that it is given."""

    CONVOS = "convos"
    PROJECTS = "projects"


@dataclass
class FoundFiles:
    """The files that a mine is to read, and those that it skips or cannot open."""

    conversations: set[str] = field(default_factory=set)
    agents: dict[str, LiveAgent] = field(default_factory=dict)  # who listed each conversation
    searched: list[LiveAgent] = field(default_factory=list)
    project_files: dict[str, str] = field(default_factory=dict)  # each file's root
    failed: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, list[str]] = field(default_factory=dict)  # the paths for each reason

    def sizes_oldest_first(self) -> dict[str, int]:
        """Map each file to its size, oldest first, so that a session precedes its forks."""
        stats = {}
        for path in (*self.conversations, *self.project_files):
            try:
                stats[path] = os.stat(session_files.containing_file(path))
            except FileNotFoundError:
                continue  # the client cleans up while we look
            except OSError as error:
                self.failed[path] = describe(error)
        # Sessions in one database keep the order in which their agent listed them.
        places = {path: n for n, path in enumerate(self.agents) if not os.path.isfile(path)}
        ordered = sorted(
            stats, key=lambda path: (stats[path].st_mtime_ns, places.get(path, 0), path)
        )
        return {path: 1 if path in places else stats[path].st_size for path in ordered}

    def add_conversations(self, paths: Iterable[str]) -> None:
        """Add the paths that exist as conversations, and note the unreadable ones as failed."""
        for path in paths:
            if session_files.exists(path):
                self.conversations.add(platform.realpath(path))
            elif error := session_files.why_unreadable(path):
                self.failed[path] = describe(error)

    def add_histories(self, agent: LiveAgent, paths: Iterable[str]) -> None:
        """Add the histories that an agent has listed, as conversations that it is to read."""
        paths = list(map(platform.realpath, paths))
        self.add_conversations(paths)
        self.agents |= dict.fromkeys(paths, agent)


def newest_first(unsaved: dict[str, int]) -> list[str]:
    """Order files for saving, given their unsaved bytes with the oldest file first.

    They go in waves, from the newest back, each twice as large as the one before. Within a wave the
    oldest goes first, so that the messages which a fork repeats are filed under the original.
    """
    waves: list[list[str]] = [[]]
    room = _FIRST_WAVE
    for path in reversed(unsaved):
        if room <= 0:
            room = _FIRST_WAVE << len(waves)
            waves.append([])
        waves[-1].append(path)
        room -= unsaved[path]
    return [path for wave in waves for path in reversed(wave)]


def check_arguments(paths: Iterable[str], mode: str | None) -> None:
    """Raise an error unless the mode is known and each path is a file or a folder."""
    if mode not in (None, *Mode):
        raise PalaceError(f"There is no mode {mode!r}; choose {' or '.join(Mode)}.")
    if mode == Mode.PROJECTS and not paths:
        raise PalaceError("Give the project's folder, as in `mempalace mine . --mode projects`.")
    for path in map(session_files.containing_file, paths):
        if not os.path.exists(path):
            raise NotFoundError(f"{path} does not exist; give a transcript, an export or a folder.")
        if not os.path.isdir(path) and not os.path.isfile(path):
            raise NotFoundError(f"{path} is not a plain file; save it as one, and mine that.")


def find_configured(ledger: Ledger, config: Config, all_agents: bool) -> FoundFiles:
    """Find the coding agents' own histories, and the sessions in the `also_mine` folders."""
    found = FoundFiles()
    found.searched = [each for each in registry.all_live() if all_agents or each.is_set_up(config)]
    for agent in found.searched:
        found.add_histories(agent, agent.find_histories(config))
    new_folders = cache(lambda: _folders_of_new_sessions(ledger, found))
    for agent in found.searched:
        found.add_histories(agent, find_moved_histories(ledger, config, agent, new_folders))
    for folder in config.also_mine:
        for path in session_files.find_transcripts(folder, _SESSION_SUFFIXES):
            if "/chats/" in path or not path.endswith(".json"):  # Gemini keeps other JSON there too
                found.add_conversations([path])
    return found


def find_moved_histories(
    ledger: Ledger, config: Config, agent: LiveAgent, new_folders: Callable[[], set[str]] = set
) -> Iterator[str]:
    """Yield the histories that a setting has moved for this folder or a known project.

    A repository's settings can name any folder, so only its own sessions are taken from there.
    """

    def projects() -> Iterator[str]:
        """Yield the folders to look in. Most agents never ask for them."""
        with suppress(FileNotFoundError):  # the working folder may be gone
            yield platform.getcwd()
        yield from sorted(filter(platform.isabs, {*wings.folders(ledger), *new_folders()}))

    for path, project in agent.find_project_histories(config, projects()):
        is_saved = not sources.load_cursor(ledger, platform.realpath(path)).is_new
        if is_saved or lies_in(_starting_folder(agent, path), resolved(project)):
            yield path


def _folders_of_new_sessions(ledger: Ledger, found: FoundFiles) -> set[str]:
    """Find where unsaved sessions began, asking one history in each folder of histories."""
    last_in_folder = {os.path.dirname(path): path for path in found.agents}
    return {
        _starting_folder(found.agents[path], path)
        for path in last_in_folder.values()
        if sources.load_cursor(ledger, path).is_new
    }


def _starting_folder(agent: LiveAgent, path: str) -> str:
    """Read the folder in which a history's session began, or return "" if that cannot be told."""
    if not session_files.exists(path):
        return ""
    try:
        folder = agent.history(path).starting_folder() or ""
    except (OSError, UnreadableError, MemoryError):
        return ""
    return resolved(folder) if platform.isabs(folder) else ""


def find_in_paths(ledger: Ledger, paths: Iterable[str], mode: str | None) -> FoundFiles:
    """Sort what is at these paths into conversations and project files."""
    found = FoundFiles()
    agents = [] if mode == Mode.PROJECTS else registry.all_live()
    for path in map(platform.realpath, paths):
        if held := {each: agent for agent in agents for each in agent.histories_in(path)}:
            found.add_conversations(held)
            found.agents |= held
        elif os.path.isdir(path):
            _add_folder(ledger, path, mode, found)
        elif mode == Mode.CONVOS or (
            not mode and (path.endswith(_DATA_SUFFIXES) or _detect_client(ledger, path))
        ):
            found.conversations.add(path)
        else:
            found.project_files[path] = os.path.dirname(path)
    return found


def _add_folder(ledger: Ledger, folder: str, mode: str | None, found: FoundFiles) -> None:
    """Add a folder's files as conversations or as project files, by the mode or by content."""
    if mode == Mode.CONVOS:
        found.add_conversations(session_files.find_transcripts(folder, _CHAT_SUFFIXES))
        _add_unrecognised(found, folder, list(walk_project(folder, [])))
        return
    ignored: list[str] = []
    listed = list(walk_project(folder, ignored))
    is_repository = os.path.exists(platform.join(folder, ".git"))
    among = listed if is_repository else None
    clients = {} if mode else _detect_conversations(ledger, folder, among)
    if is_repository and 2 * len(clients) < len(listed):
        clients = {}  # a few conversations in a repository are its fixtures or its docs
    found.add_conversations(clients)
    others = [path for path in listed if path not in clients]
    if any(client != Client.CHAT_LOG for client in clients.values()):
        _add_unrecognised(found, folder, others)
        return
    found.project_files.update(dict.fromkeys(others, folder))
    if ignored:
        found.skipped.setdefault(_IGNORED, []).extend(ignored)


def _detect_conversations(ledger: Ledger, folder: str, among: list[str] | None) -> dict[str, str]:
    """Map each file in a folder that is a conversation to the agent or app that wrote it."""
    candidates = among or session_files.find_transcripts(folder, _CHAT_SUFFIXES)
    return {
        path: client
        for path in candidates
        if path.lower().endswith(_CHAT_SUFFIXES) and (client := _detect_client(ledger, path))
    }


def _add_unrecognised(found: FoundFiles, folder: str, others: list[str]) -> None:
    """Sort the unrecognised files in a folder of conversations into those to try and to skip.

    A likely transcript is tried, so that it gets its own reason in the report. The rest are listed
    as skipped, except for side files and agents' memory files.
    """
    unowned = set(session_files.find_transcripts(folder, ("",))).intersection(others)
    found.add_conversations(
        path for path in unowned if path.endswith((".jsonl", ".zip")) or not os.path.isfile(path)
    )
    homes = _transcript_folders(found)
    memories = {
        path for agent in registry.all_live() for home in homes for path in agent.memory_files(home)
    }
    if rest := sorted(unowned - found.conversations - found.failed.keys() - memories):
        found.skipped.setdefault(_BESIDE_CONVERSATIONS, []).extend(rest)


def _detect_client(ledger: Ledger, path: str) -> str | None:
    """Name the agent or app that wrote a conversation file, or None. A saved file is not read."""
    cursor = sources.load_cursor(ledger, path)
    if cursor.seen and cursor.kind != SourceKind.SIDE_FILE:
        return str(cursor.state.get("format", Client.CLAUDE_CODE)).partition(" ")[0]
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as file:
            identified = formats.identify(file)
    except (OSError, UnreadableError):
        return None
    return identified.translator.client if identified else None


def find_memory_files(
    ledger: Ledger, config: Config, found: FoundFiles, everywhere: bool
) -> Iterator[tuple[str, str | None]]:
    """Yield the agents' own memory files, each with its project's folder if that is known.

    It looks beside the conversations that were found or, with `everywhere`, in all projects.
    """
    known_folders = cache(lambda: wings.folders(ledger))
    for agent in found.searched if everywhere else registry.all_live():
        homes = agent.history_folders(config) if everywhere else _transcript_folders(found)
        for home in homes:
            if paths := agent.memory_files(home):
                folder = agent.project_of(home, known_folders())
                yield from ((platform.realpath(path), folder) for path in paths)
        for memory in agent.moved_memories(config, known_folders()) if everywhere else ():
            folder = _owner_of(memory, ledger, config, agent)
            yield from ((path, folder) for path in memory.files)


def _owner_of(memory: MovedMemory, ledger: Ledger, config: Config, agent: LiveAgent) -> str:
    """Choose the folder whose wing and exclusions hold for notes that a setting has moved.

    Shared notes may tell of any project. So they get a wing that is no project's, and an excluded
    project keeps all of them out.
    """
    for project in memory.projects:
        if not memory.is_shared or exclusions.is_excluded(project, config, str, ledger):
            return project
    return agent.settings_folder(config)


def _transcript_folders(found: FoundFiles) -> list[str]:
    """List the folders that hold the JSON Lines conversations that were found."""
    return sorted(
        {os.path.dirname(path) for path in found.conversations if path.endswith(".jsonl")}
    )

"""Decides which files a mine reads, and whether as conversations or as a project's."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache

from mempalace.agents import registry, session_files
from mempalace.agents.contract import LiveAgent
from mempalace.agents.reading import formats
from mempalace.capture.project_walk import project_files
from mempalace.conversation.cursor import SourceKind
from mempalace.conversation.messages import Client
from mempalace.core import platform
from mempalace.core.config import Config
from mempalace.core.errors import NotFoundError, PalaceError, UnreadableError, describe
from mempalace.store import sources, wings
from mempalace.store.connection import Ledger

CONVOS, PROJECTS = MODES = ("convos", "projects")
IGNORED = "in .gitignore"
BESIDE_CONVERSATIONS = "not conversations; --mode projects would take them"

_STRUCTURED = (".jsonl", ".json", ".zip", session_files.COMPRESSED)
_LOGS = (".md", ".markdown", ".txt", ".log")


@dataclass
class Findings:
    """`agents` says which one listed a conversation, `project_files` gives each file's root, and
    `skipped` the paths for each reason."""

    conversations: set[str] = field(default_factory=set)
    agents: dict[str, LiveAgent] = field(default_factory=dict)
    searched: list[LiveAgent] = field(default_factory=list)
    project_files: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, list[str]] = field(default_factory=dict)

    def oldest_first(self) -> dict[str, int]:
        """Each file and its size. By age, so that a session precedes its forks."""
        found = {}
        for path in (*self.conversations, *self.project_files):
            try:
                found[path] = os.stat(session_files.holder(path))
            except FileNotFoundError:
                continue  # the client cleans up while we look
            except OSError as error:
                self.failed[path] = describe(error)
        # Those in one database keep the order in which their agent listed them.
        places = {path: n for n, path in enumerate(self.agents) if not os.path.isfile(path)}
        ordered = sorted(
            found, key=lambda path: (found[path].st_mtime_ns, places.get(path, 0), path)
        )
        return {path: 1 if path in places else found[path].st_size for path in ordered}

    def add_conversations(self, paths: Iterable[str]) -> None:
        for path in paths:
            if session_files.exists(path):
                self.conversations.add(platform.realpath(path))
            elif error := session_files.why_unreadable(path):
                self.failed[path] = describe(error)


def check(paths: Iterable[str], mode: str | None) -> None:
    if mode not in (None, *MODES):
        raise PalaceError(f"There is no mode {mode!r}; choose {' or '.join(MODES)}.")
    if mode == PROJECTS and not paths:
        raise PalaceError("Give the project's folder, as in `mempalace mine . --mode projects`.")
    for path in map(session_files.holder, paths):
        if not os.path.exists(path):
            raise NotFoundError(f"{path} does not exist; give a transcript, an export or a folder.")
        if not os.path.isdir(path) and not os.path.isfile(path):
            raise NotFoundError(f"{path} is not a plain file; save it as one, and mine that.")


def configured(config: Config, all_agents: bool) -> Findings:
    """The live agents' histories, and the sessions in the folders that config adds."""
    findings = Findings()
    for agent in registry.all_live():
        if not (all_agents or agent.is_set_up(config)):
            continue
        findings.searched.append(agent)
        paths = [*map(platform.realpath, agent.find_histories(config))]
        findings.add_conversations(paths)
        findings.agents |= dict.fromkeys(paths, agent)
    for folder in config.also_mine:
        findings.add_conversations(
            path
            for path in session_files.find_transcripts(
                folder, (".jsonl", ".json", session_files.COMPRESSED)
            )
            if "/chats/" in path or not path.endswith(".json")  # Gemini keeps other JSON there too
        )
    return findings


def given(ledger: Ledger, paths: Iterable[str], mode: str | None) -> Findings:
    findings, agents = Findings(), registry.all_live() * (mode != PROJECTS)
    for path in map(platform.realpath, paths):
        if held := {each: agent for agent in agents for each in agent.histories_in(path)}:
            findings.add_conversations(held)
            findings.agents |= held
        elif os.path.isdir(path):
            _look_in(ledger, path, mode, findings)
        elif mode == CONVOS or (not mode and (path.endswith(_STRUCTURED) or _client(ledger, path))):
            findings.conversations.add(path)
        else:
            findings.project_files[path] = os.path.dirname(path)
    return findings


def _look_in(ledger: Ledger, folder: str, mode: str | None, findings: Findings) -> None:
    if mode == CONVOS:
        findings.add_conversations(session_files.find_transcripts(folder, _STRUCTURED + _LOGS))
        return _add_the_rest(findings, folder, list(project_files(folder, [])))
    ignored: list[str] = []
    listed = list(project_files(folder, ignored))
    is_repository = os.path.exists(platform.join(folder, ".git"))
    clients = {} if mode else _conversations(ledger, folder, listed if is_repository else None)
    if is_repository and 2 * len(clients) < len(listed):
        clients = {}  # they are its fixtures or its docs
    findings.add_conversations(clients)
    others = [path for path in listed if path not in clients]
    if any(client != Client.CHAT_LOG for client in clients.values()):
        return _add_the_rest(findings, folder, others)
    findings.project_files.update(dict.fromkeys(others, folder))
    if ignored:
        findings.skipped.setdefault(IGNORED, []).extend(ignored)
    return None


def _conversations(ledger: Ledger, folder: str, among: list[str] | None) -> dict[str, str]:
    candidates = among or session_files.find_transcripts(folder, _STRUCTURED + _LOGS)
    return {
        path: client
        for path in candidates
        if path.lower().endswith(_STRUCTURED + _LOGS) and (client := _client(ledger, path))
    }


def _add_the_rest(findings: Findings, folder: str, others: list[str]) -> None:
    """Beside transcripts, one that was not recognised deserves its own word. Side files do not."""
    unowned = {*session_files.find_transcripts(folder, ("",))}.intersection(others)
    findings.add_conversations(
        path for path in unowned if path.endswith((".jsonl", ".zip")) or not os.path.isfile(path)
    )
    memories = {path for agent in registry.all_live() for path in _memories_beside(agent, findings)}
    if rest := sorted(unowned - findings.conversations - findings.failed.keys() - memories):
        findings.skipped.setdefault(BESIDE_CONVERSATIONS, []).extend(rest)


def _client(ledger: Ledger, path: str) -> str | None:
    """Whose conversation a file is. One that has been saved before is not opened."""
    cursor = sources.load_cursor(ledger, path)
    if cursor.seen and cursor.kind != SourceKind.SIDE_FILE:
        return str(cursor.state.get("format", Client.CLAUDE_CODE)).partition(" ")[0]
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as file:
            found = formats.identify(file)
    except (OSError, UnreadableError):
        return None
    return found.translator.client if found else None


def memories(
    ledger: Ledger, config: Config, findings: Findings, everywhere: bool
) -> Iterator[tuple[str, str | None]]:
    """The files of the agents' own memory, each with its project's folder if that can be told.

    They are those beside the conversations that were found, or `everywhere` those of all projects.
    """
    known = cache(lambda: wings.folders(ledger))
    for agent in findings.searched if everywhere else registry.all_live():
        homes = agent.history_folders(config) if everywhere else _homes(findings)
        for home in homes:
            if paths := agent.memory_files(home):
                folder = agent.project_of(home, known())
                yield from ((platform.realpath(path), folder) for path in paths)


def _homes(findings: Findings) -> list[str]:
    return sorted(
        {os.path.dirname(path) for path in findings.conversations if path.endswith(".jsonl")}
    )


def _memories_beside(agent: LiveAgent, findings: Findings) -> list[str]:
    return [path for home in _homes(findings) for path in agent.memory_files(home)]

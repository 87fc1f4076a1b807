"""Finds the records of a session that belong to an excluded folder, wherever the session began."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator

from mempalace.agents import records, tools
from mempalace.agents.archive_reader import spill_keys
from mempalace.conversation.tool_input import argument, command_of
from mempalace.core import platform
from mempalace.core.config import Config
from mempalace.core.files import is_absolute
from mempalace.core.json_lines import Record, label, member
from mempalace.core.project_folders import find_project, resolve
from mempalace.screen.excluded_folders import entries
from mempalace.screen.exclusion_entries import Entry

_PATH_IN_COMMAND = r"""(?<![^\s"'=])(?:~|\$HOME|[A-Za-z]:)?[/\\][^\s"';|&<>()]{1,1000}"""
_REMEMBERED = 64  # calls


class ExcludedRecords:
    """Takes a source's records in order. `state` lasts from one stretch of it to the next.

    `is_excluded` takes a folder and the branch that its session began on. `side_files` gathers the
    files that go with the records which were left out, as SESSION/NAME.
    """

    def __init__(
        self, config: Config, is_excluded: Callable[[str, str], bool], state: Record
    ) -> None:
        self.side_files: list[str] = []
        self._config = config
        self._entries = entries(config)
        self._is_excluded = is_excluded
        self._source = state
        self._state: Record = state.setdefault("exclusions", {})

    def among(self, lines: list[bytes], found: list[Record]) -> set[int]:
        """The indexes of those to leave out."""
        left_out: set[int] = set()
        copies: list[int] = []  # since the last record of the conversation itself
        for index, (line, record) in enumerate(zip(lines, found, strict=True)):
            session = label(record.get("sessionId"))
            if session and session != self._state.get("session"):
                self._state.clear()
                self._state["session"], copies = session, []
            if self._is_in_folder(record) | self._is_about_folder(line, record):
                # A client may write its copy of a prompt just before the prompt.
                left_out.update((*copies, index))
                self._state["has_lost"] = self._source["has_gaps"] = True
                self._note_side_files(record)
            elif self._state.get("has_lost") and _may_quote(record):
                left_out.add(index)
            copies = [*copies[-8:], index] if _may_quote(record) and records.is_copy(record) else []
        return left_out

    def _is_in_folder(self, record: Record) -> bool:
        """A record that names no folder was written where the one before it was."""
        named = {records.folder(record), label(record.get("cwd"))}
        if folders := {label(record.get(records.WORKING_FOLDER))} - {""} or named - {""}:
            branch = self._state.setdefault("branch", label(record.get("gitBranch")))
            self._state["is_inside"] = any(self._is_excluded(each, branch) for each in folders)
        return bool(self._state.get("is_inside"))

    def _is_about_folder(self, line: bytes, record: Record) -> bool:
        """Whether it is a call or an attachment that names a path there, or answers such a call."""
        calls: list[str] = self._state.get("calls", [])
        is_about = any(f'"{call}"'.encode() in line for call in calls)
        for block in records.message_blocks(record):
            if block.get("type") == "tool_use" and (
                self._state.get("is_inside") or any(map(self._covers, _paths_in(block)))
            ):
                calls = [*calls, *filter(None, [label(block.get("id"))])]
                self._state["calls"], is_about = calls[-_REMEMBERED:], True
        return is_about or self._covers(argument(member(record, "attachment"), "filename", "path"))

    def _covers(self, path: str) -> bool:
        path = platform.expanduser(label(path).replace("$HOME", "~", 1)).replace("\\", "/")
        if not is_absolute(path):
            return False
        for entry in self._entries:
            is_covered = entry.covers(path) or entry.covers(resolve(path))
            # A bare name is a project's, and not that of a folder such as `docs` in another.
            if is_covered and (
                "/" in platform.slashed(entry.text) or self._is_in_project(path, entry)
            ):
                return True
        return False

    def _is_in_project(self, path: str, entry: Entry) -> bool:
        return os.path.exists(path) and entry.covers(find_project(path, self._config).root)

    def _note_side_files(self, record: Record) -> None:
        self.side_files += spill_keys(record)
        if record.get("isSidechain") and (agent := label(record.get("agentId"))):
            self.side_files.append(f"{label(record.get('sessionId'))}/agent-{agent}.meta.json")


def _paths_in(call: Record) -> Iterator[str]:
    given = call.get("input")
    yield from tools.call_of(label(call.get("name")), given).paths
    yield from (argument(given, key) for key in ("path", "workdir", "cwd", "dir_path"))
    yield from re.findall(_PATH_IN_COMMAND, given if isinstance(given, str) else command_of(given))


def _may_quote(record: Record) -> bool:
    """Summaries, titles and a client's copies can repeat what was said long before."""
    if records.OUTCOME in record or record.get("type") == "pr-link":
        return False
    return records.is_summary(record) or records.is_copy(record)

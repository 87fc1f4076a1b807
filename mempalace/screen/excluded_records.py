"""Finds the records of a session that belong to an excluded folder, wherever the session began."""

import os
import re
from collections.abc import Callable, Iterator

from mempalace.agents import record_files, records
from mempalace.agents.record_copies import may_repeat_talk
from mempalace.conversation.tool_input import command_of
from mempalace.core import platform
from mempalace.core.config import Config
from mempalace.core.files import is_absolute
from mempalace.core.json_lines import Record, label
from mempalace.core.project_folders import find_project, resolve
from mempalace.screen.excluded_folders import entries
from mempalace.screen.exclusion_entries import Entry

_PATH_IN_COMMAND = r"""(?<![^\s"'=])(?:~|\$HOME|[A-Za-z]:)?[/\\][^\s"';|&<>()]{1,1000}"""
_REMEMBERED = 64  # calls


class ExcludedRecords:
    """Finds the records that were written in an excluded folder, or that touch a file there.

    Give it a source's records in order; `state` lasts from one stretch to the next. `is_excluded`
    takes a folder and the branch that its session began on. `side_files` gathers the files that
    belong to the records which were left out, as SESSION/NAME.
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

    def find(self, lines: list[bytes], found: list[Record]) -> set[int]:
        """Return the indexes of records from or about excluded folders, and of possible copies."""
        left_out: set[int] = set()
        copies: list[int] = []  # since the last record of the conversation itself
        for index, (line, record) in enumerate(zip(lines, found, strict=True)):
            session = records.session_of(record)
            if session and session != self._state.get("session"):
                self._state.clear()
                self._state["session"] = session
                copies = []
            # Both update the state, so both must run.
            is_inside = self._is_in_folder(record)
            is_about = self._is_about_folder(line, record)
            if is_inside or is_about:
                # A client may write its copy of a prompt just before the prompt.
                left_out.update((*copies, index))
                self._state["has_lost"] = self._source["has_gaps"] = True
                self.side_files += record_files.side_file_keys(record)
            elif self._state.get("has_lost") and may_repeat_talk(record):
                left_out.add(index)
            copies = (
                [*copies[-8:], index] if may_repeat_talk(record) and records.is_copy(record) else []
            )
        return left_out

    def _is_in_folder(self, record: Record) -> bool:
        """True if a record's folder, or the last one named if it has none, is excluded."""
        if folders := records.working_folders(record):
            branch = self._state.setdefault("branch", records.branch_of(record))
            self._state["is_inside"] = any(self._is_excluded(each, branch) for each in folders)
        return bool(self._state.get("is_inside"))

    def _is_about_folder(self, line: bytes, record: Record) -> bool:
        """True for a call or attachment that names an excluded path, or such a call's result."""
        calls: list[str] = self._state.get("calls", [])
        is_about = any(f'"{call}"'.encode() in line for call in calls)
        for call in record_files.calls_of(record):
            if self._state.get("is_inside") or any(map(self._covers, _paths_in(call))):
                if call.id:
                    calls = [*calls, call.id]
                self._state["calls"] = calls[-_REMEMBERED:]
                is_about = True
        return is_about or self._covers(record_files.attached_path(record))

    def _covers(self, path: str) -> bool:
        """True if a path from a call is absolute, and an entry of `exclude` covers it."""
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
        """True if a path exists, and an `exclude` entry covers the root of its project."""
        return os.path.exists(path) and entry.covers(find_project(path, self._config).root)


def _paths_in(call: record_files.RawCall) -> Iterator[str]:
    """Yield the paths in a call's arguments, and the absolute ones in its command."""
    yield from call.named_paths()
    command = call.arguments if isinstance(call.arguments, str) else command_of(call.arguments)
    yield from re.findall(_PATH_IN_COMMAND, command)

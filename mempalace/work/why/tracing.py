"""Finds the applied edits behind a file, one of its lines, or a commit."""

from __future__ import annotations

import os
import posixpath
import re
from difflib import get_close_matches
from functools import cache, partial
from typing import NamedTuple

from mempalace.core.errors import PalaceError
from mempalace.core.wording import counted
from mempalace.store.connection import Ledger
from mempalace.store.texts import message_text
from mempalace.work import work_record
from mempalace.work.project_paths import ProjectPaths, is_absolute
from mempalace.work.why import change_queries, git
from mempalace.work.why.change_queries import AppliedEdit
from mempalace.work.why.patch_lines import Hunk, hunks, number_before, squeezed, worded, wrote
from mempalace.work.why.staging import Staging

_SLACK = 5_000  # git counts whole seconds, and its clock may be another machine's
_NUMBERED = r"(?m)^ *(\d{1,9})[→\t](.*)"  # a line as a reading tool shows it
_ENOUGH_LINES = 5
_ALIKE = 0.8


class Traced(NamedTuple):
    """`line` is the text that was followed, and `revision` the commit that git named."""

    edits: list[AppliedEdit]
    found_by: str
    line: str = ""
    revision: git.Revision | None = None


class Tracer:
    """Within one snapshot. A `wing` of 0 is any."""

    def __init__(self, ledger: Ledger, wing: int) -> None:
        self._ledger = ledger
        self._wing = wing
        self.paths = cache(partial(ProjectPaths, ledger))
        self.staging = cache(partial(Staging, ledger))
        self.patch = cache(partial(work_record.patch, ledger))

    def name(self, edit: AppliedEdit) -> str:
        return self.paths(edit.wing).name(edit.path, edit.folder) or edit.path

    def of_file(self, name: str, or_ending: bool = False) -> list[AppliedEdit]:
        """The latest first. With `or_ending`, the end of a path will do if no name is the same."""
        paths = change_queries.paths_ending(self._ledger, posixpath.basename(name) or name)
        ending = {p for p in paths if ("/" + p.replace("\\", "/")).endswith("/" + name.lstrip("/"))}
        # Some agents name a file from the folder that they run in.
        edits = [
            edit
            for path in paths
            if path in ending or not is_absolute(path)
            for edit in change_queries.edits_of_path(self._ledger, self._wing, path)
        ]
        same = [edit for edit in edits if name in (self.name(edit), edit.path)]
        return _latest_first(same or [edit for edit in edits if or_ending and edit.path in ending])

    def of_line(self, name: str, file: str, number: int) -> Traced:
        """Of a file that is here. Blame bounds the time, and names the file before a rename."""
        with open(file, encoding="utf-8", errors="replace", newline="\n") as opened:
            lines = opened.readlines()
        if number > len(lines):
            raise PalaceError(f"{name} has only {counted(len(lines), 'line')}; give one of them.")
        text, folder = [*map(squeezed, lines)], os.path.dirname(file)
        blame = git.blame(folder, file, number)
        revision = blame and git.revision(folder, blame.sha, blame.name)
        edits = self.of_file(name)
        if blame:
            edits += self.of_file(blame.name) if blame.name != name else []
            edits = [edit for edit in _latest_first(edits) if edit.time <= blame.time + _SLACK]
        found = self._writer(edits, text, number - 1)
        if revision and not found:  # a formatter may have changed it since
            found = [
                edit
                for edit in self.of_revision(revision).edits
                if get_close_matches(text[number - 1], worded(self._hunks(edit), "+"), 1, _ALIKE)
            ][:1]
        return Traced(found, "blame" if blame else "text", lines[number - 1], revision)

    def of_number(self, edits: list[AppliedEdit], number: int) -> Traced:
        """Of a file that is not here: back through its patches, until something shows the line."""
        paths = {edit.path for edit in edits}
        readings = sorted(r for path in paths for r in change_queries.readings(self._ledger, path))
        edits = [edit for edit in edits if not edit.is_rewound]
        for done, edit in enumerate(edits):
            while readings and readings[-1][0] > edit.time:
                shown = re.findall(_NUMBERED, message_text(self._ledger, readings.pop()[1]))
                if str(number) in (numbers := [each for each, _ in shown]):
                    at, text = numbers.index(str(number)), [squeezed(line) for _, line in shown]
                    return Traced(self._writer(edits[done:], text, at), "text", shown[at][1])
            before = number_before(self._hunks(edit), number)
            if not before:
                return Traced([edit] if before == 0 else [], "position")
            number = before
        return Traced([], "position")

    def of_revision(self, revision: git.Revision) -> Traced:
        """By its patch, which outlasts a squash or a rebase, and by the record if that has it."""
        found = [
            edit for edit in self.of_sha(revision.sha).edits if self.name(edit) in revision.files
        ]
        for name, patch in revision.files.items():
            edits = [edit for edit in self.of_file(name) if edit.time <= revision.time + _SLACK]
            found += self._contributing(edits, patch)
        return Traced(_latest_first(found), "patch", revision=revision)

    def of_sha(self, sha: str) -> Traced:
        """By the record alone. An amended commit has what the earlier ones of its subject had."""
        found = []
        for session, call, number in change_queries.commits_like(self._ledger, self._wing, sha):
            staging = self.staging(session)
            wanted = [commit for commit in staging.commits if commit.call == call][number]
            same = [
                commit
                for commit in staging.commits[: staging.commits.index(wanted) + 1]
                if commit is wanted or (wanted.subject and commit.subject == wanted.subject)
            ]
            edits = change_queries.edits_of_session(self._ledger, session)
            own = [
                edit
                for edit in edits
                if self.paths(edit.wing).name(edit.path, edit.folder) and not edit.is_rewound
            ]
            found += [edit for edit in own if staging.commit_of(edit.path, edit.time) in same]
        return Traced(_latest_first(found), "commit")

    def _hunks(self, edit: AppliedEdit) -> list[Hunk]:
        return hunks(self.patch(edit.id))

    def _writer(self, edits: list[AppliedEdit], text: list[str], index: int) -> list[AppliedEdit]:
        return next(([edit] for edit in edits if wrote(self._hunks(edit), text, index)), [])

    def _contributing(self, edits: list[AppliedEdit], patch: list[Hunk]) -> list[AppliedEdit]:
        """Each new line goes to the latest edit that added it, and each lost one likewise."""
        changed = {
            "+": worded(patch, "+") - worded(patch, "- "),
            "-": worded(patch, "-") - worded(patch, "+ "),
        }
        unclaimed, found = changed["+"] | changed["-"], []
        for edit in edits:
            own = self._hunks(edit)
            sign, other = "+-" if worded(own, "+") - worded(own, "-") else "-+"
            lines = worded(own, sign) - worded(own, other)
            shared = lines & changed[sign]
            if shared & unclaimed and len(shared) >= min(_ENOUGH_LINES, len(lines) / 3):
                unclaimed -= shared
                found.append(edit)
        return found


def _latest_first(edits: list[AppliedEdit]) -> list[AppliedEdit]:
    once = {edit.id: edit for edit in edits}
    return sorted(once.values(), key=lambda edit: (-edit.time, -edit.id))

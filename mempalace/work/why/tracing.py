"""Finds the applied edits behind a file, one of its lines, or a commit."""

import os
import posixpath
import re
from difflib import get_close_matches
from functools import cache, partial
from typing import NamedTuple

from mempalace.core.errors import PalaceError
from mempalace.core.recorded_paths import is_absolute, joined
from mempalace.core.wording import counted
from mempalace.store import lookup
from mempalace.store.connection import Ledger
from mempalace.store.scope import TEAM
from mempalace.store.texts import message_text
from mempalace.work import work_record
from mempalace.work.project_paths import ProjectPaths
from mempalace.work.why import change_queries, git
from mempalace.work.why.change_queries import AppliedEdit
from mempalace.work.why.patch_lines import (
    Hunk,
    adds_line,
    hunks,
    lines_with_words,
    number_before,
    without_spaces,
)
from mempalace.work.why.staging import Staging
from mempalace.work.work_queries import StoredCommit

_CLOCK_SLACK = 5_000  # ms; git counts whole seconds, and its clock may be another machine's
_NUMBERED_LINE = r"(?m)^ *(\d{1,9})[→\t](.*)"  # a line as a reading tool shows it
_ENOUGH_LINES = 5
_LEAST_SIMILARITY = 0.8


class Traced(NamedTuple):
    """The edits that a trace found, and how it found them.

    `line` is the text that was followed, and `revision` the commit that git named. `commit` is
    the recorded one that was asked for.
    """

    edits: list[AppliedEdit]
    found_by: str
    line: str = ""
    revision: git.Revision | None = None
    commit: StoredCommit | None = None


class Tracer:
    """Finds the edits behind a file, line or commit in one wing, or in all if `wing` is 0.

    It caches what it reads, so it is valid for one snapshot.
    """

    def __init__(self, ledger: Ledger, wing: int) -> None:
        self._ledger = ledger
        self._wing = wing
        self._scope = TEAM  # the user has asked, so teammates' edits count
        self.paths = cache(partial(ProjectPaths, ledger))
        self.staging = cache(self._staging)
        self.patch = cache(partial(work_record.patch, ledger))
        self.links: dict[str, list[str]] = {}  # other names under which a file may have been edited

    def name(self, edit: AppliedEdit) -> str:
        """Return the project-relative name of the file that an edit changed."""
        if self._is_by_guest(edit):
            return self.paths(self._wing).name(joined(edit.folder, edit.path)) or edit.path
        return self.paths(edit.wing).name(edit.path, edit.folder) or edit.path

    def _is_by_guest(self, edit: AppliedEdit) -> bool:
        """True if a session of another wing made an edit in this wing's project."""
        if self._wing in (0, edit.wing) or not edit.path:
            return False
        path = joined(edit.folder, edit.path)
        return self.paths(self._wing).has_better_claim(path, self.paths(edit.wing))

    def _staging(self, session: int) -> Staging:
        """Read a session's commits, to tell which of them took an edit."""
        paths = self.paths(lookup.session_place(self._ledger, session).wing)
        return Staging(self._ledger, session, self._scope, paths)

    def of_file(self, name: str, or_ending: bool = False) -> list[AppliedEdit]:
        """List a file's edits, the latest first.

        With `or_ending`, paths that end in `name` will do if no file has exactly that name.
        """
        paths = change_queries.paths_ending(self._ledger, posixpath.basename(name) or name)
        ending = {p for p in paths if ("/" + p.replace("\\", "/")).endswith("/" + name.lstrip("/"))}
        # Some agents name a file from the folder that they run in.
        edits = [
            edit
            for path in paths
            if path in ending or not is_absolute(path)
            for edit in change_queries.edits_of_path(self._ledger, path, self._scope)
            if self._wing in (0, edit.wing) or self._is_by_guest(edit)
        ]
        same = [edit for edit in edits if name in (self.name(edit), edit.path)]
        same += [edit for link in self.links.get(name, ()) for edit in self.of_file(link)]
        return _latest_first(same or [edit for edit in edits if or_ending and edit.path in ending])

    def of_line(self, name: str, file: str, number: int) -> Traced:
        """Find the edit that wrote a line of a file that is on this machine.

        Git's blame bounds the time, and gives the file's name before a rename.
        """
        with open(file, encoding="utf-8", errors="replace", newline="\n") as opened:
            lines = opened.readlines()
        if number > len(lines):
            raise PalaceError(f"{name} has only {counted(len(lines), 'line')}; give one of them.")
        text = list(map(without_spaces, lines))
        folder = os.path.dirname(file)
        blame = git.blame(folder, file, number)
        revision = git.revision(folder, blame.sha, blame.name) if blame else None
        edits = self.of_file(name)
        if blame:
            if blame.name != name:
                edits += self.of_file(blame.name)
            edits = [
                edit for edit in _latest_first(edits) if edit.time <= blame.time + _CLOCK_SLACK
            ]
        found = self._edit_that_added(edits, text, number - 1)
        if revision and not found:  # a formatter may have changed it since
            found = [
                edit
                for edit in self.of_revision(revision).edits
                if get_close_matches(
                    text[number - 1], lines_with_words(self._hunks(edit), "+"), 1, _LEAST_SIMILARITY
                )
            ][:1]
        return Traced(found, "blame" if blame else "text", lines[number - 1], revision)

    def of_line_in_missing_file(self, edits: list[AppliedEdit], number: int) -> Traced:
        """Find the edit that wrote a line of a file that is not on this machine.

        The line's number is followed back through the patches, until one adds it or a read of the
        file shows its text.
        """
        paths = {edit.path for edit in edits}
        reads = sorted(
            read
            for path in paths
            for read in change_queries.reads_of_path(self._ledger, path, self._scope)
        )
        edits = [edit for edit in edits if not edit.is_rewound]
        for done, edit in enumerate(edits):
            while reads and reads[-1].time > edit.time:
                shown = re.findall(_NUMBERED_LINE, message_text(self._ledger, reads.pop().result))
                lines = [line for _, line in shown]
                numbers = [each for each, _ in shown]
                if str(number) in numbers:
                    at = numbers.index(str(number))
                    text = list(map(without_spaces, lines))
                    return Traced(self._edit_that_added(edits[done:], text, at), "text", lines[at])
            before = number_before(self._hunks(edit), number)
            if not before:
                return Traced([edit] if before == 0 else [], "position")
            number = before
        return Traced([], "position")

    def of_revision(self, revision: git.Revision) -> Traced:
        """Find the edits behind a commit that git knows.

        They are matched by its patch, which outlasts a squash or a rebase, and by its sha if a
        session recorded that.
        """
        recorded = self.of_recorded_commit(revision.sha)
        found = [edit for edit in recorded.edits if self.name(edit) in revision.files]
        for name, patch in revision.files.items():
            edits = [
                edit for edit in self.of_file(name) if edit.time <= revision.time + _CLOCK_SLACK
            ]
            found += self._edits_behind_patch(edits, patch)
        if not found:
            return recorded._replace(revision=revision)
        return Traced(_latest_first(found), "patch", revision=revision)

    def of_recorded_commit(self, name: str) -> Traced:
        """Find the edits behind a commit from what sessions recorded, without asking git.

        They include those of the commits that it was made from. If none is known, as after changes
        by hand, the call that made the commit stands in.
        """
        keys = change_queries.commits_like(self._ledger, name, self._scope)
        found, wanted = [], None
        for key in [key for key in keys if key.wing == self._wing] or keys:
            staging = self.staging(key.session)
            wanted = [commit for commit in staging.commits if commit.call == key.call][key.number]
            forms = [
                commit
                for commit in staging.commits[: staging.commits.index(wanted) + 1]
                if staging.final_forms[commit] == staging.final_forms[wanted]
            ]
            edits = [
                edit
                for edit in change_queries.edits_of_session(self._ledger, key.session, self._scope)
                if not edit.is_rewound
                and (wanted.folder or self.paths(edit.wing).name(edit.path, edit.folder))
                and staging.commit_of(edit.path, edit.time) in forms
            ]
            found += _latest_first(edits) or [change_queries.call_as_edit(self._ledger, key)]
        found.sort(key=lambda edit: -edit.time)
        return Traced(found, "commit", commit=wanted if len(keys) == 1 else None)

    def _hunks(self, edit: AppliedEdit) -> list[Hunk]:
        """Parse an edit's patch into hunks."""
        return hunks(self.patch(edit.id)) if edit.id else []

    def _edit_that_added(
        self, edits: list[AppliedEdit], text: list[str], index: int
    ) -> list[AppliedEdit]:
        """Return a list with the first edit that added a given line of a file, or an empty list."""
        return next(([edit] for edit in edits if adds_line(self._hunks(edit), text, index)), [])

    def _edits_behind_patch(self, edits: list[AppliedEdit], patch: list[Hunk]) -> list[AppliedEdit]:
        """Pick the edits that account for a commit's patch.

        Each added or removed line goes to the latest edit that added or removed it.
        """
        changed = {
            "+": lines_with_words(patch, "+") - lines_with_words(patch, "- "),
            "-": lines_with_words(patch, "-") - lines_with_words(patch, "+ "),
        }
        unclaimed = changed["+"] | changed["-"]
        found = []
        for edit in edits:
            own = self._hunks(edit)
            added, removed = lines_with_words(own, "+"), lines_with_words(own, "-")
            sign = "+" if added - removed else "-"
            lines = (added - removed) or (removed - added)
            shared = lines & changed[sign]
            if shared & unclaimed and len(shared) >= min(_ENOUGH_LINES, len(lines) / 3):
                unclaimed -= shared
                found.append(edit)
        return found


def _latest_first(edits: list[AppliedEdit]) -> list[AppliedEdit]:
    """Sort edits from the latest to the oldest, and drop duplicates."""
    once = {edit.id: edit for edit in edits}
    return sorted(once.values(), key=lambda edit: (-edit.time, -edit.id))

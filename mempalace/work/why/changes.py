"""Implements `Palace.why`, which finds the exchanges behind a file, a line or a commit."""

import os
import posixpath
import re
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from mempalace.core import clock, platform
from mempalace.core.config import Config
from mempalace.core.errors import PalaceError
from mempalace.core.recorded_paths import is_absolute
from mempalace.core.skipping import SkippedOnError
from mempalace.projects.wing_choice import find_wing_here
from mempalace.store import lookup, sessions
from mempalace.store.connection import Ledger
from mempalace.store.opening import open_snapshot
from mempalace.work.project_paths import ProjectPaths
from mempalace.work.results import Change, Commit
from mempalace.work.why import change_queries, git
from mempalace.work.why.change_queries import AppliedEdit, ThreadPlace
from mempalace.work.why.reasons import Stretch, reason_for, request_for
from mempalace.work.why.tracing import Traced, Tracer
from mempalace.work.work_queries import StoredCommit
from mempalace.work.work_record import public_commit

_LINE = r"(?s)(.+?)(?::|#L)(\d{1,9})(?::\d+)?:?"  # a compiler's column may follow
_SHA = r"[0-9a-fA-F]{7,64}"


class ExchangeEdits(NamedTuple):
    """The account of one exchange, and the edits that it covers, the latest first."""

    change: Change
    edits: list[AppliedEdit]


def why(config: Config, target: str, wing: str | None, limit: int | None) -> list[Change]:
    """List the exchanges that changed a file, wrote a line or led to a commit, the latest first."""
    if not target.strip() or "\0" in target:
        raise PalaceError("Give a file, a line such as src/cart.py:12, or a commit.")
    with open_snapshot(config.palace) as ledger:
        question = _Question(ledger, config, target, wing)
        found = describe_changes(ledger, question.tracer, question.trace(), slice(limit))
        return [change for change, _ in found]


def describe_changes(
    ledger: Ledger, tracer: Tracer, traced: Traced, wanted: slice
) -> list[ExchangeEdits]:
    """Group edits by exchange, latest first, and describe the exchanges in the `wanted` slice."""
    place_of = cache(lambda edit: change_queries.place_in_main_thread(ledger, edit))
    exchanges: dict[int, list[AppliedEdit]] = {}
    for edit in traced.edits:
        exchanges.setdefault(place_of(edit).exchange, []).append(edit)
    found = []
    for edits in list(exchanges.values())[wanted]:
        with SkippedOnError(f"the edit in drawer {edits[0].drawer}"):
            change = _describe_exchange(ledger, tracer, traced, edits, place_of(edits[0]))
            found.append(ExchangeEdits(change, edits))
    return found


class _Question:
    """The target that `why` was given, parsed into a path, a line number and a wing."""

    def __init__(self, ledger: Ledger, config: Config, target: str, wing: str | None) -> None:
        self._folder = config.current_folder
        self._target = target
        line = None if os.path.isfile(self._absolute(target)) else re.fullmatch(_LINE, target)
        self._path = str(line[1]) if line else target
        self._number = int(line[2]) if line else None
        if self._number == 0:
            raise PalaceError("Lines are counted from 1; give a later one.")
        self._file = self._absolute(self._path)
        folder = os.path.dirname(self._file) if os.path.exists(self._file) else self._folder
        here = find_wing_here(ledger, config, folder)
        self._wing = lookup.wing(ledger, wing) if wing else here
        self._is_here = bool(here) and here == self._wing
        self.tracer = Tracer(ledger, self._wing)

    def trace(self) -> Traced:
        """Find the edits behind the target, taking it as a file or line, or else as a commit."""
        if os.path.isdir(self._file):
            raise PalaceError(
                f"{self._path} is a folder; give a file, or use `mempalace search --file`."
            )
        is_file = os.path.exists(self._file) or self._number
        if is_file or not re.fullmatch(_SHA, self._target):
            traced = self._trace_file()
            if traced.edits or is_file:
                return traced
        return self._trace_commit()

    def _absolute(self, path: str) -> str:
        """Resolve a path against the current folder, and expand a leading `~`."""
        return platform.normpath(platform.join(self._folder, platform.expanduser(path)))

    def _trace_file(self) -> Traced:
        """Find the edits of the target file, or the one that wrote the target line."""
        is_ours = self._is_here and os.path.isfile(self._file)
        name = self._name_in_project() if self._is_here or is_absolute(self._path) else ""
        if is_ours:
            self.tracer.links[name] = self._links_to_file(name)
        edits = self.tracer.of_file(name) if name else []
        if not edits and not is_ours:
            name = posixpath.normpath(self._path.replace("\\", "/"))
            edits = self.tracer.of_file(name, or_ending=True)
        if not self._number:
            return Traced(edits, "file")
        files = sorted({(self.tracer.name(edit), edit.wing) for edit in edits})
        if len(files) > 1:
            names = ", ".join(list(dict.fromkeys(name for name, _ in files))[:5])
            raise PalaceError(f"That may be several files ({names}); give more of it, or --wing.")
        if is_ours:
            return self.tracer.of_line(name, self._file, self._number)
        for name, wing in files:
            for top in self.tracer.paths(wing).tops:
                if os.path.isfile(file := platform.join(top, name)):
                    return self.tracer.of_line(name, file, self._number)
        return self.tracer.of_line_in_missing_file(edits, self._number)

    def _name_in_project(self) -> str:
        """Return the target file's name relative to its project.

        Git is asked first, since this checkout may be one that no saved session ran in.
        """
        if self._is_here and (top := git.checkout_root(os.path.dirname(self._file))):
            return platform.relpath(platform.realpath(self._file), top)
        return self.tracer.paths(self._wing).name(self._file) or self._file

    def _links_to_file(self, name: str) -> list[str]:
        """Name the symbolic links that lead to the target file, from its folder or from the top.

        An agent may have edited `AGENTS.md` as `CLAUDE.md`.
        """
        real = platform.realpath(self._file)
        top = real.removesuffix(name)
        with suppress(OSError):
            folders = {top, os.path.dirname(real), platform.realpath(os.path.dirname(self._file))}
            entries = [entry for folder in folders for entry in os.scandir(folder)]
            links = [entry.path for entry in entries if entry.is_symlink()]
            return [platform.relpath(x, top) for x in links if platform.realpath(x) == real]
        return []

    def _trace_commit(self) -> Traced:
        """Find the edits behind the target commit, through git or else the recorded commits."""
        tops = self.tracer.paths(self._wing).tops
        folders = [self._folder, *tops] if self._is_here or not self._wing else tops
        for folder in filter(os.path.isdir, folders):
            if revision := git.revision(folder, self._target):
                return self.tracer.of_revision(revision)
        return self.tracer.of_recorded_commit(self._target)


def _describe_exchange(
    ledger: Ledger,
    tracer: Tracer,
    traced: Traced,
    edits: list[AppliedEdit],
    place: ThreadPlace,
) -> Change:
    """Build the `Change` for one exchange's edits, with its request, reason and commit."""
    last = edits[0]
    applied = [edit for edit in edits if edit.id]
    files = list(dict.fromkeys(map(tracer.name, reversed(applied))))
    request, asked_at = request_for(ledger, place)
    patches = "".join(tracer.patch(edit.id) for edit in applied)
    changed = traced.line or "\n".join(re.findall(r"(?m)^[-+].*", patches))
    subject = " ".join([*map(posixpath.basename, files), changed])
    stretch = Stretch(place.thread, asked_at, place.entry)
    reason = reason_for(ledger, applied, stretch, subject) if applied else None
    session = sessions.read(ledger, last.session)
    staging = tracer.staging(last.session)
    made = traced.commit or staging.commit_for(last)
    return Change(
        session.session_id,
        last.drawer,
        clock.to_iso(last.time),
        "\n".join(quote.text for quote in (request, reason) if quote) or session.title,
        session.wing,
        session.title,
        request,
        reason,
        files,
        len(applied),
        _commit_to_show(traced.revision, made, tracer.paths(last.wing)),
        staging.pull_request_of(made) if made else None,
        traced.found_by,
        bool(last.is_rewound),
        session.saved_by,
    )


def _commit_to_show(
    known: git.Revision | None, made: StoredCommit | None, paths: ProjectPaths
) -> Commit | None:
    """Choose the commit to show: the session's record of it, unless git names another commit."""
    if known and not (made and made.sha and known.sha.startswith(made.sha)):
        return Commit(known.sha[:8], known.subject, "", clock.to_iso(known.time), "")
    return public_commit(made, paths) if made else None

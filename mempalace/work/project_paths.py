"""Names a file as its project does, in whichever clone or worktree it was edited."""

from __future__ import annotations

import posixpath
import re

from mempalace.core.files import is_within
from mempalace.core.project_folders import is_home_or_above
from mempalace.core.repositories import repository_of
from mempalace.store.connection import Ledger
from mempalace.store.scope import Scope
from mempalace.work import work_queries
from mempalace.work.work_queries import EditedFile

_WORKTREE = r"(?:(?:\.[\w-]+/|[._])(?:git-)?worktrees|\.(?:trees|wt|conductor))/[^/]+/"
_NEVER_THE_PROJECTS = r"/\.git/|/\.claude[\w-]*/(?:plans|projects|todos)/"
_AGENTS_OR_TEMPORARY = (
    r"(?i)/\.(?:claude|codex|gemini)[\w-]*/|^(?:/private)?/(?:tmp|var/tmp|var/folders|dev)/"
    r"|/AppData/Local/Temp/"
)


class ProjectPaths:
    """`tops` are the folders that a wing's files are named from, the outermost first."""

    def __init__(self, ledger: Ledger, wing: int) -> None:
        roots, folders = work_queries.project_folders(ledger, wing)
        self._folders = [*dict.fromkeys([*roots, *folders])]
        # `mine --wing` stores no root.
        roots = roots or [repository_of(folder) or folder for folder in folders]
        every = {_normal(folder) for folder in (*roots, *folders)}
        self.tops = sorted((top for top in every if not is_home_or_above(top)), key=len)

    def name(self, path: str, folder: str = "") -> str | None:
        """Relative if it is in the project, and None if it is the agent's own or temporary.

        `folder` is the one in which the session started.
        """
        path, folder = _normal(path), _normal(folder)
        if not is_absolute(path):
            path = posixpath.normpath(posixpath.join(folder, path))
        if re.search(_NEVER_THE_PROJECTS, path):
            return None
        top = next((top for top in self.tops if is_within(path, top)), None)
        if top is None and folder and is_within(path, folder) and not is_home_or_above(folder):
            top = folder
        if top is None:
            return None if re.search(_AGENTS_OR_TEMPORARY, path) else path
        return re.sub(f"^{_WORKTREE}", "", path[len(top) + 1 :])

    def named(self, files: list[EditedFile], folder: str) -> list[EditedFile]:
        """Each under its name and once, those in the project first."""
        found: dict[str, EditedFile] = {}
        for file in files:
            if (name := self.name(file.path, folder)) and file.time >= found.get(name, file).time:
                found[name] = EditedFile(name, file.branch, file.time, file.drawer)
        return sorted(found.values(), key=lambda file: is_absolute(file.path))

    def spellings(self, path: str) -> list[str]:
        """The paths under which the record may have a file of the project."""
        name = (self.name(path) if is_absolute(_normal(path)) else _normal(path)) or path
        if is_absolute(name):
            return [path]
        found = [path, name, *(f"{top}/{name}" for top in self.tops)]
        if any("\\" in folder for folder in self._folders):
            found += [each.replace("/", "\\") for each in found]
        return [*dict.fromkeys(found)]


def is_absolute(path: str) -> bool:
    """On this machine or on another."""
    return path.startswith("/") or path[1:3] == ":/"


def latest_edits(
    ledger: Ledger, wing: int, path: str, scope: Scope, limit: int = 10
) -> list[tuple[int, int, int, int]]:
    """The exchange, call, time and session of a file's applied edits, the latest first.

    `path` is absolute, or relative to the project. A subagent's edit has the subagent's exchange.
    """
    spellings = ProjectPaths(ledger, wing).spellings(path)
    return work_queries.latest_edits(ledger, wing, spellings, limit, scope)


def _normal(path: str) -> str:
    return path and posixpath.normpath(path.replace("\\", "/"))

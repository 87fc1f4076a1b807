"""Names a file as its project does, in whichever clone or worktree it was edited."""

import posixpath
import re

from mempalace.core.files import is_within
from mempalace.core.project_folders import is_home_or_above
from mempalace.core.repositories import repository_of
from mempalace.store.connection import Ledger
from mempalace.work import work_queries
from mempalace.work.work_queries import EditedFile

_WORKTREE = r"(?:(?:\.[\w-]+/|[._])(?:git-)?worktrees|\.(?:trees|wt|conductor))/[^/]+/"
_NEVER_IN_A_PROJECT = r"/\.git/|/\.claude[\w-]*/(?:plans|projects|todos)/"
_AGENTS_OR_TEMPORARY = (
    r"(?i)/\.(?:claude|codex|gemini)[\w-]*/|^(?:/private)?/(?:tmp|var/tmp|var/folders|dev)/"
    r"|/AppData/Local/Temp/"
)


class ProjectPaths:
    """Converts between the paths that agents used and the names of files in one wing's project.

    `tops` are the folders that those names are relative to, the outermost first.
    """

    def __init__(self, ledger: Ledger, wing: int) -> None:
        roots, folders = work_queries.project_folders(ledger, wing)
        self._folders = roots + folders
        # `mine --wing` stores no root.
        roots = roots or [repository_of(folder) or folder for folder in folders]
        every = {_normalise(folder) for folder in (*roots, *folders)}
        self.tops = sorted((top for top in every if not is_home_or_above(top)), key=len)

    def name(self, path: str, folder: str = "") -> str | None:
        """Return a file's name relative to the project, or its full path if it lies outside.

        Returns None for the agent's own files and temporary ones. `folder` is the one in which the
        session started.
        """
        path, folder = _normalise(path), _normalise(folder)
        if not is_absolute(path):
            path = posixpath.normpath(posixpath.join(folder, path))
        if re.search(_NEVER_IN_A_PROJECT, path):
            return None
        top = next((top for top in self.tops if is_within(path, top)), None)
        if top is None and folder and is_within(path, folder) and not is_home_or_above(folder):
            top = folder
        if top is None:
            return None if re.search(_AGENTS_OR_TEMPORARY, path) else path
        return re.sub(f"^{_WORKTREE}", "", path[len(top) + 1 :])

    def named(self, files: list[EditedFile], folder: str) -> list[EditedFile]:
        """List edited files once each by their project-relative names, with outside files last."""
        found: dict[str, EditedFile] = {}
        for file in files:
            if (name := self.name(file.path, folder)) and file.time >= found.get(name, file).time:
                found[name] = file._replace(path=name)
        return sorted(found.values(), key=lambda file: is_absolute(file.path))

    def spellings(self, path: str) -> list[str]:
        """List the paths under which one file of the project may have been recorded."""
        name = (self.name(path) if is_absolute(_normalise(path)) else _normalise(path)) or path
        if is_absolute(name):
            return [path]
        found = [path, name, *(f"{top}/{name}" for top in self.tops)]
        if any("\\" in folder for folder in self._folders):
            found += [each.replace("/", "\\") for each in found]
        return list(dict.fromkeys(found))


def is_absolute(path: str) -> bool:
    """True if a path with forward slashes is absolute, on POSIX or on Windows."""
    return path.startswith("/") or path[1:3] == ":/"


def _normalise(path: str) -> str:
    """Normalise a path and give it forward slashes. An empty path stays empty."""
    return path and posixpath.normpath(path.replace("\\", "/"))

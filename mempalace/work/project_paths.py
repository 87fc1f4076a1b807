"""Names a file as its project does, in whichever clone or worktree it was edited.

A session may also work outside its project, or in a repository that lies within it.
"""

import os
import posixpath
import re
from collections.abc import Iterator
from functools import cache, cached_property

from mempalace.core.files import is_within
from mempalace.core.project_folders import is_home_or_above
from mempalace.core.recorded_paths import is_absolute, joined, normalised
from mempalace.core.repositories import repository_of, working_tree_of
from mempalace.store.connection import Ledger
from mempalace.work import place_queries
from mempalace.work.work_queries import EditedFile

_WORKTREES = r"(?:(?:\.[\w-]+/|[._])?(?:git-)?worktrees|\.(?:trees|wt|conductor))/(?=[^/]+/)"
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
        self._ledger = ledger
        every_root = place_queries.roots(ledger)
        self._roots = [root for root in every_root if root.wing == wing]
        self._other_roots = [root for root in every_root if root.wing != wing]
        folders = place_queries.latest_folders(ledger, wing)
        roots = [root.path for root in self._roots]
        self._folders = roots + folders
        # `mine --wing` stores no root.
        roots = roots or [repository_of(folder) or folder for folder in folders]
        every = {normalised(folder) for folder in (*roots, *folders)}
        self.tops = sorted((top for top in every if not is_home_or_above(top)), key=len)
        self._working_tree_of = cache(working_tree_of)

    def name(self, path: str, folder: str = "") -> str | None:
        """Return a file's name relative to the project, or its full path if it lies outside.

        Returns None for the agent's own files and temporary ones. `folder` is the one in which the
        session started.
        """
        path, folder = joined(folder, path), normalised(folder)
        if re.search(_NEVER_IN_A_PROJECT, path):
            return None
        top = self.top_of(path)
        if not top and folder and is_within(path, folder) and not is_home_or_above(folder):
            top = folder
        if not top:
            return None if re.search(_AGENTS_OR_TEMPORARY, path) else path
        name = path[len(self._deleted_worktree(path, top) or top) + 1 :]
        return posixpath.join(self._deleted_subfolder(top, name), name)

    @cached_property
    def worktrees(self) -> set[str]:
        """The repository's worktrees that agents added or removed. Most of them are gone."""
        found: set[str] = set()
        if any(root.is_repository for root in self._roots):
            tops = set(self.tops)
            for path, origin in place_queries.worktrees(self._ledger):
                if any(each in tops or each in found for each in _with_parents(origin)):
                    found.add(path)
        return found - {root.path for root in self._other_roots if root.is_repository}

    def top_of(self, path: str) -> str:
        """Find the project's clone or worktree that a path lies in, or return ""."""
        for folder in _with_parents(path):
            if folder in self.worktrees and not os.path.isdir(folder):
                return folder
        tree, main = self._working_tree_at(path)
        if main in self.tops:
            return tree
        return next((top for top in self.tops if is_within(path, top)), "")

    def other_repository_at(self, path: str) -> str:
        """Find the top folder of any repository but the project's that a path lies in, or ""."""
        top, main = self.top_of(path), self._working_tree_at(path)[1]
        if main in self.tops:
            return ""
        if main and not (top and is_within(top, main)):
            return main
        others = (root.path for root in self._other_roots if root.is_repository)
        inner = (other for other in others if is_within(path, other) and len(other) > len(top))
        return max(inner, key=len, default="")

    def repository_at(self, folder: str | None) -> str:
        """Name the repository that a folder is in, as well as it is known. The project's is ""."""
        if not folder:
            return ""
        return self.other_repository_at(folder) or ("" if self.top_of(folder) else folder)

    def holds(self, path: str) -> bool:
        """True if a path belongs to the project. A plain folder holds the repositories in it."""
        is_repository = any(root.is_repository for root in self._roots)
        return bool(self.top_of(path)) and not (is_repository and self.other_repository_at(path))

    def has_better_claim(self, path: str, other: "ProjectPaths") -> bool:
        """True if a path belongs to this project, and the other at most lies around it."""
        return self.holds(path) and len(self.top_of(path)) > len(other.top_of(path))

    def is_remote_of(self, url: str) -> bool | None:
        """Tell if an address is below this project's remote, or another's. None if neither."""
        address = url.lower().partition("://")[2]
        for root in (*self._roots, *self._other_roots):
            if any(address.startswith(f"{remote}/") for remote in root.remotes):
                return root in self._roots
        return None

    def named(self, files: list[EditedFile], folder: str) -> list[EditedFile]:
        """List edited files once each by their project-relative names, with outside files last."""
        found: dict[str, EditedFile] = {}
        for file in files:
            if (name := self.name(file.path, folder)) and file.time >= found.get(name, file).time:
                found[name] = file._replace(path=name)
        return sorted(found.values(), key=lambda file: is_absolute(file.path))

    def spellings(self, path: str) -> list[str]:
        """List the paths under which one file of the project may have been recorded."""
        name = (self.name(path) if is_absolute(normalised(path)) else normalised(path)) or path
        if is_absolute(name):
            return [path]
        found = [path, name, *(f"{top}/{name}" for top in self.tops)]
        if any("\\" in folder for folder in self._folders):
            found += [each.replace("/", "\\") for each in found]
        return list(dict.fromkeys(found))

    def _working_tree_at(self, path: str) -> tuple[str, str]:
        """Find on disk the working tree that a path is in, and its repository's main checkout."""
        return self._working_tree_of(path if os.path.isdir(path) else posixpath.dirname(path))

    def _deleted_worktree(self, path: str, top: str) -> str:
        """Find the top of the worktree below `top` that a path was in, or return "".

        Its name may have several parts, as in `.worktrees/alex/ticket-9`. So it is the outermost
        folder that an agent worked in, less any parts that are folders of the project.
        """
        if not (found := re.match(_WORKTREES, path[len(top) + 1 :])):
            return ""
        place = f"{top}/{found[0]}"
        first, *parts = path.removeprefix(place).split("/")[:-1]
        nested = [place + first]
        for part in parts:
            if self._has_folder(top, part):
                break
            nested.append(f"{nested[-1]}/{part}")
        worked_in = (each for each in nested if place_queries.was_worked_in(self._ledger, each))
        worktree = next(worked_in, "")
        if found[0] == "worktrees/":  # which may be a folder like any other
            return "" if os.path.isdir(worktree) else worktree
        if worktree:
            return worktree
        is_bounded = len(nested) <= len(parts)
        has_work = is_bounded and place_queries.was_worked_below(self._ledger, nested[-1])
        return nested[-1] if has_work else nested[0]

    def _deleted_subfolder(self, top: str, name: str) -> str:
        """Tell which of the project's folders a session began in, if its checkout is gone.

        For `shop-fix/web` that is `web`, if a checkout on disk has there what `name` begins with.
        """
        if top in self.worktrees or os.path.isdir(top):
            return ""
        parts = top.split("/")
        for root in self._roots:
            for start in range(2, len(parts)):
                subfolder = "/".join(parts[start:])
                is_there = os.path.exists(f"{root.path}/{subfolder}/{name.partition('/')[0]}")
                if is_there and subfolder != posixpath.basename(root.path):
                    return subfolder
        return ""

    def _has_folder(self, top: str, name: str) -> bool:
        """True if the project has a folder of this name at its top, on disk or by some record."""
        folder = f"{top}/{name}"
        return os.path.isdir(folder) or place_queries.has_files_below(self._ledger, folder)


def _with_parents(path: str) -> Iterator[str]:
    """Yield a path and each folder above it, without the root of the file system."""
    while path:
        yield path
        path = path.rpartition("/")[0]

"""Finds the project that a folder belongs to, and the `install` that covers it."""

from __future__ import annotations

import os
import re
from contextlib import suppress

from mempalace.core import platform
from mempalace.core.config import Config
from mempalace.core.files import is_within
from mempalace.core.install_record import EVERY_PROJECT
from mempalace.core.repositories import had_worktree, locate, repository_of

AGENT_WORKTREES = "/.claude/worktrees/"
# As in cli/.worktrees/2, cli.worktrees/2 or cli/.cursor/worktrees/2.
_NESTED_WORKTREE = (
    r"(.+?)(?:/(?:\.[\w-]+/)?[._]?(?:git-)?worktrees|[._-]worktrees|/\.(?:trees|wt|conductor))"
    r"/([^/]+)(/[^/]+)?"
)
# Tools that keep all of their worktrees in one place, under each repository's name.
_CENTRAL_WORKTREE = r"/(?:\.codex/worktrees/[^/]+|conductor/workspaces)/([^/]+)"
_FOLDING_SYSTEMS = r"(?i)[a-z]:|/Users/|/Volumes/|/mnt/[a-z]/"


class Project:
    """A repository or a plain folder. `wing` is set when the user chose the name.

    A worktree that is gone may have left only its repository's name in its path: `worktree_of`.
    `store` is where git keeps the repository, if that is on disk.
    """

    def __init__(
        self, root: str, is_repository: bool, wing: str | None, worktree_of: str, store: str
    ) -> None:
        self.store = store
        self.root = root
        self.is_repository = is_repository
        self.wing = wing
        self.worktree_of = worktree_of


def find_project(folder: str, config: Config, branch: str = "") -> Project:
    """Subfolders and worktrees fold into their repository. The folder may be long gone, and then
    `branch`, which a session in it was on, tells whether it was a repository."""
    folder = resolve(folder)
    outside_worktree, in_worktree, _ = folder.partition(AGENT_WORKTREES)
    repository, store = locate(outside_worktree)
    worktree_of = ""
    is_gone = not os.path.isdir(folder)
    if not repository and not in_worktree:
        repository, worktree_of = _told_by_path(folder, branch, is_gone)
        store = locate(repository)[1]
    root = repository or outside_worktree
    aliased = [path for path in config.wing_aliases if lies_in(folder, path) or lies_in(root, path)]
    wing = config.wing_aliases[max(aliased, key=len)] if aliased else None
    was_repository = is_gone and branch not in ("", "HEAD")
    return Project(
        root, bool(repository or in_worktree or was_repository), wing, worktree_of, store
    )


def is_home_or_above(folder: str) -> bool:
    """On this machine or on another. Such a folder is never a project with all that is in it."""
    homes = r"(?:[a-z]:)?(?:/(?:(?:home|users)(?:/[^/]+)?|root|mnt/[a-z](?:/users/[^/]+)?)?)?"
    return is_within(platform.realpath(platform.expanduser("~")), folder) or bool(
        re.fullmatch(homes, folder.lower())
    )


def _told_by_path(folder: str, branch: str, is_gone: bool) -> tuple[str, str]:
    """For a folder in no repository: that whose worktree it was, or else only that one's name."""
    if "trees" in folder or "conductor" in folder or "/.wt/" in folder:
        if central := re.search(_CENTRAL_WORKTREE, folder):
            return "", central[1]
        if nested := re.match(_NESTED_WORKTREE, folder):
            if not is_home_or_above(nested[1]):
                return repository_of(nested[1]) or nested[1], ""
            return "", nested[2] if nested[3] else ""
    while is_gone and platform.isabs(folder) and not os.path.isdir(os.path.dirname(folder)):
        if folder == (folder := os.path.dirname(folder)):
            break  # a drive that is not there
    with suppress(OSError):
        parent = os.path.dirname(folder)
        for name in sorted(os.listdir(parent), key=len, reverse=True) if is_gone else ():
            if had_worktree(sibling := platform.join(parent, name), folder, branch):
                return sibling, ""
    return "", ""


def closest_scope(folder: str, config: Config, scopes: dict[str, int]) -> str:
    folders = (resolve(folder), find_project(folder, config).root)
    roots = [root for root in scopes if any(lies_in(path, root) for path in folders)]
    return max(roots, key=len, default=EVERY_PROJECT)


def lies_in(path: str, folder: str) -> bool:
    """Like `is_within`, but in any spelling that the file system takes for the same."""
    return is_within(path, folder) or (
        is_within(_folded(path), _folded(folder)) and folds_case(path)
    )


def is_same_path(one: str, other: str) -> bool:
    return one == other or (_folded(one) == _folded(other) and folds_case(one))


def _folded(path: str) -> str:
    """In one letter case and Unicode form, and with WSL's `/mnt/c` as `c:`."""
    if not path.isascii():
        from unicodedata import normalize

        path = normalize("NFC", path)
    path = path.casefold()
    return f"{path[5]}:{path[6:]}" if path[:5] == "/mnt/" and path[6:7] == "/" else path


def folds_case(folder: str) -> bool:
    """Asks the file system at the nearest folder that exists. One that cannot be asked may."""
    if not platform.isabs(folder) or (
        re.match(_FOLDING_SYSTEMS, folder) and not os.path.isdir(folder)
    ):
        return True
    while folder != os.path.dirname(folder):
        parent, name = os.path.split(folder)
        if name != name.swapcase() and os.path.isdir(folder):
            with suppress(OSError):
                return os.path.samefile(folder, platform.join(parent, name.swapcase()))
            return False
        folder = parent
    return platform.IS_MACOS or platform.IS_WINDOWS


def resolve(folder: str) -> str:
    # A path from another kind of machine must not be taken as relative to our own folder.
    return platform.realpath(folder) if platform.isabs(folder) else folder.replace("\\", "/")

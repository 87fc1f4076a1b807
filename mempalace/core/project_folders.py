"""Finds the project that a folder belongs to, and the `install` that covers it."""

import os
import re
from contextlib import suppress
from typing import NamedTuple

from mempalace.core import platform
from mempalace.core.config import Config
from mempalace.core.files import is_within
from mempalace.core.install_record import EVERY_PROJECT
from mempalace.core.repositories import find_checkout, had_worktree, repository_of

AGENT_WORKTREES = "/.claude/worktrees/"
# As in cli/.worktrees/2, cli.worktrees/2 or cli/.cursor/worktrees/2.
_NESTED_WORKTREE = (
    r"(.+?)(?:/(?:\.[\w-]+/)?[._]?(?:git-)?worktrees|[._-]worktrees|/\.(?:trees|wt|conductor))"
    r"/([^/]+)(/[^/]+)?"
)
# Tools that keep all of their worktrees in one place, under each repository's name.
_CENTRAL_WORKTREE = r"/(?:\.codex/worktrees/[^/]+|conductor/workspaces)/([^/]+)"
_CASELESS_PATH = r"(?i)[a-z]:|/Users/|/Volumes/|/mnt/[a-z]/"


class Project(NamedTuple):
    """The repository or plain folder that a session's folder belongs to."""

    root: str
    is_repository: bool
    wing: str | None  # set if the user chose the name
    worktree_of: str  # the repository's name, if a deleted worktree's path tells only that
    store: str  # git's own folder for the repository, if that is on disk


def find_project(folder: str, config: Config, branch: str = "") -> Project:
    """Find a folder's project. Subfolders and worktrees belong to their repository.

    If the folder is gone, `branch`, which a session in it was on, tells whether it was a
    repository.
    """
    folder = resolve(folder)
    outside_worktree, in_worktree, _ = folder.partition(AGENT_WORKTREES)
    repository, store = find_checkout(outside_worktree)
    worktree_of = ""
    is_gone = not os.path.isdir(folder)
    if not repository and not in_worktree:
        repository, worktree_of = _guess_from_path(folder, branch, is_gone)
        _, store = find_checkout(repository)
    root = repository or outside_worktree
    aliased = [path for path in config.wing_aliases if lies_in(folder, path) or lies_in(root, path)]
    wing = config.wing_aliases[max(aliased, key=len)] if aliased else None
    was_repository = is_gone and branch not in ("", "HEAD")
    is_repository = bool(repository or in_worktree or was_repository)
    return Project(root, is_repository, wing, worktree_of, store)


def is_home_or_above(folder: str) -> bool:
    """True if a folder is a home on any machine, or above one, and so is not one project."""
    homes = r"(?:[a-z]:)?(?:/(?:(?:home|users)(?:/[^/]+)?|root|mnt/[a-z](?:/users/[^/]+)?)?)?"
    own_home = platform.realpath(platform.expanduser("~"))
    return is_within(own_home, folder) or bool(re.fullmatch(homes, folder.lower()))


def _guess_from_path(folder: str, branch: str, is_gone: bool) -> tuple[str, str]:
    """Guess from its path which repository a folder was a worktree of, when git cannot tell.

    Returns the repository's top folder and its name. At most one of the two is not empty.
    """
    if "trees" in folder or "conductor" in folder or "/.wt/" in folder:
        if central := re.search(_CENTRAL_WORKTREE, folder):
            return "", central[1]
        if nested := re.match(_NESTED_WORKTREE, folder):
            if not is_home_or_above(nested[1]):
                return repository_of(nested[1]) or nested[1], ""
            return "", nested[2] if nested[3] else ""
    return (_sibling_repository(folder, branch) if is_gone else ""), ""


def _sibling_repository(folder: str, branch: str) -> str:
    """Find the repository beside a deleted folder that had it as a worktree, or return ""."""
    parent = os.path.dirname(folder)
    # Climb to the topmost deleted folder. A drive that is not there is its own parent.
    while platform.isabs(folder) and not os.path.isdir(parent) and folder != parent:
        folder, parent = parent, os.path.dirname(parent)
    with suppress(OSError):
        for name in sorted(os.listdir(parent), key=len, reverse=True):
            sibling = platform.join(parent, name)
            if had_worktree(sibling, folder, branch):
                return sibling
    return ""


def closest_scope(folder: str, config: Config, scopes: dict[str, int]) -> str:
    """Pick the innermost installed folder that holds a folder or its project, or else "*"."""
    folders = (resolve(folder), find_project(folder, config).root)
    roots = [root for root in scopes if any(lies_in(path, root) for path in folders)]
    return max(roots, key=len, default=EVERY_PROJECT)


def lies_in(path: str, folder: str) -> bool:
    """True if a path is in a folder, ignoring letter case where the file system does."""
    return is_within(path, folder) or (
        is_within(_fold_path(path), _fold_path(folder)) and folds_case(path)
    )


def is_same_path(one: str, other: str) -> bool:
    """True if two paths are equal, ignoring letter case where the file system does."""
    return one == other or (_fold_path(one) == _fold_path(other) and folds_case(one))


def _fold_path(path: str) -> str:
    """Put a path in one letter case and Unicode form, with WSL's `/mnt/c` as `c:`."""
    if not path.isascii():
        from unicodedata import normalize  # few hooks meet such a path

        path = normalize("NFC", path)
    path = path.casefold()
    return f"{path[5]}:{path[6:]}" if path[:5] == "/mnt/" and path[6:7] == "/" else path


def folds_case(folder: str) -> bool:
    """True if a folder's file system ignores letter case, or may and cannot be asked.

    The nearest folder that exists is tested.
    """
    if not platform.isabs(folder) or (
        re.match(_CASELESS_PATH, folder) and not os.path.isdir(folder)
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
    """Resolve a folder's symlinks. One from another kind of machine only gets forward slashes."""
    return platform.realpath(folder) if platform.isabs(folder) else folder.replace("\\", "/")

"""Finds the project that a folder belongs to, and the `install` that covers it."""

from __future__ import annotations

import os

from mempalace.core.config import EVERY_PROJECT, Config
from mempalace.core.files import is_within

AGENT_WORKTREES = "/.claude/worktrees/"


class Project:
    """A repository or a plain folder. `wing` is set when the user chose the name."""

    def __init__(self, root: str, is_repository: bool, wing: str | None) -> None:
        self.root = root
        self.is_repository = is_repository
        self.wing = wing


def find_project(folder: str, config: Config) -> Project:
    """Subfolders and worktrees fold into their repository. The folder may be long gone."""
    folder = resolve(folder)
    outside_worktree, in_worktree, _ = folder.partition(AGENT_WORKTREES)
    repository = _repository_of(outside_worktree)
    root = repository or outside_worktree
    aliased = [
        path for path in config.wing_aliases if is_within(folder, path) or is_within(root, path)
    ]
    wing = config.wing_aliases[max(aliased, key=len)] if aliased else None
    return Project(root, bool(repository or in_worktree), wing)


def closest_scope(folder: str, config: Config, scopes: dict[str, int]) -> str:
    folders = (resolve(folder), find_project(folder, config).root)
    roots = [root for root in scopes if any(is_within(path, root) for path in folders)]
    return max(roots, key=len, default=EVERY_PROJECT)


def resolve(folder: str) -> str:
    # A path from another kind of machine must not be taken as relative to our own folder.
    return os.path.realpath(folder) if os.path.isabs(folder) else folder.replace("\\", "/")


def _repository_of(folder: str) -> str | None:
    home = os.path.realpath(os.path.expanduser("~"))
    # A home kept under git for its dotfiles is not one project with everything in it.
    while os.path.isabs(folder) and folder not in ("/", home):
        marker = os.path.join(folder, ".git")
        if os.path.isdir(marker):
            return folder
        if os.path.isfile(marker):
            return _main_checkout(marker) or folder
        folder = os.path.dirname(folder)
    return None


def _main_checkout(marker: str) -> str | None:
    """The repository that a worktree's `.git` file points into. A submodule has none."""
    try:
        with open(marker, "rb") as file:
            target = os.fsdecode(file.readline(4096)).removeprefix("gitdir:").strip()
    except OSError:
        return None
    worktrees = os.path.dirname(os.path.realpath(os.path.join(os.path.dirname(marker), target)))
    if os.path.basename(worktrees) != "worktrees":
        return None
    store = os.path.dirname(worktrees)
    is_hidden = os.path.basename(store).startswith(".")
    return os.path.dirname(store) if is_hidden else store.removesuffix(".git")

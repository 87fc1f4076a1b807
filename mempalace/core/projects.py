"""Finds the project that a folder belongs to, and whether the user opted it out."""

from __future__ import annotations

import os

from mempalace.core.config import EVERY_PROJECT, Config
from mempalace.core.files import is_within

_CLIENT_WORKTREES = "/.claude/worktrees/"


class Project:
    """A repository or a plain folder. `wing` is set when the user chose the name."""

    def __init__(self, root: str, is_repository: bool, wing: str | None) -> None:
        self.root = root
        self.is_repository = is_repository
        self.wing = wing


def find_project(folder: str, config: Config) -> Project:
    """Subfolders and worktrees fold into their repository. The folder may be long gone."""
    folder = _resolve(folder)
    outside_worktree, in_worktree, _ = folder.partition(_CLIENT_WORKTREES)
    repository = _repository_of(outside_worktree)
    root = repository or outside_worktree
    aliased = [
        path for path in config.wing_aliases if is_within(folder, path) or is_within(root, path)
    ]
    wing = config.wing_aliases[max(aliased, key=len)] if aliased else None
    return Project(root, bool(repository or in_worktree), wing)


def is_excluded(folder: str, config: Config) -> bool:
    """An entry is a folder with all below it, a glob over such folders, or a project's name."""
    if not config.exclude:
        return False
    from fnmatch import fnmatchcase

    project = find_project(folder, config)
    names = (os.path.basename(project.root), project.wing or "")
    folders = (folder, _resolve(folder), project.root, _in_main_checkout(_resolve(folder), project))
    for entry in config.exclude:
        if any(name == entry or fnmatchcase(name, entry) for name in names):
            return True
        pattern = entry.rstrip("/") if os.path.isabs(entry) else f"*/{entry.strip('/')}"
        patterns = {pattern, _resolve(pattern)}  # a glob may start with a link
        resolved = _resolve(entry)
        for path in folders:
            if is_within(path, resolved):
                return True
            if any(fnmatchcase(f"{path}/", f"{each}/*") for each in patterns):
                return True
    return False


def covered_since(folder: str, config: Config) -> int | None:
    """From when the closest `install` covers a folder; None if none does."""
    since = config.scopes.get(closest_scope(folder, config, config.scopes))
    if since is None or not config.other_scopes:
        return since
    closest = closest_scope(folder, config, config.scopes | config.other_scopes)
    return max(since, config.other_scopes.get(closest, 0))


def was_left(folder: str, config: Config) -> bool:
    """Whether its project was uninstalled or goes to another palace, and nothing else covers it."""
    is_other = closest_scope(folder, config, config.other_scopes) != EVERY_PROJECT
    return is_other and covered_since(folder, config) is None


def closest_scope(folder: str, config: Config, scopes: dict[str, int]) -> str:
    folders = (_resolve(folder), find_project(folder, config).root)
    roots = [root for root in scopes if any(is_within(path, root) for path in folders)]
    return max(roots, key=len, default=EVERY_PROJECT)


def _in_main_checkout(folder: str, project: Project) -> str:
    """The folder of the repository that a folder of one of its worktrees stands for."""
    if _CLIENT_WORKTREES in folder:
        return os.path.join(project.root, folder.partition(_CLIENT_WORKTREES)[2].partition("/")[2])
    top = folder
    while top != os.path.dirname(top) and not os.path.exists(os.path.join(top, ".git")):
        top = os.path.dirname(top)
    return project.root + folder.removeprefix(top) if project.is_repository else folder


def _resolve(folder: str) -> str:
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

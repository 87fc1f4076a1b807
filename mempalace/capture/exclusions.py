"""Which transcripts may be saved at all: the user's exclusions, and what `install` covered."""

from __future__ import annotations

import os
from collections.abc import Callable

from mempalace.agents.contract import History
from mempalace.core import clock
from mempalace.core.config import EVERY_PROJECT, Config
from mempalace.core.files import is_within
from mempalace.core.model import Outcome, SourceCursor, SourceKind
from mempalace.core.projects import AGENT_WORKTREES, Project, closest_scope, find_project, resolve


def refusal(history: History, config: Config, scoped: bool = False) -> str | None:
    """The `Outcome` that keeps a history out of the palace, if there is one.

    A `scoped` save keeps to the projects and the times that `install` covered.
    """
    if (folder := history.starting_folder()) is None:
        return Outcome.FOREIGN if history.kind == SourceKind.TRANSCRIPT else Outcome.NO_MESSAGES
    if not folder and config.exclude and not history.has_messages():
        return Outcome.UNCHANGED  # too early to tell which project it is

    def ended() -> int:
        return min(modified := _modified(history.path), history.last_time() or modified)

    return refusal_in(folder, ended, config, scoped)


def refusal_in(folder: str, ended: Callable[[], int], config: Config, scoped: bool) -> str | None:
    """The same for anything that was written in a folder until some time."""
    if scoped and config.scopes:
        if (since := _covered_since(folder, config)) is None:
            return Outcome.OUT_OF_SCOPE
        if since and ended() < since:
            return Outcome.BEFORE_INSTALL
    return Outcome.EXCLUDED if is_excluded(folder, config) else None


def quick_refusal(path: str, cursor: SourceCursor, config: Config) -> str | None:
    """For a scoped save, the `Outcome` that can be told without opening the file.

    A session that was taken up on purpose, by a hook or by its path, is kept up to date until
    its project is uninstalled.
    """
    if not config.scopes:
        return None
    if cursor.is_new:
        return Outcome.BEFORE_INSTALL if _modified(path) < min(config.scopes.values()) else None
    was_left = config.other_scopes and _was_left(cursor.state.get("folder", ""), config)
    return Outcome.OUT_OF_SCOPE if was_left else None


def _modified(path: str) -> int:
    return clock.modified(os.stat(path))


def is_excluded(folder: str, config: Config) -> bool:
    """An entry is a folder with all below it, a glob over such folders, or a project's name."""
    if not config.exclude:
        return False
    from fnmatch import fnmatchcase

    project = find_project(folder, config)
    names = (os.path.basename(project.root), project.wing or "", project.worktree_of)
    folders = (folder, resolve(folder), project.root, _in_main_checkout(resolve(folder), project))
    for entry in config.exclude:
        if any(name == entry or fnmatchcase(name, entry) for name in names):
            return True
        pattern = entry.rstrip("/") if os.path.isabs(entry) else f"*/{entry.strip('/')}"
        patterns = {pattern, resolve(pattern)}  # a glob may start with a link
        resolved = resolve(entry)
        for path in folders:
            if is_within(path, resolved):
                return True
            if any(fnmatchcase(f"{path}/", f"{each}/*") for each in patterns):
                return True
    return False


def _covered_since(folder: str, config: Config) -> int | None:
    """From when the closest `install` covers a folder; None if none does."""
    since = config.scopes.get(closest_scope(folder, config, config.scopes))
    if since is None or not config.other_scopes:
        return since
    closest = closest_scope(folder, config, config.scopes | config.other_scopes)
    return max(since, config.other_scopes.get(closest, 0))


def _was_left(folder: str, config: Config) -> bool:
    """Whether its project was uninstalled or goes to another palace, and nothing else covers it."""
    is_other = closest_scope(folder, config, config.other_scopes) != EVERY_PROJECT
    return is_other and _covered_since(folder, config) is None


def _in_main_checkout(folder: str, project: Project) -> str:
    """The folder of the repository that a folder of one of its worktrees stands for."""
    if AGENT_WORKTREES in folder:
        return os.path.join(project.root, folder.partition(AGENT_WORKTREES)[2].partition("/")[2])
    top = folder
    while top != os.path.dirname(top) and not os.path.exists(os.path.join(top, ".git")):
        top = os.path.dirname(top)
    return project.root + folder.removeprefix(top) if project.is_repository else folder

"""Decides whether `exclude` covers a folder, by its path, its repository or its wing's name."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from mempalace.core import platform
from mempalace.core.config import Config
from mempalace.core.errors import ConfigError
from mempalace.core.files import is_absolute
from mempalace.core.project_folders import (
    AGENT_WORKTREES,
    Project,
    find_project,
    is_home_or_above,
    resolve,
)
from mempalace.core.repositories import git_dir_in, had_worktree, repository_of
from mempalace.screen.exclusion_entries import Entry, entry_for

if TYPE_CHECKING:
    from mempalace.store.connection import Ledger

_TRUNK_BRANCHES = (
    "main",
    "master",
)  # the repository's own checkout has these, so a worktree cannot
_WORKTREE_STORE = (
    r"/(?:(?:[^/]*[._-])?worktrees|\.trees|\.wt|\.conductor|conductor/workspaces)/(.+)"
)


def entries(config: Config) -> list[Entry]:
    """Parse each entry of the config's `exclude` list."""
    return [entry_for(text, config.home) for text in config.exclude]


def is_covered(
    folder: str, config: Config, branch: Callable[[], str], ledger: Ledger | None
) -> bool:
    """True if any entry of `exclude` covers a folder.

    `branch` returns the git branch of a session in the folder, or "" if that is not known.
    """
    found = entries(config)
    if unbounded := next((entry for entry in found if entry.is_unbounded), None):
        raise ConfigError(
            f'"exclude" in {config.file} has {unbounded.unset[0]}, which is not set here, so '
            "nothing is saved; write the folder out."
        )
    if covered_by(found, folder, config, branch):
        return True
    by_name = [entry for entry in found if not any(map(is_absolute, entry.paths))]
    if not (by_name and ledger and is_absolute(resolve(folder))):
        return False
    return any(
        entry.covers(name) for name in _project_names(ledger, config, folder) for entry in by_name
    )


def _project_names(ledger: Ledger, config: Config, folder: str) -> list[str]:
    """List the names of a folder's project: its wing's, and its remote repository's."""
    # Only an entry that is a bare name needs these, and they would slow every hook's start.
    from mempalace.projects import wing_roots
    from mempalace.projects.same_repository import observe_root
    from mempalace.projects.wing_choice import find_wing_here
    from mempalace.store import wings

    remote = observe_root(find_project(folder, config), wing_roots.roots(ledger)).identity.remote
    names = wings.given_names(ledger, find_wing_here(ledger, config, folder))
    return [*names, os.path.basename(remote)] if remote else names


def covered_by(found: list[Entry], folder: str, config: Config, branch: Callable[[], str]) -> bool:
    """True if one of these `exclude` entries covers a folder, its real path or its repository."""
    project = find_project(folder, config)
    resolved = resolve(folder)
    places = {folder, resolved, project.root, _in_main_checkout(resolved, project)}
    places |= {project.wing or "", project.worktree_of}
    if any(entry.covers(place) for entry in found for place in places if place):
        return True
    is_path = is_absolute(resolved)  # and not a wing's name
    if not is_path or os.path.isdir(resolved):
        return False
    return _may_be_worktree(found, resolved, project, branch)


def _in_main_checkout(folder: str, project: Project) -> str:
    """Map a folder in a worktree to the same folder in the repository's main checkout."""
    if AGENT_WORKTREES in folder:
        return platform.join(project.root, folder.partition(AGENT_WORKTREES)[2].partition("/")[2])
    top = folder
    while top != os.path.dirname(top) and not git_dir_in(top):
        top = os.path.dirname(top)
    return project.root + folder.removeprefix(top) if project.is_repository else folder


def _may_be_worktree(
    found: list[Entry], folder: str, project: Project, branch: Callable[[], str]
) -> bool:
    """True if a deleted folder may have been a worktree of an excluded repository.

    Only its path is left, so a similar name is enough.
    """
    gone = list(_gone_folders(folder))
    if project.is_repository and not folder.startswith(f"{project.root}/"):
        inner = [project.root + folder.removeprefix(top) for top in gone]
    else:
        inner = []
    names = [project.worktree_of] if project.worktree_of else []
    if stored := re.search(_WORKTREE_STORE, folder):
        parts = stored[1].split("/")
        inner += ["/".join([project.root, *parts[depth:]]) for depth in (1, 2)]
        if not repository_of(folder):
            names += [name for part in parts[:2] for name in (part, *_name_prefixes(part))]
    for entry in found:
        if any(map(entry.covers, inner)) or any(map(entry.may_cover_repository, names)):
            return True
        if any(_remembers_worktree(root, top) for root in entry.repositories() for top in gone):
            return True
    beside = [] if repository_of(folder) else list(_possible_checkouts(folder, gone))
    is_alike = any(entry.covers(place) for entry in found for place in beside)
    return is_alike and branch() not in _TRUNK_BRANCHES


def _gone_folders(folder: str) -> Iterator[str]:
    """Yield a folder and its parents for as long as they do not exist."""
    while folder and not os.path.isdir(folder) and not is_home_or_above(folder):
        yield folder
        parent = os.path.dirname(folder)
        if parent == folder:
            return  # the root of a network share that is not mounted
        folder = parent


def _remembers_worktree(root: str, worktree: str) -> bool:
    """True if git still lists a deleted worktree, as it does until that is pruned."""
    note = platform.join(root, ".git", "worktrees", os.path.basename(worktree))
    return os.path.isdir(note) and had_worktree(root, worktree, "")


def _possible_checkouts(folder: str, gone: list[str]) -> Iterator[str]:
    """Guess a deleted worktree's main checkout by name: `kiln/src` for `kiln-lids/src`.

    A guess is dropped if `kiln` is on disk and is not a repository.
    """
    for top in gone:
        for stem in _name_prefixes(os.path.basename(top)):
            root = platform.join(os.path.dirname(top), stem)
            if not os.path.isdir(root) or os.path.exists(platform.join(root, ".git")):
                yield root + folder.removeprefix(top)


def _name_prefixes(name: str) -> list[str]:
    """List the starts of a name that end at a separator: `a` and `a-b` for `a-b-c`."""
    return [name[:end] for end in range(1, len(name)) if name[end] in "-_.+@"]

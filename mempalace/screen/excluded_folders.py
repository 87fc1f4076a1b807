"""Whether an entry of `exclude` covers a folder, by all the places that the folder stands for."""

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
from mempalace.core.repositories import had_worktree, repository_of, store_in
from mempalace.screen.exclusion_entries import Entry, entry_for

if TYPE_CHECKING:
    from mempalace.store.connection import Ledger

_TRUNKS = ("main", "master")  # the repository's own checkout has these, so a worktree cannot
_WORKTREE_STORE = (
    r"/(?:(?:[^/]*[._-])?worktrees|\.trees|\.wt|\.conductor|conductor/workspaces)/(.+)"
)


def entries(config: Config) -> list[Entry]:
    return [entry_for(text, config.home) for text in config.exclude]


def is_covered(
    folder: str, config: Config, branch: Callable[[], str], ledger: Ledger | None
) -> bool:
    """`branch` gives the one that a session in the folder was on, or "" if that is not known."""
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
    return any(entry.covers(name) for name in _names(ledger, config, folder) for entry in by_name)


def _names(ledger: Ledger, config: Config, folder: str) -> list[str]:
    """What a folder's project goes by: its wing's names, and that of its remote repository."""
    from mempalace.projects import wing_roots
    from mempalace.projects.same_repository import observed
    from mempalace.projects.wing_choice import find_wing_here
    from mempalace.store import wings

    remote = observed(find_project(folder, config), wing_roots.roots(ledger)).identity.remote
    names = wings.given_names(ledger, find_wing_here(ledger, config, folder))
    return [*names, os.path.basename(remote)] if remote else names


def covered_by(found: list[Entry], folder: str, config: Config, branch: Callable[[], str]) -> bool:
    project, resolved = find_project(folder, config), resolve(folder)
    places = {folder, resolved, project.root, _in_main_checkout(resolved, project)}
    places |= {project.wing or "", project.worktree_of}
    if any(entry.covers(place) for entry in found for place in places if place):
        return True
    is_path = is_absolute(resolved)  # and not a wing's name
    if not is_path or os.path.isdir(resolved):
        return False
    return _may_be_worktree(found, resolved, project, branch)


def _in_main_checkout(folder: str, project: Project) -> str:
    """The folder of the repository that a folder of one of its worktrees stands for."""
    if AGENT_WORKTREES in folder:
        return platform.join(project.root, folder.partition(AGENT_WORKTREES)[2].partition("/")[2])
    top = folder
    while top != os.path.dirname(top) and not store_in(top):
        top = os.path.dirname(top)
    return project.root + folder.removeprefix(top) if project.is_repository else folder


def _may_be_worktree(
    found: list[Entry], folder: str, project: Project, branch: Callable[[], str]
) -> bool:
    """For a folder that is gone. Its path is all that is left, so a likeness is enough."""
    gone = [*_gone_folders(folder)]
    if project.is_repository and not folder.startswith(f"{project.root}/"):
        inner = [project.root + folder.removeprefix(top) for top in gone]
    else:
        inner = []
    names = [project.worktree_of] if project.worktree_of else []
    if stored := re.search(_WORKTREE_STORE, folder):
        parts = stored[1].split("/")
        inner += ["/".join([project.root, *parts[depth:]]) for depth in (1, 2)]
        if not repository_of(folder):
            names += [name for part in parts[:2] for name in (part, *_stems(part))]
    for entry in found:
        if any(map(entry.covers, inner)) or any(map(entry.may_be_called, names)):
            return True
        if any(_lists(root, top) for root in entry.repositories() for top in gone):
            return True
    beside = [] if repository_of(folder) else [*_beside(folder, gone)]
    is_alike = any(entry.covers(place) for entry in found for place in beside)
    return is_alike and branch() not in _TRUNKS


def _gone_folders(folder: str) -> Iterator[str]:
    while folder and not os.path.isdir(folder) and not is_home_or_above(folder):
        yield folder
        if folder == (folder := os.path.dirname(folder)):
            return  # a share that is not there


def _lists(root: str, worktree: str) -> bool:
    """Git remembers a worktree that was deleted, wherever it lay, until that is pruned."""
    note = platform.join(root, ".git", "worktrees", os.path.basename(worktree))
    return os.path.isdir(note) and had_worktree(root, worktree, "")


def _beside(folder: str, gone: list[str]) -> Iterator[str]:
    """`kiln/src` for `kiln-lids/src`, unless `kiln` is on disk and is no repository."""
    for top in gone:
        for stem in _stems(os.path.basename(top)):
            root = platform.join(os.path.dirname(top), stem)
            if not os.path.isdir(root) or os.path.exists(platform.join(root, ".git")):
                yield root + folder.removeprefix(top)


def _stems(name: str) -> list[str]:
    return [name[:end] for end in range(1, len(name)) if name[end] in "-_.+@"]

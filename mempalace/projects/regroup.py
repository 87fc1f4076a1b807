"""Splits a wing whose repositories differ, and merges wings that turn out to be one project.

Those are a subfolder that was mined before its repository, two clones, or two spellings of a path.
"""

import os
import re

from mempalace.conversation.messages import Origin
from mempalace.core.config import Config
from mempalace.core.project_folders import Project, find_project, is_same_path
from mempalace.core.repositories import normalize_remote
from mempalace.projects import wing_changes, wing_choice, wing_roots
from mempalace.projects.same_repository import is_same_in_place, refreshed
from mempalace.projects.splitting import split_if_several
from mempalace.projects.wing_roots import Root
from mempalace.store import markers, shares, wings
from mempalace.store.connection import Ledger


def regroup(ledger: Ledger, config: Config) -> None:
    """Split and merge wings so that each holds one repository.

    A wing that the user named, arranged by hand or shares is never merged into another.
    """
    # Git is asked before the write lock is taken, and its answers are kept for the second look.
    changed = [now for root in wing_roots.roots(ledger) if (now := refreshed(root)) is not root]
    if not (markers.needs_regroup(ledger) or any(root.identity.stamp for root in changed)):
        return
    with ledger.writing():
        for wing in sorted({root.wing for root in wing_roots.roots(ledger)}):
            split_if_several(ledger, config, wing)
        stored = wing_roots.roots(ledger)
        projects = {root.path: _refresh_root(ledger, config, root) for root in stored}
        shared = {share.wing for share in shares.all_shares(ledger)}
        fixed = shared | wing_changes.chosen_wings(ledger)
        known = wing_roots.roots(ledger)
        for wing in sorted({root.wing for root in known} - fixed):
            own = sorted((root for root in known if root.wing == wing), key=lambda r: len(r.path))
            if not (project := projects.get(own[0].path)) or project.wing:
                continue
            target = _merge_target(ledger, config, own[0], project, known)
            is_foreign = wing_choice.is_other_repository(own[0], target, known)
            if target and target != wing and target not in shared and not is_foreign:
                wing_changes.merge(ledger, wing, target)
                known = wing_roots.roots(ledger)
        markers.set_regroup(ledger, False)


def _refresh_root(ledger: Ledger, config: Config, root: Root) -> Project:
    """Find a stored folder's project, and fill in its repository's details if they are unknown."""
    project = find_project(root.path, config, wing_changes.first_branch(ledger, root))
    if project.root == root.path and not root.identity.is_known:
        identity = root.identity
        if not os.path.isdir(root.path):
            identity = identity._replace(remote=_remote_by_pull_requests(ledger, root))
        is_repository = root.is_repository or project.is_repository
        found = root._replace(is_repository=is_repository, identity=identity)
        wing_roots.store_root(ledger, found, replacing=root)
    return project


def _remote_by_pull_requests(ledger: Ledger, root: Root) -> str:
    """Guess a project folder's git remote from its sessions' pull requests, or return ""."""
    own = re.sub(r"[\W_]", "", os.path.basename(root.path).lower())
    for url in wing_changes.pull_requests_of(ledger, root.wing):
        remote = normalize_remote(re.sub(r"(/-)?/(pull|merge_requests|pull-requests)/.*", "", url))
        # A session may open a pull request in any repository, so the names must match.
        if (name := re.sub(r"[\W_]", "", os.path.basename(remote))) and own.startswith(name):
            return remote
    return ""


def _merge_target(
    ledger: Ledger, config: Config, root: Root, project: Project, known: list[Root]
) -> int:
    """Find the wing into which a project folder's wing should be merged, or 0."""
    if project.root != root.path:
        origin = Origin("", "", root.path, wing_changes.first_branch(ledger, root), 0, 0)
        return wing_choice.find_or_make_wing(ledger, config, root.path, origin=origin)
    older = [other for other in known if other.wing < root.wing]
    for other in older:
        is_respelled = other.path != root.path and is_same_path(other.path, root.path)
        if is_respelled and is_same_in_place(other.identity, root.identity):
            return other.wing
    # A plain folder takes in only the folders that came after it, or one session in a folder full
    # of projects would merge them all.
    repositories = [other for other in known if other.is_repository and other.wing > root.wing]
    wing = wing_choice.enclosing_wing(project, root, older + repositories)
    if not wing and project.worktree_of:
        return wings.unclaimed_wing(ledger, project.worktree_of)
    return wing or wing_choice.wing_of_clone(root, older)

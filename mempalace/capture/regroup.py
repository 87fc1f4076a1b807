"""Merges wings that turn out to be one project: a subfolder that was mined before its repository,
two clones on another machine, or the worktrees that format 1 kept apart."""

from __future__ import annotations

import os
import re

from mempalace.capture import wing_choice
from mempalace.core.config import Config
from mempalace.core.projects import Project, find_project
from mempalace.core.repositories import normal_form
from mempalace.ledger.conversations import wing_changes, wings
from mempalace.ledger.conversations.wings import Root
from mempalace.ledger.file import metadata
from mempalace.ledger.file.connection import Ledger
from mempalace.ledger.sharing import shares


def regroup(ledger: Ledger, config: Config) -> None:
    """A wing that the user named or merged stays, and nothing joins or leaves a shared one."""
    if not metadata.needs_regroup(ledger):
        return
    with ledger.writing():
        projects = {root.path: _learn(ledger, config, root) for root in wings.roots(ledger)}
        shared = {share.wing for share in shares.every(ledger)}
        fixed, known = shared | wing_changes.chosen(ledger), wings.roots(ledger)
        for wing in sorted({root.wing for root in known} - fixed):
            own = sorted((root for root in known if root.wing == wing), key=lambda r: len(r.path))
            if not (project := projects.get(own[0].path)) or project.wing:
                continue
            target = _rightful_wing(ledger, config, own[0], project, known)
            if target and target != wing and target not in shared:
                wing_changes.merge(ledger, wing, target)
                known = wings.roots(ledger)
        metadata.set_regroup(ledger, False)


def _learn(ledger: Ledger, config: Config, root: Root) -> Project:
    """Bring what is stored of a root up to date, from the disk or else from its sessions."""
    project = find_project(root.path, config, wing_changes.branch_in(ledger, root))
    if project.root == root.path and not (root.remote and root.birthmark):
        found = wing_choice.as_root(project, root.wing)
        if not os.path.isdir(root.path):
            found.remote = _remote_by_pull_requests(ledger, root)
        found.is_repository |= root.is_repository
        found.remote, found.birthmark = (
            root.remote or found.remote,
            root.birthmark or found.birthmark,
        )
        wings.store_root(ledger, found)
    return project


def _remote_by_pull_requests(ledger: Ledger, root: Root) -> str:
    """A session may open one in any repository, so the folder's name must begin with that one's."""
    own = re.sub(r"[\W_]", "", os.path.basename(root.path).lower())
    for url in wing_changes.pull_requests_of(ledger, root.wing):
        remote = normal_form(re.sub(r"(/-)?/(pull|merge_requests|pull-requests)/.*", "", url))
        if (name := re.sub(r"[\W_]", "", os.path.basename(remote))) and own.startswith(name):
            return remote
    return ""


def _rightful_wing(
    ledger: Ledger, config: Config, root: Root, project: Project, known: list[Root]
) -> int:
    if project.root != root.path:
        branch = wing_changes.branch_in(ledger, root)
        return wing_choice.find_or_make_wing(ledger, config, root.path, branch=branch)
    older = [other for other in known if other.wing < root.wing]
    # A plain folder takes in only the folders that came after it, or one session in a folder full
    # of projects would merge them all.
    repositories = [other for other in known if other.is_repository and other.wing > root.wing]
    wing = wing_choice.enclosing_wing(project, older + repositories)
    if not wing and project.worktree_of:
        return wings.unclaimed_wing(ledger, project.worktree_of)
    return wing or wing_choice.wing_of_clone(root, older)

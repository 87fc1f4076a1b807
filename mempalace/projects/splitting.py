"""Splits a wing that turns out to hold several repositories, and names new wings."""

import os

from mempalace.core.config import Config
from mempalace.core.project_folders import find_project, lies_in, resolve
from mempalace.projects import wing_roots, wing_splits
from mempalace.projects.same_repository import group_by_repository, refreshed
from mempalace.projects.wing_roots import Root
from mempalace.store import wings
from mempalace.store.connection import Ledger


def split_if_several(ledger: Ledger, config: Config, wing: int) -> None:
    """Give each repository in a wing a wing of its own, in the caller's transaction.

    Clones of one template are one repository until one gets a remote of its own. The repository
    with the earliest session keeps the wing.
    """
    for stored in wing_roots.roots(ledger, wing):
        if (now := refreshed(stored)) is not stored:
            wing_roots.store_root(ledger, now, replacing=stored)
    roots = wing_roots.roots(ledger, wing)
    if len(groups := group_by_repository(roots)) < 2:
        return
    owners = {
        folder: root_of_folder(folder, roots, config)
        for folder in wing_splits.folders_in(ledger, wing)
    }
    first = (group for owner in owners.values() for group in groups if owner in group)
    keeper = next(first, groups[0])
    for group in groups:
        if group is not keeper:
            target = wings.add(ledger, unused_wing_name(ledger, group[0]))
            folders = [folder for folder, owner in owners.items() if owner in group]
            wing_splits.split(ledger, wing, target, group, folders)


def root_of_folder(folder: str, roots: list[Root], config: Config) -> Root | None:
    """Find the innermost known project folder that holds a folder, or whose worktree it is."""
    places = resolve(folder), find_project(folder, config).root
    around = [root for root in roots if any(lies_in(place, root.path) for place in places)]
    return max(around, key=lambda root: len(root.path), default=None)


def unused_wing_name(ledger: Ledger, root: Root) -> str:
    """Choose a free name for a project's new wing: `app`, or `personal/app` if that is taken.

    Former names count as taken. A repository in a folder that another had before it is named after
    its remote.
    """
    parts = [part for part in root.path.split("/") if part] or ["general"]
    names = ["/".join(parts[-length:]) for length in range(1, len(parts) + 1)]
    if root.identity.remote and any(other.path == root.path for other in wing_roots.roots(ledger)):
        names.insert(1, os.path.basename(root.identity.remote))
    for name in names:
        if not wings.find_wing(ledger, name):
            return name
    number = 2
    while wings.find_wing(ledger, f"{names[-1]}-{number}"):
        number += 1
    return f"{names[-1]}-{number}"

"""Decides which wing a folder belongs to.

A project is its repository and not its path, so one wing may have many folders.
"""

import os
from contextlib import suppress

from mempalace.conversation.messages import Origin
from mempalace.core import platform
from mempalace.core.config import Config
from mempalace.core.project_folders import (
    Project,
    find_project,
    is_home_or_above,
    is_same_path,
    lies_in,
)
from mempalace.projects import identity, wing_roots
from mempalace.projects.same_repository import (
    group_by_repository,
    hold_several_repositories,
    is_same_elsewhere,
    is_same_in_place,
    observe_root,
)
from mempalace.projects.splitting import split_if_several, unused_wing_name
from mempalace.projects.wing_roots import Root
from mempalace.store import wings
from mempalace.store.connection import Ledger

# A session in a plain folder with such a name does not make one project of all that is in it.
_CONTAINERS = (
    "apps clients code coding desktop dev developer development documents downloads git github "
    "job personal playground project projects repo repos repositories sandbox scratch sites "
    "source sources src temp tmp work workspace workspaces"
)


def wing_of_session(
    ledger: Ledger, config: Config, origin: Origin, chosen: str | None, earlier: int
) -> int:
    """Choose a session's wing from its folder, unless the session has an `earlier` wing.

    If that wing's folders are all gone, the project has moved, so the new folder is added to it.
    """
    if not earlier:
        return find_or_make_wing(ledger, config, origin.folder, chosen, origin)
    own = wing_roots.roots(ledger, earlier)
    if own and not any(os.path.isdir(root.path) for root in own):
        root = observe_root(find_project(origin.folder, config, origin.branch), own)
        wing_roots.add_root(ledger, root._replace(wing=earlier))
    return earlier


def find_or_make_wing(
    ledger: Ledger,
    config: Config,
    folder: str,
    chosen: str | None = None,
    origin: Origin | None = None,
) -> int:
    """Find or create a folder's wing, using any branch and remote that a transcript gives."""
    project = find_project(folder, config, origin.branch if origin else "")
    if name := chosen or project.wing:
        return wings.wing_named(ledger, name)
    known = wing_roots.roots(ledger)
    if wing := _wing_of_subfolder(folder, project, known):
        return wing
    root = observe_root(project, known)
    if origin and origin.remote and not _is_on_disk(origin, project, root):
        root = root._replace(is_repository=True, identity=identity.Identity(origin.remote))
    is_repository = root.is_repository or bool(origin and origin.branch not in ("", "HEAD"))
    if stored := _find_stored_root(ledger, root, known, is_repository):
        root = _updated_root(stored, root)
    elif wing := enclosing_wing(project, root, known):
        return wing
    elif project.worktree_of:
        if wing := wing_of_clone(root, known):
            return wing
        root = root._replace(wing=wings.unclaimed_wing(ledger, project.worktree_of))
        if not root.identity.is_known:
            return root.wing
    else:
        wing = wing_of_clone(root, known) or _find_unclaimed_wing(ledger, root.path)
        root = root._replace(wing=wing or wings.add(ledger, unused_wing_name(ledger, root)))
        wings.claim(ledger, root.wing)
    wing_roots.store_root(ledger, root, replacing=stored)
    split_if_several(ledger, config, root.wing)
    return (_find_stored_root(ledger, root, wing_roots.roots(ledger), is_repository) or root).wing


def find_wing_here(ledger: Ledger, config: Config, folder: str) -> int:
    """Find the wing of a folder's project, or 0 if nothing of it is saved. This writes nothing.

    It is also 0 if the wing holds several repositories, until a mine or a save has split it.
    """
    project = find_project(folder, config)
    if project.wing:
        return wings.find_wing(ledger, project.wing)
    known = wing_roots.roots(ledger)
    if wing := _wing_of_subfolder(folder, project, known):
        return wing
    root = observe_root(project, known)
    if stored := _find_stored_root(ledger, root, known, root.is_repository):
        root = _updated_root(stored, root)
    else:
        wing = enclosing_wing(project, root, known) or wing_of_clone(root, known)
        root = root._replace(wing=wing or _find_unclaimed_wing(ledger, root.path))
    if not root.wing and not any(is_same_path(other.path, root.path) for other in known):
        return wings.find_wing_of_folder(ledger, folder)
    others = [other for other in known if other.wing == root.wing and other is not stored]
    return 0 if hold_several_repositories([root, *others]) else root.wing


def wing_of_clone(root: Root, known: list[Root]) -> int:
    """Find the wing of the same repository in another folder, cloned or moved, or 0."""
    for other in known:
        if not is_same_path(other.path, root.path) and is_same_elsewhere(root, other):
            return other.wing
    return 0


def is_other_repository(root: Root, wing: int, known: list[Root]) -> bool:
    """True if a project folder is known to hold a different repository from all of a wing's."""
    own = [other for other in known if other.wing == wing]
    return len(group_by_repository([*own, root])) > max(1, len(group_by_repository(own)))


def enclosing_wing(project: Project, root: Root, known: list[Root]) -> int:
    """Find the wing of the project that a plain folder or a deleted worktree belongs to, or 0."""
    others = [other for other in known if not is_same_path(other.path, root.path)]
    if project.worktree_of:
        named = {r.wing for r in others if os.path.basename(r.path) == project.worktree_of}
        found = list(named) if len(named) == 1 else []
    elif project.store:
        found = []
    else:
        above = [r for r in others if lies_in(root.path, r.path) and not is_home_or_above(r.path)]
        found = [
            other.wing
            for other in sorted(above, key=lambda other: -len(other.path))
            if other.is_repository or not (root.is_repository or _is_container(other.path))
        ]
    return found[0] if found and not is_other_repository(root, found[0], known) else 0


def _wing_of_subfolder(folder: str, project: Project, known: list[Root]) -> int:
    """Find the wing of a repository's subfolder that the user split off by hand, or 0."""
    parts = [
        root
        for root in known
        if root.is_pinned
        and not root.is_repository
        and len(root.path) > len(project.root)
        and lies_in(folder, root.path)
    ]
    return max(parts, key=lambda root: len(root.path)).wing if parts else 0


def _is_on_disk(origin: Origin, project: Project, root: Root) -> bool:
    """True if the repository that a transcript names is the one that is in its folder now."""
    if not project.store:
        return False
    if not root.identity.is_known or root.identity.shares_remote(identity.Identity(origin.remote)):
        return True
    return not origin.commit or identity.has_commit(project.store, origin.commit)


def _find_stored_root(
    ledger: Ledger, root: Root, known: list[Root], is_repository: bool
) -> Root | None:
    """Find the stored project with this path and repository, or None.

    One folder may have held several repositories over time.
    """
    here = [other for other in known if is_same_path(other.path, root.path)]
    if not is_repository and _has_files(root.path):
        here = [other for other in here if not other.identity.is_known]
    same = [other for other in here if is_same_in_place(root.identity, other.identity)]
    if len(same) < 2:
        return next(iter(same), None)
    latest = wings.find_wing_of_folder(ledger, root.path)

    def likeness(other: Root) -> tuple[bool, ...]:
        """Rank a stored root by its remote, clone and history, and then by recent use."""
        ours, theirs = root.identity, other.identity
        marks = ours.shares_remote(theirs), ours.is_same_clone(theirs), ours.shares_history(theirs)
        return *marks, other.wing == latest

    return max(same, key=likeness)


def _updated_root(stored: Root, seen: Root) -> Root:
    """Merge what was just seen on disk into a stored project folder, unless it tells less."""
    known = seen.identity if seen.identity.stamp else stored.identity
    if seen.identity.is_known and not stored.identity.is_known:
        known = seen.identity
    is_repository = seen.is_repository or stored.is_repository
    return Root(stored.path, stored.wing, is_repository, known, stored.is_pinned)


def _has_files(folder: str) -> bool:
    """True if the path is absolute, and names a folder that is not empty."""
    with suppress(OSError):
        return platform.isabs(folder) and bool(os.listdir(folder))
    return False


def _is_container(folder: str) -> bool:
    """True if a folder is a place for many projects, by its depth, its name or the clones in it."""
    if folder.count("/") < 2 or os.path.basename(folder).lower() in _CONTAINERS.split():
        return True
    with suppress(OSError):
        return any(
            os.path.exists(platform.join(folder, name, ".git")) for name in os.listdir(folder)
        )
    return False


def _find_unclaimed_wing(ledger: Ledger, root: str) -> int:
    """Find a wing that is named like this project's folder and has no folder yet, or 0.

    MemPalace 3.x wrote `My-App` as `my_app`, so that spelling counts too.
    """
    name = root.rpartition("/")[2]
    as_before = name.lower().replace("-", "_").replace(" ", "_")
    return wings.find_unclaimed(ledger, name) or wings.find_unclaimed(ledger, as_before)

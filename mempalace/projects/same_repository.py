"""Tells whether two folders hold the same repository, and how many a wing has."""

from mempalace.core.project_folders import Project, is_same_path
from mempalace.core.repositories import git_dir_in
from mempalace.projects import identity
from mempalace.projects.identity import Identity
from mempalace.projects.wing_roots import Root


def observe_root(project: Project, known: list[Root]) -> Root:
    """Describe a project's top folder and its repository as they are on disk now.

    Git is run only if no known folder has this repository with its config unchanged.
    """
    root = Root(project.root, 0, project.is_repository)
    if stamp := identity.repository_stamp(project.store):
        stamped = (each.identity for each in known if each.identity.stamp == stamp)
        found = next(stamped, None) or identity.read_identity(project.store, root.path)
        return root._replace(identity=found or root.identity)
    return root


def refreshed(stored: Root) -> Root:
    """Return a stored project folder with its repository's remotes and history read again.

    If the repository is unchanged, gone or replaced by another, it is returned as it is.
    """
    store = git_dir_in(stored.path)
    if not stored.is_repository or identity.repository_stamp(store) in ("", stored.identity.stamp):
        return stored
    now = stored._replace(identity=identity.read_identity(store, stored.path) or stored.identity)
    return now if is_same_in_place(now.identity, stored.identity) else stored


def is_same_in_place(ours: Identity, theirs: Identity) -> bool:
    """True unless two repositories seen in one folder at different times clearly differ."""
    if ours.shares_remote(theirs) or not (ours.is_known and theirs.is_known):
        return True
    if ours.remote and theirs.remote and ours.is_stored_apart(theirs):
        return False  # two copies of one template, and not one clone with a new remote
    if ours.is_same_clone(theirs):
        return True
    return ours.shares_history(theirs) and not (ours.fingerprint and theirs.fingerprint)


def is_same_elsewhere(ours: Root, theirs: Root) -> bool:
    """True if two folders hold one repository: as clones, or before and after a move."""
    one, other = ours.identity, theirs.identity
    if one.shares_remote(other) or one.remote == theirs.path or other.remote == ours.path:
        return True
    if one.may_be_same_clone(other):
        # If both are still there, one is a copy, such as a project that began from a template.
        stores = {git_dir_in(ours.path), git_dir_in(theirs.path)}
        return len(stores) == 1 or "" in stores
    return False


def group_by_repository(roots: list[Root]) -> list[list[Root]]:
    """Group project folders by their repository, leaving out those whose repository is unknown."""

    def belong_together(one: Root, other: Root) -> bool:
        is_joined = (one.is_pinned and other.is_pinned) or is_same_path(one.path, other.path)
        return is_joined or is_same_elsewhere(one, other)

    groups: list[list[Root]] = []
    for root in roots:
        if root.identity.is_known:
            joined = [group for group in groups if any(belong_together(root, r) for r in group)]
            groups = [group for group in groups if group not in joined]
            groups.append([*(each for group in joined for each in group), root])
    return groups


def hold_several_repositories(roots: list[Root]) -> bool:
    """True if these project folders, as they are on disk now, hold more than one repository."""
    return len(roots) > 1 and len(group_by_repository(list(map(refreshed, roots)))) > 1

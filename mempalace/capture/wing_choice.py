"""Which wing a folder belongs to, and what a new wing is called.

A project is its repository and not its path, so one wing may have many folders.
"""

from __future__ import annotations

import os
from contextlib import suppress

from mempalace.core import platform, repositories
from mempalace.core.config import Config
from mempalace.core.files import is_within
from mempalace.core.model import Origin
from mempalace.core.projects import Project, find_project, is_home_or_above
from mempalace.ledger.conversations import wings
from mempalace.ledger.conversations.wings import Root
from mempalace.ledger.file.connection import Ledger

_NAMELESS = "general"
# A session in a plain folder with such a name does not make one project of all that is in it.
_CONTAINERS = (
    "apps clients code coding desktop dev developer development documents downloads git github "
    "job personal playground project projects repo repos repositories sandbox scratch sites "
    "source sources src temp tmp work workspace workspaces"
)


def wing_of_session(
    ledger: Ledger, config: Config, origin: Origin, chosen: str | None, earlier: int
) -> int:
    """`earlier` is the wing of a session that goes on in another folder. If its old one is gone,
    the project has been moved there."""
    if not earlier:
        return find_or_make_wing(ledger, config, origin.folder, chosen, origin.branch)
    own = [root.path for root in wings.roots(ledger) if root.wing == earlier]
    if own and not any(map(os.path.isdir, own)):
        wings.add_root(ledger, as_root(find_project(origin.folder, config, origin.branch), earlier))
    return earlier


def find_or_make_wing(
    ledger: Ledger, config: Config, folder: str, chosen: str | None = None, branch: str = ""
) -> int:
    project = find_project(folder, config, branch)
    if name := chosen or project.wing:
        return wings.wing_named(ledger, name)
    root, known = as_root(project), wings.roots(ledger)
    stored = _stored(root, known)
    if not stored and (wing := enclosing_wing(project, known)):
        return wing
    if not stored and project.worktree_of:
        return wings.unclaimed_wing(ledger, project.worktree_of)
    if stored:
        root.wing, root.is_repository = stored.wing, root.is_repository or stored.is_repository
        root.remote, root.birthmark = (
            root.remote or stored.remote,
            root.birthmark or stored.birthmark,
        )
    else:
        root.wing = wing_of_clone(root, known) or _unclaimed(ledger, root.path)
        root.wing = root.wing or wings.add(ledger, _free_name(ledger, root.path))
    if not stored or vars(root) != vars(stored):
        wings.store_root(ledger, root)
    return root.wing


def find_wing_here(ledger: Ledger, config: Config, folder: str) -> int:
    """The wing of a folder's project, or 0 if nothing of it is saved. This writes nothing."""
    project = find_project(folder, config)
    if project.wing:
        return wings.find_wing(ledger, project.wing)
    root, known = as_root(project), wings.roots(ledger)
    if stored := _stored(root, known):
        return stored.wing
    wing = enclosing_wing(project, known) or wing_of_clone(root, known)
    return wing or _unclaimed(ledger, root.path) or wings.find_wing_of_folder(ledger, folder)


def as_root(project: Project, wing: int = 0) -> Root:
    root = Root(project.root, wing, project.is_repository)
    if platform.isabs(root.path) and os.path.isdir(platform.join(root.path, ".git")):
        root.remote = repositories.remote_of(root.path)
        root.birthmark = repositories.birthmark_of(root.path)
        if repositories.is_local(root.remote):
            root.remote = platform.realpath(platform.join(root.path, root.remote)).removesuffix(
                "/.git"
            )
    return root


def wing_of_clone(root: Root, known: list[Root]) -> int:
    """The wing of the same repository in another folder: a clone, or where it was moved from."""
    for other in known:
        is_clone = root.remote and root.remote in (other.remote, other.path)
        is_source = other.remote == root.path
        is_moved = root.birthmark == other.birthmark != "" and not os.path.isdir(other.path)
        if other.path != root.path and (is_clone or is_source or is_moved):
            return other.wing
    return 0


def enclosing_wing(project: Project, known: list[Root]) -> int:
    """For a folder that is no repository on disk: the wing of the project that it lies in."""
    if project.worktree_of:
        named = {
            r.wing
            for r in known
            if os.path.basename(r.path) == project.worktree_of and r.path != project.root
        }
        return named.pop() if len(named) == 1 else 0
    if platform.isabs(project.root) and os.path.exists(platform.join(project.root, ".git")):
        return 0
    above = (r for r in known if r.path != project.root and is_within(project.root, r.path))
    for root in sorted(above, key=lambda root: -len(root.path)):
        is_plain_project = not (project.is_repository or _is_container(root.path))
        if (root.is_repository or is_plain_project) and not is_home_or_above(root.path):
            return root.wing
    return 0


def _stored(root: Root, known: list[Root]) -> Root | None:
    """The root at this path, unless another repository has taken the folder since."""
    for other in known:
        if other.path == root.path:
            marks = ((root.remote, other.remote), (root.birthmark, other.birthmark))
            return (
                None if all(ours and theirs and ours != theirs for ours, theirs in marks) else other
            )
    return None


def _is_container(folder: str) -> bool:
    if folder.count("/") < 2 or os.path.basename(folder).lower() in _CONTAINERS.split():
        return True
    with suppress(OSError):
        return any(
            os.path.exists(platform.join(folder, name, ".git")) for name in os.listdir(folder)
        )
    return False


def _unclaimed(ledger: Ledger, root: str) -> int:
    """MemPalace 3.x wrote `My-App` as `my_app`."""
    name = root.rpartition("/")[2]
    as_before = name.lower().replace("-", "_").replace(" ", "_")
    return wings.find_unclaimed(ledger, name) or wings.find_unclaimed(ledger, as_before)


def _free_name(ledger: Ledger, root: str) -> str:
    """`app`, or `personal/app` if another project has that or had it."""
    parts = [part for part in root.split("/") if part] or [_NAMELESS]
    for length in range(1, len(parts) + 1):
        if not wings.find_wing(ledger, name := "/".join(parts[-length:])):
            return name
    number = 2
    while wings.find_wing(ledger, f"{name}-{number}"):
        number += 1
    return f"{name}-{number}"

"""Finds the repository that a folder is in, without running git, since every hook does so.

A repository's store is git's own folder for it, as a rule `.git`.
"""

import os
import re
from contextlib import suppress

from mempalace.core import clock, platform

TRUNKS = {"main", "master", "develop", "dev", "trunk"}  # branches that any repository may have


def normalize_remote(url: str) -> str:
    """Normalise a remote: `git@Host:a/b.git` and `https://me:token@host/a/b` give `host/a/b`."""
    scheme, _, rest = url.strip().rpartition("://")
    host, path = re.split("[:/]|$" if not scheme else "/|$", rest.rpartition("@")[2], maxsplit=1)
    host = re.sub(r":\d*$", "", host)
    return f"{host}/{path.strip('/').removesuffix('.git')}".lower()


def is_local(remote: str) -> bool:
    """True if a git remote is a folder on this machine."""
    return remote.startswith(("/", ".")) or platform.isabs(remote)


def repository_of(folder: str) -> str | None:
    """Find the main checkout of the repository that a folder is in, or return None."""
    root, _ = find_checkout(folder)
    return root or None


def find_checkout(folder: str) -> tuple[str, str]:
    """Find the main checkout and git directory of a folder's repository, or two empty strings."""
    return _checkout_above(folder)[1:]


def working_tree_of(folder: str) -> tuple[str, str]:
    """Find the top of the working tree that a folder is in, and its repository's main checkout."""
    return _checkout_above(folder)[:2]


def _checkout_above(folder: str) -> tuple[str, str, str]:
    """Find a folder's working tree, main checkout and git directory, or three empty strings."""
    home = platform.realpath(platform.expanduser("~"))
    # A home kept under git for its dotfiles is not one project with everything in it.
    while platform.isabs(folder) and folder not in (os.path.dirname(folder), home):
        root, store = _checkout_in(folder)
        if root:
            return folder, root, store
        folder = os.path.dirname(folder)
    return "", "", ""


def git_dir_in(folder: str) -> str:
    """Find the git directory of the checkout whose top is this folder, or return ""."""
    return _checkout_in(folder)[1] if platform.isabs(folder) else ""


def _checkout_in(folder: str) -> tuple[str, str]:
    """Find the main checkout and git directory, if this very folder is the top of a checkout."""
    marker = platform.join(folder, ".git")
    if os.path.isdir(marker):
        return folder, marker
    if os.path.exists(jujutsu := platform.join(folder, ".jj", "repo")):
        # In any workspace but the first, this is a file that names the first one's.
        jujutsu = _read_pointer(jujutsu) or jujutsu
        store = _read_pointer(platform.join(jujutsu, "store", "git_target"))
        return os.path.dirname(os.path.dirname(jujutsu)), store
    if not os.path.isfile(marker):
        return "", ""
    store = _read_pointer(marker)
    if os.path.basename(os.path.dirname(store)) != "worktrees":  # a submodule, say
        return folder, store
    store = os.path.dirname(os.path.dirname(store))
    is_hidden = os.path.basename(store).startswith(".")
    root = os.path.dirname(store) if is_hidden else store.removesuffix(".git")
    return root, store


def _read_pointer(file: str) -> str:
    """Read the path in a pointer file, such as a worktree's `.git`, or return ""."""
    try:
        with open(file, "rb") as pointer:
            target = os.fsdecode(pointer.readline(4096)).removeprefix("gitdir:").strip()
        return platform.realpath(platform.join(os.path.dirname(file), target))
    except (OSError, ValueError):
        return ""


def head_moved_at(folder: str) -> int:
    """Return when a checkout's HEAD last moved, as by a commit or a switch, or 0 if unknown."""
    marker = platform.join(folder, ".git")
    try:
        return clock.modified(
            os.stat(platform.join(_read_pointer(marker) or marker, "logs", "HEAD"))
        )
    except (OSError, ValueError):
        return 0


def current_branch(folder: str) -> str:
    """Name the branch that is checked out in a folder, or return "" if none is."""
    top, _ = working_tree_of(folder)
    marker = platform.join(top, ".git")
    with suppress(OSError, ValueError):
        with open(platform.join(_read_pointer(marker) or marker, "HEAD"), "rb") as head:
            _, _, branch = os.fsdecode(head.readline(4096)).strip().partition("ref: refs/heads/")
        return branch if top else ""
    return ""


def had_worktree(root: str, folder: str, branch: str) -> bool:
    """True if a repository shows signs that a deleted folder was one of its worktrees."""
    name = os.path.basename(folder)
    registered = platform.slashed(_read_git_file(root, f"worktrees/{name}/gitdir"))
    if registered.startswith(f"{folder}/"):
        return True
    own = os.path.basename(root)
    if not (name.startswith(own) and name[len(own) : len(own) + 1] in ("-", "_", ".", "+", "@")):
        return False
    branches = _known_branches(root) - TRUNKS
    spellings = {
        form for each in branches for form in (each.replace("/", "-"), os.path.basename(each))
    }
    is_named_after_branch = not spellings.isdisjoint((name, name[len(own) + 1 :]))
    # Git lets only one checkout have a branch, so a folder on the repository's own was no worktree.
    head = _read_git_file(root, "HEAD").strip()
    shares_trunk = head.endswith(f"refs/heads/{branch}") and branch in TRUNKS
    return branch in branches or (is_named_after_branch and (not shares_trunk or name in spellings))


def _known_branches(root: str) -> set[str]:
    """List a repository's branches, and those deleted ones whose merge is still in its reflog."""
    heads = platform.join(root, ".git", "refs", "heads")
    branches = set(re.findall(r"refs/heads/(\S+)", _read_git_file(root, "packed-refs")))
    branches.update(re.findall(r"\tmerge (\S+):", _read_git_file(root, "logs/HEAD")))
    for parent, _, names in platform.walk(heads):
        branches.update(platform.relpath(platform.join(parent, name), heads) for name in names)
    return branches


def _read_git_file(root: str, name: str) -> str:
    """Read up to 4 MB of a file below `.git`, or return "" if that fails."""
    try:
        with open(platform.join(root, ".git", name), "rb") as file:
            return file.read(1 << 22).decode("utf-8", "replace")
    except (OSError, ValueError):
        return ""

"""Finds the repository that a folder is in. Every hook does that, so it runs no git."""

from __future__ import annotations

import os
import re

from mempalace.core import clock, platform

_TRUNKS = {"main", "master", "develop", "dev", "trunk"}  # which any repository may have


def normal_form(url: str) -> str:
    """`git@Host:a/b.git` and `https://me:token@host/a/b` are both `host/a/b`."""
    scheme, _, rest = url.strip().rpartition("://")
    host, path = re.split("[:/]|$" if not scheme else "/|$", rest.rpartition("@")[2], maxsplit=1)
    host = re.sub(r":\d*$", "", host)
    return f"{host}/{path.strip('/').removesuffix('.git')}".lower()


def is_local(remote: str) -> bool:
    """Whether it is a folder on this machine."""
    return remote.startswith(("/", ".")) or platform.isabs(remote)


def repository_of(folder: str) -> str | None:
    return locate(folder)[0] or None


def locate(folder: str) -> tuple[str, str]:
    """The main checkout of a folder's repository and git's store for it, or two empty strings."""
    home = platform.realpath(platform.expanduser("~"))
    # A home kept under git for its dotfiles is not one project with everything in it.
    while platform.isabs(folder) and folder not in (os.path.dirname(folder), home):
        if (found := _checkout_in(folder))[0]:
            return found
        folder = os.path.dirname(folder)
    return "", ""


def store_in(folder: str) -> str:
    """Git's store for the checkout whose top is this folder, or nothing."""
    return _checkout_in(folder)[1] if platform.isabs(folder) else ""


def _checkout_in(folder: str) -> tuple[str, str]:
    marker = platform.join(folder, ".git")
    if os.path.isdir(marker):
        return folder, marker
    if os.path.exists(jujutsu := platform.join(folder, ".jj", "repo")):
        # In any workspace but the first, this is a file that names the first one's.
        jujutsu = _named_in(jujutsu) or jujutsu
        store = _named_in(platform.join(jujutsu, "store", "git_target"))
        return os.path.dirname(os.path.dirname(jujutsu)), store
    if not os.path.isfile(marker):
        return "", ""
    store = _named_in(marker)
    if os.path.basename(os.path.dirname(store)) != "worktrees":  # a submodule, say
        return folder, store
    store = os.path.dirname(os.path.dirname(store))
    is_hidden = os.path.basename(store).startswith(".")
    return os.path.dirname(store) if is_hidden else store.removesuffix(".git"), store


def _named_in(file: str) -> str:
    """The path that a pointer file holds, or nothing."""
    try:
        with open(file, "rb") as pointer:
            target = os.fsdecode(pointer.readline(4096)).removeprefix("gitdir:").strip()
        return platform.realpath(platform.join(os.path.dirname(file), target))
    except (OSError, ValueError):
        return ""


def last_move(folder: str) -> int:
    """When HEAD last moved in a checkout, as by a commit or a switch. 0 if it cannot be told."""
    marker = platform.join(folder, ".git")
    try:
        return clock.modified(os.stat(platform.join(_named_in(marker) or marker, "logs", "HEAD")))
    except (OSError, ValueError):
        return 0


def had_worktree(root: str, folder: str, branch: str) -> bool:
    """Whether a repository shows a trace of a worktree in a folder that is gone."""
    name = os.path.basename(folder)
    if platform.slashed(_read(root, f"worktrees/{name}/gitdir")).startswith(f"{folder}/"):
        return True
    own = os.path.basename(root)
    if not (name.startswith(own) and name[len(own) : len(own) + 1] in ("-", "_", ".", "+", "@")):
        return False
    # Its branch may be gone too, but the reflog still has the merge.
    heads = platform.join(root, ".git", "refs", "heads")
    loose = (
        platform.join(parent, each) for parent, _, names in platform.walk(heads) for each in names
    )
    packed = re.findall(r"refs/heads/(\S+)", _read(root, "packed-refs"))
    merged = re.findall(r"\tmerge (\S+):", _read(root, "logs/HEAD"))
    branches = {*(platform.relpath(path, heads) for path in loose), *packed, *merged} - _TRUNKS
    spellings = {
        form for each in branches for form in (each.replace("/", "-"), os.path.basename(each))
    }
    is_named_so = not spellings.isdisjoint((name, name[len(own) + 1 :]))
    # Git lets only one checkout have a branch, so a folder on the repository's own was no worktree.
    is_on_ours = _read(root, "HEAD").strip().endswith(f"refs/heads/{branch}") and branch in _TRUNKS
    return branch in branches or (is_named_so and (not is_on_ours or name in spellings))


def _read(root: str, name: str) -> str:
    try:
        with open(platform.join(root, ".git", name), "rb") as file:
            return file.read(1 << 22).decode("utf-8", "replace")
    except (OSError, ValueError):
        return ""

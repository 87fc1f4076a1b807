"""Reads what a git repository's own files say about it. Hooks cannot wait for git itself."""

from __future__ import annotations

import os
import re

from mempalace.core import clock, platform
from mempalace.core.hashing import digest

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
    home = platform.realpath(platform.expanduser("~"))
    # A home kept under git for its dotfiles is not one project with everything in it.
    while platform.isabs(folder) and folder not in (os.path.dirname(folder), home):
        marker = platform.join(folder, ".git")
        if os.path.isdir(marker):
            return folder
        if os.path.isfile(marker):
            return _main_checkout(marker) or folder
        folder = os.path.dirname(folder)
    return None


def _main_checkout(marker: str) -> str | None:
    """The repository that a worktree's `.git` file points into. A submodule has none."""
    try:
        with open(marker, "rb") as file:
            target = os.fsdecode(file.readline(4096)).removeprefix("gitdir:").strip()
    except OSError:
        return None
    worktrees = os.path.dirname(platform.realpath(platform.join(os.path.dirname(marker), target)))
    if os.path.basename(worktrees) != "worktrees":
        return None
    store = os.path.dirname(worktrees)
    is_hidden = os.path.basename(store).startswith(".")
    return os.path.dirname(store) if is_hidden else store.removesuffix(".git")


def remote_of(root: str) -> str:
    """The address of `origin`, or else of the first remote, with no credentials."""
    sections = re.findall(r'(?m)^\s*\[remote "(.*)"\]([^\[]*)', _read(root, "config"))
    for _, settings in sorted(sections, key=lambda section: section[0] != "origin"):
        if url := re.search(r'(?mi)^\s*url\s*=\s*"?([^"\r\n]+)', settings):
            return url[1].strip() if is_local(url[1]) else normal_form(url[1])
    return ""


def last_move(folder: str) -> int:
    """When HEAD last moved in a checkout, as by a commit or a switch. 0 if it cannot be told."""
    store = platform.join(folder, ".git")
    try:
        if os.path.isfile(store):
            with open(store, "rb") as file:
                target = os.fsdecode(file.readline(4096)).removeprefix("gitdir:").strip()
            store = platform.join(folder, target)
        return clock.modified(os.stat(platform.join(store, "logs", "HEAD")))
    except (OSError, ValueError):
        return 0


def birthmark_of(root: str) -> str:
    """The first line of its reflog, hashed. That moves with it, and no other clone has it."""
    first = _read(root, "logs/HEAD", 1000).partition("\n")[0]
    return first and digest(os.fsencode(first), 8).hex()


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


def _read(root: str, name: str, most: int = 1 << 22) -> str:
    try:
        with open(platform.join(root, ".git", name), "rb") as file:
            return file.read(most).decode("utf-8", "replace")
    except (OSError, ValueError):
        return ""

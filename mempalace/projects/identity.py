"""Identifies a git repository wherever it lies: by its remotes, its history, and its clone."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from typing import NamedTuple

from mempalace.core import platform
from mempalace.core.files import change_signature
from mempalace.core.hashing import digest
from mempalace.core.repositories import is_local, normalize_remote

_GIT_TIMEOUT = 1.0  # seconds for each command, since a hook may be waiting
_MOST_FIRST_COMMITS = 20
_REFLOG = ("log", "-g", "--no-show-signature", "--date=raw", "--format=%H %gn <%ge> %gd%x09%gs")


class Identity(NamedTuple):
    """What tells one repository from another. Unknown fields are empty, and lists use spaces.

    `remote` is the address of `origin`, or else of the first remote, with no credentials.
    `fingerprint`, stored as "birthmark", is a digest of the reflog's entry for the clone or the
    first commit. It moves with a clone and is in no other, but git expires it after some months.
    `history` lists the commits that have no parent. `stamp` is the `repository_stamp` at the time
    that git was asked.
    """

    remote: str = ""
    fingerprint: str = ""
    history: str = ""
    other_remotes: str = ""
    stamp: str = ""

    @property
    def is_known(self) -> bool:
        """True if enough is known to tell this repository from another."""
        return bool(self.remote or self.history)

    def is_stored_apart(self, other: Identity) -> bool:
        """True if two repositories are known to have different `.git` folders, by inode."""
        inodes = {each.stamp.partition(" ")[0] for each in (self, other)}
        return len(inodes - {""}) == 2

    def is_same_clone(self, other: Identity) -> bool:
        """True if two repositories are the very same clone, by the first entry of their reflogs."""
        return bool(self.fingerprint) and self.fingerprint == other.fingerprint

    def may_be_same_clone(self, other: Identity) -> bool:
        """True if two repositories seem one clone: by reflog, or else by remote and history."""
        if self.fingerprint and other.fingerprint:
            return self.is_same_clone(other)
        return self.remote == other.remote and self.shares_history(other)

    def shares_history(self, other: Identity) -> bool:
        """True if two repositories have a first commit in common."""
        return not set(self.history.split()).isdisjoint(other.history.split())

    def shares_remote(self, other: Identity) -> bool:
        """True if both are clones of one repository, or of one and its fork.

        Projects that began from one template share a history, and may keep the template as a second
        remote. So a fork must also have its parent's name.
        """
        if not (self.remote and other.remote):
            return False
        if self.remote == other.remote:
            return True
        host, _, path = self.remote.partition("/")
        other_host, _, other_path = other.remote.partition("/")
        if path == other_path and _may_be_alias(host, other_host) and self.shares_history(other):
            return True
        is_linked = (
            self.remote in other.other_remotes.split() or other.remote in self.other_remotes.split()
        )
        return is_linked and os.path.basename(path) == os.path.basename(other_path)


def _may_be_alias(host: str, other: str) -> bool:
    """True if one host may be an ssh alias of the other, as `github.com-work` is."""
    return "." not in host or "." not in other or host in other or other in host


def repository_stamp(store: str) -> str:
    """Build a string that changes when a repository's git config or `.git` folder changes."""
    with suppress(OSError):
        if store:
            settings = os.stat(platform.join(store, "config"))
            return f"{os.stat(store).st_ino} {change_signature(settings)}"
    return ""


_identity_cache: dict[tuple[str, str], Identity] = {}


def read_identity(store: str, folder: str) -> Identity | None:
    """Ask git for a repository's remotes, first commits and clone hash. None on failure.

    `store` is its git directory, and `folder` its checkout, against which a local remote resolves.
    """
    if not (stamp := repository_stamp(store)):
        return None
    if (store, stamp) in _identity_cache:
        return _identity_cache[store, stamp]
    if (listed := _run_git(store, "remote", "-v")) is None:
        return None
    remotes = re.findall(r"(?m)^(\S+)\t(.+) \(fetch\)", listed)
    remotes.sort(key=lambda name_and_url: name_and_url[0] != "origin")
    remote, *others = [_remote_address(url, folder) for _, url in remotes] or [""]
    first_commits = _run_git(store, "rev-list", "--all", "--first-parent", "--max-parents=0") or ""
    history = " ".join(sorted(first_commits.split()[-_MOST_FIRST_COMMITS:]))
    found = Identity(remote, _clone_fingerprint(store), history, " ".join(others))
    if remote or history:  # or else its first commit is still to come
        found = _identity_cache[store, stamp] = found._replace(stamp=stamp)
    return found


def has_commit(store: str, sha: str) -> bool:
    """True if the repository in the git directory `store` has this commit."""
    is_sha = bool(re.fullmatch("[0-9a-f]{7,64}", sha))
    return is_sha and _run_git(store, "cat-file", "-e", sha) is not None


def _remote_address(url: str, folder: str) -> str:
    """Normalize a remote's URL. A local one becomes an absolute path."""
    if not is_local(url := url.removeprefix("file://")):
        return normalize_remote(url)
    return platform.realpath(platform.join(folder, url)).removesuffix("/.git")


def _clone_fingerprint(store: str) -> str:
    """Hash a repository's first reflog entry, which identifies the clone; "" if it has expired."""
    oldest = (_run_git(store, *_REFLOG, "HEAD", "--") or "").rstrip("\n").rpartition("\n")[2]
    entry = re.fullmatch(r"(\w+)( .*> )HEAD@\{(.*?)\}(\t(?:clone:|commit \(initial\)).*)", oldest)
    if not entry:
        return ""
    sha, person, time, message = entry.groups()
    # Format 2 hashed the entry as git writes it to a file, and stored fingerprints must match.
    return digest(os.fsencode(f"{'0' * len(sha)} {sha}{person}{time}{message}"), 8).hex()


def _run_git(store: str, *arguments: str) -> str | None:
    """Run git on a repository, and return its output, or None if it fails."""
    from mempalace.core import git  # most hooks find the stamp unchanged, and need no subprocess

    return git.ask(f"--git-dir={store}", *arguments, timeout=_GIT_TIMEOUT)

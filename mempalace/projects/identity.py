"""What a repository is known by, wherever it lies: its remotes, its history, and its clone."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from typing import NamedTuple

from mempalace.core import platform
from mempalace.core.files import change_signature
from mempalace.core.hashing import digest
from mempalace.core.repositories import is_local, normal_form

_PATIENCE = 1.0  # seconds for each question, since a hook may be waiting
_MOST_FIRST_COMMITS = 20
_REFLOG = ("log", "-g", "--no-show-signature", "--date=raw", "--format=%H %gn <%ge> %gd%x09%gs")


class Identity(NamedTuple):
    """Each field is empty if it is not known, and a list has spaces between its items.

    `remote` is the address of `origin`, or else of the first remote, with no credentials.
    `birthmark` is a digest of the reflog's entry for the clone or the first commit. It moves with
    a clone and is in no other, but git expires it after some months.
    `history` lists the commits that have no parent. `stamp` is `stamp_of` the repository at
    the time that git was asked.
    """

    remote: str = ""
    birthmark: str = ""
    history: str = ""
    other_remotes: str = ""
    stamp: str = ""

    @property
    def is_known(self) -> bool:
        """Whether it is enough to tell this repository from another."""
        return bool(self.remote or self.history)

    def is_stored_apart(self, other: Identity) -> bool:
        """Whether git is known to keep the two in different folders, wherever those are now."""
        inodes = {each.stamp.partition(" ")[0] for each in (self, other)}
        return len(inodes - {""}) == 2

    def is_same_clone(self, other: Identity) -> bool:
        return bool(self.birthmark) and self.birthmark == other.birthmark

    def may_be_same_clone(self, other: Identity) -> bool:
        """Like `is_same_clone`, but without a birthmark, the same remote and history will do."""
        if self.birthmark and other.birthmark:
            return self.is_same_clone(other)
        return self.remote == other.remote and self.shares_history(other)

    def shares_history(self, other: Identity) -> bool:
        return not set(self.history.split()).isdisjoint(other.history.split())

    def shares_remote(self, other: Identity) -> bool:
        """Whether both are clones of one repository, or of one and its fork.

        Projects that began from one template share a history, and may keep the template as a
        second remote. So a fork must also have its parent's name.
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
    """ssh's config gives a host a second name for a second account, as in `github.com-work`."""
    return "." not in host or "." not in other or host in other or other in host


def stamp_of(store: str) -> str:
    """A mark that changes with a repository's settings, or when another takes its place."""
    with suppress(OSError):
        if store:
            settings = os.stat(platform.join(store, "config"))
            return f"{os.stat(store).st_ino} {change_signature(settings)}"
    return ""


_asked: dict[tuple[str, str], Identity] = {}


def ask_git(store: str, folder: str) -> Identity | None:
    """The identity of the repository that git keeps in `store`, or None if git does not answer.

    `folder` is its checkout, from which a remote on this machine may be named.
    """
    if not (stamp := stamp_of(store)):
        return None
    if (store, stamp) in _asked:
        return _asked[store, stamp]
    if (listed := _ask(store, "remote", "-v")) is None:
        return None
    remotes = sorted(re.findall(r"(?m)^(\S+)\t(.+) \(fetch\)", listed), key=_origin_first)
    remote, *others = [_address(url, folder) for _, url in remotes] or [""]
    first_commits = _ask(store, "rev-list", "--all", "--first-parent", "--max-parents=0") or ""
    history = " ".join(sorted(first_commits.split()[-_MOST_FIRST_COMMITS:]))
    found = Identity(remote, _birthmark(store), history, " ".join(others))
    if remote or history:  # or else its first commit is still to come
        found = _asked[store, stamp] = found._replace(stamp=stamp)
    return found


def has_commit(store: str, sha: str) -> bool:
    is_sha = bool(re.fullmatch("[0-9a-f]{7,64}", sha))
    return is_sha and _ask(store, "cat-file", "-e", sha) is not None


def _origin_first(remote: tuple[str, str]) -> bool:
    return remote[0] != "origin"


def _address(url: str, folder: str) -> str:
    if not is_local(url := url.removeprefix("file://")):
        return normal_form(url)
    return platform.realpath(platform.join(folder, url)).removesuffix("/.git")


def _birthmark(store: str) -> str:
    """The digest is of the entry as git would write it to a file, which is what format 2 read."""
    oldest = (_ask(store, *_REFLOG, "HEAD", "--") or "").rstrip("\n").rpartition("\n")[2]
    if not (
        entry := re.fullmatch(
            r"(\w+)( .*> )HEAD@\{(.*?)\}(\t(?:clone:|commit \(initial\)).*)", oldest
        )
    ):
        return ""
    sha, person, time, message = entry.groups()
    return digest(os.fsencode(f"{'0' * len(sha)} {sha}{person}{time}{message}"), 8).hex()


def _ask(store: str, *arguments: str) -> str | None:
    from mempalace.core import git  # most hooks find the stamp unchanged, and need no subprocess

    return git.ask(f"--git-dir={store}", *arguments, timeout=_PATIENCE)

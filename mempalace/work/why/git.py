"""Asks git about a line or a commit. Where git or the repository is missing, there is no answer."""

import re
from typing import NamedTuple

from mempalace.core import git
from mempalace.work.why.patch_lines import Hunk, hunks

_PATIENCE = 20  # seconds
# `diff-tree` reads none of the user's settings for showing a diff, as `git show` would.
_SHOW = ("-c", "diff.suppressBlankEmpty=false", "diff-tree", "--always", "--root", "-r")
_WHOLE_FILES = ("-U100000", "-M", "--diff-merges=first-parent", "--format=%H %ct %s")


class Revision(NamedTuple):
    """A commit as git shows it. `files` has each file's patch, with the whole file as context."""

    sha: str
    time: int
    subject: str
    files: dict[str, list[Hunk]]


class Blame(NamedTuple):
    """The commit that last changed a line. `name` is the file's name in that commit."""

    sha: str
    time: int
    name: str


def checkout_root(folder: str) -> str:
    """Return the top folder of the checkout or worktree that a folder is in, or an empty string."""
    return _ask(folder, "rev-parse", "--show-toplevel").rstrip("\n")


def blame(folder: str, file: str, number: int) -> Blame | None:
    """Ask git which commit last changed a line. Returns None if the line is not committed."""
    options = ("--porcelain", "--no-textconv", "-w", "-M", f"-L{number},{number}")
    # Revisions that the user's settings ignore are worth skipping, but their list may be absent.
    output = _ask(folder, "blame", *options, "--", file) or _ask(
        folder, "blame", "--no-ignore-revs-file", *options, "--", file
    )
    found = re.match(
        r'(?s)([0-9a-f]+) .*?\ncommitter-time (\d+)\n.*?\nfilename "?(.*?)"?\n', output
    )
    if not found or not found[1].strip("0"):
        return None
    return Blame(found[1], int(found[2]) * 1000, found[3])


def revision(folder: str, name: str, file: str = "") -> Revision | None:
    """Read a commit and its patches from git.

    `file` limits the patches to one file, named from the top of the checkout.
    """
    wanted = ["--end-of-options", f"{name}^{{commit}}", "--"]
    if file:
        wanted.append(f":(top,literal){file}")
    output = _ask(folder, *_SHOW, *_WHOLE_FILES, "--encoding=UTF-8", *wanted)
    head, *parts = output.split("\ndiff --git ")
    if not (found := re.match(r"([0-9a-f]+) (\d+) (.*)", head)):
        return None
    files = {}
    for part in parts:
        header, start, patch = part.partition("\n@@")
        if names := re.findall(r'(?m)^(?:--- "?a|\+\+\+ "?b)/(.*?)["\t]*$', header):
            files[names[-1]] = hunks(start + patch)
    return Revision(found[1], int(found[2]) * 1000, found[3], files)


def _ask(folder: str, *arguments: str) -> str:
    """Run git in a folder and return its output, which is empty if it failed."""
    return git.ask("-C", folder, *arguments, timeout=_PATIENCE) or ""

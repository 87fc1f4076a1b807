"""Lists a project's files as git would, whether or not it is a repository."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from pathspec import GitIgnoreSpec

from mempalace.core import encoding, platform

_ALWAYS_SKIPPED = (
    ".git", ".hg", ".svn", "node_modules", "__pycache__", ".mypy_cache", ".pytest_cache",
    ".ruff_cache", ".tox", ".ssh", ".aws", ".gnupg", ".kube", ".mempalace", ".DS_Store",
)  # fmt: skip
# A folder with one of these is a virtual environment, a cache, or a palace.
_SKIP_MARKERS = ("pyvenv.cfg", "CACHEDIR.TAG", "palace.sqlite3")

_Rules = list[tuple[str, GitIgnoreSpec]]  # ignore rules with their folder, outermost first


def walk_project(root: str, ignored: list[str]) -> Iterator[str]:
    """Yield the plain files under `root`, and add those that git ignores to `ignored`."""
    pending = [(root, _inherited_rules(root))]
    while pending:
        folder, rules = pending.pop()
        rules = [*rules, *_rules_in(folder)]
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            yield folder  # whoever opens it reports why
            continue
        for entry in entries:
            path = platform.slashed(entry.path)
            is_folder = entry.is_dir(follow_symlinks=False)
            is_file = entry.is_file(follow_symlinks=False)  # a link may lead anywhere
            if entry.name in _ALWAYS_SKIPPED or not (is_folder or is_file):
                continue
            if _is_ignored(f"{path}/" if is_folder else path, rules):
                ignored.append(path)
            elif not is_folder:
                yield path
            elif not any(os.path.exists(platform.join(path, name)) for name in _SKIP_MARKERS):
                pending.append((path, rules))


def _is_ignored(path: str, rules: _Rules) -> bool:
    """True if git would ignore a path, going by the innermost `.gitignore` rule that matches."""
    verdicts = (spec.check_file(path[len(folder) :]).include for folder, spec in reversed(rules))
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _inherited_rules(folder: str) -> _Rules:
    """Read the ignore rules of a folder's parents, up to the repository's top."""
    rules: _Rules = []
    while not os.path.exists(platform.join(folder, ".git")):
        parent = os.path.dirname(folder)
        if parent == folder:
            return []
        folder = parent
        rules = [*_rules_in(folder), *rules]
    return rules


def _rules_in(folder: str) -> _Rules:
    """Read the ignore rules that a folder itself holds."""
    lines: list[str] = []
    for name in (".git/info/exclude", ".gitignore"):
        if os.path.isfile(path := platform.join(folder, name)):
            with suppress(OSError), open(path, "rb") as file:
                lines += encoding.as_text(file.read()).splitlines()
    return [(folder, GitIgnoreSpec.from_lines(filter(_is_valid_pattern, lines)))] if lines else []


def _is_valid_pattern(pattern: str) -> bool:
    """True if pathspec accepts an ignore pattern. Git skips a bad one, where pathspec raises."""
    try:
        GitIgnoreSpec.from_lines([pattern])
    except (ValueError, re.error):
        return False
    return True

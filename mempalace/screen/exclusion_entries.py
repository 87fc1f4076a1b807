"""What one entry of `exclude` matches: a folder with all below it, a glob, or a project's name."""

import os
import re
from fnmatch import fnmatchcase
from functools import lru_cache

from mempalace.core import platform
from mempalace.core.files import is_absolute, is_within
from mempalace.core.project_folders import folds_case, resolve

# `Config` has expanded the variables that are set, so any that remains is unset.
_UNSET_VARIABLE = r"\$\{[^}]*\}|\$[A-Za-z_]\w*|%[A-Za-z_]\w*%|^~[^/]+(?=/)"


class Entry:
    """One entry of `exclude`, which matches in every way that its text can be read.

    A variable that is not set may stand for any folder.
    """

    def __init__(self, text: str, config_folder: str) -> None:
        self.text = text
        self.unset: list[str] = re.findall(_UNSET_VARIABLE, text)
        readings = {re.sub(_UNSET_VARIABLE, "*", text), text}
        readings |= {each.replace("\\", "/") for each in readings}
        readings |= {each for reading in readings for each in _expand_braces(reading)}
        readings |= {platform.join(config_folder, each) for each in readings if each[:2] == ".."}
        readings |= {re.sub("^/+", "/", each) for each in readings}
        readings = {platform.normpath(each) for each in readings if each}
        readings |= {each for reading in readings for each in _expand_double_stars(reading)}
        self.paths = sorted(readings | set(map(resolve, readings)))  # a glob may start with a link
        self._patterns = {_comparable(path) for path in self.paths}

    @property
    def is_unbounded(self) -> bool:
        """True if the entry is nothing but unset variables, so it could mean any folder."""
        return bool(self.unset) and not re.sub(_UNSET_VARIABLE, "", self.text).strip("/*")

    def covers(self, folder: str, ignoring_case: bool = False) -> bool:
        """True if a folder is, or lies below, one that this entry matches."""
        path = _comparable(folder)
        if any(_lies_in(path, pattern) for pattern in self._patterns):
            return True
        is_variant = any(_lies_in(path.casefold(), each.casefold()) for each in self._patterns)
        return is_variant and (ignoring_case or folds_case(folder))

    def may_cover_repository(self, name: str) -> bool:
        """True if this entry could cover a repository of which only the name is known."""
        ends = {os.path.basename(pattern) for pattern in self._patterns}
        if any(_lies_in(_comparable(name), end) for end in ends if end.strip("*?")):
            return True
        return any(os.path.basename(root) == name for root in self.repositories())

    def repositories(self) -> list[str]:
        """List the git repositories on disk that are, or lie directly in, a matched folder."""
        from glob import glob  # seldom needed, and hooks load this module

        patterns = (path.replace("**", "*") for path in self.paths if platform.isabs(path))
        markers = (f"{pattern}{below}/.git" for pattern in patterns for below in ("", "/*"))
        return [
            platform.slashed(os.path.dirname(found)) for marker in markers for found in glob(marker)
        ]


@lru_cache(maxsize=256)
def entry_for(text: str, config_folder: str) -> Entry:
    """Parse an entry of `exclude`, with a cache."""
    return Entry(text, config_folder)


def _lies_in(path: str, pattern: str) -> bool:
    """True if a path is at or below a match of the pattern. A relative one matches at any depth."""
    if is_absolute(pattern):
        return is_within(path, pattern) or fnmatchcase(f"{path}/", f"{pattern}/*")
    return f"/{pattern}/" in f"/{path}/" or fnmatchcase(f"/{path}/", f"*/{pattern}/*")


def _comparable(path: str) -> str:
    """Normalise a path's Unicode and spaces, so that two spellings of it compare equal.

    macOS keeps names decomposed, and the client records them composed.
    """
    if not path.isascii():
        from unicodedata import normalize  # a large table, which most hooks never need

        path = normalize("NFC", re.sub("[\u200b\u200e\u200f\u2060\ufeff]", "", path))
    return "/".join(part.strip() for part in path.split("/"))


def _expand_braces(pattern: str) -> list[str]:
    """Expand each `{a,b}` in a pattern, as a shell does."""
    if "{" not in pattern or not (braces := re.search(r"\{([^{}]*,[^{}]*)\}", pattern)):
        return [pattern]
    before, after = pattern[: braces.start()], pattern[braces.end() :]
    return [each for word in braces[1].split(",") for each in _expand_braces(before + word + after)]


def _expand_double_stars(pattern: str) -> set[str]:
    """List a pattern with and without each `/**`, which may stand for no folder at all."""
    first, *others = pattern.removeprefix("**/").split("/**")
    forms = {first}
    for rest in others:
        joints = ("/**", "") if rest[:1] in ("", "/") else ("/**",)
        forms = {form + joint + rest for form in forms for joint in joints}
    return forms - {""}

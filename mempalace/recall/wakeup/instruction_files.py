"""Tells whether a project's CLAUDE.md or AGENTS.md already says something."""

import os
import re
from functools import cached_property

from mempalace.core import platform
from mempalace.core.repositories import working_tree_of
from mempalace.rules.plain_rules import OPENER
from mempalace.text import prose, terms
from mempalace.text.english import STOP_WORDS

_NAMES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", "AGENTS.md")
_LONGEST = 100_000  # characters of a file
_DENIALS = {"never", "no", "nor", "not", "t"}  # the last is of "don't"
_IGNORED = STOP_WORDS - _DENIALS - {"after", "before", "only"} | {"please"}


class InstructionFiles:
    """The instruction files in a session's folder and at the top of its working tree."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def has(self, statement: str) -> bool:
        """True if a sentence or an item of the files has the same words as a statement.

        A looser match would drop a rule that differs in one word, which may be the one that counts.
        """
        return bool(self._sentences) and _wording(statement) in self._sentences

    @cached_property
    def _sentences(self) -> set[tuple[str, ...]]:
        """The wording of each sentence and each line in the files."""
        found: set[tuple[str, ...]] = set()
        folders = filter(None, {self._folder, working_tree_of(self._folder)[0]})
        for path in (platform.join(folder, name) for folder in folders for name in _NAMES):
            if os.path.isfile(path) and os.access(path, os.R_OK):
                with open(path, encoding="utf-8-sig", errors="replace") as file:
                    text = file.read(_LONGEST)
                sentences = [text[start:stop] for start, stop in prose.sentences(text)]
                found.update(map(_wording, [*sentences, *text.splitlines()]))
        return found - {()}


def _wording(sentence: str) -> tuple[str, ...]:
    """Reduce a sentence to its telling words in order, with one word for every kind of denial."""
    words = " ".join(re.findall(terms.WORD, terms.fold(sentence.lower())))
    words = words.lstrip("0123456789 ")  # of a numbered list
    if (opener := re.match(OPENER, words)) and "never" not in opener[0]:
        words = words[opener.end() :]
    return tuple("not" if w in _DENIALS else w for w in words.split() if w not in _IGNORED)

"""Decides which steps of a call a query such as `run the tests` asks for."""

import re
from enum import IntEnum
from functools import lru_cache

from mempalace.work.how.starts import SERVERS, is_server
from mempalace.work.how.uses import STARTED, Call, Use
from mempalace.work.shell.purposes import CHECKS, Purpose, names_for

_STOP_WORDS = "a an are command do does for how i in is it my of our run the this to we with you"
_PURPOSE_WORDS = {
    **{purpose.value: purpose for purpose in (*CHECKS, Purpose.INSTALL)},
    **dict.fromkeys(("typecheck", "typ"), Purpose.TYPES),
    "compil": Purpose.BUILD,
}
_SERVER = "serv"  # the stem of `server` and `serve`
_SAID_OF_A_SERVER = ("dev", "development", "local", "start")  # few commands have these as well


class Match(IntEnum):
    """Where in a call the query's words were found. A higher value is a better match."""

    DESCRIPTION = 0
    ARGUMENTS = 1
    NAME = 2


class Query:
    """The words of a query, without stop words. The last is kept if all are stop words."""

    def __init__(self, text: str) -> None:
        words = re.findall(r"[^\W_]+", text.lower().replace("type check", "typecheck"))
        self.words = [word for word in words if word not in _STOP_WORDS.split()] or words[-1:]
        if _SERVER in map(_stem, self.words):
            self.words = [word for word in self.words if word not in _SAID_OF_A_SERVER]
        self._stems = list(map(_stem, self.words))

    @property
    def is_purpose(self) -> bool:
        """True if every word names a purpose, such as testing."""
        return all(stem in _PURPOSE_WORDS for stem in self._stems)

    def keywords(self) -> list[list[str]]:
        """List, for each word, the keywords of which a matching call has at least one."""
        groups = []
        for word, stem in zip(self.words, self._stems, strict=True):
            if stem in _PURPOSE_WORDS:
                groups.append([word, *names_for(_PURPOSE_WORDS[stem])])
            else:
                groups.append([word, *SERVERS] if stem == _SERVER else [word])
        return groups

    def matches(self, call: Call) -> dict[Use, Match]:
        """Find a call's steps that match by name, or else arguments, or else description."""
        for match in sorted(Match, reverse=True):
            if found := {use: match for use in call.uses if self._is_match(use, match)}:
                return found
        return {}

    def _is_match(self, use: Use, match: Match) -> bool:
        """True if each word is in a step's name or purpose, or in the part that `match` names.

        Arguments do not count for a word that names a purpose: `git add a_test.go` is no way to
        test. A step that only looks must have a word in its name, as `gh api` has for `api`.
        """
        run = use.run
        missing = [stem for stem in self._stems if not _is_named_by(stem, use)]
        if not run.is_work and (self.is_purpose or missing == self._stems):
            return False
        if not missing or match == Match.NAME:
            return not missing
        if match == Match.DESCRIPTION:
            if not _is_described(use):
                return False
            missing = [stem for stem in missing if stem not in _stems(use.call.description)]
        if any(stem in _PURPOSE_WORDS for stem in missing):
            return False
        is_git = run.name.startswith("git ")
        words = [w for w in run.step.words if " " not in w and (w[0] == "-" or not is_git)]
        if not _stems(" ".join(words)).issuperset(missing):
            return False
        return self._stems != [_SERVER] or use.outcome == STARTED


def _is_named_by(stem: str, use: Use) -> bool:
    """True if a word stem is in a step's name, or says what the step is for."""
    if stem == _SERVER:
        return is_server(use.run)
    return stem in _stems(use.run.name) or _PURPOSE_WORDS.get(stem) == use.run.purpose


def _is_described(use: Use) -> bool:
    """True if a call's description is of this step: its only work, or one of no known purpose."""
    if use.run.name.startswith("git "):
        return False  # its description tells of the work that it records
    others = [other for other in use.call.uses if other is not use and other.run.is_work]
    return not others or use.run.purpose == Purpose.OTHER


@lru_cache(maxsize=512)
def _stems(text: str) -> set[str]:
    """Return the stems of all the words in a text."""
    return {_stem(word) for word in re.findall(r"[^\W_]+", text.lower())}


def _stem(word: str) -> str:
    """Cut a word's English ending off, so that `running` and `runs` both give `run`."""
    stem = re.sub(r"(?<=\w{3})(?:ations?|ings?|ers?|ed|es|e|s)$", "", word)
    return re.sub(r"([a-km-z])\1$", r"\1", stem)

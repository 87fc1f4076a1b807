"""Reduces an error to its words, and measures how alike two errors are.

Nothing here knows what an error sounds like, so every tool and language is treated the same. A hook
runs this after many commands, so it imports little.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from functools import lru_cache
from itertools import chain
from math import fsum, log, sqrt
from typing import NamedTuple

from mempalace.text.terms import fold
from mempalace.work.shell.printed import own_output, plain_output

CLOSE = 0.9  # the likeness from which two errors hardly differ

_FIRST_LINES, _LAST_LINES = 6, 12  # a compiler's first error matters most, and a program's last
_LONGEST_LINE = 400
_FEWEST_LETTERS = 8
_LINE_END = r'\n|\\[rn]|,(?="\w+":)'  # in JSON too, where each field is a line
_FEWEST_CONTAINED = 5  # words; a long output has any fewer by chance
# Folders differ between checkouts, so only the last part of a path or an address counts.
_FOLDERS = r"(?<![^\s\"'`(=])(?!@)[^\s\"'`(=]*[/\\](?=\w)"
# Numbers and hashes differ from run to run, but an error code or an HTTP status does not.
_VARIES = r"(?![A-Z]{1,4}\d{3,5}$|[45]\d\d$)(?:\d|(?:\D*\d){2})"


class Wording(NamedTuple):
    """An error's words. `echoed` are those that it only repeats from its command's arguments."""

    words: frozenset[str]
    echoed: frozenset[str] = frozenset()


class Likeness(NamedTuple):
    """How alike an error is to an earlier one, from 0 to 1.

    `exact` is the cosine of their words. `in_kind` overlooks the arguments that they repeat, and
    whatever else either command has printed.
    """

    exact: float
    in_kind: float
    is_same: bool  # nearly all words are shared, and none stands in the place of another
    is_whole: bool = False  # little of the earlier one is missing


def words_in(line: str) -> list[str]:
    """List a line's words in lower case, without folders, numbers and hashes. `a.py` is one."""
    tokens = re.findall(r"\d[\w.:-]*|\w+(?:\.[a-z]{1,5}\b)?", fold(_without_folders(line)))
    return [word.lower() for word in tokens if not re.match(_VARIES, word)]


def telling_lines(output: str) -> list[str]:
    """Pick the lines at both ends of an output that may say what went wrong.

    A line that is mostly numbers, such as "2 failed, 8 passed in 1s", fits any failure.
    """
    lines = re.split(_LINE_END, own_output(plain_output(output)))
    distinct = list(dict.fromkeys(filter(None, map(str.strip, lines))))
    if len(distinct) > _FIRST_LINES + _LAST_LINES:
        distinct = distinct[:_FIRST_LINES] + distinct[-_LAST_LINES:]
    return [line for line in distinct if not is_tally(line)]


def error_words(output: str) -> frozenset[str]:
    """Collect the words that identify an output. There are none if it says too little."""
    words = frozenset(chain.from_iterable(map(words_in, telling_lines(output))))
    return words if len("".join(words).encode()) >= _FEWEST_LETTERS else frozenset()


def is_tally(line: str) -> bool:
    """True if a line has at most two words for each number, not counting those of a location."""
    numbers = re.findall(r"(?<![\w:.,-])(?![45]\d\d\b)\d", _without_folders(line))
    return len(words_in(line)) <= 2 * len(numbers)


@lru_cache(maxsize=256)  # a line is asked about several times in a row
def _without_folders(line: str) -> str:
    """Cut a line short, and leave only the last part of each path in it."""
    return re.sub(_FOLDERS, "", line[:_LONGEST_LINE])


class Rarity:
    """Weighs each word by how few of some errors have it, so that boilerplate counts for little."""

    def __init__(self, errors: Collection[frozenset[str]]) -> None:
        self._total = len(errors)
        self._counts = Counter(chain.from_iterable(errors))

    def weight(self, words: Iterable[str]) -> float:
        """Add up the squared inverse document frequencies of some words."""
        return fsum(log(1 + (self._total + 1) / (self._counts[word] + 0.5)) ** 2 for word in words)

    def likeness(self, later: Wording, earlier: Wording) -> Likeness:
        """Compare an error with an earlier one."""
        shared = later.words & earlier.words
        if not shared:
            return Likeness(0, 0, False)
        both = self.weight(shared)
        exact = both / sqrt(self.weight(later.words) * self.weight(earlier.words))
        ours, theirs = (
            both + self.weight(each.words - shared - each.echoed) for each in (later, earlier)
        )
        part = both / min(ours, theirs) if len(shared) >= _FEWEST_CONTAINED else 0
        in_kind = part if part >= CLOSE else both / sqrt(ours * theirs)
        is_same = exact >= CLOSE and shared in (later.words, earlier.words)
        return Likeness(exact, in_kind, is_same, both / theirs >= CLOSE**2)

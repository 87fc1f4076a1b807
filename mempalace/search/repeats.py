"""Measures how alike two texts are by their words."""

import re

_ALIKE = 0.8  # the share of their words that two texts have in common
_COMPARED = 50


class Repeats:
    """A detector of near-duplicate texts, which remembers the first distinct ones that it sees."""

    def __init__(self) -> None:
        self._distinct: list[frozenset[str]] = []

    def has_seen(self, text: str) -> bool:
        """True if a text nearly repeats an earlier one. Otherwise the text is remembered."""
        words = words_in(text)
        if any(likeness(words, other) >= _ALIKE for other in self._distinct):
            return True
        if len(self._distinct) < _COMPARED:
            self._distinct.append(words)
        return False


def words_in(text: str) -> frozenset[str]:
    """Collect a text's distinct words, in lower case and without digits."""
    return frozenset(re.findall(r"[^\W\d_]+", text.lower()))


def likeness(words: frozenset[str], other: frozenset[str]) -> float:
    """Compute the share of their words that two sets have in common (Jaccard similarity)."""
    return len(words & other) / max(1, len(words | other))


def overlap(text: str, other: str) -> float:
    """Return the share of words that two texts have in common; 1 if the second holds the first."""
    ours, theirs = (set(re.findall(r"\w+", each.lower())) for each in (text, other))
    if ours and f" {' '.join(text.split())} " in f" {' '.join(other.split())} ":
        return 1.0
    return len(ours & theirs) / max(1, len(ours | theirs))

"""Tells which texts say the same."""

from __future__ import annotations

import re

_ALIKE = 0.8  # the share of their words that two texts have in common
_COMPARED = 50


class Repeats:
    """Remembers the first texts that it is shown."""

    def __init__(self) -> None:
        self._distinct: list[frozenset[str]] = []

    def has_seen(self, text: str) -> bool:
        words = words_in(text)
        if any(likeness(words, other) >= _ALIKE for other in self._distinct):
            return True
        self._distinct = [*self._distinct, words][:_COMPARED]
        return False


def words_in(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"[^\W\d_]+", text.lower()))


def likeness(words: frozenset[str], other: frozenset[str]) -> float:
    return len(words & other) / max(1, len(words | other))


def overlap(text: str, other: str) -> float:
    """1 if `other` holds `text`, and otherwise the share of their words that both have."""
    ours, theirs = (set(re.findall(r"\w+", each.lower())) for each in (text, other))
    if ours and f" {' '.join(text.split())} " in f" {' '.join(other.split())} ":
        return 1.0
    return len(ours & theirs) / max(1, len(ours | theirs))

"""Finds the parts of a hit's text that the query names."""

import re
from collections.abc import Iterator, Sequence
from unicodedata import category

from mempalace.core import wording
from mempalace.search.query import Query
from mempalace.search.scratch import stems
from mempalace.store.results import Range
from mempalace.text import terms


def find_matches(query: Query, texts: Sequence[str]) -> list[list[Range]]:
    """Find the ranges to highlight in each text. They are sorted and do not overlap."""
    words = [list(_words(text)) for text in texts]
    pieces = [terms.fold(word) for literal in query.literals for _, word in _words(literal.text)]
    stem = stems([*query.words, *pieces, *(word for found in words for _, word in found)])
    wanted = {stem.get(word) for word in query.words if not terms.is_unspaced(word[0])} - {None}
    loose = {stem.get(word) for word in pieces} - {None}
    unspaced = [word for word in query.words if terms.is_unspaced(word[0])]
    matches = []
    for text, found in zip(texts, words, strict=True):
        exact = [m.span() for literal in query.literals for m in literal.pattern.finditer(text)]
        # Without the literal itself, its words show why the drawer was found.
        shown = wanted if exact else wanted | loose
        ranges = [place for place, word in found if stem.get(word) in shown]
        ranges += [m.span() for word in unspaced for m in re.finditer(re.escape(word), text)]
        matches.append(_merge_ranges(ranges + exact))
    return matches


def _words(text: str) -> Iterator[tuple[Range, str]]:
    """Yield the range and normalised text of each word, and of each part of a camel-case name."""
    blanked = re.sub(wording.TERMINAL_CODE, lambda code: " " * len(code[0]), text)
    marks = "".join(sorted(each for each in set(text) if category(each).startswith("M")))
    for match in re.finditer(rf"(?:[^\W_]|[\u0300{marks}])+", blanked):
        yield match.span(), terms.fold(match[0])
        position = match.start()
        for part in terms.name_parts(match[0]):
            position = text.index(part, position) + len(part)
            yield (position - len(part), position), part


def _merge_ranges(ranges: list[Range]) -> list[Range]:
    """Sort ranges, and join those that touch or overlap."""
    merged: list[Range] = []
    for start, end in sorted(ranges):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged

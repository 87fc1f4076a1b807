"""Finds the sentences of a text that have most of a query."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from mempalace.search import matching, scratch
from mempalace.search.query import Term

_END = r"(?<=[.!?])\s+(?=[^a-z])|\n\s*|(?<=[。！？])|\Z"
_SHORTEST = 40  # a shorter line, such as a heading, goes with the next


class Sentence(NamedTuple):
    """The range of a sentence, or of a line of code or output, and the query's terms in it."""

    start: int
    end: int
    terms: set[Term]


def sentences_of(texts: Sequence[str], terms: Sequence[Term]) -> list[list[Sentence]]:
    """Split each text into sentences, and note which of the terms each sentence has."""
    found = [
        [Sentence(start, end, set()) for start, end in _sentence_ranges(text)] for text in texts
    ]
    every = [each for own in found for each in own]
    pieces = [text[s.start : s.end] for text, own in zip(texts, found, strict=True) for s in own]
    expressions = [matching.any_of(term.forms) for term in terms]
    for term, places in zip(terms, scratch.which_match(pieces, expressions), strict=True):
        for place in places:
            every[place].terms.add(term)
    return found


def _sentence_ranges(text: str) -> list[tuple[int, int]]:
    """Split a text into ranges of about a sentence each, which together cover it."""
    starts = [0]
    for end in re.finditer(_END, text):
        if end.end() - starts[-1] >= _SHORTEST and len(text) - end.end() >= _SHORTEST:
            starts.append(end.end())
    return list(pairwise([*starts, len(text)]))

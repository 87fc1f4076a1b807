"""Finds the sentences of a text that have most of a query."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from mempalace.search import matching, scratch
from mempalace.search.query import Term

_END = r"(?<=[.!?])\s+(?=[^a-z])|\n\s*|(?<=[。！？])|\Z"
_SHORTEST = 40  # a shorter line, such as a heading, goes with the next


class Sentence(NamedTuple):
    """Or a line of code or output. `terms` are those of the query that it has."""

    start: int
    end: int
    terms: set[Term]


def sentences_of(texts: Sequence[str], terms: Sequence[Term]) -> list[list[Sentence]]:
    found = [[Sentence(start, end, set()) for start, end in cut(text)] for text in texts]
    every = [(text, each) for text, own in zip(texts, found, strict=True) for each in own]
    pieces = [text[each.start : each.end] for text, each in every]
    expressions = [matching.any_of(term.forms) for term in terms]
    for term, places in zip(terms, scratch.which_match(pieces, expressions), strict=True):
        for place in places:
            every[place][1].terms.add(term)
    return found


def cut(text: str) -> list[tuple[int, int]]:
    """Ranges that follow one another and cover the text."""
    starts = [0]
    for end in re.finditer(_END, text):
        if end.end() - starts[-1] >= _SHORTEST and len(text) - end.end() >= _SHORTEST:
            starts.append(end.end())
    return [*zip(starts, [*starts[1:], len(text)], strict=True)]

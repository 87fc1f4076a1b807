"""Reads what is worth quoting around a search hit: a finding, and the request that it answers."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from mempalace.conversation.messages import Role
from mempalace.recall import recall_queries
from mempalace.search import excerpts, matching
from mempalace.search.keyword import KeywordSearch
from mempalace.search.matching import RankedDrawer
from mempalace.search.query import Term
from mempalace.search.sentences import sentences_of
from mempalace.store.connection import Ledger
from mempalace.store.scope import OWN
from mempalace.store.texts import Piece, own_text, pieces_in
from mempalace.text import prose

_FINDING, _REQUEST, _AROUND = 800, 160, 800  # characters
# Lines that are rules, fences, or directives to the client.
_DECORATION = r"(?m)^(?:[^\w\n]*|[ \t]*```.*|.*───.*|::\w.*)$"
_LONG_REPORT = 400  # characters, from which a reply before a tool call is no mere narration
_WRITTEN = (Role.PLAN, Role.NOTE, Role.DIARY)


class Quotation(NamedTuple):
    """Some words of an earlier exchange, and the terms of the query that they have."""

    text: str
    terms: set[Term]


class Passage(NamedTuple):
    """An earlier request, and a finding from its exchange. Either may be empty.

    `piece` has the finding, or else is the first one of the hit.
    """

    request: Quotation
    finding: Quotation
    piece: Piece


def passages_at(ledger: Ledger, rows: list[RankedDrawer], keywords: KeywordSearch) -> list[Passage]:
    """Read each hit's finding or, if it has only narration, the reply that concluded its exchange.

    The texts are matched with the query together, which is much quicker than one by one.
    """
    found = [next(_findings(ledger, row), (pieces_in(ledger, row.id)[0], "")) for row in rows]
    first, *others = (text for _, text in found)
    best = excerpts.best_excerpts([first], keywords.rarities, _FINDING)
    best += excerpts.best_excerpts(others, keywords.rarities, _FINDING // 2)
    findings = _quotations(keywords, [" ".join(re.sub(_DECORATION, "", e).split()) for e in best])
    requests = _quotations(keywords, [_request_of(ledger, row) for row in rows])
    return [Passage(*each) for each in zip(requests, findings, (p for p, _ in found), strict=True)]


def _request_of(ledger: Ledger, row: RankedDrawer) -> str:
    """Quote the start of what the user typed to open a drawer's exchange."""
    return prose.typed_words(matching.opening_text(ledger, row.id, OWN), _REQUEST)


def _quotations(keywords: KeywordSearch, texts: list[str]) -> list[Quotation]:
    """Note which of the query's terms each text has."""
    return [
        Quotation(text, {term for sentence in sentences for term in sentence.terms})
        for text, sentences in zip(texts, sentences_of(texts, list(keywords.rarities)), strict=True)
    ]


def _findings(ledger: Ledger, row: RankedDrawer) -> Iterator[tuple[Piece, str]]:
    """Yield the pieces of a hit that state something, the last first, with the words around them.

    The rest of a long prompt counts too, since only its start is quoted as the request.
    """
    conclusions = [each.conclusion for each in matching.landmarks(ledger, [row.exchange]).values()]
    for drawer in (row.id, *conclusions):
        for piece in reversed(pieces_in(ledger, drawer)):
            if not recall_queries.is_visible(ledger, piece.message, OWN):
                continue
            text = own_text(ledger, piece.message)
            if piece.role == Role.USER and len(text) > _REQUEST:
                yield piece, prose.typed_words(text, 3 * _AROUND)
            elif piece.role in _WRITTEN or (
                piece.role == Role.ASSISTANT and not _is_narration(ledger, piece.message, text)
            ):
                text = text.removeprefix(f"{prose.PLAN_LEAD}:").partition(prose.PLAN_TAIL)[0]
                yield piece, _lines_around(text, piece.text)


def _lines_around(text: str, part: str) -> str:
    """Widen a part of a text to the lines around it, since a drawer may end in mid-thought."""
    place = max(0, text.find(part))
    start = text.rfind("\n", 0, place) + 1
    stop = text.find("\n", place + len(part) + _AROUND)
    return text[max(start, place - _AROUND) : stop if stop > 0 else None][: 3 * _AROUND]


def _is_narration(ledger: Ledger, reply: int, text: str) -> bool:
    """True if a reply is short and leads straight to a tool call, and so only announces that."""
    return len(text) < _LONG_REPORT and recall_queries.leads_to_call(ledger, reply)

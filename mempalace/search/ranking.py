"""Scores the candidates of a search. docs/search.md gives the reason for each signal."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from math import exp, log
from typing import TypeVar

from mempalace.clock import DAY
from mempalace.ledger.matching import Row
from mempalace.model import Kind
from mempalace.search.dates import Period
from mempalace.search.keyword import KeywordSearch
from mempalace.search.meaning import Meaning
from mempalace.search.query import Literal, Query

Key = TypeVar("Key")

# The weights of the signals, each of which runs from 0 to 1.
BM25, COVERAGE, CLOSENESS, WINDOW, SESSION = 0.2, 0.3, 0.4, 0.75, 0.5
COSINE, NEIGHBOUR_COSINE, SESSION_COSINE = 0.65, 0.5, 0.15
LENGTH, DATE, DATE_ALONE, LITERAL = 0.35, 1.6, 6.0, 5.0

_NEIGHBOUR_SHARE = 0.7
_TRUSTED_COVERAGE = 0.48
_OTHER_CASE = 0.7  # a literal in other capitals
_BELOW_SPEECH = 0.8
_SEAM = 400  # characters of the previous drawer in which a literal may begin
_TYPICAL_LENGTH = 300


def timeliness(timestamp: int, periods: Iterable[Period]) -> float:
    """1 within a named period. People often speak of a thing some days later, seldom before."""
    best = 0.0
    for start, end in periods:
        if start <= timestamp < end:
            return 1.0
        days = (timestamp - end if timestamp >= end else 4 * (start - timestamp)) / DAY
        best = max(best, 0.6 * exp(-days / 7))
    return best


class Ranking:
    """`rows` holds the candidates and their neighbours."""

    def __init__(
        self, query: Query, rows: dict[int, Row], keywords: KeywordSearch, meaning: Meaning | None
    ) -> None:
        self._query = query
        self._rows = rows
        self._keywords = keywords
        self._next = {row.previous: row.id for row in rows.values() if row.previous}
        self._terms: dict[int, dict[int, float]] = {drawer: {} for drawer in rows}
        for number, item in enumerate(keywords.evidence):
            for drawer in item.weights.keys() & rows.keys():
                self._terms[drawer][number] = item.rarity * item.weights[drawer]
        self._cosines = meaning.cosines(rows) if meaning else {}
        best, has_words = max(self._cosines.values(), default=0), any(self._terms.values())
        self._threshold = meaning.threshold(best, has_words) if meaning else 1.0
        typical = meaning.typical if meaning else 0.0
        self._nearness = _scaled({d: max(0, cos - typical) for d, cos in self._cosines.items()})
        self._literals = {drawer: self._literals_in(row) for drawer, row in rows.items()}

    def order(self, candidates: Iterable[int]) -> list[tuple[int, float]]:
        """The candidates that match, best first, with their scores. Ties go to the newer."""
        others = self._keywords.said_by_the_other(self._rows)
        hits = [d for d in candidates if self._matches(d) and (self._terms[d] or d not in others)]
        by_words = self._by_words(hits)
        by_meaning = self._by_meaning(by_words)
        scores = {d: by_words[d] + by_meaning[d] + self._by_circumstance(d) for d in hits}
        self._put_speech_first(scores)
        ranked = sorted(hits, key=lambda d: (scores[d], self._rows[d].timestamp, d), reverse=True)
        return [(drawer, scores[drawer]) for drawer in ranked]

    def _matches(self, drawer: int) -> bool:
        query, found = self._query, self._terms[drawer]
        if query.literals and not query.has_prose:
            # What shares only some words with an identifier or a quotation is something else.
            forms = {self._keywords.evidence[number].term.forms for number in found}
            is_named = any(literal.term.forms in forms for literal in query.literals)
            return is_named or any(self._literals[drawer])
        if query.periods and not query.has_prose:
            return bool(found) or timeliness(self._rows[drawer].timestamp, query.periods) == 1
        return bool(found) or self._cosines.get(drawer, -1) >= self._threshold

    def _by_words(self, hits: list[int]) -> dict[int, float]:
        keywords = self._keywords
        totals = {drawer: sum(self._terms[drawer].values()) for drawer in hits}
        best = max(totals.values(), default=0) or 1.0
        windows = _scaled({drawer: self._window(drawer) for drawer in hits})
        closeness, sessions = keywords.closeness(), _scaled(keywords.session_scores())
        trust = self._trust_in_words(hits)
        scores = {
            drawer: BM25 * totals[drawer] / best
            + COVERAGE * self._coverage(drawer)
            + CLOSENESS * min(1, closeness.get(drawer, 0) / best)
            + WINDOW * windows[drawer]
            + SESSION * sessions.get(self._rows[drawer].session, 0)
            for drawer in hits
        }
        return {drawer: trust * score for drawer, score in scores.items()}

    def _trust_in_words(self, hits: list[int]) -> float:
        """If no drawer has much of the query, it is a paraphrase, and a shared word is chance."""
        if not self._nearness:
            return 1.0
        best = max(map(self._coverage, hits), default=0)
        return min(1.0, (best / _TRUSTED_COVERAGE) ** 2)

    def _coverage(self, drawer: int) -> float:
        evidence = self._keywords.evidence
        return sum(evidence[n].rarity for n in self._terms[drawer]) / self._keywords.total_rarity

    def _window(self, drawer: int) -> float:
        """BM25 where a term that the drawer lacks may be supplied, for less, by a neighbour."""
        best = dict(self._terms[drawer])
        for neighbour in self._neighbours(drawer):
            for number, score in self._terms[neighbour].items():
                best[number] = max(best.get(number, 0), _NEIGHBOUR_SHARE * score)
        return sum(best.values())

    def _by_meaning(self, by_words: dict[int, float]) -> dict[int, float]:
        nearness = self._nearness
        sessions: dict[int | None, float] = {}
        for drawer, value in nearness.items():
            session = self._rows[drawer].session
            sessions[session] = max(sessions.get(session, 0), value)
        scores = {}
        for drawer in by_words:
            if drawer in nearness:
                around = sum(nearness.get(other, 0) for other in self._neighbours(drawer)) / 2
                scores[drawer] = (
                    COSINE * nearness[drawer]
                    + NEIGHBOUR_COSINE * around
                    + SESSION_COSINE * sessions[self._rows[drawer].session]
                )
            else:
                # With no vector yet, or none ever, its words have to speak for its meaning.
                whole = COSINE + NEIGHBOUR_COSINE / 2 + SESSION_COSINE
                scores[drawer] = whole * self._coverage(drawer) if nearness else 0.0
        return scores

    def _by_circumstance(self, drawer: int) -> float:
        query, row = self._query, self._rows[drawer]
        score = LENGTH * log(1 + len(row.text) / _TYPICAL_LENGTH)
        if query.is_about_a_date:
            score += row.importance + DATE_ALONE * (timeliness(row.timestamp, query.periods) == 1)
        elif query.periods:
            score += DATE * timeliness(row.timestamp, query.periods)
        return score + LITERAL * sum(self._literals[drawer])

    def _put_speech_first(self, scores: dict[int, float]) -> None:
        """Nothing outranks speech that has every term and literal that it has."""
        weakest: dict[frozenset[object], float] = {}
        for drawer, score in scores.items():
            if self._rows[drawer].kind == Kind.SPEECH:
                traits = self._traits(drawer)
                weakest[traits] = min(weakest.get(traits, score), score)
        for drawer in scores:
            if self._rows[drawer].kind != Kind.SPEECH:
                traits, literal = self._traits(drawer), LITERAL * sum(self._literals[drawer])
                score = literal + _BELOW_SPEECH * (scores[drawer] - literal)
                caps = [cap for other, cap in weakest.items() if traits and traits <= other]
                # Scaled and not clipped, so that those below one cap keep their order.
                if caps and score > 0.9 * (cap := min(caps)):
                    score = cap * (1 - 0.09 * cap / score)
                scores[drawer] = score

    def _traits(self, drawer: int) -> frozenset[object]:
        literals = {f"literal {n}" for n, exact in enumerate(self._literals[drawer]) if exact}
        on_date = timeliness(self._rows[drawer].timestamp, self._query.periods) == 1
        return frozenset({*self._terms[drawer], *literals, *["on date"] * on_date})

    def _neighbours(self, drawer: int) -> list[int]:
        pair = (self._rows[drawer].previous, self._next.get(drawer))
        return [other for other in pair if other and other in self._rows]

    def _literals_in(self, row: Row) -> list[float]:
        if not self._query.literals:
            return []
        before = self._rows.get(row.previous or 0) if row.continues else None
        after = self._rows.get(self._next.get(row.id, 0))
        lead = before.text[-_SEAM:] if before else ""
        text = lead + row.text + (after.text[:_SEAM] if after and after.continues else "")
        start, end = len(lead), len(lead) + len(row.text)
        return [_exactness(literal, text, start, end) for literal in self._query.literals]


def _exactness(literal: Literal, text: str, start: int, end: int) -> float:
    """How exactly a literal stands in `text`, at least partly between `start` and `end`."""
    best = 0.0
    for match in literal.pattern.finditer(text):
        if match.end() > start and match.start() < end:
            best = max(best, 1.0 if match[0].split() == literal.text.split() else _OTHER_CASE)
    return best * literal.weight


def _scaled(values: Mapping[Key, float]) -> dict[Key, float]:
    best = max(values.values(), default=0) or 1.0
    return {key: value / best for key, value in values.items()}

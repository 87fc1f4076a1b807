"""Scores the candidates of a search. docs/search.md gives the reason for each signal."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from math import exp, log
from typing import TypeVar

from mempalace.core.clock import DAY
from mempalace.core.dates import Period
from mempalace.core.model import Kind
from mempalace.ledger.search.matching import RankedDrawer
from mempalace.recall.search.keyword import KeywordSearch
from mempalace.recall.search.meaning import Meaning
from mempalace.recall.search.query import ExactText, Query

Key = TypeVar("Key")

# The weights of the signals, each of which runs from 0 to 1.
BM25, COVERAGE, EVERY_TERM, CLOSENESS, WINDOW, SESSION = 0.2, 0.3, 0.5, 0.4, 0.75, 0.5
COSINE, NEIGHBOUR_COSINE = 0.7, 0.45
LENGTH, DATE, DATE_ALONE, LITERAL = 0.35, 1.6, 6.0, 5.0

_NEIGHBOUR_SHARE = 0.7
_CHANCE, _TELLING, _LEAST_TRUST = 0.25, 0.45, 0.2  # coverages, and the trust at the lower one
_OTHER_CASE = 0.7  # a literal in other capitals
_BELOW_SPEECH = 0.8
_SEAM = 400  # characters of the previous drawer in which a literal may begin
_TYPICAL_LENGTH = 300
_ALIKE = 0.8  # the share of their words that two texts have in common
_COMPARED = 50  # hits further down are not worth comparing with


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
        self,
        query: Query,
        rows: dict[int, RankedDrawer],
        keywords: KeywordSearch,
        meaning: Meaning | None,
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
        self._trust = self._trust_in_words()
        self._threshold = self._cosine_that_counts(meaning) if meaning else 1.0
        typical = meaning.typical if meaning else 0.0
        self._nearness = _scaled({d: max(0, cos - typical) for d, cos in self._cosines.items()})
        self._literals = {drawer: self._literals_in(row) for drawer, row in rows.items()}

    def order(self, candidates: Iterable[int]) -> list[tuple[int, float]]:
        """The candidates that match, best first, with their scores. Ties go to the newer."""
        others = self._keywords.said_by_the_other(self._rows)
        hits = [d for d in candidates if self._matches(d) and (self._terms[d] or d not in others)]
        by_words = self._by_words(hits)
        scores = {d: by_words[d] + self._by_meaning(d) + self._by_circumstance(d) for d in hits}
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
        return {
            drawer: self._trust
            * (
                BM25 * totals[drawer] / best
                + COVERAGE * self._coverage(drawer)
                + EVERY_TERM * (len(self._terms[drawer]) == len(self._query.terms))
                + CLOSENESS * min(1, closeness.get(drawer, 0) / best)
                + WINDOW * windows[drawer]
                + SESSION * sessions.get(self._rows[drawer].session, 0)
            )
            for drawer in hits
        }

    def _trust_in_words(self) -> float:
        """If no drawer has much of the query, it is a paraphrase, and a shared word is chance."""
        if not self._cosines:
            return 1.0
        best = max(map(self._coverage, self._rows))
        return min(1.0, max(_LEAST_TRUST, (best - _CHANCE) / (_TELLING - _CHANCE)))

    def _cosine_that_counts(self, meaning: Meaning) -> float:
        """How close a drawer with no word of the query must be to be a hit."""
        is_close = max(self._cosines.values(), default=0) >= meaning.convincing
        has_answer = is_close or any(self._terms.values())
        return meaning.plausible if has_answer and self._trust < 1 else meaning.convincing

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

    def _by_meaning(self, drawer: int) -> float:
        nearness = self._nearness
        if drawer in nearness:
            around = sum(nearness.get(other, 0) for other in self._neighbours(drawer)) / 2
            return COSINE * nearness[drawer] + NEIGHBOUR_COSINE * around
        # With no vector yet, or none ever, its words have to speak for its meaning.
        return (COSINE + NEIGHBOUR_COSINE / 2) * self._coverage(drawer) if nearness else 0.0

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
        return frozenset({*self._terms[drawer], *literals, *(["on date"] if on_date else [])})

    def _neighbours(self, drawer: int) -> list[int]:
        pair = (self._rows[drawer].previous, self._next.get(drawer))
        return [other for other in pair if other and other in self._rows]

    def _literals_in(self, row: RankedDrawer) -> list[float]:
        if not self._query.literals:
            return []
        before = self._rows.get(row.previous or 0) if row.continues else None
        after = self._rows.get(self._next.get(row.id, 0))
        lead = before.text[-_SEAM:] if before else ""
        text = lead + row.text + (after.text[:_SEAM] if after and after.continues else "")
        start, end = len(lead), len(lead) + len(row.text)
        return [_exactness(literal, text, start, end) for literal in self._query.literals]


def _exactness(literal: ExactText, text: str, start: int, end: int) -> float:
    """How exactly a literal stands in `text`, at least partly between `start` and `end`."""
    best = 0.0
    for match in literal.pattern.finditer(text):
        if match.end() > start and match.start() < end:
            best = max(best, 1.0 if match[0].split() == literal.text.split() else _OTHER_CASE)
    return best * literal.weight


def _scaled(values: Mapping[Key, float]) -> dict[Key, float]:
    best = max(values.values(), default=0) or 1.0
    return {key: value / best for key, value in values.items()}


def spread(
    ranked: list[tuple[int, float]], rows: Mapping[int, RankedDrawer], limit: int, drop: float
) -> list[tuple[int, float]]:
    """The best `limit` hits, where one that repeats a better hit loses half of its score.

    It loses at most `drop`, so that it stays ahead of hits that lack a literal which it has.
    """
    distinct: list[frozenset[str]] = []
    result = []
    fresh = 0
    for drawer, score in ranked:
        if fresh == limit:
            break
        words = frozenset(re.findall(r"[^\W\d_]+", rows[drawer].text.lower()))
        if any(len(words & other) >= _ALIKE * len(words | other) > 0 for other in distinct):
            result.append((drawer, score - min(score / 2, drop)))
        else:
            result.append((drawer, score))
            fresh += 1
            distinct = [*distinct, words][:_COMPARED]
    return sorted(result, key=lambda hit: -hit[1])[:limit]


def overlap(text: str, other: str) -> float:
    """1 if `other` holds `text`, and otherwise the share of their words that both have."""
    ours, theirs = (set(re.findall(r"\w+", each.lower())) for each in (text, other))
    if ours and f" {' '.join(text.split())} " in f" {' '.join(other.split())} ":
        return 1.0
    return len(ours & theirs) / max(1, len(ours | theirs))

"""Measures the candidates of a search. docs/search.md gives the reason for each signal."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from math import exp, fsum, sqrt
from typing import TYPE_CHECKING, TypeVar

from mempalace.conversation.messages import Kind
from mempalace.core.clock import DAY
from mempalace.search.keyword import KeywordSearch
from mempalace.search.matching import Landmarks, RankedDrawer
from mempalace.search.query import ExactText, Query
from mempalace.search.sentences import sentences_of

if TYPE_CHECKING:
    from mempalace.search.meaning import QuerySimilarity

Key = TypeVar("Key")
Signals = dict[str, float]

_NEIGHBOUR_SHARE = 0.6  # of a term's weight, when only the drawer before or after has it
_TRUSTED_COVERAGE = 0.25  # words are fully trusted once some drawer has this share of the query
_LEAST_TRUST = 0.3
_LEAST_RANGE = 0.2  # of the cosines that are stretched to run from 0 to 1
_SPEECH: dict[str, float] = {Kind.SPEECH: 1.0, Kind.FILE: 0.5, Kind.TOOL: 0.0}
_OTHER_SPEECH = 0.3  # a subagent's conversation, or a summary
_BACKGROUND_PLACE = 16  # among the nearest drawers; even the quickest search has that many
_MOST_CODE_SPANS = 10
_ECHO = 0.7  # scales a literal in tool traffic when speech has it too
_OTHER_CASE = 0.7  # scales a literal whose letters differ in case
_SEAM = 400  # characters of a neighbour in which a literal may begin or end


def timeliness(timestamp: int, periods: Iterable[tuple[int, int]]) -> float:
    """Rate from 0 to 1 how near a time is to the query's date ranges; 1 if inside a range.

    Later times rate higher, as people often speak of a thing some days later, and seldom before.
    """
    best = 0.0
    for start, end in periods:
        if start <= timestamp < end:
            return 1.0
        days = (timestamp - end if timestamp >= end else 4 * (start - timestamp)) / DAY
        best = max(best, 0.6 * exp(-days / 7))
    return best


class Candidates:
    """The drawers that a search considers, with the measures by which they are ranked.

    `rows` also holds their neighbours and the openings of their exchanges.
    """

    def __init__(
        self,
        query: Query,
        rows: dict[int, RankedDrawer],
        landmarks: dict[int, Landmarks],
        keywords: KeywordSearch,
        meaning: QuerySimilarity | None,
    ) -> None:
        self.query = query
        self.rows = rows
        self.keywords = keywords
        self.meaning = meaning
        self._landmarks = landmarks
        self._next = {row.previous: row.id for row in rows.values() if row.previous}
        self.cosines = meaning.cosines(rows) if meaning else {}
        self._terms: dict[int, dict[int, float]] = {drawer: {} for drawer in rows}
        for number, item in enumerate(keywords.evidence):
            for drawer in item.weights.keys() & rows.keys():
                self._terms[drawer][number] = item.weights[drawer]
        # If no drawer has much of the query, it is a paraphrase, and a shared word is chance.
        self._best_coverage = max(map(self.coverage, rows), default=0)
        enough = min(1, max(_LEAST_TRUST, self._best_coverage / _TRUSTED_COVERAGE))
        self.trust_in_words = enough**2 if self.cosines else 1.0

    def matching(self, drawers: Iterable[int]) -> list[int]:
        """Keep the drawers that match the query by a word, an exact text, the date or meaning."""
        others = self.keywords.said_by_other_speaker(self.rows)
        least = self._least_cosine()
        return [
            drawer
            for drawer in drawers
            if self._matches(drawer, least) and (self._terms[drawer] or drawer not in others)
        ]

    def signals(self, drawers: list[int]) -> dict[int, Signals]:
        """Measure each drawer's ranking signals, most scaled so that the best drawer has 1."""
        words = _scaled({drawer: self._bm25_with_neighbours(drawer) for drawer in drawers})
        exchanges = _scaled(self.keywords.exchange_scores())
        # The less the words are trusted, the more the meaning counts.
        gain = 2 - self.trust_in_words
        nearness = {drawer: gain * value for drawer, value in self._nearness().items()}
        speech = [drawer for drawer in drawers if self.rows[drawer].kind == Kind.SPEECH]
        literals = self._literal_signals(drawers, speech)
        in_speech = 1 if self.query.is_pasted else max(map(self.coverage, speech), default=0)
        best_in: dict[int | None, float] = {}
        for row in map(self.rows.__getitem__, drawers):
            best_in[row.session] = max(best_in.get(row.session, 0), nearness[row.id])
        found = {}
        for row in map(self.rows.__getitem__, drawers):
            # A note or a file has no session, and is its own surroundings.
            opening, conclusion = self._landmarks.get(row.exchange, (row.id, 0))
            code_spans = row.text.count("`") / 2 if row.kind == Kind.SPEECH else 0
            around = best_in[row.session] if row.session else nearness[row.id]
            spoken = _SPEECH.get(row.kind, _OTHER_SPEECH)
            found[row.id] = {
                "words": self.trust_in_words * words[row.id],
                "exchange": self.trust_in_words * exchanges.get(row.exchange, 0),
                "words around": self.share_around(row.id),
                "meaning": nearness[row.id],
                "meaning around": (nearness[opening] + around) / 2,
                # Tool text gains by the share of the query that no prompt or reply has.
                "speech": max(spoken, self.coverage(row.id) - in_speech),
                "reply": 1 - row.prompt_length / max(1, len(row.text)),
                "names": min(1, code_spans / _MOST_CODE_SPANS),
                "conclusion": float(row.id == conclusion),
                "literal": literals[row.id],
                "date": self.timeliness(row.id),
            }
        return found

    def best_sentences(self, drawers: list[int]) -> dict[int, float]:
        """Measure, for each drawer, the largest share of the query that one sentence has."""
        rarities = self.keywords.rarities
        found = sentences_of([self.rows[drawer].text for drawer in drawers], list(rarities))
        return {
            drawer: max(fsum(map(rarities.__getitem__, each.terms)) for each in own)
            / self.keywords.total_rarity
            for drawer, own in zip(drawers, found, strict=True)
        }

    def coverage(self, *drawers: int) -> float:
        """Measure the share of the query that these drawers have. Rare words count for more."""
        held = {number for drawer in drawers for number in self._terms[drawer]}
        return sum(self.keywords.evidence[n].rarity for n in held) / self.keywords.total_rarity

    def has_half_the_words(self, drawer: int) -> bool:
        """True if a drawer has at least half of the query's terms, by weight."""
        held = sum(self.keywords.evidence[number].term.weight for number in self._terms[drawer])
        return 2 * held >= sum(term.weight for term in self.query.terms)

    def cosine(self, drawer: int) -> float | None:
        """Return the query's similarity to a drawer or, if higher, to its exchange's first drawer.

        The cosine is rescaled so that unrelated text gives 0. It is None if neither has a vector.
        """
        found = [self.cosines[d] for d in (drawer, self._opening(drawer)) if d in self.cosines]
        if not (self.meaning and found):
            return None
        return self.meaning.rescaled(max(found))

    @cached_property
    def background(self) -> float:
        """The rescaled cosine that many drawers reach: the more there are, the higher by chance."""
        if not self.meaning:
            return 0.0
        nearest = sorted(self.cosines.values(), reverse=True)
        cosine = self.meaning.typical
        if len(nearest) >= _BACKGROUND_PLACE:
            cosine = max(cosine, nearest[_BACKGROUND_PLACE - 1])
        return self.meaning.rescaled(cosine)

    def timeliness(self, drawer: int) -> float:
        """Rate from 0 to 1 how near a drawer's time is to the dates in the query."""
        return timeliness(self.rows[drawer].timestamp, self.query.periods)

    def share_around(self, drawer: int) -> float:
        """Measure the share of the query in a drawer, its neighbours and its exchange's opening."""
        return self.coverage(drawer, self._opening(drawer), *self._neighbours(drawer))

    def _literal_signals(self, drawers: list[int], speech: list[int]) -> dict[int, float]:
        """Score each drawer by its exact matches of the query's identifiers and quotations.

        If the query has no other words, tool calls and output score below prompts and replies.
        """
        shares = {drawer: self.literal_share(drawer) for drawer in drawers}
        spoken = 0 if self.query.has_prose else max(map(shares.__getitem__, speech), default=0)
        return {
            drawer: share
            * (_ECHO if self.rows[drawer].kind == Kind.TOOL and share <= spoken else 1)
            for drawer, share in shares.items()
        }

    def _opening(self, drawer: int) -> int:
        """Return the first drawer of this drawer's exchange."""
        landmarks = self._landmarks.get(self.rows[drawer].exchange)
        return landmarks.opening if landmarks else drawer

    def _matches(self, drawer: int, least_cosine: float) -> bool:
        """True if a drawer qualifies as a hit, by an exact text, the date, a term or meaning."""
        query = self.query
        found = self._terms[drawer]
        if query.literals and not query.has_prose:
            # What shares only some words with an identifier or a quotation is something else.
            forms = {self.keywords.evidence[number].term.forms for number in found}
            is_named = any(literal.term.forms in forms for literal in query.literals)
            return is_named or self.literal_share(drawer) > 0
        if query.periods and not query.has_prose:
            return bool(found) or self.timeliness(drawer) == 1
        return bool(found) or self.cosines.get(drawer, -1) >= least_cosine

    def _least_cosine(self) -> float:
        """Return the cosine that a drawer with no word of the query needs to be a hit."""
        if not self.meaning:
            return 1.0
        is_close = max(self.cosines.values(), default=0) >= self.meaning.convincing
        is_paraphrase = (is_close or self._best_coverage > 0) and self.trust_in_words < 1
        return self.meaning.plausible if is_paraphrase else self.meaning.convincing

    def _bm25_with_neighbours(self, drawer: int) -> float:
        """Score a drawer by BM25, counting terms in the adjacent drawers at a lower weight."""
        best = dict(self._terms[drawer])
        for neighbour in self._neighbours(drawer):
            for number, weight in self._terms[neighbour].items():
                best[number] = max(best.get(number, 0), _NEIGHBOUR_SHARE * weight)
        evidence = self.keywords.evidence
        # The root keeps one rare word from outweighing several that agree.
        return sum(sqrt(evidence[n].rarity * evidence[n].term.weight) * w for n, w in best.items())

    def _nearness(self) -> dict[int, float]:
        """Rate each drawer's similarity to the query from 0 to 1, by vector or else by words."""
        typical = self.meaning.typical if self.meaning else 0.0
        by_words = {drawer: self.coverage(drawer) for drawer in self.rows}
        above = {drawer: max(0, cos - typical) for drawer, cos in self.cosines.items()}
        # Where all drawers are alike, a tiny difference must not count as the whole range.
        least = _LEAST_RANGE * (1 - self.meaning.baseline) if self.meaning else 1
        best = max(least, *above.values()) if above else 1
        near = {drawer: value / best for drawer, value in above.items()}
        return by_words | near if near else _scaled(by_words)

    def _neighbours(self, drawer: int) -> list[int]:
        """List the drawers just before and after this one, if they were read."""
        pair = (self.rows[drawer].previous, self._next.get(drawer))
        return [other for other in pair if other and other in self.rows]

    def literal_share(self, drawer: int) -> float:
        """Score a drawer's exact matches of the query's identifiers and quotations, by weight."""
        row = self.rows[drawer]
        share = 0.0
        before, after = self.rows.get(row.previous or 0), self.rows.get(self._next.get(drawer, 0))
        for literal in self.query.literals:
            if found := _exactness(literal, row, before, after):
                share += found * self.keywords.focus_on(literal)
        return share


def _scaled(values: Mapping[Key, float]) -> dict[Key, float]:
    """Divide all values by the largest, so that the best is 1."""
    best = max(values.values(), default=0) or 1.0
    return {key: value / best for key, value in values.items()}


def _exactness(
    literal: ExactText, row: RankedDrawer, before: RankedDrawer | None, after: RankedDrawer | None
) -> float:
    """Score a drawer's best match of an identifier or quotation, lower if the letter case differs.

    A match that runs over into the adjacent drawer counts too.
    """
    lead = before.text[-_SEAM:] if before and row.continues else ""
    text = lead + row.text + (after.text[:_SEAM] if after and after.continues else "")
    best = 0.0
    for match in literal.pattern.finditer(text):
        if match.end() > len(lead) and match.start() < len(lead) + len(row.text):
            best = max(best, 1.0 if match[0].split() == literal.text.split() else _OTHER_CASE)
    return best * literal.weight

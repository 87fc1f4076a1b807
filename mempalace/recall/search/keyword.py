"""The evidence from words: which drawers have each term of a query, and how strongly."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from math import log

from mempalace.ledger.conversations import counts
from mempalace.ledger.file.connection import Ledger
from mempalace.ledger.search import matching
from mempalace.ledger.search.selection import Where
from mempalace.recall.search.query import Query, Term

# Terms are read in full, rarest first, until this many matches are read. Commoner ones say
# little about which drawer is meant, so they are only looked up in the candidates.
_MATCH_BUDGET = 8_000
_MOST_TERMS = 24
_LITERAL_SCAN = 3_000
_SESSION_SATURATION = 1.2


@dataclass
class Evidence:
    """One term: its rarity, and its BM25 weight in each drawer seen so far."""

    term: Term
    expressions: dict[str, str]  # each form that occurs, and the SQL that weighs it
    frequency: int
    rarity: float
    weights: dict[int, float] = field(default_factory=dict)
    is_complete: bool = False

    @property
    def expression(self) -> str:
        return matching.any_of(self.expressions)

    def note(self, drawer: int, weight: float) -> None:
        if weight > self.weights.get(drawer, 0):
            self.weights[drawer] = weight


class KeywordSearch:
    """`rarities` stand in for the ledger's own, if that holds only a selection."""

    def __init__(
        self,
        ledger: Ledger,
        query: Query,
        where: Where,
        role: str | None,
        rarities: Mapping[Term, float] | None = None,
    ) -> None:
        self._rarities = rarities or {}
        self._ledger = ledger
        self._query = query
        self._where = where
        self._role = role
        self._seen: dict[int, tuple[int, bool, int]] = {}  # session, is speech, time
        total = counts.drawers(ledger)
        every = [self._evidence(term, total) for term in query.terms]
        self.total_rarity = sum(item.rarity for item in every) or 1.0
        found = [item for item in every if item.frequency]
        needed = {literal.term.forms for literal in query.literals}
        by_rarity = sorted(found, key=lambda item: item.frequency)
        kept = {item.term.forms for item in by_rarity[:_MOST_TERMS]} | needed
        self.evidence = [item for item in found if item.term.forms in kept]
        self._read_rare([item for item in by_rarity if item.term.forms in kept])

    def candidates(self, count: int, timeliness: Callable[[int], float]) -> set[int]:
        """The best matches of speech and of the rest, and those that hold a literal exactly."""
        scores: dict[int, float] = {}
        for item in self.evidence:
            for drawer, weight in item.weights.items():
                scores[drawer] = scores.get(drawer, 0) + item.rarity * weight
        if self._query.periods:
            scores = {d: score * (1 + timeliness(self._seen[d][2])) for d, score in scores.items()}
        found: set[int] = set()
        taken: Counter[object] = Counter()
        for score, drawer in sorted(zip(scores.values(), scores, strict=True), reverse=True):
            is_speech = bool(self._seen[drawer][1])
            # Copies of one text tie, and must not take every place.
            if taken[is_speech] < count and taken[is_speech, score] < count // 2:
                taken.update((is_speech, (is_speech, score)))
                found.add(drawer)
        return found | self._with_common_terms(count) | self._with_literals(count)

    def complete(self, drawers: Collection[int]) -> None:
        """Look up the common terms in these drawers."""
        for item in self.evidence:
            if not item.is_complete:
                for expression, weight in item.expressions.items():
                    found = matching.weights_among(self._ledger, expression, weight, drawers)
                    for drawer, value in found.items():
                        item.note(drawer, value)

    def closeness(self) -> dict[int, float]:
        """Credit for words that stand together in a drawer as they do in the query."""
        credit: dict[int, float] = {}
        words = [item for item in self.evidence if item.term.weight == 1]
        for first, second in pairwise(words):
            if first.weights.keys() & second.weights.keys() and (
                first.is_complete or second.is_complete
            ):
                pairs = (matching.near(a, b) for a in first.term.forms for b in second.term.forms)
                expression = matching.said_by(self._role, matching.any_of(pairs))
                for drawer in matching.newest(self._ledger, expression, Where(), _MATCH_BUDGET):
                    credit[drawer] = credit.get(drawer, 0) + min(first.rarity, second.rarity)
        return credit

    def session_scores(self) -> dict[int | None, float]:
        """BM25 with each session as one document, from the matches that were read anyway."""
        sessions = counts.sessions(self._ledger)
        scores: dict[int | None, float] = {}
        for item in self.evidence:
            if item.is_complete:
                totals: dict[int, float] = {}
                for drawer, weight in item.weights.items():
                    session = self._seen[drawer][0]
                    totals[session] = totals.get(session, 0) + weight
                weight = item.term.weight * rarity(len(totals), sessions)
                for session, total in totals.items():
                    share = total / (total + _SESSION_SATURATION)
                    scores[session] = scores.get(session, 0) + weight * share
        return scores

    def said_by_the_other(self, drawers: Collection[int]) -> set[int]:
        """Under a filter on the speaker, the drawers in which the other one says the words."""
        other = {"user": "assistant", "assistant": "user"}.get(self._role or "")
        forms = [form for term in self._query.terms for form in term.forms]
        if not other or not forms:
            return set()
        expression = matching.said_by(other, matching.any_of(forms))
        return set(matching.weights_among(self._ledger, expression, "0", drawers))

    def _evidence(self, term: Term, total: int) -> Evidence:
        forms = (matching.said_by(self._role, form) for form in term.forms)
        found = {form: n for form in forms if (n := matching.frequency(self._ledger, form))}
        frequency = min(total, sum(found.values()))
        expressions = {form: matching.weigh(form, n, total) for form, n in found.items()}
        how_rare = self._rarities.get(term) or rarity(frequency, total)
        return Evidence(term, expressions, frequency, term.weight * how_rare)

    def _read_rare(self, by_rarity: list[Evidence]) -> None:
        budget = _MATCH_BUDGET
        for item in by_rarity:
            # A filter may leave few matches of a common term, so then it is worth a try.
            if (
                item.frequency > budget
                and not self._where.is_selective
                and item is not by_rarity[0]
            ):
                return
            for expression, sql in item.expressions.items():
                rows = matching.matches(self._ledger, expression, sql, self._where, budget + 1)
                for drawer, weight, session, is_speech, time in rows:
                    item.note(drawer, weight)
                    self._seen[drawer] = (session, is_speech, time)
                budget -= len(rows)
                if budget < 0:
                    return
            item.is_complete = True

    def _with_common_terms(self, count: int) -> set[int]:
        """The newest drawers with all terms; failing that, all but the commonest, and so on."""
        wanted = sorted(self.evidence, key=lambda item: item.frequency)
        found: set[int] = set()
        while wanted and not wanted[-1].is_complete and len(found) < count:
            expression = matching.all_of(item.expression for item in wanted)
            ids = matching.newest(self._ledger, expression, self._where, count)
            found.update(ids)
            if len(ids) == count:  # newer tool output must not hide all speech
                speech = self._where.speech_only()
                found.update(matching.newest(self._ledger, expression, speech, count))
            wanted.pop()
        return found

    def _with_literals(self, count: int) -> set[int]:
        """The index drops punctuation, so `--force` is among all drawers that say "force"."""
        found: set[int] = set()
        frequencies = {item.term.forms: item.frequency for item in self.evidence}
        for literal in self._query.literals:
            if frequency := frequencies.get(literal.term.forms):
                expression = matching.said_by(self._role, literal.term.forms[0])
                needle = max(literal.text.split(), key=len)
                for where in (self._where, self._where.speech_only())[: 1 + (frequency > count)]:
                    rows = matching.containing(
                        self._ledger, expression, needle, where, _LITERAL_SCAN
                    )
                    exact = (drawer for drawer, text in rows if literal.pattern.search(text))
                    found.update(drawer for drawer, _ in zip(exact, range(count), strict=False))
        return found


def rarity(frequency: int, total: int) -> float:
    return log(1 + (max(total, frequency) - frequency + 0.5) / (frequency + 0.5))

"""Keyword search: finds which drawers have each term of a query, and how strongly."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from itertools import islice
from math import log

from mempalace.conversation.messages import Kind
from mempalace.search import matching, scratch
from mempalace.search.effort import THOROUGH, Effort
from mempalace.search.matching import Match, RankedDrawer
from mempalace.search.query import ExactText, Query, Term
from mempalace.store import counts
from mempalace.store.connection import Ledger
from mempalace.store.keywords import Entry
from mempalace.store.selection import Where

_MOST_TERMS = 24
_LITERAL_SCAN = 3_000  # drawers that are read in search of an exact spelling
_MORE_TALK = 200  # drawers of speech that are assumed to have no word of the query
_TELLING_TERMS = 3
_COMMON = 0.2  # the rarity in the talk, from 0 to 1, of a term with too many matches to read
_FEW_WORDS = 4
_SATURATION = 1.2  # BM25's k1
_MORE_EXCHANGES = 10  # unseen ones that are assumed to have no word of the query


class TermEvidence:
    """One term's rarity, and its BM25 weight in each drawer seen so far."""

    def __init__(
        self, term: Term, expressions: dict[str, str], frequency: int, rarity: float
    ) -> None:
        self.term = term
        self.expressions = expressions  # each form that occurs, and the SQL that weighs it
        self.frequency = frequency
        self.rarity = rarity
        self.weights: dict[int, float] = {}
        self.is_complete = False
        self.spoken = 0  # the drawers of speech among the matches that were read

    @property
    def expression(self) -> str:
        """The FTS5 expression that matches any form of the term."""
        return matching.any_of(self.expressions)

    def record_weight(self, drawer: int, weight: float) -> None:
        """Record the term's BM25 weight in a drawer, keeping the highest among its spellings."""
        if weight > self.weights.get(drawer, 0):
            self.weights[drawer] = weight


class KeywordSearch:
    """The keyword half of one search, which reads the matches of the query's rare terms at once.

    `rarities` replace the ledger's own statistics if it holds only a selection.
    """

    def __init__(
        self,
        ledger: Ledger,
        query: Query,
        where: Where,
        role: str | None,
        rarities: Mapping[Term, float] | None = None,
        effort: Effort = THOROUGH,
    ) -> None:
        self.effort = effort
        self._given_rarities = rarities or {}
        self._ledger = ledger
        self.query = query
        self.where = where
        self._role = role
        self._seen: dict[int, Match] = {}
        totals = counts.drawers(ledger), counts.in_full_index(ledger)
        every = [self._count_term(term, *totals) for term in query.terms]
        self._all_terms = every  # `evidence` has only those that occur
        self.total_rarity = sum(item.rarity for item in every) or 1.0
        whole = [item for item in every if item.term.weight == 1]
        self._rarest = max((item.rarity for item in whole if item.frequency), default=0)
        self._word_count = len(whole)
        found = [item for item in every if item.frequency]
        needed = {literal.term.forms for literal in query.literals}
        by_rarity = sorted(found, key=lambda item: item.frequency)
        kept = {item.term.forms for item in by_rarity[:_MOST_TERMS]} | needed
        self.evidence = [item for item in found if item.term.forms in kept]
        self.rarities = {item.term: item.rarity for item in self.evidence}
        self._read_rare_terms([item for item in by_rarity if item.term.forms in kept])

    def candidates(self, count: int, timeliness: Callable[[int], float], here: int) -> set[int]:
        """Pick the drawers that match the query's keywords well enough to be ranked.

        They are the best `count` of prompts and replies and of other text, in the wing `here` and
        elsewhere, and the drawers that have the common terms or an exact identifier or quotation.
        """
        scores: dict[int, float] = {}
        for item in self.evidence:
            for drawer, weight in item.weights.items():
                scores[drawer] = scores.get(drawer, 0) + item.rarity * weight
        if self.query.periods:
            scores = {
                d: score * (1 + timeliness(self._seen[d].timestamp)) for d, score in scores.items()
            }
        found: set[int] = set()
        taken: Counter[object] = Counter()
        for score, drawer in sorted(zip(scores.values(), scores, strict=True), reverse=True):
            group = (self._seen[drawer].is_speech, self._seen[drawer].wing == here)
            # Copies of one text tie, and must not take every place.
            if taken[group] < count and taken[group, score] < count // 2:
                taken[group] += 1
                taken[group, score] += 1
                found.add(drawer)
        return found | self._with_common_terms(count) | self._with_literals(count)

    def weigh(self, rows: Mapping[int, RankedDrawer]) -> None:
        """Give each query term its exact weight in these drawers.

        That is not known yet for a term too common to read every match of, nor in tool traffic.
        """
        tool_rows = {drawer for drawer, row in rows.items() if row.kind == Kind.TOOL}
        for item in self.evidence:
            if not item.is_complete:
                self._record_weights(item, self._ledger, item.expressions, rows.keys() - tool_rows)
        if tool_rows:
            self._weigh_tool_traffic([_entry(rows, drawer) for drawer in sorted(tool_rows)])

    def exchange_scores(self) -> dict[int, float]:
        """Score whole exchanges by BM25, over the matches that were read."""
        scores: dict[int, float] = {}
        exchanges = len({match.exchange for match in self._seen.values()})
        for item in self.evidence:
            if item.is_complete:
                totals: dict[int, float] = {}
                for drawer, weight in item.weights.items():
                    exchange = self._seen[drawer].exchange
                    totals[exchange] = totals.get(exchange, 0) + weight
                weight = item.term.weight * rarity(len(totals), exchanges + _MORE_EXCHANGES)
                for exchange, total in totals.items():
                    saturated = total / (total + _SATURATION)
                    scores[exchange] = scores.get(exchange, 0) + weight * saturated
        return scores

    def rarities_in_talk(self) -> dict[Term, float]:
        """Rate from 0 to 1 how rare each term is among prompts and replies.

        Tool output is most of a palace, so among all drawers even the commonest words of Japanese
        or German look rare.
        """
        size = _MORE_TALK + sum(item.spoken for item in self.evidence)
        return {
            item.term: item.term.weight
            * (rarity(item.spoken, size) / rarity(0, size) if item.is_complete else _COMMON)
            for item in self.evidence
        }

    def rare_words(self, drawer: int) -> float:
        """Rate from 0 to 1 how rare a drawer's rarest query terms are among prompts and replies.

        Only a few terms count, since a question has more in some languages.
        """
        in_talk = self.rarities_in_talk()
        rarities = [in_talk[item.term] for item in self.evidence if drawer in item.weights]
        counted = min(_TELLING_TERMS, max(1, len(self._all_terms)))
        return sum(sorted(rarities)[-counted:]) / counted

    def never_said(self, drawer: int) -> float:
        """Measure the share of the query that is neither in a drawer nor in any talk searched."""
        unsaid = (
            item.rarity * item.term.certainty
            for item in self._all_terms
            if not item.frequency or item.is_complete
            if not item.spoken and drawer not in item.weights
        )
        return sum(unsaid) / self.total_rarity

    def focus_on(self, literal: ExactText) -> float:
        """Rate from 0 to 1 how central an exact identifier or quotation is to the query.

        The rate is 1 if it is the rarest term of a query with only a few words.
        """
        own = self.rarities.get(literal.term, 0) / literal.term.weight
        is_rarest = min(1, own / self._rarest) if self._rarest else 1
        return is_rarest**3 * min(1, _FEW_WORDS / max(1, self._word_count)) ** 3

    def said_by_other_speaker(self, drawers: Collection[int]) -> set[int]:
        """Find the drawers where a query word is said by the speaker that is filtered out."""
        other = {"user": "assistant", "assistant": "user"}.get(self._role or "")
        forms = [form for term in self.query.terms for form in term.forms]
        if not other or not forms:
            return set()
        expression = matching.said_by(other, matching.any_of(forms))
        return set(matching.weights_among(self._ledger, expression, "0", drawers))

    def _weigh_tool_traffic(self, entries: list[Entry]) -> None:
        """Weigh the query terms in drawers of tool traffic, through a full index of just those."""
        drawers = {each.drawer for each in entries}
        with closing(scratch.full_index(entries)) as index:
            for item in self.evidence:
                seen = drawers & item.weights.keys()
                for drawer in seen:
                    del item.weights[drawer]
                forms = {
                    form: matching.weight_sql(form, matching.frequency(index, form), len(entries))
                    for form in item.expressions
                }
                self._record_weights(item, index, forms, seen if item.is_complete else drawers)

    def _record_weights(
        self, item: TermEvidence, index: Ledger, forms: dict[str, str], drawers: Collection[int]
    ) -> None:
        """Record a term's weight in some drawers, given the SQL that weighs each of its forms."""
        for form, weight in forms.items():
            for drawer, value in matching.weights_among(index, form, weight, drawers).items():
                item.record_weight(drawer, value)

    def _count_term(self, term: Term, total: int, in_full_index: int) -> TermEvidence:
        """Count a term's matches and work out its rarity, without reading any drawer yet."""
        frequency = 0
        expressions = {}
        for form in (matching.said_by(self._role, form) for form in term.forms):
            in_talk = matching.frequency(self._ledger, form)
            if found := in_talk + matching.frequency_in_tool_traffic(self._ledger, form):
                frequency = min(total, frequency + found)
                expressions[form] = matching.weight_sql(form, in_talk, in_full_index)
        how_rare = self._given_rarities.get(term) or rarity(frequency, total)
        return TermEvidence(term, expressions, frequency, term.weight * how_rare)

    def _read_rare_terms(self, by_rarity: list[TermEvidence]) -> None:
        """Read all matches of each query term, rarest first, up to the search's limits."""
        budget, tries = self.effort.matches, self.effort.tried
        for item in by_rarity:
            # A filter may leave few matches of a common term, so then it is worth a try.
            most = tries if self.where.is_selective else budget
            if item.frequency > most and item is not by_rarity[0]:
                return
            tries -= item.frequency
            for expression, sql in item.expressions.items():
                rows = matching.matches(self._ledger, expression, sql, self.where, budget + 1)
                for match in rows:
                    item.record_weight(match.drawer, match.weight)
                    self._seen[match.drawer] = match
                item.spoken += sum(match.is_speech for match in rows)
                budget -= len(rows)
                if budget < 0:
                    return
            item.is_complete = True

    def _with_common_terms(self, count: int) -> set[int]:
        """Find the newest drawers with all query terms, for terms too common to read in full.

        If too few are found, the commonest term is dropped, and so on.
        """
        wanted = sorted(self.evidence, key=lambda item: item.frequency)
        found: set[int] = set()
        while wanted and not wanted[-1].is_complete and len(found) < count:
            expression = matching.all_of(item.expression for item in wanted)
            ids = matching.newest(self._ledger, expression, self.where, count)
            found.update(ids)
            if len(ids) == count:  # newer tool output must not hide all speech
                speech = self.where.speech_only()
                found.update(matching.newest(self._ledger, expression, speech, count))
            wanted.pop()
        return found

    def _with_literals(self, count: int) -> set[int]:
        """Find the newest drawers that have one of the query's identifiers or quotations exactly.

        The index drops punctuation, so `--force` is sought among the drawers that say "force". If
        the query asks for nothing else, all of those are read.
        """
        found: set[int] = set()
        scan = _LITERAL_SCAN if self.query.has_prose or self.query.is_pasted else -1
        frequencies = {item.term.forms: item.frequency for item in self.evidence}
        for literal in self.query.literals:
            if frequency := frequencies.get(literal.term.forms):
                expression = matching.said_by(self._role, literal.term.forms[0])
                needle = max(literal.text.split(), key=len)
                conditions = [self.where]
                if frequency > count:  # newer tool output must not hide all speech
                    conditions.append(self.where.speech_only())
                for where in conditions:
                    drawers = matching.newest(self._ledger, expression, where, scan)
                    rows = matching.containing(self._ledger, drawers, needle)
                    exact = (drawer for drawer, text in rows if literal.pattern.search(text))
                    found.update(islice(exact, count))
        return found


def _entry(rows: Mapping[int, RankedDrawer], drawer: int) -> Entry:
    """Make a candidate's entry for the keyword index."""
    row = rows[drawer]
    before = rows.get(row.previous or 0) if row.continues else None
    return Entry(drawer, row.kind, row.text, row.prompt_length, before.text if before else "")


def rarity(frequency: int, total: int) -> float:
    """Compute BM25's inverse document frequency for a term in `frequency` of `total` drawers."""
    return log(1 + (max(total, frequency) - frequency + 0.5) / (frequency + 0.5))

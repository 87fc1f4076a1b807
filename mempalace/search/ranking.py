"""Gathers the candidates of a search, and puts them in order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from itertools import permutations
from math import isclose, log
from typing import TYPE_CHECKING, NamedTuple

from mempalace.search import matching
from mempalace.search.confidence import confidence
from mempalace.search.keyword import KeywordSearch
from mempalace.search.matching import RankedDrawer
from mempalace.search.repeats import Repeats, likeness, words_in
from mempalace.search.signals import Candidates, Signals, timeliness
from mempalace.store import selection
from mempalace.store.connection import Ledger

if TYPE_CHECKING:
    from mempalace.search.meaning import QuerySimilarity

# A point more makes a drawer about e times as likely to be the answer.
# `benchmarks.fitting` prints these.
WEIGHTS = {
    "words": 1.8,
    "sentence": 1.3,
    "words around": 2.2,
    "exchange": 1.5,
    "meaning": 2.0,
    "meaning around": 4.5,
    "speech": 5.8,
    "reply": 1.6,
    "names": 0.9,
    "conclusion": 1.2,
    "later": 1.0,
    "literal": 16.0,
    "date": 5.0,
}
# Without a model, the signals of meaning go by words too, and so would count the same thing again.
KEYWORD_WEIGHTS = WEIGHTS | {
    "words": 4.3,
    "sentence": 0.7,
    "words around": 0.0,
    "exchange": 1.4,
    "meaning": 0.2,
    "meaning around": 4.0,
    "speech": 6.0,
    "reply": 1.9,
    "names": 0.7,
    "conclusion": 1.1,
    "later": 0.7,
}
_PREFERRED = 12.0  # for the current project, and for an exchange that edited the file
_ON_THE_DAY = 20.0  # for a drawer from the date that is the whole query
_EVERY_WORD = 5.0  # for having all the words of a short query, which may be the parts of a name
_FEW_WORDS = 3  # the most that a short query has
_REPEATED = 9.0  # the most that a hit loses for repeating a better one
_SAME_EXCHANGE = 0.6  # points, times the logarithm of a hit's place in its exchange
_RESTATEMENT = 1.6  # for a hit that restates an earlier one
_RESTATES = 0.55  # the likeness from which a text restates an earlier one
_LEADERS = 10  # the best hits, among which restatements are sought


class Ranked(NamedTuple):
    """A drawer with its score, and the signals that make that up."""

    row: RankedDrawer
    score: float
    confidence: float
    cosine: float | None
    signals: Signals


class Preference(NamedTuple):
    """What ranks higher: the current project's wing, and exchanges that edited the named file."""

    wing: int = 0
    exchanges: Collection[int] = ()


def rank(
    ledger: Ledger,
    keywords: KeywordSearch,
    meaning: QuerySimilarity | None,
    limit: int,
    preferred: Preference,
) -> list[Ranked]:
    """Gather and score the candidates, and return the best hits in order. Ties go to the newer."""
    count = keywords.effort.candidates(limit)
    candidates, drawers = _gather_candidates(ledger, keywords, meaning, count, preferred.wing)
    rows = candidates.rows
    signals = candidates.signals(drawers)
    weights = WEIGHTS if candidates.cosines else KEYWORD_WEIGHTS
    scores = {
        drawer: _weighted_sum(signals[drawer], weights) + _bonus(candidates, drawer, preferred)
        for drawer in drawers
    }
    finalists = _best_first(scores, rows)[: keywords.effort.finalists]
    sentence_shares = candidates.best_sentences(finalists)
    most = max(sentence_shares.values(), default=0) or 1
    times = sorted(rows[drawer].timestamp for drawer in finalists)
    for drawer in finalists:
        closer_look = {
            "sentence": candidates.trust_in_words * sentence_shares[drawer] / most,
            "later": times.index(rows[drawer].timestamp) / len(times),
        }
        signals[drawer] |= closer_look
        scores[drawer] += _weighted_sum(closer_look, weights)
    for drawer in _restatements([rows[drawer] for drawer in finalists[:_LEADERS]]):
        scores[drawer] += _RESTATEMENT
    scores = _demote_within_exchanges(scores, rows)
    return [
        Ranked(
            rows[drawer],
            score,
            confidence(candidates, drawer),
            candidates.cosine(drawer),
            signals[drawer],
        )
        for drawer, score in _demote_repeats(scores, rows, limit)
    ]


def _gather_candidates(
    ledger: Ledger, keywords: KeywordSearch, meaning: QuerySimilarity | None, count: int, here: int
) -> tuple[Candidates, list[int]]:
    """Collect candidates by keyword, meaning and date, and list those that match the query."""
    query, where = keywords.query, keywords.where
    found = keywords.candidates(count, lambda time: timeliness(time, query.periods), here)
    if meaning:
        found.update(meaning.nearest(where, count))
    if meaning and here:
        found.update(meaning.nearest(where.in_wing(here), count // 2))
    if query.periods and not query.has_prose:
        found.update(selection.most_important(ledger, where.during(query.periods), count))
    elif query.periods and meaning:
        found.update(meaning.nearest(where.during(query.periods), count // 2))
    around = matching.adjacent(ledger, found) - found
    rows = matching.rows(ledger, found | around)
    landmarks = matching.landmarks(ledger, {row.exchange for row in rows.values()})
    rows |= matching.rows(ledger, {each.opening for each in landmarks.values()} - rows.keys())
    keywords.weigh(rows)
    found.update(selection.keep(ledger, around, where))
    candidates = Candidates(query, rows, landmarks, keywords, meaning)
    return candidates, candidates.matching(found)


def _weighted_sum(signals: Signals, weights: dict[str, float]) -> float:
    """Add up a drawer's ranking signals, each multiplied by its weight."""
    return sum(weights[name] * value for name, value in signals.items())


def _best_first(scores: dict[int, float], rows: dict[int, RankedDrawer]) -> list[int]:
    """Sort drawers by score, the best first, and then by time, the newest first."""
    return sorted(scores, key=lambda d: (scores[d], rows[d].timestamp, d), reverse=True)


def _restatements(leaders: list[RankedDrawer]) -> set[int]:
    """Find the hits that say much the same as an older one, and so may have replaced it."""
    words = {row.id: words_in(row.text) for row in leaders}
    return {
        row.id
        for row, other in permutations(leaders, 2)
        if other.timestamp < row.timestamp and likeness(words[row.id], words[other.id]) >= _RESTATES
    }


def _bonus(candidates: Candidates, drawer: int, preferred: Preference) -> float:
    """Compute a drawer's extra score for its wing, an edit, the asked date or having every word."""
    row = candidates.rows[drawer]
    bonus = _PREFERRED if row.wing == preferred.wing else 0.0
    if row.exchange in preferred.exchanges:
        bonus += _PREFERRED
    if bonus and not candidates.has_half_the_words(drawer):
        bonus /= 3  # or any chance word here would bury the answer that another project has
    is_lookup = 1 < len(candidates.query.text.split()) <= _FEW_WORDS
    if is_lookup and preferred.wing in (0, row.wing) and isclose(candidates.coverage(drawer), 1):
        bonus += _EVERY_WORD
    if candidates.query.is_about_a_date:
        bonus += 2 * row.importance + _ON_THE_DAY * float(candidates.timeliness(drawer) == 1)
    return bonus


def _demote_within_exchanges(
    scores: dict[int, float], rows: dict[int, RankedDrawer]
) -> dict[int, float]:
    """Lower the score of each drawer that has better ones in its exchange."""
    places: Counter[int] = Counter()
    lowered = {}
    for drawer in _best_first(scores, rows):
        exchange = rows[drawer].exchange
        places[exchange] += 1
        lowered[drawer] = scores[drawer] - _SAME_EXCHANGE * log(places[exchange])
    return lowered


def _demote_repeats(
    scores: dict[int, float], rows: dict[int, RankedDrawer], limit: int
) -> list[tuple[int, float]]:
    """Return the best `limit` drawers and scores, after lowering any that repeats a better one."""
    repeats = Repeats()
    result = []
    fresh = 0
    for drawer in _best_first(scores, rows):
        if fresh == limit:
            break
        score = scores[drawer]
        if repeats.has_seen(rows[drawer].text):
            score -= min(score / 2, _REPEATED)
        else:
            fresh += 1
        result.append((drawer, score))
    return sorted(result, key=lambda hit: -hit[1])[:limit]

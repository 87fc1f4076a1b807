"""Gathers the candidates of a search, and puts them in order."""

from __future__ import annotations

from collections.abc import Collection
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
WEIGHTS = {
    "words": 3.6,
    "sentence": 2.0,
    "words around": 3.5,
    "meaning": 1.2,
    "meaning around": 2.9,
    "speaker": 5.0,
    "conclusion": 0.9,
    "later": 0.4,
    "length": 1.1,
    "literal": 16.0,
    "date": 5.0,
}
_PREFERRED = 12.0  # for the current project, and for an exchange that edited the file
_ON_THE_DAY = 20.0  # for a drawer from the date that is the whole query
_REPEATED = 9.0  # the most that a hit loses for repeating a better one
_RESTATES = 0.55  # the likeness from which a text restates an earlier one
_RESTATEMENT = 4.0  # what restating adds to the signal "later"
_LEADERS = 10  # the best hits, among which a later one is preferred


class Ranked(NamedTuple):
    """A drawer with its score. `share` is the share of the query's words in and around it."""

    row: RankedDrawer
    score: float
    confidence: float
    share: float
    cosine: float | None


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
    scores = {
        drawer: _weighted_sum(signals) + _bonus(candidates, drawer, preferred)
        for drawer, signals in candidates.signals(drawers).items()
    }
    finalists = _best_first(scores, rows)[: keywords.effort.finalists]
    sentence_shares = candidates.best_sentences(finalists)
    most = max(sentence_shares.values(), default=0) or 1
    later = _lateness([rows[drawer] for drawer in finalists[:_LEADERS]])
    for drawer in finalists:
        sentence = candidates.trust_in_words * sentence_shares[drawer] / most
        scores[drawer] += _weighted_sum({"sentence": sentence, "later": later.get(drawer, 0)})
    return [
        Ranked(
            rows[drawer],
            score,
            confidence(candidates, drawer, sentence_shares.get(drawer, 0)),
            candidates.share_around(drawer),
            candidates.cosine(drawer),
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
    keywords.look_up_common_terms(rows)
    found.update(selection.keep(ledger, around, where))
    candidates = Candidates(query, rows, landmarks, keywords, meaning)
    return candidates, candidates.matching(found)


def _weighted_sum(signals: Signals) -> float:
    """Add up a drawer's ranking signals, each multiplied by its weight."""
    return sum(WEIGHTS[name] * value for name, value in signals.items())


def _best_first(scores: dict[int, float], rows: dict[int, RankedDrawer]) -> list[int]:
    """Sort drawers by score, the best first, and then by time, the newest first."""
    return sorted(scores, key=lambda d: (scores[d], rows[d].timestamp, d), reverse=True)


def _lateness(leaders: list[RankedDrawer]) -> dict[int, float]:
    """Score each top hit by how many others are older, with a bonus if it restates an older hit."""
    words = {row.id: words_in(row.text) for row in leaders}
    found = {}
    for row in leaders:
        earlier = [other.id for other in leaders if other.timestamp < row.timestamp]
        restates = any(likeness(words[row.id], words[other]) >= _RESTATES for other in earlier)
        found[row.id] = len(earlier) / len(leaders) + _RESTATEMENT * float(restates)
    return found


def _bonus(candidates: Candidates, drawer: int, preferred: Preference) -> float:
    """Compute a drawer's extra score for its wing, an edit of the named file, or the asked date."""
    row = candidates.rows[drawer]
    bonus = _PREFERRED if row.wing == preferred.wing else 0.0
    if row.exchange in preferred.exchanges:
        bonus += _PREFERRED
    if bonus and not candidates.has_half_the_words(drawer):
        bonus /= 3  # or any chance word here would bury the answer that another project has
    if candidates.query.is_about_a_date:
        bonus += 2 * row.importance + _ON_THE_DAY * float(candidates.timeliness(drawer) == 1)
    return bonus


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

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
    from mempalace.search.meaning import Meaning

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
_ON_THE_DAY = 20.0
_REPEATED = 9.0
_RESTATES, _RESTATEMENT = 0.55, 4.0  # the likeness from which a text does, and what that adds

_LEADERS = 10  # among which the later one wins


class Ranked(NamedTuple):
    """`share` is that of the query's words in it and around it."""

    row: RankedDrawer
    score: float
    confidence: float
    share: float
    cosine: float | None


class Preference(NamedTuple):
    """The current project's wing, and the exchanges that edited the file asked for."""

    wing: int = 0
    exchanges: Collection[int] = ()


def rank(
    ledger: Ledger,
    keywords: KeywordSearch,
    meaning: Meaning | None,
    limit: int,
    preferred: Preference,
) -> list[Ranked]:
    """The best hits. Ties go to the newer."""
    count = keywords.effort.candidates(limit)
    candidates, drawers = _gather(ledger, keywords, meaning, count, preferred.wing)
    rows = candidates.rows
    scores = {
        drawer: _weighed(signals) + _bonus(candidates, drawer, preferred)
        for drawer, signals in candidates.signals(drawers).items()
    }
    finalists = _in_order(scores, rows)[: keywords.effort.finalists]
    together = candidates.best_sentences(finalists)
    most = max(together.values(), default=0) or 1
    later = _lateness([rows[drawer] for drawer in finalists[:_LEADERS]])
    for drawer in finalists:
        sentence = candidates.trust_in_words * together[drawer] / most
        scores[drawer] += _weighed({"sentence": sentence, "later": later.get(drawer, 0)})
    return [
        Ranked(
            rows[drawer],
            score,
            confidence(candidates, drawer, together.get(drawer, 0)),
            candidates.share_around(drawer),
            candidates.cosine(drawer),
        )
        for drawer, score in _spread(scores, rows, limit)
    ]


def _gather(
    ledger: Ledger, keywords: KeywordSearch, meaning: Meaning | None, count: int, here: int
) -> tuple[Candidates, list[int]]:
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
    rows |= matching.rows(ledger, {opening for opening, _ in landmarks.values()} - rows.keys())
    keywords.complete(rows)
    found.update(selection.keep(ledger, around, where))
    candidates = Candidates(query, rows, landmarks, keywords, meaning)
    return candidates, candidates.matching(found)


def _weighed(signals: Signals) -> float:
    return sum(WEIGHTS[name] * value for name, value in signals.items())


def _in_order(scores: dict[int, float], rows: dict[int, RankedDrawer]) -> list[int]:
    return sorted(scores, key=lambda d: (scores[d], rows[d].timestamp, d), reverse=True)


def _lateness(leaders: list[RankedDrawer]) -> dict[int, float]:
    """The share of the others that came earlier, and more for one that restates any of them."""
    words = {row.id: words_in(row.text) for row in leaders}
    found = {}
    for row in leaders:
        earlier = [other.id for other in leaders if other.timestamp < row.timestamp]
        restates = any(likeness(words[row.id], words[other]) >= _RESTATES for other in earlier)
        found[row.id] = len(earlier) / len(leaders) + _RESTATEMENT * restates
    return found


def _bonus(candidates: Candidates, drawer: int, preferred: Preference) -> float:
    query, row = candidates.query, candidates.rows[drawer]
    bonus = _PREFERRED * ((row.wing == preferred.wing) + (row.exchange in preferred.exchanges))
    if bonus and not candidates.has_half_the_words(drawer):
        bonus /= 3  # or any chance word here would bury the answer that another project has
    if query.is_about_a_date:
        bonus += 2 * row.importance + _ON_THE_DAY * (candidates.timeliness(drawer) == 1)
    return bonus


def _spread(
    scores: dict[int, float], rows: dict[int, RankedDrawer], limit: int
) -> list[tuple[int, float]]:
    """The best `limit` hits, where one that repeats a better hit drops back."""
    repeats, result, fresh = Repeats(), [], 0
    for drawer in _in_order(scores, rows):
        if fresh == limit:
            break
        score = scores[drawer]
        is_repeat = repeats.has_seen(rows[drawer].text)
        result.append((drawer, score - min(score / 2, _REPEATED) * is_repeat))
        fresh += not is_repeat
    return sorted(result, key=lambda hit: -hit[1])[:limit]

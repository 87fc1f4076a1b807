"""A search from end to end: gather candidates, rank them, and read the winners."""

from __future__ import annotations

from dataclasses import replace

from mempalace.core.errors import PalaceError
from mempalace.core.json_lines import Record
from mempalace.core.limits import MOST_HITS
from mempalace.core.results.drawers import Drawer, Hit, Hits
from mempalace.ledger.conversations import drawer_reader, lookup, superseding
from mempalace.ledger.file.connection import Ledger
from mempalace.ledger.search import matching, selection
from mempalace.ledger.search.selection import Filters, Where
from mempalace.recall.search import ranking
from mempalace.recall.search.highlights import find_matches
from mempalace.recall.search.keyword import KeywordSearch
from mempalace.recall.search.meaning import Meaning, MeaningIndex
from mempalace.recall.search.query import Query, parse
from mempalace.recall.search.ranking import LITERAL, Ranking, timeliness

_CANDIDATES = 100  # from each kind of evidence, unless more hits are asked for


def search(
    ledger: Ledger,
    text: str,
    filters: Filters,
    limit: int,
    index: MeaningIndex | None,
    superseded: bool = False,
) -> Hits:
    """Without `index`, by keyword alone. Without a query, the latest exchanges that pass."""
    check_request(text, filters, limit)
    query, notes = parse(text), list[str]()
    where = selection.where(ledger, filters)
    if not superseded and superseding.exist(ledger):
        where = where.current_only()
    if text.strip():
        is_worded = query.terms and not query.is_about_a_date
        meaning = index.compare(ledger, text, notes) if index and is_worded else None
        keywords = KeywordSearch(ledger, query, where, filters.role)
        ranked = dict(rank(ledger, query, where, keywords, limit, meaning))
    else:
        ranked = dict.fromkeys(selection.latest_exchanges(ledger, where, limit), 0.0)
    place = _place(ledger, filters)
    placed = (replace(drawer, **place) for drawer in drawer_reader.drawers(ledger, [*ranked]))
    hits = as_hits(query, [*zip(placed, ranked.values(), strict=True)])
    hits.notes = notes
    return hits


def check_request(text: str, filters: Filters, limit: int) -> None:
    if not 1 <= limit <= MOST_HITS:
        raise PalaceError(f"The limit is {limit}; choose one from 1 to {MOST_HITS:,}.")
    if not text.strip() and all(value in (None, "") for value in vars(filters).values()):
        raise PalaceError("The query is empty; give words to look for, or a filter such as a file.")


def as_hits(query: Query, ranked: list[tuple[Drawer, float]]) -> Hits:
    hits, matches = Hits(), find_matches(query, [drawer.text for drawer, _ in ranked])
    for (drawer, score), found in zip(ranked, matches, strict=True):
        hits.append(Hit(**vars(drawer), score=round(score, 4), matches=found))
    return hits


def candidates_for(limit: int) -> int:
    return max(_CANDIDATES, 2 * limit)


def rank(
    ledger: Ledger,
    query: Query,
    where: Where,
    keywords: KeywordSearch,
    limit: int,
    meaning: Meaning | None,
) -> list[tuple[int, float]]:
    count = candidates_for(limit)
    candidates = keywords.candidates(count, lambda time: timeliness(time, query.periods))
    if meaning:
        candidates.update(meaning.nearest(where, count))
    if query.periods and not query.has_prose:
        candidates.update(selection.most_important(ledger, where.during(query.periods), count))
    elif query.periods and meaning:
        candidates.update(meaning.nearest(where.during(query.periods), count // 2))
    around = matching.adjacent(ledger, candidates)
    rows = matching.rows(ledger, candidates | around)
    keywords.complete(rows)
    candidates.update(selection.keep(ledger, around, where))
    ranked = Ranking(query, rows, keywords, meaning).order(candidates)
    return ranking.spread(ranked, rows, limit, LITERAL / 2)


def _place(ledger: Ledger, filters: Filters) -> Record:
    """A drawer that forks share is shown in the session that was asked for."""
    if not filters.session:
        return {}
    session_id, title, wing = drawer_reader.place_in(
        ledger, lookup.session(ledger, filters.session)
    )
    return {"session_id": session_id, "title": title, "wing": wing}

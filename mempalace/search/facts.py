"""Finds the facts that a query asks about. They are no drawers, so the index does not hold them."""

from mempalace.facts import fact_queries
from mempalace.search import matching, scratch
from mempalace.search.query import Query
from mempalace.store import lookup
from mempalace.store.connection import Ledger
from mempalace.store.results import Drawer
from mempalace.store.selection import Filters

_MOST_FACTS = 3
_LEAST_SHARE = 0.5  # of the query's words
_ENDED = 0.8  # scales the confidence of a fact that no longer holds


def find(ledger: Ledger, query: Query, filters: Filters) -> list[tuple[Drawer, float]]:
    """Find the few facts that best match a query, best first, each with its confidence.

    A fact has no room, session or speaker, so a filter on any of those leaves none.
    """
    narrowing = (filters.room, filters.session, filters.role, filters.branch, filters.file)
    terms = [term for term in query.terms if term.weight == 1]
    if any(narrowing) or filters.source_file or filters.agent or not terms:
        return []
    words = [form.strip('"*').split()[0].casefold() for term in terms for form in term.forms]
    stems = {word[: max(1, len(stem) - 1)] for word, stem in scratch.stems(words).items()}
    wing = lookup.wing(ledger, filters.wing) if filters.wing else 0
    period = (filters.since or 0, 2**62 if filters.before is None else filters.before)
    ids = fact_queries.find_by_stems(ledger, stems, wing, period)
    drawers = [drawer for fact in ids if (drawer := fact_queries.as_drawer(ledger, fact))]
    expressions = (matching.any_of(term.forms) for term in terms)
    holders = scratch.which_match([drawer.text for drawer in drawers], expressions)
    found = [
        (drawer, (0.3 + 0.65 * share) * (_ENDED if drawer.superseded else 1))
        for place, drawer in enumerate(drawers)
        if (share := sum(place in each for each in holders) / len(terms)) >= _LEAST_SHARE
    ]
    return sorted(found, key=lambda pair: -pair[1])[:_MOST_FACTS]

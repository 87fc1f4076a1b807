"""Asks the server which of its drawers might answer a query, by their words and their vectors."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from mempalace.core import platform
from mempalace.core.files import is_absolute
from mempalace.core.json_lines import label
from mempalace.core.postgres import Connection, HalfVector, set_search_width
from mempalace.search.keyword import rarity
from mempalace.search.query import Query, Term
from mempalace.store.selection import Filters
from mempalace.transfer.sync.drawers import lexemes
from mempalace.vectors.embedders.base import Vectors

_MOST_MATCHES = 2_000  # of one term; a commoner one is only looked for beside the others
_MOST_TERMS = 24
_PASSES = "passes(d, %(wings)s::int[], %(filters)s::jsonb)"


class CandidateFinder:
    """Finds the server's drawers that pass the filters. `by_words` also fills in `rarities`."""

    def __init__(self, connection: Connection, wings: list[int] | None, filters: Filters) -> None:
        self.rarities: dict[Term, float] = {}
        self._connection = connection
        self._given = {"wings": wings, "filters": json.dumps(_server_filters(filters))}
        self.total = self._estimate_total()

    def by_words(self, query: Query, count: int) -> set[int]:
        """Find the drawers that best match a query's terms, and measure how rare each term is."""
        spelled = _as_tsqueries(query.terms)
        scores: defaultdict[int, float] = defaultdict(float)
        common = []
        matches = self._matches(list(spelled.values()), _MOST_MATCHES)
        for term, found in zip(spelled, matches, strict=True):
            frequency = len(found)
            if frequency == _MOST_MATCHES:  # the list was cut off, so guess a tenth of all drawers
                common.append(term)
                frequency = max(frequency, self.total // 10)
            self.rarities[term] = rarity(frequency, self.total)
            for drawer in found:
                scores[drawer] += term.weight * self.rarities[term]
        best = sorted(scores, key=lambda drawer: (scores[drawer], drawer), reverse=True)[:count]
        # Add drawers that have every term that occurs, then all but the commonest, and so on.
        wanted = sorted(
            (term for term in spelled if self.rarities[term] < rarity(0, self.total)),
            key=self.rarities.__getitem__,
        )
        both = [" & ".join(spelled[term] for term in wanted[n:]) for n in range(len(common))]
        with_all = [drawer for found in self._matches(both, count) for drawer in found]
        return {*best, *with_all[:count]}

    def by_meaning(self, vector: Vectors, models: list[int], count: int) -> set[int]:
        """Find the drawers nearest to a vector, by an exact scan if the index gives too few."""
        size = len(vector)
        set_search_width(self._connection, count)
        query = f"""SELECT id FROM drawers d WHERE vector_dims(embedding) = {size}
                    AND model = ANY (%(models)s) AND {_PASSES}
                    ORDER BY (embedding::halfvec({size}) <=> %(vector)s) {{}} LIMIT {count}"""
        for exactly in ("", "+ 0"):  # adding 0 keeps the planner from using the index
            rows = self._query(query.format(exactly), models=models, vector=HalfVector(vector))
            if len(rows) == count:
                break
        return {drawer for (drawer,) in rows}

    def typical_cosine(self, vector: Vectors, models: list[int]) -> float:
        """Estimate the mean similarity of a vector to the server's drawers, from a sample."""
        query = """SELECT coalesce(avg(1 - (embedding <=> %(vector)s)), 0) FROM (
                       SELECT embedding FROM drawers WHERE model = ANY (%(models)s) LIMIT 200) d"""
        return float(self._query(query, vector=HalfVector(vector), models=models)[0][0])

    def latest(self, count: int, period: tuple[int, int] | None = None) -> list[int]:
        """List the newest drawers of all wings, optionally within a period."""
        query = f"""SELECT l.id FROM wings w, LATERAL (
                        SELECT id, timestamp FROM drawers d WHERE d.wing = w.id AND {_PASSES}
                        AND timestamp >= %(start)s AND timestamp < %(end)s
                        ORDER BY timestamp DESC LIMIT {count}) l
                    ORDER BY l.timestamp DESC, l.id DESC LIMIT {count}"""
        start, end = period or (0, 2**62)
        return [drawer for (drawer,) in self._query(query, start=start, end=end)]

    def _estimate_total(self) -> int:
        """Estimate how many drawers the server has, which is enough for a term's rarity."""
        return int(self._query("SELECT coalesce(max(id), 0) FROM drawers")[0][0])

    def _matches(self, tsqueries: list[str], most: int) -> list[list[int]]:
        """List up to `most` matching drawers for each tsquery."""
        query = """SELECT ARRAY (
                       SELECT matches(q::tsquery, %(wings)s::int[], %(filters)s::jsonb, %(most)s))
                   FROM unnest(%(queries)s::text[]) q"""
        return [found for (found,) in self._query(query, queries=tsqueries, most=most)]

    def _query(self, query: str, **values: object) -> list[Any]:
        """Run a query with the wings and filters among its parameters."""
        return self._connection.execute(query, self._given | values).fetchall()


def _as_tsqueries(terms: Sequence[Term]) -> dict[Term, str]:
    """Write search terms as PostgreSQL tsqueries.

    The server stores no word positions, so a phrase matches its words in any order.
    """
    kept = sorted(terms, key=lambda term: -term.weight)[:_MOST_TERMS]
    forms = [form for term in kept for form in term.forms]
    spelled = {
        form: " & ".join(f"'{word}'" for word in words) + (":*" if form.endswith("*") else "")
        for form, words in zip(forms, lexemes(forms), strict=True)
        if words
    }
    either = {term: " | ".join(spelled[f] for f in term.forms if f in spelled) for term in kept}
    return {term: f"({text})" for term, text in either.items() if text}


def _server_filters(filters: Filters) -> dict[str, object]:
    """Convert filters to the form that the server's `passes` function expects."""
    given = {key: value for key, value in filters._asdict().items() if value not in (None, "")}
    if filters.file:
        path = platform.normpath(filters.file).replace("\\", "/")
        anchor = "\n" if is_absolute(path) else ""
        given["file"] = f"{anchor}/{path.strip('/')}/"
    if filters.source_file:
        given["source_file"] = f"/{filters.source_file.lstrip('/')}//"
    return {key: label(value) if isinstance(value, str) else value for key, value in given.items()}

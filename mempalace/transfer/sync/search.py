"""`search --shared`: the server finds candidates, and our own ranking orders them."""

import json
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from mempalace.core import clock
from mempalace.core.config import Config
from mempalace.core.errors import ModelUnavailableError, NotFoundError, PalaceError
from mempalace.core.postgres import Connection, HalfVector
from mempalace.search import engine, ranking
from mempalace.search.effort import THOROUGH
from mempalace.search.keyword import KeywordSearch
from mempalace.search.meaning import UNREADABLE, MeaningIndex, QuerySimilarity
from mempalace.search.next_prompt import NextPrompt
from mempalace.search.query import Query, parse
from mempalace.search.scratch import Candidate, fill_ledger
from mempalace.store import selection, shares, tombstones, wings
from mempalace.store.connection import IN_LIST, Ledger, id_list
from mempalace.store.opening import open_in_memory
from mempalace.store.results import Drawer, Hits, Span
from mempalace.store.selection import Filters, Where
from mempalace.transfer import inbound
from mempalace.transfer.records import Fields, MalformedError
from mempalace.transfer.sync import pairing
from mempalace.transfer.sync.search_candidates import CandidateFinder
from mempalace.transfer.sync.server import Server, ServerModel, open_server
from mempalace.vectors import identity
from mempalace.vectors.embedders.base import Embedder, Vectors
from mempalace.vectors.exact import Similarities
from mempalace.vectors.model_choice import can_read


def search(
    ledger: Ledger,
    config: Config,
    text: str,
    filters: Filters,
    limit: int,
    index: MeaningIndex | None,
) -> Hits:
    """Search the sync server's drawers, leaving out any that were forgotten in this palace."""
    engine.check_request(text, filters, limit)
    selection.check_role(filters.role)
    if filters.agent:
        raise PalaceError(
            "The server cannot search by agent; leave that filter out, or search this palace."
        )
    query = parse(text)
    with open_server(config, may_migrate=False) as server:
        run = _SharedSearch(ledger, server, query, filters)
        if index and query.terms and not query.is_about_a_date:
            run.embed_query(index)
        if text.strip():
            scores = run.rank(limit)
        else:
            scores = dict.fromkeys(run.finder.latest(limit), (0.0, 1.0))
        drawers = _read_drawers(server.connection, scores)
        following = _read_next_prompts(ledger, server.connection, drawers)
    found = [
        engine.Found(drawers[row], *scores[row], run.prompts.get(row, ""), following[row])
        for row in scores
        if row in drawers and not _is_forgotten(ledger, drawers[row].id)
    ]
    hits = engine.as_hits(query, run.finder.rarities, found, filters.role)
    hits.notes = run.notes
    return hits


class _EmbeddedQuery(NamedTuple):
    """A query's vector, the model that made it, and the server's matching models."""

    embedder: Embedder
    vector: Vectors
    models: list[ServerModel]  # the server's models that give the same vectors as `embedder`


class _SharedSearch:
    """One search of the server: it gathers candidates there, and ranks them locally."""

    def __init__(self, ledger: Ledger, server: Server, query: Query, filters: Filters) -> None:
        self.notes: list[str] = []
        self.prompts: dict[int, str] = {}  # of the hits whose prompt was among the candidates
        self._ledger = ledger
        self._server = server
        self._query = query
        self._role = filters.role
        self._embedded: _EmbeddedQuery | None = None
        self._cosines: dict[int, float] = {}
        chosen = [self._server_wing(filters.wing)] if filters.wing else None
        self.finder = CandidateFinder(server.connection, chosen, filters._replace(wing=None))

    def embed_query(self, index: MeaningIndex) -> None:
        """Embed the query if the model is here and the server has its vectors, or add a note."""
        try:
            embedder = index.embedder(self._ledger)
        except ModelUnavailableError as error:
            self.notes.append(f"Searched by keyword only. {error}")
            return
        if not can_read(embedder, self._query.text):
            self.notes.append(UNREADABLE)
        elif models := self._server.models(embedder.model, identity.probe(embedder)):
            vector = embedder.embed_query(self._query.text)
            self._embedded = _EmbeddedQuery(embedder, vector, models)
        else:
            self.notes.append(
                f"Searched by keyword only: nothing at {self._server.place} was embedded with "
                f"{embedder.model}."
            )

    def rank(self, limit: int) -> dict[int, tuple[float, float]]:
        """Rank candidates from the server, and map the best to their score and confidence."""
        query, count = self._query, THOROUGH.candidates(limit)
        nominated = self.finder.by_words(query, count)
        if self._embedded:
            nominated |= self.finder.by_meaning(self._embedded.vector, self._model_ids, count)
        for period in query.periods:
            nominated.update(self.finder.latest(count, period))
        unordered = self._fetch(nominated).items()
        fetched = dict(sorted(unordered, key=lambda pair: (pair[1].timestamp, pair[0])))
        listed = list(fetched)
        rows = {key: row for row, key in enumerate(fetched, 1)}  # in the scratch ledger
        chosen = id_list(rows[key] for key in nominated & rows.keys())
        where = Where().and_(f"d.id {IN_LIST}", chosen)
        with open_in_memory() as scratch:
            fill_ledger(scratch, list(fetched.values()))
            keywords = KeywordSearch(scratch, query, where, self._role, self.finder.rarities)
            meaning = self._similarity(scratch, rows)
            ranked = ranking.rank(scratch, keywords, meaning, limit, ranking.Preference())
        for each in ranked:
            opening = fetched[listed[each.row.exchange - 1]]
            prompt = "" if opening.continues else opening.text[: opening.prompt_length]
            self.prompts[listed[each.row.id - 1]] = prompt
        return {listed[each.row.id - 1]: (each.score, each.confidence) for each in ranked}

    def _fetch(self, ids: set[int]) -> dict[int, Candidate]:
        """Fetch candidates and their neighbours, without duplicates or what was forgotten here."""
        vector = self._embedded.vector if self._embedded else None
        found, cosines = _read_candidates(self._server.connection, ids, vector, self._model_ids)
        fetched, seen = {}, set()
        for row, each in found.items():
            if each.name not in seen and not _is_forgotten(self._ledger, each.name):
                fetched[row] = each
                seen.add(each.name)
                if (cosine := cosines[row]) is not None:
                    self._cosines[row] = cosine
        return fetched

    @property
    def _model_ids(self) -> list[int]:
        """The ids of the server's embedding models that match the one that embedded the query."""
        return [model.id for model in self._embedded.models] if self._embedded else []

    def _similarity(self, scratch: Ledger, rows: dict[int, int]) -> QuerySimilarity | None:
        """Wrap the candidates' similarities to the query as ranking expects, or return None."""
        if not (self._embedded and self._cosines):
            return None
        embedder, vector, models = self._embedded
        similarities = Similarities(
            np.array([rows[key] for key in self._cosines], dtype=np.int64),
            np.array(list(self._cosines.values()), dtype=np.float32),
        )
        similarities.count = self.finder.total
        similarities.mean = self.finder.typical_cosine(vector, self._model_ids)
        return QuerySimilarity(
            scratch, similarities, models[0].baseline, embedder, self._query.text
        )

    def _server_wing(self, name: str) -> int:
        """Find the server's id for a wing, given its name here or there, or its remote."""
        here, server = wings.find_wing(self._ledger, name), self._server
        for share in shares.all_shares(self._ledger):
            if (share.wing, share.server) == (here, server.id):
                return share.server_wing
        if there := pairing.find_server_wing(server, name):
            return there.id
        offered = ", ".join(sorted({wing.name for wing in server.wings()})[:20]) or "none yet"
        raise NotFoundError(f"There is no wing {name!r} at {server.place}; it has {offered}.")


def _is_forgotten(ledger: Ledger, name: str) -> bool:
    """True if the drawer with this id was forgotten in this palace, and has not come back."""
    was_cut = tombstones.has(ledger, tombstones.DRAWER, name)
    return was_cut and not inbound.find_drawers(ledger, name, "")


def _read_candidates(
    connection: Connection, ids: Collection[int], vector: Vectors | None, models: list[int]
) -> tuple[dict[int, Candidate], dict[int, float | None]]:
    """Fetch drawers and their neighbours from the server, with their similarity to the query."""
    query = """WITH chosen AS (SELECT name, previous FROM drawers WHERE id = ANY (%(ids)s))
        SELECT id, name, session, previous, timestamp, body,
               CASE WHEN model = ANY (%(models)s) AND vector_dims(embedding) = %(size)s
                    THEN 1 - (embedding <=> %(vector)s) END
        FROM drawers WHERE id = ANY (%(ids)s) OR name = ANY (ARRAY (SELECT previous FROM chosen))
        OR previous = ANY (ARRAY (SELECT name FROM chosen)) ORDER BY id <> ALL (%(ids)s), id"""
    given: dict[str, object] = {"ids": list(ids), "models": models, "vector": None, "size": 0}
    if vector is not None:
        given |= {"vector": HalfVector(vector), "size": len(vector)}
    found, cosines = {}, {}
    for row, name, session, previous, timestamp, body, cosine in connection.execute(query, given):
        with suppress(MalformedError):
            fields = _parse_body(body)
            text, kind = fields.text("text"), fields.name("kind")
            continues, length = fields.get("continues", False), fields.get("prompt_length", 0)
            importance = fields.get("importance", 1)
            found[row] = Candidate(
                name, session, previous, text, continues, length, kind, importance, timestamp
            )
            cosines[row] = cosine
    return found, cosines


def _read_drawers(connection: Connection, ids: Collection[int]) -> dict[int, Drawer]:
    """Read drawers from the server as users see them, skipping malformed ones."""
    query = """SELECT d.id, d.name, w.name, d.room, d.saved_by, d.machine, d.body,
                      (SELECT body FROM records r WHERE r.key = d.session AND kind = 'session'
                       AND r.saved_by = d.saved_by LIMIT 1)
               FROM drawers d JOIN wings w ON w.id = d.wing WHERE d.id = ANY (%s)"""
    found = {}
    rows = connection.execute(query, [list(ids)])
    for row, name, wing, room, person, machine, body, session in rows:
        with suppress(MalformedError):
            fields = _parse_body(body)
            found[row] = Drawer(
                id=name,
                text=fields.text("text"),
                wing=wing,
                room=room,
                session_id=fields.optional("session_id") or None,
                timestamp=clock.to_iso(fields.time("timestamp")),
                source_file=fields.optional("source_file") or None,
                title=_parse_body(session or "{}").optional("title"),
                kind=fields.name("kind"),
                importance=fields.get("importance", 1),
                branch=fields.optional("branch"),
                spans=_role_ranges(fields),
                call=fields.optional("call") or None,
                client=fields.optional("client") or None,
                line_start=None,
                line_end=None,
                superseded=False,
                saved_by=person,
                machine=machine,
            )
    return found


def _read_next_prompts(
    ledger: Ledger, connection: Connection, ids: Collection[int]
) -> dict[int, NextPrompt]:
    """Read the start of the prompt that follows each of these drawers in its session."""
    query = """SELECT d.id, n.name, n.body FROM drawers d, LATERAL (
                   SELECT name, body FROM drawers
                   WHERE session = d.session AND saved_by = d.saved_by AND timestamp > d.timestamp
                   AND roles @> '{user}' AND NOT roles @> '{command}'
                   ORDER BY timestamp, id LIMIT 1) n
               WHERE d.id = ANY (%s)"""
    found = dict.fromkeys(ids, NextPrompt())
    for row, name, body in connection.execute(query, [list(ids)]):
        with suppress(MalformedError):
            fields = _parse_body(body)
            if not _is_forgotten(ledger, name):
                found[row] = NextPrompt(fields.text("text")[: fields.get("prompt_length", 0)], name)
    return found


def _role_ranges(fields: Fields) -> list[Span]:
    """Read which role wrote each stretch of a drawer."""
    if not (ranges := fields.children("spans")):
        raise fields.malformed("spans")
    return [Span(each.name("role"), each.get("start", 0), each.get("end", 0)) for each in ranges]


def _parse_body(body: str) -> Fields:
    """Parse a row's JSON body. One that is invalid has no fields."""
    try:
        return Fields(json.loads(body), "drawer")
    except (ValueError, RecursionError):
        return Fields({}, "drawer")

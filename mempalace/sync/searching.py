"""`search --shared`: the server nominates drawers, and the palace's own ranking orders them."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mempalace import clock
from mempalace.config import Config
from mempalace.embedders.base import Embedder, Vectors
from mempalace.errors import ModelUnavailableError, NotFoundError
from mempalace.ledger import candidates, pulled, selection, shares, tombstones, wings
from mempalace.ledger.candidates import Candidate
from mempalace.ledger.connection import IN_LIST, Ledger, id_list, open_in_memory
from mempalace.ledger.selection import Filters, Where
from mempalace.postgres import HalfVector
from mempalace.readers.streams import parse_line
from mempalace.results import Drawer, Hits, Span
from mempalace.search import engine
from mempalace.search.keyword import KeywordSearch
from mempalace.search.meaning import Meaning, MeaningIndex, is_readable
from mempalace.search.query import Query, parse
from mempalace.sync import pairing
from mempalace.sync.nominating import Nominator
from mempalace.sync.server import Model, Server, opened
from mempalace.transfer.fields import Fields, MalformedError
from mempalace.vectors import identity
from mempalace.vectors.exact import Similarities


def search(
    ledger: Ledger,
    config: Config,
    text: str,
    filters: Filters,
    limit: int,
    index: MeaningIndex | None,
) -> Hits:
    """`ledger` says what this palace calls a wing, and what it has forgotten."""
    engine.check_request(text, filters, limit)
    selection.check_role(filters.role)
    query = parse(text)
    with opened(config, may_migrate=False) as server:
        run = _Search(ledger, server, query, filters)
        if not text.strip():
            ids = run.nominator.latest(limit)
            found = run.fetch(ids)
            return engine.as_hits(query, [(found[key].drawer, 0.0) for key in ids if key in found])
        if index and query.terms and not query.is_about_a_date:
            run.use_model(index)
        hits = engine.as_hits(query, run.ranked(limit))
        hits.notes = run.notes
        return hits


class _Search:
    def __init__(self, ledger: Ledger, server: Server, query: Query, filters: Filters) -> None:
        self.notes: list[str] = []
        self._ledger = ledger
        self._server = server
        self._query = query
        self._role = filters.role
        self._model: tuple[Embedder, Vectors, list[Model]] | None = None
        self._cosines: dict[int, float] = {}
        chosen = [self._wing(filters.wing)] if filters.wing else None
        self.nominator = Nominator(server.connection, chosen, replace(filters, wing=None))

    def use_model(self, index: MeaningIndex) -> None:
        try:
            embedder = index.embedder()
        except ModelUnavailableError as error:
            self.notes.append(f"Searched by keyword only. {error}")
            return
        if models := self._server.models(embedder.model, identity.probe(embedder)):
            self._model = embedder, embedder.embed_query(self._query.text), models
        else:
            self.notes.append(
                f"Searched by keyword only: nothing at {self._server.place} was embedded with "
                f"{embedder.model}."
            )

    def ranked(self, limit: int) -> list[tuple[Drawer, float]]:
        query, count = self._query, engine.candidates_for(limit)
        nominated = self.nominator.by_words(query, 2 * count)
        if self._model:
            nominated |= self.nominator.by_meaning(self._model[1], self._model_ids, count)
        for period in query.periods:
            nominated.update(self.nominator.latest(count, period))
        found = self.fetch(nominated, with_neighbours=True)
        rows = {key: row for row, key in enumerate(found, 1)}
        listed = [*found.values()]
        where = Where().and_(
            f"d.id {IN_LIST}", id_list(rows[key] for key in nominated & rows.keys())
        )
        with open_in_memory() as scratch:
            candidates.fill(scratch, listed)
            keywords = KeywordSearch(scratch, query, where, self._role, self.nominator.rarities)
            ranked = engine.rank(
                scratch, query, where, keywords, limit, self._meaning(scratch, rows)
            )
        return [(listed[row - 1].drawer, score) for row, score in ranked]

    def fetch(self, ids: Collection[int], with_neighbours: bool = False) -> dict[int, Candidate]:
        """A drawer that two people saved comes once, and one that was forgotten here not at all."""
        query = """WITH chosen AS (SELECT name, previous FROM drawers WHERE id = ANY (%(ids)s))
            SELECT d.id, d.name, w.name, d.room, d.saved_by, d.machine, d.previous, d.body,
                   (SELECT body FROM records r
                    WHERE r.key = d.session AND r.saved_by = d.saved_by AND kind = 'session'
                    LIMIT 1),
                   CASE WHEN model = ANY (%(models)s) AND vector_dims(embedding) = %(size)s
                        THEN 1 - (embedding <=> %(vector)s) END
            FROM drawers d JOIN wings w ON w.id = d.wing
            WHERE d.id = ANY (%(ids)s) OR %(around)s AND (
                d.name = ANY (ARRAY (SELECT previous FROM chosen))
                OR d.previous = ANY (ARRAY (SELECT name FROM chosen)))
            ORDER BY d.id <> ALL (%(ids)s), d.id"""
        vector = self._model[1] if self._model else np.ones(1, dtype=np.float32)
        given = {"ids": [*ids], "around": with_neighbours, "models": self._model_ids}
        given |= {"vector": HalfVector(vector), "size": len(vector)}
        found: dict[int, Candidate] = {}
        seen = set()
        for key, name, *fields, cosine in self._server.connection.execute(query, given):
            if name not in seen and not self._is_forgotten(name):
                with suppress(MalformedError):
                    found[key] = _candidate(name, *fields)
                    seen.add(name)
                    self._cosines |= {} if cosine is None else {key: cosine}
        return found

    @property
    def _model_ids(self) -> list[int]:
        return [model.id for model in self._model[2]] if self._model else []

    def _meaning(self, scratch: Ledger, rows: dict[int, int]) -> Meaning | None:
        if not (self._model and self._cosines):
            return None
        embedder, vector, models = self._model
        similarities = Similarities(
            np.array([rows[key] for key in self._cosines], dtype=np.int64),
            np.array([*self._cosines.values()], dtype=np.float32),
        )
        similarities.count = self.nominator.total
        similarities.mean = self.nominator.typical_cosine(vector, self._model_ids)
        readable = is_readable(embedder, self._query.text)
        return Meaning(scratch, similarities, models[0].baseline, readable)

    def _is_forgotten(self, name: str) -> bool:
        was_cut = tombstones.has(self._ledger, tombstones.DRAWER, name)
        return was_cut and not pulled.drawers_at(self._ledger, name, "")

    def _wing(self, name: str) -> int:
        here, server = wings.find_wing(self._ledger, name), self._server
        for share in shares.every(self._ledger):
            if (share.wing, share.server) == (here, server.id):
                return share.server_wing
        if there := pairing.find(server, name):
            return there.id
        offered = ", ".join(sorted({wing.name for wing in server.wings()})[:20]) or "none yet"
        raise NotFoundError(f"There is no wing {name!r} at {server.place}; it has {offered}.")


def _candidate(
    name: str,
    wing: str,
    room: str,
    person: str,
    machine: str,
    previous: str | None,
    body: str,
    session: str | None,
) -> Candidate:
    """Another palace wrote the bodies, so each field is checked."""
    fields, about = (
        Fields(parse_line((each or "{}").encode()), "drawer") for each in (body, session)
    )
    spans = [Span(s.name("role"), s.get("start", 0), s.get("end", 0)) for s in fields.each("spans")]
    if not spans:
        raise fields.wrong("spans")
    drawer = Drawer(
        id=name,
        text=fields.text("text"),
        wing=wing,
        room=room,
        session_id=fields.optional("session_id") or None,
        timestamp=clock.to_iso(fields.time("timestamp")),
        source_file=fields.optional("source_file") or None,
        title=about.optional("title"),
        kind=fields.name("kind"),
        importance=fields.get("importance", 1),
        branch=fields.optional("branch"),
        spans=spans,
        call=fields.optional("call") or None,
        client=fields.optional("client") or None,
        line_start=None,
        line_end=None,
        superseded=False,
        saved_by=person,
        machine=machine,
    )
    return Candidate(
        drawer, previous, fields.get("continues", False), fields.get("prompt_length", 0)
    )

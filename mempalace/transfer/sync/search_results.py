"""Reads the drawers that a shared search found. Others wrote them, so each field is checked."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from contextlib import suppress

from mempalace.core import clock
from mempalace.core.postgres import Connection, HalfVector
from mempalace.core.results.drawers import Drawer, Span
from mempalace.ledger.search.candidates import Candidate
from mempalace.transfer.records import Fields, MalformedError
from mempalace.vectors.embedders.base import Vectors


def candidates(
    connection: Connection, ids: Collection[int], vector: Vectors | None, models: list[int]
) -> Iterator[tuple[int, Candidate, float | None]]:
    """These drawers and then their neighbours, each with its row and its cosine."""
    query = """WITH chosen AS (SELECT name, previous FROM drawers WHERE id = ANY (%(ids)s))
        SELECT id, name, session, previous, timestamp, body,
               CASE WHEN model = ANY (%(models)s) AND vector_dims(embedding) = %(size)s
                    THEN 1 - (embedding <=> %(vector)s) END
        FROM drawers WHERE id = ANY (%(ids)s) OR name = ANY (ARRAY (SELECT previous FROM chosen))
        OR previous = ANY (ARRAY (SELECT name FROM chosen)) ORDER BY id <> ALL (%(ids)s), id"""
    given: dict[str, object] = {"ids": [*ids], "models": models, "vector": None, "size": 0}
    if vector is not None:
        given |= {"vector": HalfVector(vector), "size": len(vector)}
    for row, name, session, previous, timestamp, body, cosine in connection.execute(query, given):
        with suppress(MalformedError):
            fields = _fields(body)
            start = (
                fields.text("text"),
                fields.get("continues", False),
                fields.get("prompt_length", 0),
            )
            sort = fields.name("kind"), fields.get("importance", 1)
            yield row, Candidate(name, session, previous, *start, *sort, timestamp), cosine


def drawers(connection: Connection, ids: Collection[int]) -> dict[int, Drawer]:
    query = """SELECT d.id, d.name, w.name, d.room, d.saved_by, d.machine, d.body,
                      (SELECT body FROM records r WHERE r.key = d.session AND kind = 'session'
                       AND r.saved_by = d.saved_by LIMIT 1)
               FROM drawers d JOIN wings w ON w.id = d.wing WHERE d.id = ANY (%s)"""
    found = {}
    for row, name, wing, room, person, machine, body, session in connection.execute(
        query, [[*ids]]
    ):
        with suppress(MalformedError):
            fields = _fields(body)
            found[row] = Drawer(
                id=name,
                text=fields.text("text"),
                wing=wing,
                room=room,
                session_id=fields.optional("session_id") or None,
                timestamp=clock.to_iso(fields.time("timestamp")),
                source_file=fields.optional("source_file") or None,
                title=_fields(session or "{}").optional("title"),
                kind=fields.name("kind"),
                importance=fields.get("importance", 1),
                branch=fields.optional("branch"),
                spans=_spans(fields),
                call=fields.optional("call") or None,
                client=fields.optional("client") or None,
                line_start=None,
                line_end=None,
                superseded=False,
                saved_by=person,
                machine=machine,
            )
    return found


def _spans(fields: Fields) -> list[Span]:
    if not (spans := fields.each("spans")):
        raise fields.wrong("spans")
    return [Span(span.name("role"), span.get("start", 0), span.get("end", 0)) for span in spans]


def _fields(body: str) -> Fields:
    try:
        return Fields(json.loads(body), "drawer")
    except (ValueError, RecursionError):
        return Fields({}, "drawer")

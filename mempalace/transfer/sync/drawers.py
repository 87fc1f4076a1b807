"""The server's table of drawers: filling it for shared search, and reusing its vectors."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping

import numpy as np

from mempalace.conversation.messages import Role
from mempalace.core import clock
from mempalace.core.config import Config
from mempalace.core.json_lines import Record, without
from mempalace.core.postgres import Connection, HalfVector
from mempalace.core.wording import encodable
from mempalace.search import scratch
from mempalace.store import drawer_reader, keywords, shares, tombstones, vectors
from mempalace.store.connection import Ledger
from mempalace.store.results import Drawer
from mempalace.transfer import inbound
from mempalace.transfer.records import as_json
from mempalace.transfer.sync import unsent
from mempalace.transfer.sync.server import Server
from mempalace.vectors import exact

_LONGEST_WORD = 200
_AT_ONCE = 1000


def lexemes(texts: list[str]) -> list[list[str]]:
    """The keyword index's own words, so that the server and a palace match the same drawers."""
    return [[word[:_LONGEST_WORD] for word in words if word] for words in scratch.tokens(texts)]


def rows_for(
    ledger: Ledger, found: list[unsent.UnsentDrawer], wings: Mapping[int, int], model: int | None
) -> list[Record]:
    ids = [each.id for each in found]
    texts = [" ".join(keywords.columns(d.text, d.prompt_length, d.before)) for d in found]
    embeddings = _embeddings(ledger, ids) if model else {}
    return [
        {
            **_filter_fields(shown, own),
            "name": own.name,
            "wing": wings[own.wing],
            "previous": own.previous,
            "digest": tombstones.text_key(own.text),
            "words": words,
            "body": as_json(
                vars(shown)
                | {
                    "spans": [*map(vars, shown.spans)],
                    "title": "",
                    "prompt_length": own.prompt_length,
                    "continues": bool(own.continues),
                }
            ),
            "model": model if own.id in embeddings else None,
            "embedding": embeddings.get(own.id),
        }
        for own, shown, words in zip(
            found,
            drawer_reader.drawers(ledger, ids),
            scratch.distinct_tokens(texts, _LONGEST_WORD),
            strict=True,
        )
    ]


def put(connection: Connection, machine: str, rows: list[Record]) -> None:
    """A row keeps its vector if its text is the same and no other comes with it."""
    if not rows:
        return
    columns = [column for column in rows[0] if column not in ("words", "model", "embedding")]
    kept = "CASE WHEN new.model IS NULL AND new.digest = d.digest THEN d.{0} ELSE new.{0} END"
    changes = [f"{column} = new.{column}" for column in (*columns, "words")]
    changes += [f"{column} = {kept.format(column)}" for column in ("model", "embedding")]
    query = f"""INSERT INTO drawers AS d ({", ".join(columns)}, model, machine, words, embedding)
                SELECT {", ".join(columns)}, model, %s,
                    array_to_tsvector(array_remove(string_to_array(w, ','), '')), v
                FROM json_populate_recordset(NULL::drawers, %s::json) WITH ORDINALITY
                JOIN unnest(%b::text[], %b::halfvec[]) WITH ORDINALITY u (w, v) USING (ordinality)
                ON CONFLICT (name, saved_by) DO UPDATE SET {", ".join(changes)}
                WHERE (d.body, d.wing, d.files, d.previous, d.model) IS DISTINCT FROM
                    (new.body, new.wing, new.files, new.previous, coalesce(new.model, d.model))"""
    fields = json.dumps([without(row, "words", "embedding") for row in rows], ensure_ascii=False)
    apart = ([row[column] for row in rows] for column in ("words", "embedding"))
    connection.execute(query.replace("new.", "excluded."), [machine, fields, *apart])


def delete(connection: Connection, names: Collection[str]) -> None:
    query = "DELETE FROM drawers WHERE saved_by = session_user AND name = ANY (%s)"
    if names:
        connection.execute(query, [[*names]])


def reuse_vectors(ledger: Ledger, server: Server, config: Config) -> int:
    """For pulled drawers, where the model and the text are the same. Needs the palace lock."""
    if not vectors.spaces(ledger):
        for model in server.models(config.model)[:1]:
            with ledger.writing():
                every_kind = config.embed_everything
                vectors.add_space(ledger, model.name, model.probe, model.baseline, every_kind)
    if not (spaces := vectors.spaces(ledger)) or not spaces[-1].probe:
        return 0
    space, reused, last = spaces[-1], 0, 0
    models = [model.id for model in server.models(space.model or "", space.probe)]
    query = """SELECT name, digest, embedding FROM drawers
               WHERE name = ANY (%s) AND model = ANY (%s) AND vector_dims(embedding) = %s"""
    while models and (waiting := inbound.awaiting_vectors(ledger, space.id, last, _AT_ONCE)):
        names, last = [name for _, name, _ in waiting], waiting[-1][0]
        rows = server.connection.execute(query, [names, models, space.dimension], binary=True)
        offered = {(name, digest): vector.to_numpy() for name, digest, vector in rows}
        found = {
            (drawer, text): offered[key]
            for drawer, name, text in waiting
            if (key := (name, tombstones.text_key(text))) in offered
        }
        if found:
            quantized = exact.quantize([*found], np.array([*found.values()], dtype=np.float32))
            with ledger.writing(), shares.unqueued(ledger):
                reused += vectors.store(ledger, space.id, quantized)
    return reused


def _filter_fields(shown: Drawer, own: unsent.UnsentDrawer) -> Record:
    """Paths are wrapped as search's filters expect, so that a part of one is a substring."""
    roles = {shown.kind, *(span.role for span in shown.spans)} - {Role.USER}
    slashed = (path.replace("\\", "/") for path in json.loads(own.files))
    paths = (f"\n/{path.lstrip('/')}/" for path in slashed)
    return {
        "room": shown.room,
        "session": shown.session_id,
        "branch": shown.branch,
        "timestamp": clock.parse(shown.timestamp),
        "roles": [*roles, Role.USER] if own.prompt_length else [*roles],
        "files": "".join(paths),
        "source_file": f"/{encodable(shown.source_file or '')}//",
    }


def _embeddings(ledger: Ledger, ids: list[int]) -> dict[int, HalfVector]:
    space = vectors.spaces(ledger)[-1]
    wanted = set(ids) - vectors.pending_among(ledger, space.id, ids)
    return {
        drawer: HalfVector(vector)
        for block in vectors.blocks_holding(ledger, space.id, wanted)
        for drawer, vector in zip(*exact.decode(block, space.dimension), strict=True)
        if drawer in wanted
    }

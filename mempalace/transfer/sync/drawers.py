"""Fills the server's table of drawers for shared search, and reuses the vectors in it."""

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
from mempalace.vectors.embedders.files import BUILT_IN

_LONGEST_WORD = 200
_AT_ONCE = 1000


def lexemes(texts: list[str]) -> list[list[str]]:
    """Tokenize each text as the keyword index does, so that server and palace match alike."""
    return [[word[:_LONGEST_WORD] for word in words if word] for words in scratch.tokens(texts)]


def build_rows(
    ledger: Ledger, found: list[unsent.UnsentDrawer], wings: Mapping[int, int], model: int | None
) -> list[Record]:
    """Build the server's row for each drawer, with its words, filter columns and any vector."""
    ids = [each.id for each in found]
    entries = {each.drawer: each for each in keywords.entries(ledger, ids)}
    texts = [" ".join(keywords.columns(entries[row])) for row in ids]
    embeddings = _current_vectors(ledger, ids) if model else {}
    return [
        {
            **_filter_fields(shown, own),
            "name": own.name,
            "wing": wings[own.wing],
            "previous": own.previous,
            "digest": tombstones.text_key(shown.text),
            "words": words,
            "body": _body(shown, own),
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
    """Insert or update drawers on the server. Unchanged text keeps its vector if none is sent."""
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
    """Delete from the server the drawers with these ids that this user saved."""
    query = "DELETE FROM drawers WHERE saved_by = session_user AND name = ANY (%s)"
    if names:
        connection.execute(query, [list(names)])


def reuse_vectors(ledger: Ledger, server: Server, config: Config) -> int:
    """Copy the server's vectors for pulled drawers with the same model and text, and count them.

    The caller holds the palace lock.
    """
    if not vectors.spaces(ledger) and (named := server.models(_first_model(server, config))):
        model, every_kind = named[0], config.embed_everything
        with ledger.writing():
            vectors.add_space(ledger, model.name, model.probe, model.baseline, every_kind)
    if not (spaces := vectors.spaces(ledger)) or not spaces[-1].probe:
        return 0
    space = spaces[-1]
    reused = last = 0
    models = [model.id for model in server.models(space.model or "", space.probe)]
    query = """SELECT name, digest, embedding FROM drawers
               WHERE name = ANY (%s) AND model = ANY (%s) AND vector_dims(embedding) = %s"""
    while models and (waiting := inbound.awaiting_vectors(ledger, space.id, last, _AT_ONCE)):
        names = [drawer.name for drawer in waiting]
        last = waiting[-1].row
        rows = server.connection.execute(query, [names, models, space.dimension], binary=True)
        offered = {(name, digest): vector.to_numpy() for name, digest, vector in rows}
        found = {
            (drawer, text): offered[key]
            for drawer, name, text in waiting
            if (key := (name, tombstones.text_key(text))) in offered
        }
        if found:
            quantized = exact.quantize(list(found), np.array(list(found.values()), np.float32))
            with ledger.writing(), shares.not_queueing(ledger):
                reused += vectors.store(ledger, space.id, quantized)
    return reused


def _first_model(server: Server, config: Config) -> str:
    """Name the model for a palace with no vectors: the configured one, or the commonest."""
    query = """SELECT m.name FROM drawers d JOIN models m ON m.id = d.model WHERE m.name = ANY (%s)
               GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 1"""
    names = [config.model] if config.model else list(BUILT_IN)
    return next((name for (name,) in server.connection.execute(query, [names])), "")


def _body(shown: Drawer, own: unsent.UnsentDrawer) -> str:
    """Build the JSON from which shared search ranks and shows a drawer."""
    fields = vars(shown) | {"spans": list(map(vars, shown.spans)), "title": ""}
    return as_json(fields | {"prompt_length": own.prompt_length, "continues": bool(own.continues)})


def _filter_fields(shown: Drawer, own: unsent.UnsentDrawer) -> Record:
    """Build the columns by which shared search filters a drawer: room, session, roles and so on.

    Paths are wrapped in slashes, so that a substring test matches whole components.
    """
    roles = {shown.kind, *(span.role for span in shown.spans)} - {Role.USER}
    slashed = (path.replace("\\", "/") for path in json.loads(own.files))
    paths = (f"\n/{path.lstrip('/')}/" for path in slashed)
    return {
        "room": shown.room,
        "session": shown.session_id,
        "branch": shown.branch,
        "timestamp": clock.parse(shown.timestamp),
        "roles": [*roles, Role.USER] if own.prompt_length else list(roles),
        "files": "".join(paths),
        "source_file": f"/{encodable(shown.source_file or '')}//",
    }


def _current_vectors(ledger: Ledger, ids: list[int]) -> dict[int, HalfVector]:
    """Map each of these drawers to its stored vector, skipping those still to be embedded."""
    space = vectors.spaces(ledger)[-1]
    wanted = set(ids) - vectors.pending_among(ledger, space.id, ids)
    return {
        drawer: HalfVector(vector)
        for block in vectors.blocks_holding(ledger, space.id, wanted)
        for drawer, vector in zip(*exact.decode(block, space.dimension), strict=True)
        if drawer in wanted
    }

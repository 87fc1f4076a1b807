"""The pgvector backend: a table for each palace. Only the index's child process imports this."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from mempalace.core.errors import PalaceError
from mempalace.core.postgres import HalfVector, connect, set_search_width, sql
from mempalace.vectors.contract import MAINTENANCE_KINDS, Place, VectorIndex
from mempalace.vectors.embedders.base import Vectors


class PgvectorIndex(VectorIndex):
    """A vector index in a PostgreSQL table."""

    maintenance_kinds = frozenset(MAINTENANCE_KINDS)

    def __init__(self, place: Place) -> None:
        if not place.url:
            raise PalaceError("The pgvector backend needs a server; set MEMPALACE_INDEX_URL.")
        self._place = place
        self._resources = ExitStack()
        self._connection = self._resources.enter_context(connect(place.url))
        self._create()

    def upsert(self, ids: Sequence[int], vectors: Vectors) -> None:
        """Insert or replace vectors by id in the PostgreSQL table, at half precision."""
        query = """INSERT INTO {table} SELECT * FROM unnest(%s::bigint[], %s::halfvec[])
                   ON CONFLICT (id) DO UPDATE SET embedding = excluded.embedding"""
        self._run(query, list(ids), list(map(HalfVector, vectors)))

    def nearest(self, vector: Vectors, limit: int) -> list[int]:
        """Ask PostgreSQL for the ids of the vectors nearest to a query's, the nearest first."""
        set_search_width(self._connection, limit)
        query = "SELECT embedding <=> %s, id FROM {table} ORDER BY 1 LIMIT %s"
        return [key for _, key in sorted(self._run(query, HalfVector(vector), limit))]

    def fetch(self, ids: Sequence[int]) -> dict[int, Vectors]:
        """Read the vectors with these ids from the PostgreSQL table."""
        rows = self._run("SELECT id, embedding FROM {table} WHERE id = ANY(%s)", list(ids))
        return {key: vector.to_numpy().astype(np.float32) for key, vector in rows}

    def count(self) -> int:
        """Count the vectors in the PostgreSQL table."""
        return int(self._run("SELECT count(*) FROM {table}").fetchone()[0])

    def clear(self) -> None:
        """Drop the table of vectors, and create an empty one if the dimension is known."""
        self._run("DROP TABLE IF EXISTS {table}")
        self._create()

    def close(self) -> None:
        """Close the connection to PostgreSQL."""
        self._resources.close()

    def analyze(self) -> None:
        """Update PostgreSQL's planner statistics for the table of vectors."""
        self._run("ANALYZE {table}")

    def compact(self) -> None:
        """Vacuum the table of vectors, so that the space of dead rows can be reused."""
        # Through a cursor, since it cannot run in the transaction that `execute` makes.
        self._connection.cursor().execute(self._statement("VACUUM {table}"))

    def reindex(self) -> None:
        """Rebuild the PostgreSQL indexes on the table of vectors."""
        self._run("REINDEX TABLE {table}")

    def _create(self) -> None:
        """Create the table and its HNSW index, unless they exist."""
        if self._place.dimension:  # it has none when it is opened only to be cleared
            self._run(
                """CREATE TABLE IF NOT EXISTS {table}
                       (id bigint PRIMARY KEY, embedding halfvec({dimension}) NOT NULL)"""
            )
            self._run(
                """CREATE INDEX IF NOT EXISTS {index} ON {table}
                       USING hnsw (embedding halfvec_cosine_ops)"""
            )

    def _run(self, query: str, *parameters: object) -> Any:
        """Execute an SQL template on this palace's table."""
        return self._connection.execute(self._statement(query), parameters or None)

    def _statement(self, query: str) -> sql.Composed:
        """Fill an SQL template with the names of the table and index, and the dimension."""
        name = self._place.name
        return sql.SQL(query).format(
            table=sql.Identifier(name),
            index=sql.Identifier(f"{name}-hnsw"),
            dimension=self._place.dimension,
        )

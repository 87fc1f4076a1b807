"""Sets the server's two search indexes aside for a large push: built at once, they cost a tenth."""

from __future__ import annotations

from mempalace.core.postgres import Connection, sql
from mempalace.transfer.sync.schema import INDEXED_DIMENSIONS

WORTH_IT = 5_000  # changes
_DEFINITIONS = {
    "gin (words)": "gin (words)",
    **{
        f"halfvec({size})": f"""hnsw ((embedding::halfvec({size})) halfvec_cosine_ops)
                                WHERE vector_dims(embedding) = {size}"""
        for size in INDEXED_DIMENSIONS
    },
}
# Parallel workers would take this from /dev/shm, of which a container has too little.
_SETTINGS = (
    "SET LOCAL maintenance_work_mem = '512MB'; SET LOCAL max_parallel_maintenance_workers = 0"
)


def drop_before(connection: Connection, changes: int) -> None:
    """Only if the push will be most of the table. Search meanwhile scans, and is slower."""
    if changes < WORTH_IT or not _is_owner(connection):
        return
    ((held,),) = connection.execute("SELECT count(*) FROM drawers")
    for name in _present(connection).values() if 3 * held < changes else ():
        connection.execute(sql.SQL("DROP INDEX IF EXISTS {}").format(sql.Identifier(name)))


def restore(connection: Connection) -> None:
    """At every sync, since the one that dropped them may have been killed."""
    if len(_present(connection)) == len(_DEFINITIONS) or not _is_owner(connection):
        return
    with connection.transaction():
        connection.execute(f"{_SETTINGS}; LOCK drawers IN SHARE ROW EXCLUSIVE MODE")
        for missing in _DEFINITIONS.keys() - _present(connection).keys():
            connection.execute(f"CREATE INDEX ON drawers USING {_DEFINITIONS[missing]}")
        connection.execute("ANALYZE drawers")


def _present(connection: Connection) -> dict[str, str]:
    """The name of each, by the words that tell it from the others."""
    query = """SELECT indexname, indexdef FROM pg_indexes
               WHERE schemaname = 'mempalace' AND tablename = 'drawers'"""
    found = connection.execute(query).fetchall()
    return {sign: name for sign in _DEFINITIONS for name, text in found if sign in text}


def _is_owner(connection: Connection) -> bool:
    query = "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = 'drawers'::regclass"
    ((is_owner,),) = connection.execute(query)
    return bool(is_owner)

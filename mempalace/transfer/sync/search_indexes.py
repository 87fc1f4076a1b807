"""Drops the server's search indexes for a large push: built afterwards, they cost a tenth."""

from mempalace.core.postgres import Connection, sql
from mempalace.transfer.sync.schema import INDEXED_DIMENSIONS

LARGE_PUSH = 5_000  # changes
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


def drop_if_large_push(connection: Connection, changes: int) -> None:
    """Drop the search indexes if a push will be most of the table. Search is slower meanwhile."""
    if changes < LARGE_PUSH or not _is_owner(connection):
        return
    ((held,),) = connection.execute("SELECT count(*) FROM drawers")
    if 3 * held < changes:
        for name in _existing_indexes(connection).values():
            connection.execute(sql.SQL("DROP INDEX IF EXISTS {}").format(sql.Identifier(name)))


def restore(connection: Connection) -> None:
    """Build any search index that the server lacks, as after a large or interrupted push."""
    if len(_existing_indexes(connection)) == len(_DEFINITIONS) or not _is_owner(connection):
        return
    with connection.transaction():
        connection.execute(f"{_SETTINGS}; LOCK drawers IN SHARE ROW EXCLUSIVE MODE")
        for missing in _DEFINITIONS.keys() - _existing_indexes(connection).keys():
            connection.execute(f"CREATE INDEX ON drawers USING {_DEFINITIONS[missing]}")
        connection.execute("ANALYZE drawers")


def _existing_indexes(connection: Connection) -> dict[str, str]:
    """Map each kind of search index that exists on the server to the index's name."""
    query = """SELECT indexname, indexdef FROM pg_indexes
               WHERE schemaname = 'mempalace' AND tablename = 'drawers'"""
    found = connection.execute(query).fetchall()
    return {sign: name for sign in _DEFINITIONS for name, text in found if sign in text}


def _is_owner(connection: Connection) -> bool:
    """True if our role owns the table of drawers, and so may change its indexes."""
    query = "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = 'drawers'::regclass"
    ((is_owner,),) = connection.execute(query)
    return bool(is_owner)

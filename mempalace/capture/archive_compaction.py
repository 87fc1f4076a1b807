"""Merges the archive's small chunks, since they compress better together than alone."""

from mempalace.agents.reading.tailing import BATCH
from mempalace.forget import mentions
from mempalace.store import archive, shares
from mempalace.store.compression import ZLIB
from mempalace.store.connection import Ledger

# A chunk needs merging if a hook wrote it, or if the next chunk would fit in with it.
_NEEDS_MERGING = f"""(a.codec = '{ZLIB}' OR EXISTS (
    SELECT 1 FROM archive n WHERE n.source = a.source AND n.offset = a.stop AND n.id != a.id
    AND n.stop - a.offset <= {BATCH}))"""


def merge_chunks(ledger: Ledger, saved_before: int) -> None:
    """Merge the small chunks of each source that has had no save since `saved_before`.

    A server replaces the chunks that came from it by their ranges, so those stay as they are.
    """
    query = f"""SELECT DISTINCT s.id FROM sources s JOIN archive a ON a.source = s.id
                WHERE s.saved < ? AND s.inode NOT LIKE 'pulled %' AND {_NEEDS_MERGING}"""
    for (source,) in ledger.execute(query, (saved_before,)).fetchall():
        merged_to = -1
        while True:
            with ledger.writing():
                # A purge goes through the chunks by their rows, and would miss one that moved.
                run = [] if mentions.last_purge(ledger) else _next_run(ledger, source, merged_to)
                if not run:
                    break
                _merge(ledger, run)
            merged_to = run[-1].offset


def _next_run(ledger: Ledger, source: int, after: int) -> list[archive.ChunkRange]:
    """Find the first adjacent chunks past the offset `after` that can be merged into one."""
    query = f"""SELECT id, offset, stop FROM archive WHERE source = :source AND offset >= (
                    SELECT offset FROM archive a WHERE source = :source AND offset > :after
                    AND {_NEEDS_MERGING} ORDER BY offset LIMIT 1) ORDER BY offset"""
    run: list[archive.ChunkRange] = []
    for row in ledger.execute(query, {"source": source, "after": after}).fetchall():
        chunk = archive.ChunkRange(*row)
        if run and (chunk.offset != run[-1].stop or chunk.stop - run[0].offset > BATCH):
            break
        run.append(chunk)
    return run


def _merge(ledger: Ledger, run: list[archive.ChunkRange]) -> None:
    """Replace adjacent archive chunks with one, queued for the server only if a part was."""
    first, *others = run
    data = b"".join(archive.read(ledger, chunk.row) for chunk in run)
    with shares.not_queueing(ledger):
        archive.replace(ledger, first.row, archive.Chunk(first.offset, run[-1].stop, data))
    for chunk in others:
        archive.drop(ledger, chunk.row)
    if any(shares.is_waiting(ledger, shares.CHUNK, str(chunk.row)) for chunk in others):
        shares.queue(ledger, shares.CHUNK, [str(first.row)])

"""Keeps the approximate index in step with the ledger, and builds it again when it goes wrong."""

import os
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from importlib.util import find_spec

from mempalace.core import disk, locks
from mempalace.core.config import Config
from mempalace.core.errors import IndexFailedError, LedgerBusyError
from mempalace.core.hashing import digest
from mempalace.core.progress import Progress
from mempalace.store import vectors
from mempalace.store.connection import Ledger, sqlite_version
from mempalace.store.vectors import Block, Space
from mempalace.vectors.child import IndexChild
from mempalace.vectors.contract import require_backend
from mempalace.vectors.folder import Coverage, IndexFolder, size_cap

EXACT = "exact"

_LOCK_PATIENCE = 30.0
_READ_BACK = 0.99  # the cosine between a vector and what the index gives back for it


def backend_for(ledger: Ledger, config: Config) -> str:
    """Name the vector backend to use; "auto" means Chroma for a large palace, or else exact."""
    if config.backend != "auto":
        return config.backend
    spaces = vectors.spaces(ledger)
    is_large = spaces and vectors.count(ledger, spaces[0].id) > config.index_threshold
    return "chroma" if is_large and _can_run_chroma() else EXACT


def _can_run_chroma() -> bool:
    """True if Chroma is installed, which some platforms lack, and SQLite is 3.35 or later."""
    return bool(find_spec("chromadb")) and sqlite_version() >= (3, 35)


def usable_revision(config: Config, backend: str, space: Space) -> int:
    """Return the revision of the ledger's vectors that the index is up to date with.

    The result is 0 if the index is of another backend, server or set of vectors.
    """
    found = IndexFolder(config.palace).coverage()
    is_ours = replace(found, revision=0) == Coverage(backend, _url_hash(config), space.token)
    return found.revision if is_ours and found.revision <= space.revision else 0


def is_behind(ledger: Ledger, config: Config) -> bool:
    """True if an approximate index is wanted, and is out of date or was not closed cleanly."""
    backend = backend_for(ledger, config)
    spaces = vectors.spaces(ledger)
    if backend == EXACT or not spaces:
        return False
    is_current = usable_revision(config, backend, spaces[0]) == spaces[0].revision
    folder = IndexFolder(config.palace)
    return not is_current or not (folder.is_sealed() or locks.is_locked(folder.lock))


def update(
    ledger: Ledger, config: Config, progress: Progress, may_continue: Callable[[], bool]
) -> None:
    """Add new vectors to the index. A failure only warns, since the exact scan then answers."""
    backend = backend_for(ledger, config)
    if backend != EXACT:
        require_backend(backend)
    if not is_behind(ledger, config):
        return
    try:
        with _lock_index(config) as lock:
            try:
                _update_locked(ledger, config, backend, lock, progress, may_continue)
            except IndexFailedError:
                if config.index_url:
                    raise
                _update_locked(
                    ledger, config, backend, lock, progress, may_continue
                )  # now in a fresh folder
    except (IndexFailedError, LedgerBusyError) as error:
        progress.warn(
            f"The {backend} index was not updated ({str(error).rstrip('.')}); "
            "search is exact meanwhile, and the next mine tries again."
        )


def maintain(ledger: Ledger, config: Config, kinds: tuple[str, ...]) -> None:
    """Run the given maintenance tasks, such as compact, that the vector index's backend offers."""
    backend = backend_for(ledger, config)
    spaces = vectors.spaces(ledger)
    if backend == EXACT or not spaces or not usable_revision(config, backend, spaces[0]):
        return
    with _lock_index(config) as lock, suppress(IndexFailedError):
        if IndexFolder(config.palace).is_sealed():
            child = IndexChild(
                config,
                backend,
                spaces[0].dimension,
                lock,
                size_limit(ledger, spaces[0]),
                gives_way=False,
            )
            for kind in kinds:
                if kind in child.wait():
                    child.call("maintain", kind)
            child.close()


def drop(config: Config) -> bool:
    """Delete the vector index and any quarantined copy. False if its server was not reached."""
    folder = IndexFolder(config.palace)
    if not os.path.isdir(folder.path):
        return True
    is_cleared = True
    with _lock_index(config) as lock:
        found = folder.coverage()
        if found.backend and found.url and found.url == _url_hash(config):
            try:
                child = IndexChild(config, found.backend, 0, lock, size_cap(0, 0), gives_way=False)
                child.call("clear")
                child.close()
            except IndexFailedError:
                is_cleared = False
        folder.discard()
        shutil.rmtree(folder.quarantine, ignore_errors=True)
    return is_cleared


def size_limit(ledger: Ledger, space: Space) -> int:
    """Compute the most bytes that an index of the ledger's vectors may take on disk."""
    return size_cap(vectors.count(ledger, space.id), space.dimension)


def _url_hash(config: Config) -> str:
    """Hash the index server's URL for the state file, too short to reveal a password in it."""
    return config.index_url and digest(os.fsencode(config.index_url), 2).hex()


def _lock_index(config: Config) -> AbstractContextManager[int]:
    """Hold the index's lock, asking any reader to give it up."""
    folder = IndexFolder(config.palace)
    busy = LedgerBusyError(f"Another process keeps {folder.path} open; try again.")
    return locks.holding(folder.lock, _LOCK_PATIENCE, busy, folder.request)


def _update_locked(
    ledger: Ledger,
    config: Config,
    backend: str,
    lock: int,
    progress: Progress,
    may_continue: Callable[[], bool],
) -> None:
    """Bring the locked index up to date, from scratch if it cannot be trusted, and verify it."""
    folder = IndexFolder(config.palace)
    space = vectors.spaces(ledger)[0]
    limit = size_limit(ledger, space)
    # A server keeps its own files safe, and storing a vector twice does no harm.
    is_sound = bool(config.index_url) or folder.is_sealed()
    revision = usable_revision(config, backend, space) if is_sound else 0
    if not revision:
        folder.discard(keep_under=0 if is_sound else limit)
    coverage = Coverage(backend, _url_hash(config), space.token, revision)
    folder.record(coverage)
    child = IndexChild(config, backend, space.dimension, lock, limit, gives_way=False)
    try:
        if not revision:
            child.call("clear")
        is_whole = _add_changed_blocks(
            ledger, config, child, space, coverage, progress, may_continue
        )
        if is_whole and child.call("count") != vectors.count(ledger, space.id):
            folder.record(replace(coverage, revision=0))
            raise IndexFailedError("it does not hold as many vectors as the ledger")
        if not child.close():
            raise IndexFailedError("it did not close cleanly")
        _require_size_under(folder, limit)
    except IndexFailedError:
        child.close()
        if not config.index_url:
            folder.discard(keep_under=limit)
        raise
    finally:
        child.close()


def _add_changed_blocks(
    ledger: Ledger,
    config: Config,
    child: IndexChild,
    space: Space,
    coverage: Coverage,
    progress: Progress,
    may_continue: Callable[[], bool],
) -> bool:
    """Copy the ledger's changed blocks of vectors into the index.

    Returns False if the copying stopped early, or the ledger's vectors changed meanwhile.
    """
    folder = IndexFolder(config.palace)
    limit = size_limit(ledger, space)
    todo = vectors.changed_blocks(ledger, space.id, coverage.revision)
    progress.start("Indexing", len(todo))
    for number, (block_id, revision) in enumerate(todo):
        if not may_continue() or locks.is_locked(folder.request):
            return False
        disk.require_free_space(config)
        if block := vectors.block(ledger, block_id):
            _store_block(child, block, space.dimension)
        _require_size_under(folder, limit)
        if number + 1 < len(todo) and todo[number + 1][1] > revision:
            folder.record(replace(coverage, revision=revision))
        progress.advance(1)
    folder.record(replace(coverage, revision=space.revision))
    return vectors.spaces(ledger)[0] == space


def _store_block(child: IndexChild, block: Block, dimension: int) -> None:
    """Store a block of vectors in the index and read two back, as Chroma hides a failed write."""
    import numpy as np  # slow, and most users of this module store nothing

    from mempalace.vectors.exact import decode

    ids, matrix = decode(block, dimension)
    if not ids:
        return
    child.call("upsert", ids, matrix)
    stored = child.call("fetch", list({ids[0], ids[-1]}))
    for row in (0, -1):
        given, found = matrix[row], stored.get(ids[row], np.zeros(dimension))
        if not found @ given > _READ_BACK * np.linalg.norm(found) * np.linalg.norm(given):
            raise IndexFailedError("it does not give back what it was given")


def _require_size_under(folder: IndexFolder, limit: int) -> None:
    """Raise IndexFailedError if the index's files have grown to `limit` bytes."""
    if disk.size_of(folder.live) >= limit:
        raise IndexFailedError("it grew to ten times its expected size")

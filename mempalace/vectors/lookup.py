"""Answers a long-lived process's queries from the approximate index, whenever that is at hand."""

import os
import time
from collections.abc import Iterable, Sequence
from itertools import chain, islice

from mempalace.core import locks
from mempalace.core.config import Config
from mempalace.core.errors import IndexFailedError
from mempalace.store import vectors
from mempalace.store.connection import Ledger
from mempalace.store.vectors import Space
from mempalace.vectors import exact, index_maintenance
from mempalace.vectors.child import IndexChild
from mempalace.vectors.embedders.base import Vectors
from mempalace.vectors.folder import IndexFolder

_QUERY_TIMEOUT = 5.0
_RESTART_DELAY = (
    2.0  # seconds before a child that ended is replaced, so that a writer gets its turn
)
_SAMPLE_BLOCKS = 8


class IndexedSimilarities:
    """One query's similarities, where the index proposes drawers and the ledger gives cosines."""

    def __init__(
        self, ledger: Ledger, space: Space, query: Vectors, child: IndexChild, revision: int
    ) -> None:
        self._ledger = ledger
        self._space = space
        self._query = query
        self._child = child
        self._fresh = exact.compare(vectors.blocks(ledger, space.id, revision), query)
        self.count = vectors.count(ledger, space.id)
        self.mean = exact.compare(
            islice(vectors.blocks(ledger, space.id), _SAMPLE_BLOCKS), query
        ).mean

    def nearest(self, limit: int, among: Sequence[int] | None = None) -> list[int]:
        """List the drawers closest to the query, by the approximate index.

        An exact scan answers if the drawers to choose `among` are given, or if the index fails.
        """
        if among is not None:
            return self._scan(among).nearest(limit, among)
        try:
            nominated = self._child.call("nearest", self._query, limit, timeout=_QUERY_TIMEOUT)
        except IndexFailedError:
            blocks = vectors.blocks(self._ledger, self._space.id)
            return exact.compare(blocks, self._query).nearest(limit)
        cosines = self.of(chain(nominated, self._fresh.nearest(limit)))
        return sorted(cosines, key=cosines.__getitem__, reverse=True)[:limit]

    def of(self, drawers: Iterable[int]) -> dict[int, float]:
        """Compute the cosines of these drawers, leaving out any with no vector."""
        wanted = set(drawers)
        blocks = vectors.blocks_holding(self._ledger, self._space.id, wanted)
        return exact.cosines_of(blocks, wanted, self._query)

    def _scan(self, drawers: Sequence[int]) -> exact.Similarities:
        """Compare the query exactly with the blocks that hold these drawers."""
        return exact.compare(
            vectors.blocks_holding(self._ledger, self._space.id, drawers), self._query
        )


class IndexLookup:
    """A reader that keeps the approximate index open between searches, and never waits for it."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._child: IndexChild | None = None
        self._ended = 0.0

    def compare(self, ledger: Ledger, space: Space, query: Vectors) -> IndexedSimilarities | None:
        """Compare a query with the drawers by the index; None if it is not ready or not usable."""
        backend = index_maintenance.backend_for(ledger, self._config)
        revision = 0
        if backend != index_maintenance.EXACT:
            revision = index_maintenance.usable_revision(self._config, backend, space)
        if self._child and not (revision and self._child.is_running):
            self.close()
        if revision and not self._child and time.monotonic() > self._ended + _RESTART_DELAY:
            self._start(ledger, backend, space)
        try:
            if self._child and self._child.is_ready():
                return IndexedSimilarities(ledger, space, query, self._child, revision)
        except IndexFailedError:
            self.close()
        return None

    def close(self) -> None:
        """Stop the index's child process, and note the time so that no other starts at once."""
        if self._child:
            self._child.close()
        self._child = None
        self._ended = time.monotonic()

    def _start(self, ledger: Ledger, backend: str, space: Space) -> None:
        """Start the index's child process, if the index is free and was closed cleanly."""
        folder = IndexFolder(self._config.palace)
        if locks.is_locked(folder.request) or (lock := locks.claim(folder.lock)) is None:
            return
        try:
            if folder.is_sealed():
                cap = index_maintenance.size_limit(ledger, space)
                self._child = IndexChild(
                    self._config, backend, space.dimension, lock, cap, gives_way=True
                )
        except IndexFailedError:
            self.close()
        finally:
            os.close(lock)

"""Embeds the drawers that have no vector yet, under the palace lock.

The modules that need numpy are imported on use, since many runs have nothing to embed.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mempalace.core import platform
from mempalace.core.config import Config
from mempalace.core.errors import ModelUnavailableError, PalaceError
from mempalace.core.locks import (
    GAVE_WAY,
    MineAlreadyRunningError,
    is_exclusive_requested,
    mine_palace_lock,
)
from mempalace.core.progress import Progress
from mempalace.store import vectors
from mempalace.store.connection import Ledger
from mempalace.store.opening import open_for_writing
from mempalace.vectors import index_maintenance
from mempalace.vectors.selected_model import SelectedModel

if TYPE_CHECKING:
    from mempalace.vectors.embedders.base import Vectors


_BATCH_PER_THREAD = 16
_BATCHES_LISTED = 30  # at once, since each listing sorts the whole queue
_REEMBED_PATIENCE = 10.0


@dataclass
class EmbeddingReport:
    """How many drawers a run embedded. `already_running` says why it left them to another run."""

    embedded: int = 0
    unembedded: int = 0
    already_running: str | None = None


class Indexer:
    """A worker that embeds the drawers that have no vector yet."""

    def __init__(
        self, ledger: Ledger, config: Config, progress: Progress, *, foreground: bool
    ) -> None:
        self.embedded = 0
        self.model = SelectedModel(ledger, config, progress, foreground=foreground)
        self._ledger = ledger
        self._config = config
        self._progress = progress

    @property
    def pending(self) -> int:
        """The number of drawers that wait to be embedded."""
        return vectors.count_pending(self._ledger, self._config.embed_everything)

    def run(self, seconds: float = float("inf")) -> None:
        """Embed waiting drawers within a time limit; raise if the palace lock is taken.

        Without a limit, an English palace first checks whether it needs the multilingual model.
        """
        deadline = time.monotonic() + seconds
        if seconds == float("inf"):
            with suppress(ModelUnavailableError):  # which matters only if there is work for it
                self.model.follow_language()  # before the lock, as it may download
        with mine_palace_lock(self._config.palace):
            self.drain(deadline)
        # A mine that found the lock taken has left its drawers to us.
        while self.pending and time.monotonic() < deadline:
            try:
                with mine_palace_lock(self._config.palace):
                    self.drain(deadline)
            except MineAlreadyRunningError:
                return

    def drain(self, deadline: float = float("inf")) -> None:
        """Embed waiting drawers until none is left or the deadline passes.

        Without a deadline, the vector index is then updated too. The caller holds the palace lock.
        """
        ledger = self._ledger
        self.model.begin_or_cancel_change()
        if total := self.pending:
            space = self.model.prepare_vector_set()
            from mempalace.vectors.exact import quantize

            self._progress.start("Embedding", total)
            for batch in self._batches(space.id):
                matrix = self._embed([text for _, text in batch])
                with ledger.writing():
                    self.embedded += vectors.store(ledger, space.id, quantize(batch, matrix))
                self._progress.advance(len(batch))
                if not self._may_continue():
                    raise MineAlreadyRunningError(GAVE_WAY)
                if time.monotonic() > deadline:
                    return
        for space in vectors.spaces(ledger)[1:]:
            with ledger.writing():
                vectors.activate(ledger, space.id)
        if deadline == float("inf"):  # opening an index alone takes most of a checkpoint's time
            index_maintenance.update(ledger, self._config, self._progress, self._may_continue)

    def _batches(self, space: int) -> Iterator[list[tuple[int, str]]]:
        """Yield the row and text of waiting drawers, a few at a time, until there are none."""
        size = _BATCH_PER_THREAD * self.model.threads
        while waiting := vectors.next_pending(self._ledger, space, size * _BATCHES_LISTED):
            for first in range(0, len(waiting), size):
                yield waiting[first : first + size]

    def _embed(self, texts: list[str]) -> Vectors:
        """Embed texts, in a thread of low priority if this is an unattended run.

        The whole process is not lowered, since a busy machine would then starve it while it has the
        write lock, and it could not raise its priority again.
        """
        if not self._config.is_unattended:
            return self.model.load().embed_drawers(texts)
        from concurrent.futures import ThreadPoolExecutor  # slow: it loads logging

        with ThreadPoolExecutor(1, initializer=platform.lower_thread_priority) as pool:
            return pool.submit(self.model.load().embed_drawers, texts).result()

    def _may_continue(self) -> bool:
        """True unless another process is asking to have the palace to itself."""
        return not is_exclusive_requested(self._config.palace)


def reembed(config: Config, progress: Progress, remember_model: bool) -> int:
    """Embed every drawer again, with the configured model or the one that fits, and count them.

    The old vectors answer searches until that is done.
    """
    with open_for_writing(config) as ledger:
        indexer = Indexer(ledger, config, progress, foreground=True)
        try:
            with mine_palace_lock(config.palace, _REEMBED_PATIENCE):
                indexer.model.choose_afresh()
                indexer.model.add_vector_set()
                if remember_model:  # only now that it is known to load
                    config.store("model", config.model)
                indexer.drain()
        except MineAlreadyRunningError:
            raise PalaceError(
                f"A mine is embedding in {config.palace}; run this again when it has ended."
            ) from None
        return indexer.embedded


def embed_pending(
    ledger: Ledger, config: Config, report: EmbeddingReport, progress: Progress, wanted: bool = True
) -> None:
    """Embed the waiting drawers if asked to, and report the counts. A missing model only warns."""
    indexer = Indexer(ledger, config, progress, foreground=True)
    try:
        if wanted:
            indexer.run()
            indexer.model.fetch()
    except MineAlreadyRunningError as error:
        report.already_running = str(error)
    except ModelUnavailableError as error:
        progress.warn(f"{error} The text is saved, and keyword search finds it.")
    report.embedded, report.unembedded = indexer.embedded, indexer.pending


def embed_only(config: Config, progress: Progress) -> None:
    """Open the palace and embed the waiting drawers, without mining anything."""
    with open_for_writing(config) as ledger:
        embed_pending(ledger, config, EmbeddingReport(), progress)

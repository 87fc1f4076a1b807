"""Embeds the drawers that have no vector yet, under the palace lock.

The modules that need numpy are imported on use, since many runs have nothing to embed.
"""

from __future__ import annotations

import os
import time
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
from mempalace.store.vectors import Space
from mempalace.vectors import index_maintenance
from mempalace.vectors.embedders.loading import load_embedder

if TYPE_CHECKING:
    from mempalace.vectors.embedders.base import Embedder, Vectors


_BATCH_PER_THREAD = 16
_REEMBED_PATIENCE = 10.0


@dataclass
class EmbeddingReport:
    """How many drawers a run embedded. `already_running` says why it left them to another run."""

    embedded: int = 0
    unembedded: int = 0
    already_running: str | None = None


class Indexer:
    """A worker that embeds the drawers that have no vector yet.

    In the foreground it may download the model, and it uses every core if somebody waits.
    """

    def __init__(
        self, ledger: Ledger, config: Config, progress: Progress, *, foreground: bool
    ) -> None:
        self.embedded = 0
        self._ledger = ledger
        self._config = config
        self._progress = progress
        self._foreground = foreground
        self._threads = (os.cpu_count() or 1) if foreground and not config.is_unattended else 1
        self._embedder: Embedder | None = None

    @property
    def pending(self) -> int:
        """The number of drawers that wait to be embedded."""
        return vectors.count_pending(self._ledger, self._config.embed_everything)

    def run(self, seconds: float = float("inf")) -> None:
        """Embed waiting drawers within a time limit; raise if the palace lock is taken."""
        deadline = time.monotonic() + seconds
        with mine_palace_lock(self._config.palace):
            self.drain(deadline)
        # A mine that found the lock taken has left its drawers to us.
        while self.pending and time.monotonic() < deadline:
            try:
                with mine_palace_lock(self._config.palace):
                    self.drain(deadline)
            except MineAlreadyRunningError:
                return

    def add_vector_set(self) -> None:
        """Add an empty set of vectors for the configured model, unless one is already being filled.

        The caller holds the palace lock.
        """
        from mempalace.vectors import identity

        probe = identity.probe(self._load_model())
        found = vectors.spaces(self._ledger)[1:]
        if not any((space.model, space.probe) == (self._config.model, probe) for space in found):
            baseline = identity.baseline(self._load_model())
            with self._ledger.writing():
                vectors.add_space(
                    self._ledger, self._config.model, probe, baseline, self._config.embed_everything
                )

    def drain(self, deadline: float = float("inf")) -> None:
        """Embed waiting drawers until none is left or the deadline passes.

        Without a deadline, the vector index is then updated too. The caller holds the palace lock.
        """
        ledger = self._ledger
        self._check_model()
        if total := self.pending:
            self._load_model()  # first, since numpy loads meanwhile
            from mempalace.vectors.exact import quantize

            space = self._prepare_space()
            self._progress.start("Embedding", total)
            while batch := vectors.next_pending(
                ledger, space.id, _BATCH_PER_THREAD * self._threads
            ):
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

    def _embed(self, texts: list[str]) -> Vectors:
        """Embed texts, in a thread of low priority if this is an unattended run.

        The whole process is not lowered, since a busy machine would then starve it while it has the
        write lock, and it could not raise its priority again.
        """
        if not self._config.is_unattended:
            return self._load_model().embed_drawers(texts)
        from concurrent.futures import ThreadPoolExecutor  # slow: it loads logging

        with ThreadPoolExecutor(1, initializer=platform.lower_thread_priority) as pool:
            return pool.submit(self._load_model().embed_drawers, texts).result()

    def _may_continue(self) -> bool:
        """True unless another process is asking to have the palace to itself."""
        return not is_exclusive_requested(self._config.palace)

    def _check_model(self) -> None:
        """Raise if the configured embedding model is not the one that the palace's vectors use.

        Configuring the old model again during a `reembed` cancels the `reembed`.
        """
        found = vectors.spaces(self._ledger)
        model = self._config.model
        if len(found) > 1 and found[0].model == model and found[1].model != model:
            with self._ledger.writing():
                vectors.activate(self._ledger, found[0].id)
        elif found:
            found[-1].require_model(model)

    def _prepare_space(self) -> Space:
        """Return the set of vectors to add to, creating it if need be and checking its model."""
        from mempalace.vectors import identity

        if not vectors.spaces(self._ledger):
            self.add_vector_set()
        space = vectors.spaces(self._ledger)[-1]
        if warning := identity.check_model(space, self._load_model()):
            self._progress.warn(warning)
        if space.every_kind != self._config.embed_everything:
            with self._ledger.writing():
                vectors.queue_missing(self._ledger, space.id, self._config.embed_everything)
        return space

    def _load_model(self) -> Embedder:
        """Return the embedder, loading it on first use."""
        self._embedder = self._embedder or load_embedder(
            self._config, download=self._foreground, threads=self._threads
        )
        return self._embedder


def reembed(config: Config, progress: Progress, remember_model: bool) -> int:
    """Embed every drawer again with the configured model, and return how many were embedded.

    The old vectors answer searches until that is done.
    """
    with open_for_writing(config) as ledger:
        indexer = Indexer(ledger, config, progress, foreground=True)
        try:
            with mine_palace_lock(config.palace, _REEMBED_PATIENCE):
                indexer.add_vector_set()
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
    except MineAlreadyRunningError as error:
        report.already_running = str(error)
    except ModelUnavailableError as error:
        progress.warn(f"{error} The text is saved, and keyword search finds it.")
    report.embedded, report.unembedded = indexer.embedded, indexer.pending


def embed_only(config: Config, progress: Progress) -> None:
    """Open the palace and embed the waiting drawers, without mining anything."""
    with open_for_writing(config) as ledger:
        embed_pending(ledger, config, EmbeddingReport(), progress)

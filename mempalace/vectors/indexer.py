"""Embeds the drawers that have no vector yet, under the palace lock.

The modules that need numpy are imported on use, since many runs have nothing to embed.
"""

from __future__ import annotations

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mempalace.core import platform
from mempalace.core.config import ENGLISH_MODEL, MULTILINGUAL_MODEL, Config
from mempalace.core.errors import ModelUnavailableError, PalaceError
from mempalace.core.locks import (
    GAVE_WAY,
    MineAlreadyRunningError,
    is_exclusive_requested,
    mine_palace_lock,
)
from mempalace.core.progress import Progress
from mempalace.store import markers, vectors
from mempalace.store.connection import Ledger
from mempalace.store.opening import open_for_writing
from mempalace.store.vectors import Space
from mempalace.vectors import index_maintenance, model_choice
from mempalace.vectors.embedders import files
from mempalace.vectors.embedders.loading import load_embedder

if TYPE_CHECKING:
    from mempalace.vectors.embedders.base import Embedder, Vectors


_BATCH_PER_THREAD = 16
_REEMBED_PATIENCE = 10.0
_MULTILINGUAL = f"{MULTILINGUAL_MODEL} (a 220 MB download)"


@dataclass
class EmbeddingReport:
    """How many drawers a run embedded. `already_running` says why it left them to another run."""

    embedded: int = 0
    unembedded: int = 0
    already_running: str | None = None


class Indexer:
    """A worker that embeds the drawers that have no vector yet.

    In the foreground it may download its model, and it uses every core if somebody waits.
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
        self._chosen = ""  # a model that is to replace the palace's

    @property
    def model(self) -> str:
        """The name of the model that embeds."""
        return self._chosen or model_choice.palace_model(self._ledger, self._config)

    @property
    def pending(self) -> int:
        """The number of drawers that wait to be embedded."""
        return vectors.count_pending(self._ledger, self._config.embed_everything)

    def run(self, seconds: float = float("inf")) -> None:
        """Embed waiting drawers within a time limit; raise if the palace lock is taken.

        Without a limit, an English palace first checks whether it needs the multilingual model.
        """
        deadline = time.monotonic() + seconds
        if seconds == float("inf") and not self._config.model and self.model == ENGLISH_MODEL:
            with suppress(ModelUnavailableError):  # which matters only if there is work for it
                self._follow_language()  # before the lock, as it may download
        with mine_palace_lock(self._config.palace):
            self.drain(deadline)
        # A mine that found the lock taken has left its drawers to us.
        while self.pending and time.monotonic() < deadline:
            try:
                with mine_palace_lock(self._config.palace):
                    self.drain(deadline)
            except MineAlreadyRunningError:
                return

    def choose_afresh(self) -> None:
        """Choose the model that the talk needs now, unless one is configured."""
        if not self._config.model:
            self._chosen = ENGLISH_MODEL
            if model_choice.needs_multilingual_model(self._ledger, self._load_model()):
                self._chosen = MULTILINGUAL_MODEL

    def fetch_model(self) -> None:
        """Download the built-in model of a palace whose vectors were made on another machine."""
        is_needed = vectors.spaces(self._ledger) and self.model in files.BUILT_IN
        if is_needed and not files.local_files(self._config, self.model):
            self._load_model()

    def add_vector_set(self) -> None:
        """Add an empty set of vectors for the model, unless one is already being filled.

        The caller holds the palace lock.
        """
        from mempalace.vectors import identity

        probe = identity.probe(self._load_model())
        found = vectors.spaces(self._ledger)[1:]
        if not any((space.model, space.probe) == (self.model, probe) for space in found):
            baseline = identity.baseline(self._load_model())
            with self._ledger.writing():
                vectors.add_space(
                    self._ledger, self.model, probe, baseline, self._config.embed_everything
                )
        self._chosen = ""

    def drain(self, deadline: float = float("inf")) -> None:
        """Embed waiting drawers until none is left or the deadline passes.

        Without a deadline, the vector index is then updated too. The caller holds the palace lock.
        """
        ledger = self._ledger
        if self._chosen and self._chosen != model_choice.palace_model(ledger, self._config):
            self.add_vector_set()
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

    def _follow_language(self) -> None:
        """Change to the multilingual model if the talk needs it, and it can be loaded."""
        latest = model_choice.latest_talk(self._ledger)
        checked = markers.english_until(self._ledger)
        if latest in (0, checked):
            return
        self._check_model()
        if not model_choice.needs_multilingual_model(self._ledger, self._load_model(), checked):
            with self._ledger.writing():
                markers.set_english_until(self._ledger, latest)
            return
        reason = model_choice.NOT_ENGLISH
        self._progress.tell(f"{reason}, so it gets {_MULTILINGUAL}.")
        try:
            self._embedder = load_embedder(
                self._config, MULTILINGUAL_MODEL, download=True, threads=self._threads
            )
            self._chosen = MULTILINGUAL_MODEL
        except ModelUnavailableError as error:
            self._progress.warn(f"{reason}, and is searched by keyword for now. {error}")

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
        model = self.model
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
        model = self.model
        if not self._embedder or self._embedder.model != model:
            is_large = model == MULTILINGUAL_MODEL
            if is_large and self._foreground and not files.local_files(self._config, model):
                self._progress.tell(f"Fetching the embedding model, {_MULTILINGUAL}.")
            self._embedder = load_embedder(
                self._config, model, download=self._foreground, threads=self._threads
            )
        return self._embedder


def reembed(config: Config, progress: Progress, remember_model: bool) -> int:
    """Embed every drawer again, with the configured model or the one that fits, and count them.

    The old vectors answer searches until that is done.
    """
    with open_for_writing(config) as ledger:
        indexer = Indexer(ledger, config, progress, foreground=True)
        try:
            with mine_palace_lock(config.palace, _REEMBED_PATIENCE):
                indexer.choose_afresh()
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
            indexer.fetch_model()
    except MineAlreadyRunningError as error:
        report.already_running = str(error)
    except ModelUnavailableError as error:
        progress.warn(f"{error} The text is saved, and keyword search finds it.")
    report.embedded, report.unembedded = indexer.embedded, indexer.pending


def embed_only(config: Config, progress: Progress) -> None:
    """Open the palace and embed the waiting drawers, without mining anything."""
    with open_for_writing(config) as ledger:
        embed_pending(ledger, config, EmbeddingReport(), progress)

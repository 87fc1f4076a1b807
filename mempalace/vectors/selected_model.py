"""Loads the model that embeds a palace, changes it when the talk needs that, and checks it.

The modules that need numpy are imported on use, since many runs have nothing to embed.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from mempalace.core.config import ENGLISH_MODEL, MULTILINGUAL_MODEL, Config
from mempalace.core.errors import ModelUnavailableError
from mempalace.core.progress import Progress
from mempalace.store import markers, vectors
from mempalace.store.connection import Ledger
from mempalace.store.vectors import Space
from mempalace.vectors import model_choice
from mempalace.vectors.embedders import files
from mempalace.vectors.embedders.loading import load_embedder

if TYPE_CHECKING:
    from mempalace.vectors.embedders.base import Embedder

_MULTILINGUAL = f"{MULTILINGUAL_MODEL} (a 220 MB download)"


class SelectedModel:
    """The model that one run embeds with, and the set of vectors that it adds to.

    In the foreground it may be downloaded, and it uses every core if somebody waits.
    """

    def __init__(
        self, ledger: Ledger, config: Config, progress: Progress, *, foreground: bool
    ) -> None:
        self.threads = (os.cpu_count() or 1) if foreground and not config.is_unattended else 1
        self._ledger = ledger
        self._config = config
        self._progress = progress
        self._foreground = foreground
        self._embedder: Embedder | None = None
        self._chosen = ""  # a model that is to replace the palace's

    @property
    def name(self) -> str:
        """The model's name."""
        return self._chosen or model_choice.palace_model(self._ledger, self._config)

    def load(self) -> Embedder:
        """Return the embedder, loading it on first use."""
        name = self.name
        if not self._embedder or self._embedder.model != name:
            is_large = name == MULTILINGUAL_MODEL
            if is_large and self._foreground and not files.local_files(self._config, name):
                self._progress.tell(f"Fetching the embedding model, {_MULTILINGUAL}.")
            self._embedder = load_embedder(
                self._config, name, download=self._foreground, threads=self.threads
            )
        return self._embedder

    def fetch(self) -> None:
        """Download the built-in model of a palace whose vectors were made on another machine."""
        is_needed = vectors.spaces(self._ledger) and self.name in files.BUILT_IN
        if is_needed and not files.local_files(self._config, self.name):
            self.load()

    def follow_language(self) -> None:
        """Change an English palace to the multilingual model, if its new talk calls for that."""
        if self._config.model or self.name != ENGLISH_MODEL:
            return
        checked = markers.english_until(self._ledger)
        if model_choice.latest_talk(self._ledger) in (0, checked):
            return
        model_choice.vector_set_of(self._ledger, ENGLISH_MODEL)  # raises for any other palace
        if model_choice.judge_language(self._ledger, self.load(), checked) == ENGLISH_MODEL:
            return
        reason = model_choice.NOT_ENGLISH
        self._progress.tell(f"{reason}, so it needs {_MULTILINGUAL}.")
        try:
            self._embedder = load_embedder(
                self._config, MULTILINGUAL_MODEL, download=True, threads=self.threads
            )
            self._chosen = MULTILINGUAL_MODEL
        except ModelUnavailableError as error:
            self._progress.warn(f"{reason}; that part is searched by keyword for now. {error}")

    def choose_afresh(self) -> None:
        """Choose the model that the talk needs now, unless one is configured."""
        if self._config.model:
            return
        present, self._chosen = self.name, ENGLISH_MODEL  # whose vocabulary tells the language
        try:
            self._chosen = model_choice.judge_language(self._ledger, self.load())
        except ModelUnavailableError:
            if present == ENGLISH_MODEL:
                raise
            self._chosen = present
            self._progress.warn(f"{ENGLISH_MODEL} cannot be loaded, so the palace keeps its model.")

    def begin_or_cancel_change(self) -> None:
        """Begin the change to a newly chosen model, or cancel one if the old model is set again.

        Raises if another model made all of the vectors. The caller holds the palace lock.
        """
        if self.name != model_choice.palace_model(self._ledger, self._config):
            self.add_vector_set()
        wanted = model_choice.vector_set_of(self._ledger, self.name)
        if wanted and wanted.id != vectors.spaces(self._ledger)[-1].id:
            with self._ledger.writing():
                vectors.activate(self._ledger, wanted.id)

    def add_vector_set(self) -> None:
        """Add an empty set of vectors for the model, unless one is already being filled.

        The caller holds the palace lock.
        """
        from mempalace.vectors import identity

        probe = identity.probe(self.load())
        found = vectors.spaces(self._ledger)[1:]
        if not any((space.model, space.probe) == (self.name, probe) for space in found):
            baseline = identity.baseline(self.load())
            with self._ledger.writing():
                vectors.add_space(
                    self._ledger, self.name, probe, baseline, self._config.embed_everything
                )
        self._chosen = ""

    def prepare_vector_set(self) -> Space:
        """Return the set of vectors to add to, creating it if need be and checking its model."""
        embedder = self.load()  # first, since numpy loads meanwhile
        from mempalace.vectors import identity

        if not vectors.spaces(self._ledger):
            self.add_vector_set()
        space = vectors.spaces(self._ledger)[-1]
        if warning := identity.check_model(space, embedder):
            self._progress.warn(warning)
        if space.every_kind != self._config.embed_everything:
            with self._ledger.writing():
                vectors.queue_missing(self._ledger, space.id, self._config.embed_everything)
        return space

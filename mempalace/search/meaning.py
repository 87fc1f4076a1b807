"""Search by meaning: measures how close each drawer's vector is to the query's.

The modules that need numpy are imported on use, so that a search by keyword does not load it.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from math import log, sqrt
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

from mempalace.core.config import ENGLISH_MODEL, Config
from mempalace.core.errors import ModelUnavailableError
from mempalace.core.wording import counted
from mempalace.store import selection, vectors
from mempalace.store.connection import Ledger
from mempalace.store.selection import Where
from mempalace.store.vectors import Space
from mempalace.vectors.embedders.loading import lacking_runtime, load_embedder
from mempalace.vectors.model_choice import can_read, palace_model, vector_set_of

if TYPE_CHECKING:
    from mempalace.vectors.embedders.base import Embedder, Vectors
    from mempalace.vectors.exact import ExactScan, Similarities
    from mempalace.vectors.lookup import IndexedSimilarities, IndexLookup

# Margins are shares of the way from the cosine of unrelated texts to 1.
# This much shows that a query with no word in the palace still has an answer there. Among more
# drawers, chance alone gives a closer nearest one: the largest of n normal values grows about as
# sqrt(log(n / 2)) does, from a handful on.
_CONVINCING, _CONVINCING_GROWTH = 0.2, 0.057
# A model takes any two strings that it must spell out for alike, so those must be closer still.
_GIBBERISH, _BYTES_PER_TOKEN = 0.1, 2.5
# Once a paraphrase is known to have an answer, drawers this close may be it.
_PLAUSIBLE = 0.15
_FILTER_PROBE = 30  # with a filter, so many times the wanted number are tried before all are

_NOTHING_EMBEDDED = "Searched by keyword only: nothing is embedded yet; run `mempalace mine`."
UNREADABLE = "Searched by keyword only: the model knows only English, and few of these words."


class QuerySimilarity:
    """How similar the drawers are to one query, and the cosines from which that counts as a hit."""

    def __init__(
        self,
        ledger: Ledger,
        similarities: Similarities | IndexedSimilarities,
        baseline: float,
        embedder: Embedder,
        text: str,
    ) -> None:
        self.model = embedder.model
        self._ledger = ledger
        self._similarities = similarities
        self.baseline = baseline
        margin = _CONVINCING + _CONVINCING_GROWTH * sqrt(log(max(1, similarities.count / 2)))
        if len(text.encode(errors="replace")) < _BYTES_PER_TOKEN * embedder.count_tokens(text):
            margin += _GIBBERISH
        self.convincing = baseline + (1 - baseline) * margin
        self.plausible = baseline + (1 - baseline) * _PLAUSIBLE
        # The mean of a few drawers says little, so it is drawn toward the model's baseline.
        trust = similarities.count / (similarities.count + 10)
        self.typical = trust * similarities.mean + (1 - trust) * baseline

    def nearest(self, where: Where, count: int) -> list[int]:
        """Find the `count` drawers closest to the query among those that pass a filter."""
        if not where:
            return self._similarities.nearest(count)
        tried = self._similarities.nearest(count * _FILTER_PROBE)
        kept = selection.keep(self._ledger, tried, where)
        if len(kept) >= count or len(tried) == self._similarities.count:
            return kept[:count]
        return self._similarities.nearest(count, selection.all_ids(self._ledger, where))

    def rescaled(self, cosine: float) -> float:
        """Rescale a cosine so that unrelated text gives 0, whatever the model."""
        return (cosine - self.baseline) / (1 - self.baseline)

    def cosines(self, drawers: Collection[int]) -> dict[int, float]:
        """Return the cosine with the query of each of these drawers that has a vector."""
        return self._similarities.of(drawers)


class _LoadedModel(NamedTuple):
    """A model that was checked against a vector space, with the scanner of that space."""

    token: str  # of the space that it was checked against
    embedder: Embedder
    warning: str | None
    scan: ExactScan


def _load(config: Config, space: Space) -> _LoadedModel:
    """Load the model of a set of stored vectors, and check that it is the one that made them."""
    model = space.model or config.model or ENGLISH_MODEL
    embedder = load_embedder(config, model, threads=0)  # first, so numpy loads meanwhile
    from mempalace.vectors import exact, identity

    return _LoadedModel(
        space.token, embedder, identity.check_model(space, embedder), exact.ExactScan()
    )


class MeaningIndex:
    """A cache of the model and the vectors, kept between one palace's searches."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self.lookup: IndexLookup | None = None
        self._lock = Lock()
        self._embedder: Embedder | None = None
        self._loaded: _LoadedModel | None = None

    def compare(self, ledger: Ledger, text: str, notes: list[str]) -> QuerySimilarity | None:
        """Compare a query with the drawers' vectors, or return None and say why in `notes`."""
        spaces = vectors.spaces(ledger)
        # While a new space is filled, the old one answers with its own model.
        model = palace_model(ledger, self._config)
        wanted = vector_set_of(ledger, model)
        waiting = vectors.count_pending(ledger, self._config.embed_everything)
        if not spaces:
            if waiting:
                why = lacking_runtime(self._config, model)
                notes.append(f"Searched by keyword only. {why}" if why else _NOTHING_EMBEDDED)
            return None
        try:
            with self._lock:
                return self._compare(ledger, spaces[0], text, notes)
        except ModelUnavailableError as error:
            notes.append(f"Searched by keyword only. {error}")
            return None
        finally:
            if wanted and not wanted.active:
                notes.append(f"The change to {model} has {counted(waiting, 'drawer')} to go.")

    def embedder(self, ledger: Ledger) -> Embedder:
        """Load the palace's embedding model, to compare with vectors from outside the palace."""
        model = palace_model(ledger, self._config)
        with self._lock:
            if not self._embedder or self._embedder.model != model:
                self._embedder = load_embedder(self._config, model)
            return self._embedder

    def cosines_between(self, text: str, others: Sequence[str]) -> list[float]:
        """Compute a text's cosine similarity to other texts; zeros if no model is loaded yet."""
        if not self._loaded or not others:
            return [0.0] * len(others)
        with self._lock:
            matrix = self._loaded.embedder.embed_drawers([text, *others])
        cosines: list[float] = (matrix[1:] @ matrix[0]).tolist()
        return cosines

    def _compare(
        self, ledger: Ledger, space: Space, text: str, notes: list[str]
    ) -> QuerySimilarity | None:
        """Embed a query and compare it with the drawers' vectors, by the index if that is ready.

        The caller holds `_lock`.
        """
        is_first = not self._loaded
        if not self._loaded or self._loaded.token != space.token:
            self._loaded = _load(self._config, space)
        _, embedder, warning, scan = self._loaded
        if warning:
            notes.append(warning)
        if not can_read(embedder, text):
            notes.append(UNREADABLE)
            return None
        query = embedder.embed_query(text)
        # Opening an index takes longer than one scan, so a one-shot command never does.
        indexed = None if is_first else self._compare_by_index(ledger, space, query)
        if indexed:
            scan.drop_blocks()
        similarities = indexed or scan.compare(ledger, space, query)
        return QuerySimilarity(ledger, similarities, space.baseline, embedder, text)

    def _compare_by_index(
        self, ledger: Ledger, space: Space, query: Vectors
    ) -> IndexedSimilarities | None:
        """Compare a query with the drawers by the approximate index; None if it is not ready."""
        from mempalace.vectors.lookup import IndexLookup

        self.lookup = self.lookup or IndexLookup(self._config)
        return self.lookup.compare(ledger, space, query)

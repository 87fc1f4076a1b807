"""Keeps one model's vectors from being compared with another's."""

import numpy as np

from mempalace.core.errors import EmbedderMismatchError
from mempalace.store.vectors import Space
from mempalace.vectors.embedders.base import Embedder

_PROBE = "Which model turned this sentence into numbers?"
_UNRELATED_QUERIES = ("how long to roast potatoes", "violin strings", "when is high tide")
_UNRELATED_DRAWERS = (
    "The build fails because the linker cannot find the library.",
    "Let's move the meeting, since half of the team is away.",
    "I added an index, and the report now loads in a second.",
)
_SAME_MODEL = 0.95  # the int8 and float exports of one model agree to about 0.99


def probe(embedder: Embedder) -> bytes:
    """Embed a fixed sentence, whose vector serves as the model's fingerprint."""
    return embedder.embed_query(_PROBE).astype("<f4").tobytes()


def are_alike(first: bytes, second: bytes) -> bool:
    """True if two embeddings of the fixed test sentence are so close that one model made both."""
    return len(first) == len(second) and bool(
        np.frombuffer(first, dtype="<f4") @ np.frombuffer(second, dtype="<f4") >= _SAME_MODEL
    )


def baseline(embedder: Embedder) -> float:
    """Measure a model's cosine for unrelated texts: about 0 for MiniLM, but over 0.7 for e5."""
    drawers = embedder.embed_drawers(_UNRELATED_DRAWERS)
    return float(np.mean([drawers @ embedder.embed_query(query) for query in _UNRELATED_QUERIES]))


def check_model(space: Space, embedder: Embedder) -> str | None:
    """Raise if another model made the stored vectors; return a warning if theirs is unknown."""
    space.require_model(embedder.model)
    ours = np.frombuffer(probe(embedder), dtype="<f4")
    if len(ours) != space.dimension or (space.probe and not are_alike(space.probe, ours.tobytes())):
        raise EmbedderMismatchError(
            f"The files of {embedder.model} ({len(ours)} dimensions) are not those that embedded "
            f"this palace ({space.dimension}); run `mempalace reembed`."
        )
    if space.model is None:
        return (
            f"This palace does not record its embedding model, so {embedder.model} is assumed; "
            "run `mempalace reembed` to be sure."
        )
    return None

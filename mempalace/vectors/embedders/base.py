"""What every embedder offers."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]


class Embedder(Protocol):
    """A model that turns text into vectors."""

    model: str

    def embed_drawers(self, texts: Sequence[str]) -> Vectors:
        """Embed stored texts, giving one row of unit length for each."""

    def embed_query(self, text: str) -> Vectors:
        """Embed a query, giving one vector of unit length."""

    def count_tokens(self, text: str) -> int:
        """Count the pieces into which the model's vocabulary cuts a text."""

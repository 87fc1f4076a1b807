"""What every embedder offers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]


class Embedder(Protocol):
    model: str

    def embed_drawers(self, texts: Sequence[str]) -> Vectors:
        """One row of unit length for each text."""

    def embed_query(self, text: str) -> Vectors:
        """One vector of unit length."""

    def count_tokens(self, text: str) -> int:
        """How many pieces the model's vocabulary cuts a text into."""

"""Compares a query with every vector in the ledger."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from mempalace.store import vectors
from mempalace.store.connection import Ledger
from mempalace.store.vectors import BLOCK_SIZE, Block, Space, Vector
from mempalace.vectors.embedders.base import Vectors


def quantize(drawers: Sequence[tuple[int, str]], matrix: Vectors) -> list[Vector]:
    """Convert vectors to int8 for storage, scaling each so that it fills the int8 range."""
    scales = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / 127
    codes = np.rint(matrix / scales[:, None]).astype(np.int8)
    return [
        Vector(drawer, text, float(scale), row.tobytes())
        for (drawer, text), scale, row in zip(drawers, scales, codes, strict=True)
    ]


def decode(block: Block, dimension: int) -> tuple[list[int], Vectors]:
    """Unpack a stored block into its drawers' rows and a matrix of their vectors."""
    codes = np.frombuffer(block.codes, dtype=np.int8).reshape(-1, dimension)
    scales = np.frombuffer(block.scales, dtype="<f4")
    matrix = (codes * scales[:, None]).astype(np.float32)
    return np.frombuffer(block.drawers, dtype="<i8").tolist(), matrix


def cosines_of(blocks: Iterable[Block], drawers: set[int], query: Vectors) -> dict[int, float]:
    """Compute the query's cosine with a few drawers, without decoding their whole blocks."""
    cosines = {}
    for block in blocks:
        ids = np.frombuffer(block.drawers, dtype="<i8").tolist()
        for drawer in drawers.intersection(ids):
            row = ids.index(drawer)
            codes = np.frombuffer(block.codes, np.int8, len(query), row * len(query))
            cosines[drawer] = float(codes @ query * np.frombuffer(block.scales, "<f4")[row])
    return cosines


class Similarities:
    """The cosine between one query and each embedded drawer."""

    def __init__(self, drawers: NDArray[np.int64], cosines: Vectors) -> None:
        self._drawers = drawers
        self._cosines = cosines
        self.count = len(drawers)
        self.mean = float(cosines.mean()) if self.count else 0.0

    def nearest(self, limit: int, among: Sequence[int] | None = None) -> list[int]:
        """List the drawers closest to the query, closest first, from all or from a given set."""
        drawers, cosines = self._drawers, self._cosines
        if among is not None:
            allowed = np.isin(drawers, np.asarray(among, dtype=np.int64))
            drawers, cosines = drawers[allowed], cosines[allowed]
        if len(cosines) > limit:
            best = np.argpartition(cosines, -limit)[-limit:]
            drawers, cosines = drawers[best], cosines[best]
        nearest: list[int] = drawers[np.argsort(-cosines, kind="stable")].tolist()
        return nearest

    def of(self, drawers: Iterable[int]) -> dict[int, float]:
        """Return the cosines of these drawers, leaving out any with no vector."""
        rows = np.flatnonzero(np.isin(self._drawers, np.fromiter(drawers, dtype=np.int64)))
        return dict(zip(self._drawers[rows].tolist(), self._cosines[rows].tolist(), strict=True))


class ExactScan:
    """A scanner of all vectors. It streams them for a first query, and caches from the second."""

    def __init__(self) -> None:
        self._token = ""
        self._revision = 0
        self._blocks: dict[int, Block] = {}

    def drop_blocks(self) -> None:
        """Free the cached vectors, which are not needed while an index answers."""
        self._token = ""
        self._blocks = {}

    def compare(self, ledger: Ledger, space: Space, query: Vectors) -> Similarities:
        """Compute the query's cosine with every vector that one model has stored in the ledger."""
        return compare(self.blocks(ledger, space), query)

    def blocks(self, ledger: Ledger, space: Space) -> Iterable[Block]:
        """Return a model's stored blocks of vectors, streamed at first and later from a cache."""
        if self._token != space.token or space.revision < self._revision:
            self._token = space.token
            self._revision = 0
            self._blocks = {}
            return vectors.blocks(ledger, space.id)
        for block in vectors.blocks(ledger, space.id, self._revision):
            self._blocks[block.id] = block
        self._revision = space.revision
        return list(self._blocks.values())


def compare(blocks: Iterable[Block], query: Vectors) -> Similarities:
    """Compute the query's cosine with every vector in these blocks."""
    ids = [b""]
    cosines = [np.empty(0, dtype=np.float32)]
    floats = np.empty((BLOCK_SIZE, len(query)), dtype=np.float32)
    for block in blocks:
        codes = np.frombuffer(block.codes, dtype=np.int8).reshape(-1, len(query))
        rows = floats[: len(codes)]
        rows[:] = codes
        ids.append(block.drawers)
        cosines.append(rows @ query * np.frombuffer(block.scales, dtype="<f4"))
    return Similarities(np.frombuffer(b"".join(ids), dtype="<i8"), np.concatenate(cosines))

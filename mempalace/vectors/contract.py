"""What an approximate index must offer, and where backends are found.

An index is a cache of the ledger's vectors. It holds no text and no truth: it only nominates
drawers, whose cosines are then read from the ledger. After a deletion it is built again.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from mempalace.core.errors import PalaceError

if TYPE_CHECKING:
    from mempalace.vectors.embedders.base import Vectors

ENTRY_POINTS = "mempalace.backends"
BUILT_IN = {
    "chroma": "mempalace.vectors.chroma:ChromaIndex",
    "pgvector": "mempalace.vectors.pgvector:PgvectorIndex",
}
MAINTENANCE_KINDS = ("analyze", "compact", "reindex")


@dataclass(frozen=True)
class Place:
    """Where an index lives: in `folder`, or else under `name` on the server at `url`."""

    folder: str
    name: str
    dimension: int
    url: str = ""


class VectorIndex(ABC):
    """The base class of backends. One runs alone in a child process, and closes before the next."""

    maintenance_kinds: ClassVar[frozenset[str]] = frozenset()

    @abstractmethod
    def __init__(self, place: Place) -> None:
        """Open the index, creating it if need be."""

    @abstractmethod
    def upsert(self, ids: Sequence[int], vectors: Vectors) -> None:
        """Store a vector for each drawer's id, replacing any vector that the id had."""

    @abstractmethod
    def nearest(self, vector: Vectors, limit: int) -> list[int]:
        """Find the ids of the vectors nearest to a query's vector by cosine, the nearest first."""

    @abstractmethod
    def fetch(self, ids: Sequence[int]) -> dict[int, Vectors]:
        """Read the stored vectors with these ids, skipping unknown ids. They may be rescaled."""

    @abstractmethod
    def count(self) -> int:
        """Count the stored vectors."""

    @abstractmethod
    def clear(self) -> None:
        """Remove every vector."""

    @abstractmethod
    def close(self) -> None:
        """Close the index, making all that was stored durable."""

    def maintain(self, kind: str) -> None:
        """Run a maintenance task (analyze, compact or reindex), or raise if it is not offered."""
        if kind not in self.maintenance_kinds:
            offered = ", ".join(sorted(self.maintenance_kinds)) or "none"
            raise PalaceError(
                f"{type(self).__name__} has no maintenance {kind!r}; it offers {offered}."
            )
        getattr(self, kind)()


def backend_names() -> list[str]:
    """List the built-in backends and those that installed packages register."""
    from importlib.metadata import entry_points  # slow, and a search seldom needs it

    return sorted({*BUILT_IN, *entry_points(group=ENTRY_POINTS).names})


def require_backend(name: str) -> None:
    """Raise PalaceError if no backend has this name."""
    if name not in BUILT_IN and name not in (known := backend_names()):
        raise PalaceError(
            f"There is no vector backend {name!r}; choose from auto, exact, {', '.join(known)}."
        )

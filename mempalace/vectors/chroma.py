"""The Chroma backend, embedded or on a server. Only the index's child process imports this."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

import chromadb
import numpy as np
from chromadb.config import Settings

from mempalace.vectors.contract import Place, VectorIndex
from mempalace.vectors.embedders.base import Vectors

# Inserts on several threads can crash Chroma's HNSW. `modify(metadata=...)` does not set this.
_ONE_THREAD = {"num_threads": 1}


class ChromaIndex(VectorIndex):
    """A vector index in one Chroma collection."""

    # Chroma compacts by itself, and can only be reindexed by being filled again.
    maintenance_kinds = frozenset()

    def __init__(self, place: Place) -> None:
        settings = Settings(anonymized_telemetry=False)
        self._name = place.name
        self._client: Any
        if place.url:
            url = urlsplit(place.url)
            is_secure = url.scheme == "https"
            port = url.port or (443 if is_secure else 8000)
            self._client = chromadb.HttpClient(
                url.hostname or "", port, is_secure, settings=settings
            )
        else:
            self._client = chromadb.PersistentClient(place.folder, settings)
        self._collection = self._open_collection()

    def _open_collection(self) -> Any:
        """Open or create the collection, set to insert on one thread."""
        configuration = {"hnsw": {"space": "cosine", **_ONE_THREAD}}
        collection = self._client.get_or_create_collection(
            self._name, configuration=configuration, embedding_function=None
        )
        # Only if needed: this soon after opening, `modify` may find Chroma's own database locked.
        if not _inserts_on_one_thread(collection):
            collection.modify(configuration={"hnsw": _ONE_THREAD})
        return collection

    def upsert(self, ids: Sequence[int], vectors: Vectors) -> None:
        """Add or replace vectors by id, in batches of the size that Chroma allows."""
        step = self._client.get_max_batch_size()
        for start in range(0, len(ids), step):
            names = [str(each) for each in ids[start : start + step]]
            self._collection.upsert(names, embeddings=vectors[start : start + step])

    def nearest(self, vector: Vectors, limit: int) -> list[int]:
        """Ask Chroma for the ids of the vectors nearest to a query's, the nearest first."""
        found = self._collection.query(vector[None], n_results=limit, include=["distances"])
        return [int(name) for name in found["ids"][0]]

    def fetch(self, ids: Sequence[int]) -> dict[int, Vectors]:
        """Read the vectors with these ids from the Chroma collection."""
        if not ids:
            return {}
        found = self._collection.get([str(each) for each in ids], include=["embeddings"])
        rows = np.asarray(found["embeddings"], dtype=np.float32)
        return dict(zip(map(int, found["ids"]), rows, strict=True))

    def count(self) -> int:
        """Count the vectors in the Chroma collection."""
        return int(self._collection.count())

    def clear(self) -> None:
        """Delete the Chroma collection, and create an empty one."""
        self._client.delete_collection(self._name)
        self._collection = self._open_collection()

    def close(self) -> None:
        """Close the Chroma client."""
        self._client.close()


def _inserts_on_one_thread(collection: Any) -> bool:
    """True if a Chroma collection is set to insert on one thread, which only its schema shows."""
    if collection.schema is None:
        return False
    hnsw = collection.schema.keys["#embedding"].float_list.vector_index.config.hnsw
    return hnsw is not None and hnsw.num_threads == 1

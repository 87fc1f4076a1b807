"""A backend as a plugin would write it, with switches for going wrong."""

import os
import pickle
import time
from pathlib import Path

import numpy as np

from mempalace.vectors.contract import VectorIndex


class PlainIndex(VectorIndex):
    maintenance_kinds = frozenset({"compact"})

    def __init__(self, place):
        self.path = Path(place.folder) / "vectors"
        self.vectors = pickle.loads(self.path.read_bytes()) if self.path.exists() else {}
        self.fault = os.environ.get("PLAIN_INDEX_FAULT")
        print("a backend may print")

    def upsert(self, ids, vectors):
        if self.fault == "hang":
            time.sleep(600)
        if self.fault == "crash":
            os.abort()
        if self.fault == "runaway":
            with self.path.open("wb") as file:
                while True:
                    file.write(bytes(1 << 20))
        if self.fault != "forgetful":
            self.vectors.update(zip(ids, vectors, strict=True))

    def nearest(self, vector, limit):
        cosines = {key: row @ vector / np.linalg.norm(row) for key, row in self.vectors.items()}
        return sorted(cosines, key=cosines.get, reverse=True)[:limit]

    def fetch(self, ids):
        return {key: self.vectors[key] for key in ids if key in self.vectors}

    def count(self):
        return len(self.vectors)

    def clear(self):
        self.vectors.clear()

    def compact(self):
        self.path.with_name("compacted").touch()

    def close(self):
        self.path.write_bytes(pickle.dumps(self.vectors))

"""What every backend must do. Installed plugins are run through it too."""

import numpy as np
import pytest

from mempalace import PalaceError
from mempalace.vectors.contract import MAINTENANCE_KINDS, Place, backend_names
from mempalace.vectors.worker import load_backend
from tests.support.plain_index import PlainIndex

VECTORS = np.random.default_rng(0).standard_normal((300, 16)).astype(np.float32)
IDS = list(range(1, 301))


@pytest.fixture(params=[*backend_names(), "chroma server", "plain"])
def reopen(request, home):
    name, _, is_remote = request.param.partition(" ")
    backend = PlainIndex if name == "plain" else load_backend(name)
    url = request.getfixturevalue("chroma_server").url if is_remote else ""
    if name == "pgvector":
        url = request.getfixturevalue("database").url()
    (home / "live").mkdir()
    opened = []

    def close_and_open():
        if opened:
            opened.pop().close()
        opened.append(backend(Place(str(home / "live"), "conformance", 16, url)))
        return opened[0]

    yield close_and_open
    opened.pop().close()


def cosine(first, second):
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)


def test_it_stores_finds_replaces_and_clears(reopen):
    index = reopen()
    assert (index.count(), index.nearest(VECTORS[0], 5), index.fetch([1])) == (0, [], {})
    index.upsert(IDS, VECTORS * np.arange(1, 301, dtype=np.float32)[:, None])
    index.upsert([7], VECTORS[:1] * -1)

    index = reopen()
    assert index.count() == 300
    assert index.nearest(-VECTORS[0], 1) == [7]
    best = sorted(set(IDS) - {7}, key=lambda key: -cosine(VECTORS[key - 1], VECTORS[41]))
    assert index.nearest(VECTORS[41], 3) == best[:3]
    assert len(index.nearest(VECTORS[0], 1000)) == 300
    found = index.fetch([2, 999])
    assert list(found) == [2]
    assert cosine(found[2], VECTORS[1]) > 0.999
    index.clear()
    assert reopen().count() == 0


def test_it_does_the_maintenance_that_it_advertises_and_no_other(reopen):
    index = reopen()
    index.upsert(IDS, VECTORS)
    assert index.maintenance_kinds <= set(MAINTENANCE_KINDS)
    for kind in (*MAINTENANCE_KINDS, "clear"):
        if kind in index.maintenance_kinds:
            index.maintain(kind)
        else:
            with pytest.raises(PalaceError, match=f"no maintenance '{kind}'"):
                index.maintain(kind)
    assert index.count() == 300

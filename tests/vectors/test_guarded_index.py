"""However the index goes wrong, search is right, the disk is bounded, and it is built again."""

import json
import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from mempalace import Palace
from mempalace.core.disk import size_of
from mempalace.core.progress import Progress
from mempalace.store import vectors
from mempalace.store.opening import open_for_writing
from mempalace.vectors import exact, index_maintenance
from mempalace.vectors.contract import Place
from mempalace.vectors.folder import IndexFolder, size_cap
from mempalace.vectors.selected_model import SelectedModel
from tests.support.inspecting import every_byte
from tests.support.running import MEMPALACE, ROOT, run, run_json, wait_until

CAR, BICYCLE = "The car will not start.", "The bicycle has a flat tyre."
FILLER = 1300  # past the 1,000 at which Chroma writes its HNSW files


@pytest.fixture
def filled(model, palace, session, monkeypatch):
    """Random vectors and one real one, and no index yet."""
    palace.mine(session.exchanges(FILLER).path, embed=False)
    with open_for_writing(palace.config) as ledger:
        SelectedModel(ledger, palace.config, Progress(), foreground=False).add_vector_set()
        matrix = np.random.default_rng(0).standard_normal((FILLER, 384), np.float32)
        matrix /= np.linalg.norm(matrix, axis=1, keepdims=True)
        with ledger.writing():
            vectors.store(
                ledger, 1, exact.quantize(vectors.next_pending(ledger, 1, FILLER), matrix)
            )
    palace.mine(session.prompt(CAR).path)
    monkeypatch.setenv("MEMPALACE_BACKEND", "chroma")
    return Palace()


@pytest.fixture
def folder(filled):
    return IndexFolder(filled.path)


@pytest.fixture
def plugin(home, filled, monkeypatch):
    metadata = home / "plugins/plain-1.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: plain\nVersion: 1\n")
    entry = "plain = tests.support.plain_index:PlainIndex"
    (metadata / "entry_points.txt").write_text(f"[mempalace.backends]\n{entry}\n")
    monkeypatch.setenv("PYTHONPATH", f"{metadata.parent}{os.pathsep}{ROOT}")
    monkeypatch.setenv("MEMPALACE_BACKEND", "plain")


def warmed(palace):
    """Search, always rightly, until the index is what answers."""

    def is_warm():
        assert palace.search("automobile trouble")[0].text == CAR
        child = palace._meaning.lookup and palace._meaning.lookup._child
        return child and child.is_running and child.maintenance_kinds is not None

    wait_until(is_warm, 60)
    return palace._meaning.lookup


def assert_healthy(vector_count):
    assert run_json("status")["warnings"] == []
    palace = Palace()
    lookup = warmed(palace)
    assert lookup._child.call("count") == vector_count
    lookup.close()
    assert size_of(IndexFolder(palace.path).path) < size_cap(vector_count, 384) / 2


def test_auto_changes_backend_at_the_threshold_without_embedding(filled, configure, monkeypatch):
    monkeypatch.delenv("MEMPALACE_BACKEND")
    assert configure(index_threshold=FILLER + 1).status().backend == "exact"
    palace = configure(index_threshold=FILLER)
    assert (palace.mine().embedded, palace.status().backend) == (0, "chroma")
    assert_healthy(FILLER + 1)
    assert b"will not start" not in b"".join(
        p.read_bytes() for p in Path(palace.path, "index").rglob("*.*")
    )


def test_one_thread_is_pinned_on_every_open(filled, folder):
    def schema(change="schema_str"):
        with closing(sqlite3.connect(f"{folder.live}/chroma.sqlite3")) as chroma, chroma:
            chroma.execute(f"UPDATE collections SET schema_str = {change}")
            return chroma.execute("SELECT schema_str FROM collections").fetchone()[0]

    filled.mine()
    assert '"num_threads":1,' in schema()
    assert '"space":"cosine"' in schema()
    assert '"num_threads":8' in schema(
        """replace(schema_str, '"num_threads":1', '"num_threads":8')"""
    )
    folder.seal()
    warmed(filled).close()
    assert '"num_threads":1,' in schema()


def test_opening_chroma_changes_no_setting_that_is_right(tmp_path, monkeypatch):
    """That write fails now and then, and a failed open costs the whole index."""
    from chromadb import Collection

    from mempalace.vectors.chroma import ChromaIndex

    monkeypatch.setattr(Collection, "modify", lambda *_, **__: pytest.fail("it was modified"))
    for number in (1, 2):
        with closing(ChromaIndex(Place(str(tmp_path), "drawers", 4, ""))) as index:
            index.upsert([number], np.ones((1, 4), np.float32))
            assert index.count() == number


def test_a_long_lived_reader_is_never_stale_and_lets_writers_in(filled, session, new_session):
    filled.mine()
    warmed(filled)
    run("mine", session.prompt(BICYCLE).path, env={"MEMPALACE_BACKEND": "exact"})
    assert filled.search("bike puncture")[0].text == BICYCLE

    writers = [
        subprocess.Popen([*MEMPALACE, "mine", "-q", new_session().exchanges(20).path])
        for _ in range(3)
    ]
    while any(writer.poll() is None for writer in writers):
        assert filled.search("bike puncture")[0].text == BICYCLE
    assert [writer.returncode for writer in writers] == [0] * 3
    assert run("mine").stderr == ""
    filled._meaning.lookup.close()
    assert_healthy(FILLER + 62)
    assert not Path(IndexFolder(filled.path).quarantine).exists()


def test_damaged_files_are_quarantined_and_built_again(filled, folder, session):
    filled.mine()
    damages = [
        ("header.bin", 0.5),
        ("link_lists.bin", 0.5),
        ("link_lists.bin", 0),
        ("data_level0.bin", 0.5),
    ]
    for name, share in damages:
        (path,) = Path(folder.live).glob(f"*/{name}")
        cut = int(path.stat().st_size * share)
        os.truncate(path, cut)
        reader = Palace()
        assert [reader.search("automobile trouble")[0].text for _ in range(3)] == [CAR] * 3
        assert "damaged" in reader.status().warnings[0]
        filled.mine(session.exchanges(1).path)
        assert [each.stat().st_size for each in Path(folder.quarantine).glob(f"*/{name}")] == [cut]
        assert folder.is_sealed()
    assert_healthy(FILLER + 1 + len(damages))


def test_a_killed_child_costs_no_answer(filled, folder):
    filled.mine()
    warmed(filled)._child._process.kill()
    assert filled.search("automobile trouble")[0].text == CAR
    filled._meaning.lookup.close()
    filled.mine()
    assert Path(folder.quarantine).exists()
    assert_healthy(FILLER + 1)


def test_chroma_at_the_file_size_cap(filled, folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(index_maintenance, "size_cap", lambda *_: 1_500_000)
        filled.mine()
    assert size_of(folder.path) < 1_500_000
    assert [filled.search("automobile trouble")[0].text for _ in range(2)] == [CAR] * 2
    filled.mine()
    assert_healthy(FILLER + 1)


@pytest.mark.parametrize("fault", ["hang", "crash", "runaway", "forgetful"])
def test_a_backend_that_goes_wrong(plugin, folder, configure, fault):
    configure(index_timeout=3)
    assert "index was not updated" in run("mine", env={"PLAIN_INDEX_FAULT": fault}).stderr
    assert size_of(folder.path) < 10_000
    assert run_json("search", "automobile trouble")[0]["text"] == CAR
    assert run("mine").stderr == ""
    assert folder.is_sealed()


def test_a_plugin_is_found_and_maintained(plugin, folder):
    run("mine")
    assert_healthy(FILLER + 1)
    run("compact")
    assert Path(folder.live, "compacted").exists()
    assert (
        "auto, exact, chroma, pgvector, plain"
        in run("mine", env={"MEMPALACE_BACKEND": "x"}, status=1).stderr
    )


def test_forgetting_takes_the_index_and_repair_builds_it(filled, session):
    filled.mine(session.prompt("zanzibar").path)
    warmed(filled)
    filled.forget(filled.search("zanzibar")[0].id)
    assert filled.status().index_size == 0
    assert b"zanzibar" not in every_byte(filled)
    assert filled.search("automobile trouble")[0].text == CAR
    run("repair")
    assert_healthy(FILLER + 1)


def test_a_chroma_server_that_stops_midway(filled, session, chroma_server, monkeypatch):
    monkeypatch.setenv("MEMPALACE_INDEX_URL", chroma_server.url)
    palace, warnings = Palace(), []

    class StopsTheServer(Progress):
        warn = warnings.append

        def advance(self, steps):
            chroma_server.stop()

    palace.mine(progress=StopsTheServer())
    assert "index was not updated" in warnings[0]
    assert [palace.search("automobile trouble")[0].text for _ in range(2)] == [CAR] * 2
    chroma_server.start()
    palace.mine()
    assert_healthy(FILLER + 1)

    warmed(palace)
    chroma_server.stop()
    assert palace.search("automobile trouble")[0].text == CAR
    assert json.loads(run("mine", "--json", session.prompt(BICYCLE).path).stdout)["embedded"] == 1
    assert palace.search("bike puncture")[0].text == BICYCLE

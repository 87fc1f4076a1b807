from pathlib import Path

import pytest

from mempalace import Palace
from mempalace.agents.reading import tailing
from mempalace.capture.archive_compaction import merge_chunks
from mempalace.core import clock
from mempalace.core.errors import GarbledError, LedgerDamagedError
from mempalace.forget.purging import purge
from mempalace.store import archive
from mempalace.store.compression import ZLIB, ZSTD, compress, decompress
from mempalace.store.opening import open_for_writing
from tests.support.inspecting import archived, assert_sound, contents, every_byte, query, said
from tests.support.running import hook

OUTPUT = "a line of output, with \0 and \ud83d and é in it\n" * 60


def codecs(palace):
    return [codec for (codec,) in query(palace, "SELECT codec FROM archive ORDER BY offset")]


def let_rest(palace):
    query(palace, "UPDATE sources SET saved = ?", clock.now() - clock.DAY)


@pytest.mark.parametrize("codec", [ZLIB, ZSTD])
def test_data_that_is_cut_or_changed_anywhere_is_never_taken_for_other_text(codec):
    original = bytes(range(256)) + b"words " * 50
    whole = compress(original, codec)
    assert decompress(whole, codec) == original
    for position in range(len(whole)):
        with pytest.raises(GarbledError):
            decompress(whole[:position], codec)
        changed = whole[:position] + bytes([whole[position] ^ 0xA5]) + whole[position + 1 :]
        with pytest.raises(GarbledError):
            decompress(changed, codec)


def test_tool_output_is_compressed_and_speech_stays_legible(palace, session):
    palace.mine(session.prompt("Why? " * 100).bash("make", OUTPUT).path, embed=False)
    assert said(palace, session, "tool_result") == [OUTPUT]
    assert query(palace, "SELECT plain, codec FROM blocks") == [("Why? " * 100, None), (None, ZSTD)]
    assert palace.search('"line of output"', keyword=True)[0].kind == "tool"


def test_garbled_tool_output_is_reported_and_read_again_from_the_archive(palace, session):
    palace.mine(session.prompt("Build it.").bash("make", OUTPUT).path, embed=False)
    before = contents(palace)
    session.path.unlink()
    query(palace, "UPDATE blocks SET compressed = substr(compressed, 1, 20)")
    with pytest.raises(LedgerDamagedError, match="mempalace repair"):
        palace.session(session.session)
    assert palace.maintenance.repair().lost == []
    assert contents(palace) == before
    assert_sound(palace)


def test_a_mine_merges_the_saves_of_a_session_once_it_is_at_rest(palace, session):
    for _ in range(3):
        hook("stop", session.exchanges(1))
    palace.mine(embed=False)
    assert codecs(palace) == [ZLIB] * 3
    let_rest(palace)
    palace.mine(embed=False)
    assert codecs(palace) == [ZSTD]
    hook("stop", session.exchanges(1))
    assert archived(palace, session.path) == session.path.read_bytes()


def test_merging_stops_at_a_gap_and_at_its_size(palace, session, monkeypatch):
    session.exchanges(3).bash("cat", "x " * 150_000).bash("cat", "y " * 150_000)
    monkeypatch.setattr("mempalace.capture.archive_compaction.BATCH", 1 << 19)
    with monkeypatch.context() as patch:
        patch.setattr(tailing, "BATCH", 1)
        palace.mine(session.path, embed=False)
    query(palace, "DELETE FROM archive WHERE id = 3")
    before = archived(palace, session.path)
    palace.maintenance.compact()
    ranges = query(palace, "SELECT offset, stop FROM archive ORDER BY offset")
    assert ranges[0][1] < ranges[1][0]
    assert [stop - start > 300_000 for start, stop in ranges] == [False, False, True, False, True]
    assert archived(palace, session.path) == before


@pytest.fixture
def marmot(palace, session):
    for text in ("First.", "The marmot.", "Last."):
        hook("stop", session.exchange(text))
    let_rest(palace)
    return palace.search("marmot", keyword=True)[0].id


@pytest.mark.parametrize("purges_too", [False, True])
def test_a_merge_beside_a_purge_loses_nothing_and_keeps_nothing(
    palace, session, marmot, monkeypatch, purges_too
):
    read = archive.read_if_there

    def be_overtaken(ledger, row):
        found = read(ledger, row)
        if row == 1:
            monkeypatch.setattr(archive, "read_if_there", read)
            with open_for_writing(palace.config) as other:
                if purges_too:
                    purge(other, palace.config)
                merge_chunks(other, clock.LATEST)
            assert len(codecs(palace)) == (1 if purges_too else 3)
        return found

    monkeypatch.setattr(archive, "read_if_there", be_overtaken)
    palace.forget(marmot)
    assert b"marmot" not in every_byte(palace)
    assert archived(palace, session.path).count(b"\n") == session.path.read_bytes().count(b"\n")


def test_a_stale_chunk_is_not_written_over_a_merged_one(palace, session, marmot, monkeypatch):
    read = archive.read_if_there

    def be_overtaken(ledger, row):
        monkeypatch.setattr(archive, "read_if_there", read)
        found = read(ledger, row)
        palace.mine(embed=False)
        return found

    monkeypatch.setattr(archive, "read_if_there", be_overtaken)
    palace.forget(palace.search("first", keyword=True)[0].id)
    assert archived(palace, session.path).count(b"\n") == session.path.read_bytes().count(b"\n")


def test_an_import_that_was_cut_off_is_completed_from_merged_chunks(palace, session, marmot, home):
    palace.transfer.export(export := home / "e.jsonl")
    lines = export.read_bytes().splitlines(True)
    first = next(n for n, line in enumerate(lines) if line.startswith(b'{"type": "archive"'))
    export.write_bytes(b"".join(lines[: first + 1]))
    other = Palace("other")
    assert other.transfer.import_from(export, embed=False).is_partial
    palace.maintenance.compact()
    palace.transfer.export(export)
    other.transfer.import_from(export, embed=False)
    assert archived(other, session.path) == session.path.read_bytes()


def test_merging_ends_whatever_the_ranges(palace, marmot):
    query(palace, "UPDATE archive SET offset = 5 WHERE id = 3")
    query(palace, "UPDATE archive SET stop = 5 WHERE id = 2")
    palace.maintenance.compact()
    assert ZLIB not in codecs(palace)


def test_an_interrupt_while_decompressing_is_not_damage(palace, session, monkeypatch):
    palace.mine(session.prompt("Build it.").bash("make", OUTPUT).path, embed=False)

    def interrupted(data, codec):
        raise KeyboardInterrupt

    monkeypatch.setattr("mempalace.store.blocks.decompress", interrupted)
    with pytest.raises(KeyboardInterrupt):
        palace.maintenance.repair()
    assert not list(Path(palace.path).glob("damaged*"))

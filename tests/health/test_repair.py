import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from mempalace.health.repairing import repair
from mempalace.store.salvage_reader import FILED
from tests.support.inspecting import archived, assert_sound, contents, said
from tests.support.running import MEMPALACE, ROOT, hook, run, run_json, wait_until


@pytest.fixture
def saved(palace, new_session):
    """Two sessions whose transcripts are gone, a fork among them, and things filed by hand."""
    first = new_session().unchained("ai-title", aiTitle="First").exchanges(150)
    first.spill("seq", "line\n" * 900).subagent().user("Look.").reply("Seen.")
    palace.mine(embed=False)
    first.fork().exchanges(5, "forked")
    palace.mine(embed=False)
    palace.notes.add("A note. " * 200, wing="shop", room="policy")
    palace.facts.add("shop", "uses", "Redis")
    shutil.rmtree(first.path.parent)
    return first


def ledger_of(palace):
    return Path(palace.path) / "palace.sqlite3"


def ruin(palace, *tables, page_type="leaf"):
    """Overwrite the middle page of each table."""
    query = "SELECT pageno FROM dbstat WHERE name = ? AND pagetype = ?"
    with closing(sqlite3.connect(ledger_of(palace))) as ledger:
        pages = [ledger.execute(query, (table, page_type)).fetchall() for table in tables]
    with ledger_of(palace).open("r+b") as file:
        for found in pages:
            file.seek((found[len(found) // 2][0] - 1) * 4096)
            file.write(b"\xa5" * 4096)


def speech(palace):
    return {s.session_id: palace.session(s.session_id).messages for s in palace.sessions()}


def test_a_sound_palace_comes_out_the_same(model, palace, saved):
    palace.mine()
    before, hits = contents(palace), palace.search("question about a subject")
    with closing(sqlite3.connect(ledger_of(palace))) as ledger, ledger:
        ledger.execute("INSERT INTO keywords (keywords) VALUES ('delete-all')")
        ledger.execute("DELETE FROM vector_blocks")
    assert run_json("repair")["kept"] is None
    assert contents(palace) == before
    assert [hit.id for hit in palace.search("question about a subject")] == [hit.id for hit in hits]


@pytest.mark.parametrize(
    "table", ["keywords_data", "drawers_by_thread", "sessions", "sources", "wings", *FILED]
)
def test_a_ruined_page_costs_no_message(palace, saved, table):
    before = speech(palace)
    ruin(palace, table)
    damaged = ledger_of(palace).read_bytes()
    report = palace.maintenance.repair()
    assert Path(report.kept).read_bytes() == damaged
    assert speech(palace) == before
    assert palace.search("forked", keyword=True)
    assert len(palace.facts.timeline()) == 1
    assert_sound(palace)
    assert palace.maintenance.repair().kept is None


def test_a_session_that_takes_the_row_of_a_lost_one_gets_none_of_its_messages(palace, new_session):
    sessions = [new_session().exchange(f"The {name}?") for name in ("heron", "marmot", "walrus")]
    for session in sessions:
        palace.mine(session.path, embed=False)
        session.path.unlink()
    palace.forget(sessions[0].session)
    before = speech(palace)
    ruin(palace, "sessions")
    palace.maintenance.repair()
    assert speech(palace) == before


def test_messages_outlive_both_their_sessions_name_and_their_archive(palace, session):
    palace.mine(session.exchange("The walrus?", "Asleep.").path, embed=False)
    session.path.unlink()
    ruin(palace, "sessions", "archive")
    palace.maintenance.repair()
    assert said(palace, "lost-1") == ["The walrus?", "Asleep."]
    assert_sound(palace)


@pytest.mark.parametrize("length", [16, 100, 4096])
def test_a_ruined_beginning_costs_nothing(palace, saved, new_session, length):
    before = contents(palace)
    with ledger_of(palace).open("r+b") as file:
        file.write(b"\xa5" * length)
    later = new_session().exchanges(1)
    assert "mempalace repair" in hook("stop", later)["systemMessage"]
    later.path.unlink()
    assert "Nothing was lost" in run("repair").stdout
    assert contents(palace) == before
    assert hook("stop", later.exchanges(1)) == {}


def test_a_hole_in_the_archive_is_reported_to_the_byte(palace, saved):
    before, size = speech(palace), len(archived(palace, saved.path))
    with closing(sqlite3.connect(ledger_of(palace))) as ledger, ledger:
        ledger.execute("UPDATE archive SET data = substr(data, 1, 50) WHERE id = 1")
    assert str(saved.path) in run("verify", status=1).stdout
    ruin(palace, "call_files")  # so that messages are filed again, and the old rows must fill in
    report = palace.maintenance.repair()
    assert report.lost == [f"The archive lost bytes 0 to {size:,} of {saved.path}."]
    assert speech(palace) == before
    run("verify")


def test_what_is_lost_is_named(palace, saved):
    note = palace.notes.add("Another note.", wing="shop", room="x")
    with closing(sqlite3.connect(ledger_of(palace))) as ledger, ledger:
        ledger.execute("DELETE FROM blocks WHERE plain = 'Another note.'")
    ruin(palace, "facts")
    assert palace.maintenance.repair().lost == [
        "Any facts that were on a damaged page.",
        f"Note {note.drawer_id}.",
    ]
    assert palace.graph.taxonomy()["shop"]["policy"] == 2


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.95])
def test_transcripts_on_disk_refill_a_ledger_that_was_cut_short(palace, session, share):
    palace.mine(session.exchanges(300).path, embed=False)
    os.truncate(ledger_of(palace), int(ledger_of(palace).stat().st_size * share) + 7)
    run("repair")
    assert len(said(palace, session)) == 600
    assert archived(palace, session.path) == session.path.read_bytes()
    assert_sound(palace)


def test_a_backfill_gives_way_to_a_repair(model, palace, session):
    mine = subprocess.Popen(
        [*MEMPALACE, "mine", session.exchanges(2000).path], stdout=subprocess.PIPE
    )
    wait_until(lambda: palace.status().model)
    repair(palace.config)
    assert b"Gave way" in mine.communicate()[0]
    assert palace.status().unembedded > 0


def test_a_short_fault_run(model):
    command = [sys.executable, "-m", "benchmarks.faults", "--kills", "40"]
    assert "No acknowledged message" in subprocess.check_output(command, cwd=ROOT, text=True)

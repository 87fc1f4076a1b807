"""What an earlier reader filed is read again from the archive. `writing.py` made the files."""

import fcntl
import gzip
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from mempalace import Palace
from mempalace.store.connection import peek
from tests.support.inspecting import assert_sound, every_byte, keyword_index, query, said
from tests.support.running import hook, run, run_json, wait_for_background
from tests.upgrade.writing import SERVER_ROWS

FILES = Path(__file__).parent / "format-1"
SHOP = "5" * 8
_KILLED_IN_THE_SECOND_SESSION = """
import itertools, os, signal, mempalace
from mempalace.store import refiling
count, carry_over = itertools.count(), refiling._carry_over
refiling._carry_over = lambda *a: os.kill(0, signal.SIGKILL) if next(count) else carry_over(*a)
mempalace.Palace().maintenance.reread()"""


@pytest.fixture
def old_drawers(palace):
    """Puts the old palace in place, and gives the ids of its drawers."""
    Path(palace.path).mkdir(parents=True)
    ledger = Path(palace.path) / "palace.sqlite3"
    ledger.write_bytes(gzip.decompress((FILES / "palace.sqlite3.gz").read_bytes()))
    with closing(sqlite3.connect(ledger)) as connection:
        return [name for (name,) in connection.execute("SELECT name FROM drawers")]


def assert_read_anew(palace):
    assert said(palace, SHOP, "user")[:2] == ["Fix the rounding", "Keep the logs"]
    assert "heron" in said(palace, SHOP, "peer")[0]
    work = palace.work(SHOP)
    outcomes = {call.input.get("command"): call.outcome for call in work.calls}
    assert (outcomes["rm -r logs"], outcomes["make"]) == ("refused", "failed")
    assert [each.sha for each in work.commits] == ["1a2b3c4"]
    assert [each.path for each in work.edits] == ["/work/shop/cart.py"]
    assert b"marmot" not in every_byte(palace) and b"walrus" not in every_byte(palace)
    assert palace.status().to_reread == 0
    assert_sound(palace)


def test_it_equals_a_palace_that_is_mined_afresh(palace, old_drawers, home):
    assert "0 of 3 sessions read again" in run("status").stdout
    assert palace.maintenance.reread() == 3
    assert_read_anew(palace)
    assert "Ship on Friday" in said(palace, SHOP, "user")
    assert [*palace.status().wings] == ["shop"]
    for session in palace.sessions():
        palace.maintenance.restore(session.session_id)
    (fresh := Palace(home / "fresh")).mine(embed=False)
    for session in palace.sessions():
        ours, theirs = (each.session(session.session_id) for each in (palace, fresh))
        assert ours == theirs
        assert palace.work(ours.session_id) == fresh.work(ours.session_id)
    assert keyword_index(palace) == keyword_index(fresh)


def test_every_old_id_opens_and_a_chosen_room_stays(palace, old_drawers):
    before = {name: palace.drawer(name).drawer.text for name in old_drawers}
    palace.maintenance.reread()
    for name, text in before.items():
        assert text[:12] in palace.drawer(name).drawer.text
    assert palace.search("Kept", keyword=True)[0].room == "rules"


def test_vectors_of_unchanged_drawers_are_kept(palace, old_drawers):
    run("reread")  # with no model to make new ones
    assert 0 < palace.status().unembedded < 10
    assert query(palace, "SELECT 1 FROM vector_blocks")


def test_a_hook_only_migrates_and_leaves_the_rest_to_the_background(palace, old_drawers, session):
    assert hook("stop", session.exchange("Hi")) == {}
    assert said(palace, session) == ["Hi", "Noted."]
    hook("session-start", session, source="startup")
    wait_for_background(palace.path)
    assert_read_anew(palace)


def test_a_hook_leaves_even_the_migration_of_a_large_palace(palace, old_drawers, session):
    with closing(sqlite3.connect(Path(palace.path) / "palace.sqlite3")) as ledger:
        ledger.executescript("CREATE TABLE t AS SELECT zeroblob(31000000); DROP TABLE t;")
    with open(Path(palace.path) / "background.lock", "w") as slot:
        fcntl.flock(slot, fcntl.LOCK_EX)
        assert hook("stop", session.exchange("Hi")) == {}
        assert peek(palace.path, lambda ledger: ledger.number("PRAGMA user_version")) == 1
    hook("stop", session.exchange("Again"))
    wait_for_background(palace.path)
    assert_read_anew(palace)
    assert said(palace, session, "user") == ["Hi", "Again"]


def test_the_space_of_the_old_rows_goes_back_to_the_disk(palace, old_drawers, monkeypatch):
    monkeypatch.setattr("mempalace.capture.reread._MANY_SESSIONS", 2)
    palace.maintenance.reread()
    assert query(palace, "PRAGMA freelist_count") == [(0,)]


def test_a_kill_loses_nothing_and_the_next_run_goes_on(palace, old_drawers):
    before = palace.sessions()
    script = [sys.executable, "-c", _KILLED_IN_THE_SECOND_SESSION]
    assert subprocess.run(script, start_new_session=True).returncode == -signal.SIGKILL
    assert run_json("status")["to_reread"] == 1
    assert len(palace.sessions()) == len(before) and all(map(palace.drawer, old_drawers))
    run("reread")
    assert_read_anew(palace)


def test_reading_everything_once_more_changes_nothing(palace, old_drawers):
    palace.maintenance.reread()
    before = keyword_index(palace), palace.session(SHOP), palace.work(SHOP)
    assert palace.maintenance.reread(everything=True) == 3
    assert (keyword_index(palace), palace.session(SHOP), palace.work(SHOP)) == before


def test_a_damaged_palace_of_format_1_is_repaired(palace, old_drawers):
    with open(os.path.join(palace.path, "palace.sqlite3"), "r+b") as file:
        file.write(b"\xa5" * 100)
    run("repair")
    palace.maintenance.reread()
    assert_read_anew(palace)


@pytest.mark.parametrize("name", ["export.jsonl.gz", "text-only.jsonl.gz"])
def test_an_old_export(palace, name):
    run("import", FILES / name, "--no-embed")
    assert_read_anew(palace)


def test_rows_that_an_old_release_sent_to_a_server(palace, database, home, new_session):
    sender = Palace(home / "sender")
    sender.config.sync_url = palace.config.sync_url = database.url()
    sender.mine(new_session().exchange("Hi").path, embed=False)
    sender.sync("shop", embed=False)
    shutil.rmtree(home / ".claude")
    rows = json.loads(gzip.decompress((FILES / "server.json.gz").read_bytes()))
    database.insert(f"mempalace.records (wing, {SERVER_ROWS})", [(1, *row) for row in rows])
    palace.sync("shop", embed=False)
    assert_read_anew(palace)

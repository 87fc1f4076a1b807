"""A feature that is listed once is covered by saving, forgetting, masking, rereading and repair."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from mempalace.agents import registry
from mempalace.capture.save import Saver
from mempalace.store import features, opening, salvage, schema
from tests.store import toy_feature
from tests.support.inspecting import assert_sound, every_byte, query
from tests.support.running import hook, payload, run, wait_for_background


@pytest.fixture
def toy(monkeypatch):
    """Add the feature as a developer would: one line in the list, and one migration."""
    modules = (*features.FEATURE_MODULES, toy_feature.__name__)
    monkeypatch.setattr(features, "FEATURE_MODULES", modules)
    monkeypatch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, toy_feature.__name__))


@pytest.fixture
def shouted(toy, palace, session):
    session.exchange("Keep the ZEBRAFISH table").exchange("Drop the QUOKKAS table")
    palace.mine(session.path, embed=False)
    assert shouts(palace) == ["QUOKKAS", "ZEBRAFISH"]
    return session


def shouts(palace):
    with opening.open_snapshot(palace.path) as ledger:
        return [word for (word,) in ledger.execute("SELECT word FROM shouts ORDER BY 1")]


def connect(palace):
    return closing(sqlite3.connect(opening.ledger_path(palace.path), isolation_level=None))


def test_forgetting_covers_a_new_feature(palace, shouted):
    palace.forget(palace.search("quokkas", keyword=True)[0].id)
    assert shouts(palace) == ["ZEBRAFISH"]
    assert b"quokkas" not in every_byte(palace)


def test_masking_covers_a_new_feature(palace, shouted):
    palace.forget_matching("QUOKKAS")
    assert shouts(palace) == ["ZEBRAFISH"]
    assert b"quokkas" not in every_byte(palace)


def test_rereading_covers_a_new_feature(palace, shouted):
    with connect(palace) as ledger:
        ledger.execute("UPDATE shouts SET word = 'STALE'")
    assert palace.maintenance.reread(everything=True) == 1
    assert shouts(palace) == ["QUOKKAS", "ZEBRAFISH"]


def test_repair_derives_a_new_feature_again(palace, shouted):
    with connect(palace) as ledger:
        ledger.execute("UPDATE shouts SET message = 999 WHERE word = 'QUOKKAS'")
    assert palace.maintenance.repair().kept is None
    assert query(palace, "SELECT * FROM shouts ORDER BY 1") == [(1, "ZEBRAFISH"), (3, "QUOKKAS")]


def test_repair_recovers_a_new_feature_from_a_ruined_page(palace, shouted):
    ((page,),) = query(palace, "SELECT rootpage FROM sqlite_schema WHERE name = 'shouts'")
    with open(opening.ledger_path(palace.path), "r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    report = palace.maintenance.repair()
    assert report.kept and not report.lost
    assert shouts(palace) == ["QUOKKAS", "ZEBRAFISH"]


def test_what_a_hook_saves_reaches_a_new_feature(toy, palace, session):
    with opening.open_for_writing(palace.config) as ledger:
        history = registry.DEFAULT.history(str(session.exchange("Say HELLO").path))
        Saver(ledger, palace.config).save(history)
    assert query(palace, "SELECT * FROM shouts") == []
    assert shouts(palace) == ["HELLO"]


def test_every_table_belongs_to_the_store_or_to_a_feature():
    """Otherwise `repair` would drop its rows, and forgetting might leave text in it."""
    with opening.open_in_memory() as ledger:
        listing = (
            "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB '*keywords*'"
        )
        existing = {name for (name,) in ledger.execute(listing)}
    indexes = {"embedded", "mentions", "unindexed_chunks", "sqlite_sequence"}
    of_features = {table.name for table in features.tables()}
    assert existing == {*salvage.tables_to_copy(), *of_features, *indexes}


@pytest.fixture
def stopped(palace, session):
    """A session that only Stop has saved. Its commit's result came in a later Stop."""
    session.exchange("Always use tabs in this project.")
    call = session.call("Bash", {"command": "git commit -m 'Use tabs'"})
    hook("stop", session)
    session.result(call, "[main 1a2b3c4] Use tabs").reply("Committed.")
    hook("stop", session)
    assert not is_derived(palace)
    return session


def is_derived(palace):
    rows = "SELECT 1 FROM commits UNION SELECT 1 FROM statements"
    return bool(query(palace, f"{rows} UNION SELECT 1 FROM sessions WHERE title != ''"))


def assert_up_to_date(palace, session):
    assert palace.sessions()[0].title == "Use tabs"
    assert [commit.sha for commit in palace.work(session.session).commits] == ["1a2b3c4"]
    assert [rule.text for rule in palace.rules(wing="shop")] == ["Always use tabs in this project."]


def test_the_next_reader_derives_what_a_stop_left(palace, stopped):
    assert_up_to_date(palace, stopped)
    assert is_derived(palace)
    assert query(palace, "SELECT * FROM markers WHERE name LIKE 'underived%'") == []
    assert_sound(palace)


def test_the_detached_mine_derives_what_a_stop_left(palace, stopped):
    hook("session-end", stopped)
    wait_for_background(palace.path)
    assert query(palace, "SELECT sha FROM commits") == [("1a2b3c4",)]


def test_a_reader_is_up_to_date_while_another_process_writes(palace, stopped):
    with connect(palace) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert_up_to_date(palace, stopped)
    assert not is_derived(palace)


def test_a_reader_is_up_to_date_in_a_palace_that_it_cannot_write(palace, stopped, monkeypatch):
    before = Path(opening.ledger_path(palace.path)).read_bytes()
    monkeypatch.setattr(opening.os, "access", lambda *_: False)  # root can write anywhere
    assert_up_to_date(palace, stopped)
    assert Path(opening.ledger_path(palace.path)).read_bytes() == before


@pytest.mark.parametrize("event", ["session-start", "subagent"])
def test_a_hook_tells_of_a_rule_that_only_a_stop_has_saved(palace, stopped, new_session, event):
    told = run("hook", event, input=payload(new_session(), agent_id="a1")).stdout
    assert "Always use tabs in this project." in told


def test_checking_a_palace_derives_nothing(palace, stopped):
    palace.status()
    palace.maintenance.doctor()
    palace.maintenance.verify()
    assert not is_derived(palace)


def test_a_fault_in_one_feature_costs_the_others_nothing(toy, palace, session, home, monkeypatch):
    monkeypatch.setattr(toy_feature.Shouts, "derive", lambda *_: 1 / 0)
    palace.mine(session.exchange("Always use tabs in this project.").path, embed=False)
    assert len(palace.rules(wing="shop")) == 1
    log = home / ".mempalace/skipped.log"
    assert "Shouts" in log.read_text()
    log.unlink()

"""Imports a palace in the layout of MemPalace 3.x, written by the real chromadb."""

import json
import shutil
import sqlite3
from contextlib import closing

import chromadb
import pytest

from tests.support import chats
from tests.support.inspecting import assert_sound, contents, every_byte, query, said, snapshot
from tests.support.running import run

SESSION = chats.named("old")
FILED = "2026-04-01T10:00:00.123456"
KEY = "ghp_" + "a1B2" * 9
TALK = {
    "wing": "my_shop",
    "room": "technical",
    "ingest_mode": "convos",
    "filed_at": FILED,
    "source_file": f"/gone/{SESSION}.jsonl",
    "authored_at": chats.moment(5),
}
DIARY = {"wing": "my_shop", "room": "diary", "type": "diary_entry", "agent": "claude"}
LONG = {**DIARY, "filed_at": FILED, "topic": "day", "parent_entry_id": "diary_1"}
DRAWERS = {
    "drawer_b": (KEY[10:] + " is the key.", {**TALK, "chunk_index": 1}),
    "drawer_a": (
        "> Why the walrus?\n".ljust(789, ".") + " " + KEY[:10],
        {**TALK, "chunk_index": 0},
    ),
    "drawer_file": ("def pump():\n    pass", {"wing": "my_shop", "room": "src", "line_start": 7}),
    "drawer_note": ("Long heron note. " * 100, {"wing": "garden", "room": "notes"}),
    "diary_1_chunk_000000": ("First half, sec", {**LONG, "chunk_index": 0}),
    "diary_1_chunk_000001": ("ond half.", {**LONG, "chunk_index": 1}),
    "diary_2": (
        f"CHECKPOINT:day|session:{SESSION}|recent:walrus",
        {**DIARY, "filed_at": "2026-01-01T00:00:00"},
    ),
    "_reg_1": ("[registry]", {"wing": "my_shop", "room": "_registry"}),
}


@pytest.fixture
def old(home):
    folder = home / ".config/mempalace/palace"
    DRAWERS["drawer_file"][1]["source_file"] = str(home / "my-shop/pump.py")
    client = chromadb.PersistentClient(folder, chromadb.Settings(anonymized_telemetry=False))
    texts, metadata = zip(*DRAWERS.values(), strict=True)
    client.create_collection("mempalace_drawers", embedding_function=None).add(
        list(DRAWERS), [[0.0, 1.0]] * len(DRAWERS), list(metadata), list(texts)
    )
    client.close()
    for index in filter(lambda path: path.is_dir(), folder.iterdir()):
        (index / "header.bin").write_bytes(b"ruined")
    ends = {
        "source": {"wing": "my_shop", "room": "src"},
        "target": {"wing": "garden", "room": "notes"},
    }
    tunnels = [{**ends, "label": "pumps", "kind": "explicit"}, {**ends, "kind": "topic"}]
    (folder.parent / "tunnels.json").write_text(json.dumps(tunnels))
    (folder.parent / "identity.txt").write_text("I help Mira.")
    with closing(sqlite3.connect(home / "graph", isolation_level=None)) as graph:
        graph.executescript(
            """PRAGMA journal_mode = WAL;
            CREATE TABLE entities (id, name, type, properties);
            CREATE TABLE triples (subject, predicate, object, valid_from, valid_to);
            INSERT INTO entities VALUES ('oneil', 'O''Neil', 'person', '{"city": "Cork"}');
            INSERT INTO triples VALUES ('oneil', 'uses', 'sqlite', '2025-11-01', '2026-03-02')"""
        )
        for suffix in ("", "-wal"):
            shutil.copy(home / f"graph{suffix}", folder / f"knowledge_graph.sqlite3{suffix}")
    return folder


def bring(palace, old):
    return palace.transfer.import_from(old, embed=False)


def test_it_comes_across_whole_and_the_source_is_untouched(palace, old):
    before = snapshot(old.parent)
    output = run("import", old, "--no-embed").stdout
    assert snapshot(old.parent) == before
    assert "Imported 1 session, 2 messages, 4 notes, 10 drawers, 3 facts, 1 tunnel, 1 id" in output

    first = palace.drawer("drawer_a")
    assert (first.drawer.wing, first.drawer.room) == ("my_shop", "technical")
    assert (first.drawer.session_id, first.drawer.timestamp) == (SESSION, chats.moment(5))
    assert said(palace, SESSION, "imported")[1] == "[REDACTED:github-token] is the key."
    assert b"a1b2" not in every_byte(palace)
    file = palace.drawer("drawer_file").drawer
    assert (file.kind, file.line_start, file.line_end) == ("file", 7, 8)
    assert palace.notes.holding("drawer_note").text == DRAWERS["drawer_note"][0]
    entry = palace.notes.read_diary("claude")[0]
    assert (entry.text, entry.timestamp) == ("First half, second half.", "2026-04-01T10:00:00.123Z")
    assert palace.drawer("diary_1").after[0].id == "diary_1_chunk_000001"
    assert not palace.search("checkpoint") and not palace.search("registry")
    facts = [(f.subject, f.predicate, f.object, f.valid_to) for f in palace.facts.timeline()]
    assert facts == [
        *(("O'Neil", "uses", "sqlite", "2026-03-02"), ("O'Neil", "is_a", "person", None)),
        ("O'Neil", "city", "Cork", None),
    ]
    assert [tunnel.label for tunnel in palace.graph.tunnels()] == ["pumps"]
    assert "I help Mira." in palace.wake_up(wing="my_shop")
    assert_sound(palace)

    everything = contents(palace)
    assert bring(palace, old).added == {}
    query(palace, "INSERT INTO spans VALUES (999, 999, 0, 0, 999, 0)")
    assert palace.maintenance.repair().lost == []
    assert contents(palace) == everything


def test_writes_that_never_left_the_queue(palace, old):
    writes = [
        (0, "drawer_new", {"chroma:document": "Queued otter", "wing": "garden", "room": "notes"}),
        (1, "drawer_file", {"room": "moved"}),
        (2, "drawer_note", {"chroma:document": "Replaced"}),
        (3, "diary_2", None),
        (1, "drawer_never_added", {"chroma:document": "Nothing"}),
    ]
    with closing(sqlite3.connect(old / "chroma.sqlite3")) as chroma, chroma:
        chroma.executemany(
            """INSERT INTO embeddings_queue (operation, topic, id, metadata)
               SELECT ?, 'persistent://default/default/' || id, ?, ? FROM collections""",
            [(operation, name, data and json.dumps(data)) for operation, name, data in writes],
        )
    bring(palace, old)
    assert palace.search("otter")[0].id == "drawer_new"
    assert palace.search("pump")[0].room == "moved"
    assert palace.drawer("drawer_note").drawer.text == "Replaced"
    assert len(palace.notes.read_diary("claude")) == 1 and not palace.search("nothing")


@pytest.mark.parametrize("imported_first", [True, False])
def test_what_is_both_imported_and_mined_shows_once(palace, old, home, new_session, imported_first):
    session = new_session(home / "my-shop", SESSION).exchange("Why the walrus?", "Tusks.")
    session.exchange("Anything else?")
    (home / "my-shop").mkdir()
    (home / "my-shop/pump.py").write_text("def pump():\n    return 1")
    steps = [lambda: bring(palace, old), lambda: palace.mine(session.path, "my-shop", embed=False)]
    for step in steps if imported_first else steps[::-1]:
        step()

    (hit,) = palace.search("walrus")
    assert hit.text == "Why the walrus?\n\nTusks."
    assert [found.text for found in palace.search("pump")] == ["def pump():\n    return 1"]
    assert len(palace.session(SESSION).messages) == 4
    (listed,) = palace.sessions()
    assert (listed.client, listed.ended) == ("claude-code", "2026-03-02T12:00:04.000Z")
    assert listed.wing == ("my_shop" if imported_first else "my-shop")
    assert palace.drawer("drawer_a").drawer.superseded

    palace.forget(hit.id)
    bring(palace, old)
    assert b"walrus" not in every_byte(palace)


def test_a_forgotten_note_is_not_imported_again(palace, old):
    bring(palace, old)
    palace.forget("drawer_note")
    assert bring(palace, old).skipped == {"forgotten in this palace": 1}


def test_install_and_doctor_say_what_to_do(palace, old, home):
    command = "/old/bin/mempalace hook run --hook stop --harness claude-code"
    (home / ".claude").mkdir()
    settings = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}}
    (home / ".claude/settings.json").write_text(json.dumps(settings))
    advice = run("install", "--no-mcp").stderr
    assert f"mempalace import {old}" in advice and f"remove those that run `{command}`" in advice

    def fixes():
        return [each.fix for each in palace.maintenance.doctor() if each.check == "3.x"]

    assert fixes() == [f"mempalace import {old}", None]
    bring(palace, old)
    assert fixes() == [None]


def test_a_ruined_database_is_named(old, home):
    (old / "chroma.sqlite3").write_bytes(b"not a database" * 99)
    assert "chroma.sqlite3 cannot be read" in run("import", old, status=1).stderr
    assert not (home / ".mempalace").exists()


def queue(old, **drawers):
    with closing(sqlite3.connect(old / "chroma.sqlite3")) as chroma, chroma:
        chroma.executemany(
            """INSERT INTO embeddings_queue (operation, topic, id, metadata)
               SELECT 0, 'persistent://default/default/' || id, ?, ? FROM collections""",
            [
                (name, json.dumps({**about, "chroma:document": text, "chunk_index": number}))
                for number, (name, (text, about)) in enumerate(drawers.items())
            ],
        )


def test_a_span_across_overlapping_drawers_of_a_file_is_masked(palace, old):
    text = "intro " * 125 + "<private>" + "marmot " * 130 + "</private> outro"
    about = {"wing": "w", "room": "r", "source_file": "/w/a.md", "line_start": 1}
    queue(old, **{f"part{at}": (text[at : at + 800], about) for at in (0, 700, 1400)})
    bring(palace, old)
    assert b"marmot" not in every_byte(palace)
    assert palace.drawer("part1400").drawer.text == "[REDACTED:private] outro"


def test_exclusions_hold(configure, old):
    path = f"/gone/projects/-work-top-secret/{chats.named('x')}.jsonl"
    file = {"wing": "w", "source_file": "/work/top_secret/a.md", "line_start": 1}
    queue(old, talk=("marmot", {**TALK, "source_file": path}), file=("marmot", file))
    palace = configure(exclude=["/work/top_secret"])
    assert bring(palace, old).skipped == {"excluded in config": 2}
    assert b"marmot" not in every_byte(palace) and palace.search("walrus")


@pytest.mark.parametrize("forgotten_first", [True, False])
def test_only_what_was_mined_is_superseded_or_forgotten(palace, old, home, forgotten_first):
    about = {**TALK, "source_file": str(home / "c.json")}
    queue(old, one=("> Where do marmots sleep?\nDeep.", about), two=("> Do otters swim?", about))
    (home / "c.json").write_text(json.dumps([chats.chatgpt(["Where do marmots sleep?", "Deep."])]))
    if not forgotten_first:
        bring(palace, old)
    palace.mine("c.json", embed=False)
    palace.forget(chats.named("a"))
    bring(palace, old)
    assert b"marmot" not in every_byte(palace)
    assert len(palace.search("otters")) == (not forgotten_first)


def test_the_preview_says_that_mining_brings_an_imported_drawer_back(palace, old):
    bring(palace, old)
    assert palace.forget("drawer_a", dry_run=True).imported == [SESSION]
    assert palace.forget(SESSION, dry_run=True).imported == []


def test_mining_an_old_palace_points_to_import(old):
    assert "which `mempalace import` reads" in run("mine", old, "--no-embed").stderr


def test_a_forgotten_drawer_stays_out_when_its_transcript_is_mined(palace, old, new_session):
    prompt, reply = "Where does the marmot sleep?", "The marmot sleeps in a burrow, deep down."
    queue(old, one=(f"> {prompt}\n{reply}", TALK))
    bring(palace, old)
    palace.forget("one")
    session = new_session(session=SESSION).exchange(prompt, reply)
    palace.mine(session.exchange("Where does the otter swim?", "In a river.").path, embed=False)
    assert b"marmot" not in every_byte(palace)
    assert len(palace.search("otter river", keyword=True)) == 1

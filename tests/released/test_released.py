"""What was released keeps working. Files here are only ever added to."""

import gzip
import json
import sqlite3
from contextlib import closing
from hashlib import sha256
from pathlib import Path

import pytest

from mempalace import Palace
from mempalace.store import keywords
from mempalace.store import schema as ledger_schema
from mempalace.store.opening import open_for_writing
from mempalace.transfer.sync import schema as server_schema
from tests.support.inspecting import assert_sound, keyword_index, query
from tests.support.releasing import described

each_format = pytest.mark.parametrize(
    "folder", sorted(Path(__file__).parent.glob("format-*")), ids=lambda path: path.name
)
SCRIPTS = {"ledger": ledger_schema.scripts_after(0), "server": server_schema.MIGRATIONS}
RELEASED = {"ledger": ["9797ab08e0127b30", "e6a17f3e0993adc0"], "server": ["d2243f7802a95a0b"]}


def as_far_as(found, expected):
    """`found` without the fields that came later."""
    if isinstance(expected, dict):
        return {key: as_far_as(found[key], value) for key, value in expected.items()}
    if isinstance(expected, list):
        return [as_far_as(*pair) for pair in zip(found, expected, strict=True)]
    return found


def assert_whole(palace, folder, with_digests=True):
    expected = json.loads((folder / "contents.json").read_text())
    if not with_digests:
        for session in expected["sessions"]:
            del session["gist"]
    assert as_far_as(described(palace), expected) == expected
    report = palace.maintenance.verify()
    assert report.archive_only and not report.damaged
    for session in palace.sessions():
        assert palace.maintenance.restore(session.session_id).written
    assert query(palace, "SELECT 1 FROM tombstones")
    assert "Decimal" in palace.search("money datatype")[0].text
    assert_sound(palace)


@pytest.mark.parametrize("database", RELEASED)
def test_released_migrations_are_never_edited(database):
    digests = [sha256(script.encode()).hexdigest()[:16] for script in SCRIPTS[database]]
    assert digests[: len(RELEASED[database])] == RELEASED[database]


@each_format
def test_a_released_palace_opens_whole(model, palace, folder):
    Path(palace.path).mkdir(parents=True)
    data = gzip.decompress((folder / "palace.sqlite3.gz").read_bytes())
    (Path(palace.path) / "palace.sqlite3").write_bytes(data)
    assert_whole(palace, folder)
    # Removing a drawer from the index takes the very terms that it was given.
    with open_for_writing(palace.config) as ledger, ledger.writing():
        drawers = [row for (row,) in ledger.execute("SELECT id FROM drawers")]
        keywords.remove(ledger, keywords.entries(ledger, drawers))
    assert keyword_index(palace) == []
    assert palace.maintenance.repair().kept is None
    assert "Decimal" in palace.search("Decimal", keyword=True)[0].text


def test_a_bare_command_that_format_2_indexed_as_typed_can_be_taken_out(palace):
    Path(palace.path).mkdir(parents=True)
    packed = (Path(__file__).parent / "format-2/palace.sqlite3.gz").read_bytes()
    (path := Path(palace.path) / "palace.sqlite3").write_bytes(gzip.decompress(packed))
    with closing(sqlite3.connect(path)) as old, old:
        drawer = old.execute(
            """INSERT INTO drawers (name, wing, exchange, anchor, kind, timestamp, branch,
                                    prompt_length, room, importance, continues)
               SELECT 'bare', wing, exchange, anchor, 'tool', 1, '', 0, room, 0, 0
               FROM drawers LIMIT 1"""
        ).lastrowid
        old.execute("INSERT INTO texts (id, plain) VALUES (?, ?)", (drawer, "/cost\n\nNothing"))
        old.execute("INSERT INTO spans VALUES (1, ?1, 0, 5), (2, ?1, 7, 14)", (drawer,))
        old.execute("INSERT INTO keywords (rowid, prompt) VALUES (?, '/cost')", (drawer,))
    palace.status()
    assert query(palace, "SELECT prompt_length FROM drawers WHERE name = 'bare'") == [(5,)]


def test_the_rules_that_format_2_found_by_their_grammar_stay_with_their_pins(palace):
    Path(palace.path).mkdir(parents=True)
    packed = (Path(__file__).parent / "format-2/palace.sqlite3.gz").read_bytes()
    (path := Path(palace.path) / "palace.sqlite3").write_bytes(gzip.decompress(packed))
    with closing(sqlite3.connect(path)) as old, old:
        first = "SELECT min(id), timestamp FROM messages WHERE role = ?"
        prompt, time = old.execute(first, ("user",)).fetchone()
        note, _ = old.execute(first, ("note",)).fetchone()
        (wing,) = old.execute("SELECT id FROM wings WHERE name = 'shop'").fetchone()
        add = "REPLACE INTO statements VALUES (?, 0, ?, 'abc', 0, 10, ?, ?)"
        old.executemany(add, [(prompt, "rule", wing, time), (note, "pinned", None, time + 1)])
        change = "INSERT INTO statements VALUES (?, 1, 'change', 'def', 11, 14, ?, ?)"
        old.execute(change, (prompt, wing, time))
        old.execute("UPDATE notes SET topic = 'pinned abc' WHERE message = ?", (note,))
    before = palace.rules(wing="shop")
    assert [(rule.text, rule.is_pinned, rule.is_learned) for rule in before] == [
        ("Keep commits small.", False, False),
        ("Never push to main.", False, False),
        ("Which type", True, False),
    ]
    assert [rule.text for rule in palace.rules(wing="shop", tentative=True)] == ["for"]
    assert palace.maintenance.reread() and palace.maintenance.repair()
    palace.transfer.export("all.jsonl")
    Palace("other").transfer.import_from("all.jsonl", embed=False)
    assert palace.rules(wing="shop") == Palace("other").rules(wing="shop") == before


@each_format
def test_a_released_export_imports_whole(model, palace, folder):
    report = palace.transfer.import_from(folder / "export.jsonl.gz")
    assert not (report.skipped or report.warnings or report.is_partial)
    assert_whole(palace, folder, with_digests=False)  # an export has none

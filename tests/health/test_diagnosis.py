"""`doctor` and `verify` report what is wrong, and nothing that is not."""

import json
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest

from mempalace import Palace
from tests.support import chats
from tests.support.running import run

LEAVES = "FROM keywords_data WHERE id > 10"
DAMAGE = {
    "keyword": [
        f"DELETE {LEAVES}",
        f"DELETE FROM keywords_data WHERE id = (SELECT max(id) {LEAVES})",
        "UPDATE keywords_data SET block = zeroblob(length(block)) WHERE id > 10",
        "UPDATE keywords_data SET block = x'ffffffffffffffffff' WHERE id = 10",
        "UPDATE keywords_data SET block = zeroblob(7) WHERE id = 10",
        "UPDATE keywords_data SET block = x'' WHERE id = 1",
        "DELETE FROM keywords_idx",
        "DELETE FROM keywords_docsize WHERE id = 2",
        "DELETE FROM keywords_config",
        "INSERT INTO keywords (keywords) VALUES ('delete-all')",
    ],
    "vector": [
        "UPDATE vector_blocks SET codes = substr(codes, 2)",
        "UPDATE vector_blocks SET codes = zeroblob(length(codes))",
        "UPDATE vector_blocks SET scales = zeroblob(length(scales))",
        "UPDATE vector_blocks SET drawers = zeroblob(length(drawers))",
        "DELETE FROM vector_blocks",
        "DELETE FROM embedded WHERE drawer = 2",
    ],
}


DAMAGE["tool keyword"] = [
    statement.replace("keywords", "tool_keywords")
    for statement in DAMAGE["keyword"]
    if "docsize" not in statement
]


def findings(palace, check):
    return [(each.state, each.fix) for each in palace.maintenance.doctor() if each.check == check]


def damage(palace, statement):
    with closing(sqlite3.connect(f"{palace.path}/palace.sqlite3")) as ledger, ledger:
        ledger.execute(statement)


@pytest.mark.parametrize("statement", DAMAGE["keyword"] + DAMAGE["tool keyword"])
def test_a_damaged_keyword_index_is_found_and_repaired(palace, session, statement):
    words = " ".join(f"file{n}" for n in range(3000))
    session.exchange("The walrus?", words).bash("ls", words)
    palace.mine(embed=False)
    assert findings(palace, "ledger") == [("ok", None)]
    damage(palace, statement)
    assert findings(palace, "ledger") == [("fault", "mempalace repair")]
    palace.maintenance.repair()
    assert findings(palace, "ledger") == [("ok", None)]
    assert palace.search("walrus", keyword=True)


@pytest.mark.parametrize("statement", DAMAGE["vector"])
def test_damaged_vectors_are_found_and_repaired(model, palace, session, statement):
    session.exchange("What do walruses eat?", "Clams.").exchanges(2)
    palace.mine()
    assert findings(palace, "ledger") == [("ok", None)]
    damage(palace, statement)
    assert findings(palace, "ledger") == [("fault", "mempalace repair")]
    palace.maintenance.repair()
    palace.mine()
    assert findings(palace, "ledger") == [("ok", None)]
    assert "walruses" in palace.search("diet of arctic mammals")[0].text


def test_a_palace_that_was_edited_is_sound(model, palace, session, project_file):
    session.exchange("Straße 円 the walrus?", "A sentence. " * 200).exchange("The marmot?")
    for text in ("first version", "second version"):
        project_file.write_text(text)
        palace.mine(session.reply(text).path, project_file)
    palace.notes.update(palace.notes.add("A note").drawer_id, room="other")
    palace.forget(palace.search("walrus")[0].id)
    assert findings(palace, "ledger") == [("ok", None)]


@pytest.fixture
def project_file(home):
    return home / "notes.py"


def test_a_session_that_was_restored_around_a_pause_matches(palace, session):
    def say(text, parent=None):
        record = session.record("user", message={"role": "user", "content": text})
        session.write(record | {"parentUuid": parent})
        return record["uuid"]

    last = say("Before")
    palace.pause()
    last = say("Off the record", last)
    palace.unpause()
    last = say("After", last)
    palace.mine(embed=False)
    session.path.unlink()
    palace.maintenance.restore(session.session)
    assert vars(report := palace.maintenance.verify()) == vars(type(report)(matching=1))

    say("Resumed", last)
    assert vars(palace.maintenance.verify()) == vars(type(report)(unsaved=[str(session.path)]))
    session.path.write_bytes(session.path.read_bytes().replace(b"After", b"Alter"))
    assert palace.maintenance.verify().different == [str(session.path)]


@pytest.mark.parametrize("is_still_there", [True, False])
def test_one_session_of_a_chat_export_is_no_damage(palace, home, is_still_there):
    both = [chats.chatgpt([f"Question {name}?", "Yes"], name) for name in "ab"]
    (source := home / "conversations.json").write_text(json.dumps(both))
    palace.mine(source, embed=False)
    run("export", "--session", chats.named("a"), "-o", home / "one.jsonl")
    (other := Palace(home / "other")).transfer.import_from(home / "one.jsonl", embed=False)
    if not is_still_there:
        source.unlink()
    assert vars(report := other.maintenance.verify()) == vars(type(report)(archive_only=1))


def test_a_misspelt_folder_to_mine_is_reported(configure, home):
    (home / "logs").mkdir()
    palace = configure(also_mine=["~/logs", "~/lgos"])
    assert findings(palace, "config") == [("warning", None)]
    assert f"names {home}/lgos, which is not a folder" in run("mine", "--no-embed").stderr


@pytest.mark.parametrize(("kind", "is_remote"), [("nfs4", 1), ("fuse.sshfs", 1), ("ext4", 0)])
def test_a_palace_on_a_network_drive_is_reported(palace, home, monkeypatch, kind, is_remote):
    mounts = {"/": "nfs", str(home): kind, str(home / ".mem"): "cifs"}
    listed = [SimpleNamespace(mountpoint=point, fstype=each) for point, each in mounts.items()]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: listed)
    assert findings(palace, "drive") == [("warning", None)] * is_remote


def test_a_pause_is_reported(palace, session):
    palace.mine(session.exchanges(1).path, embed=False)
    palace.pause()
    assert findings(palace, "last save") == [("warning", "mempalace unpause")]

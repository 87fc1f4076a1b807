"""What --palace names is kept apart from the configured palace."""

import gzip
import json

from mempalace import Palace
from tests.support.inspecting import query
from tests.support.running import hook, run, run_json


def damage(palace):
    query(palace, "UPDATE archive SET data = x'00'")


def test_advice_names_the_same_palace(home, session):
    Palace("side").mine(session.exchanges(1).path, embed=False)
    with (home / "side/palace.sqlite3").open("r+b") as file:
        file.write(b"\xa5" * 100)
    advice = "mempalace repair --palace side"
    assert f"run: {advice}" in run("doctor", "--palace", "side", status=1).stdout
    assert f"`{advice}`" in run("--palace", "side", "sessions", status=1).stderr


def test_repair_catches_up_only_where_the_hooks_write(home, palace, new_session):
    side, first = Palace("side"), new_session().exchanges(1)
    for each in (palace, side):
        each.mine(first.path, embed=False)
        damage(each)
    later = new_session().exchanges(1)
    for each in (Palace(palace.path), side):
        assert each.maintenance.repair().kept
    assert (len(palace.sessions()), len(side.sessions())) == (2, 1)

    with (home / "side/palace.sqlite3").open("r+b") as file:
        file.write(b"\xa5" * 100)
    assert "repair" in hook("stop", later, {"MEMPALACE_PALACE_PATH": side.path})["systemMessage"]
    side.maintenance.repair()
    assert len(side.sessions()) == 2


def test_a_mistyped_palace_replaces_no_export(home, palace, session):
    palace.mine(session.exchanges(1).path, embed=False)
    run("export", "-o", "all.jsonl.gz")
    good = (home / "all.jsonl.gz").read_bytes()
    assert json.loads(gzip.decompress(good).splitlines()[-1]) == {"type": "end"}
    for command in (["export", "-o", "all.jsonl.gz"], ["verify"]):
        assert "no palace" in run(*command, "--palace", "typo", status=1).stderr
    assert "no palace" in run("export", "--palace", "typo").stderr
    assert (home / "all.jsonl.gz").read_bytes() == good
    assert run_json("import", "all.jsonl.gz", "--palace", "new", "--no-embed")["added"]["session"]


def test_an_identity_that_comes_with_an_import_is_named(home):
    records = [{"type": "mempalace-export", "format": 1}, {"type": "identity", "text": "I am Ada."}]
    (home / "e.jsonl").write_text(
        "".join(f"{json.dumps(r)}\n" for r in [*records, {"type": "end"}])
    )
    assert "identity.txt" in run("import", "e.jsonl", "--palace", "side").stderr


def test_a_backup_file_says_how_it_is_opened(home, palace, session):
    palace.mine(session.exchanges(1).path, embed=False)
    assert run_json("backup", "b.sqlite3") == {"path": str(home / "b.sqlite3")}
    assert "copy a backup" in run("status", "--palace", "b.sqlite3", status=1).stderr

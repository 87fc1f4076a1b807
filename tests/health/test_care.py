"""doctor, verify, restore, compact, backup, clean, nuke and the disk breaker."""

import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from mempalace import Palace
from tests.support.inspecting import (
    archived,
    assert_sound,
    contents,
    every_byte,
    query,
    said,
    snapshot,
)
from tests.support.running import hook, run, run_json, wait_for_background

KEY = "ghp_" + "Zq7" * 12


def findings(status):
    return {
        each["check"]: (each["state"], each["fix"]) for each in run_json("doctor", status=status)
    }


def test_doctor_changes_nothing_and_names_the_fix(model, palace, session, home):
    session.exchanges(1).write(session.record("novel"))
    before = snapshot(home)
    found = findings(1)
    assert found["hooks"] == ("fault", "mempalace install")
    assert found["transcripts"] == ("warning", "mempalace mine")
    assert snapshot(home) == before

    run("install")
    wait_for_background(palace.path)
    before = snapshot(home)
    assert [check for check, (state, _) in findings(0).items() if state != "ok"] == ["records"]
    assert snapshot(home) == before

    hook("stop", session, {"MEMPALACE_PALACE_PATH": str(session.path)})
    for path in (home / ".claude/settings.json", home / ".claude.json"):
        path.write_text(path.read_text().replace(sys.executable, "/gone/python"))
    Path(palace.path, "palace.sqlite3").write_bytes(b"junk" * 999)
    found = findings(1)
    assert found["hooks"] == found["mcp"] == ("fault", "mempalace install")
    assert found["ledger"] == ("fault", "mempalace repair")
    assert found["last failure"][0] == "warning"


def test_the_disk_breaker_stops_every_write_cleanly(palace, session, configure):
    hook("stop", session.exchanges(1))
    configure(min_free_mb=10**9)
    assert "free space" in hook("stop", session.exchanges(1))["systemMessage"]
    assert hook("stop", session) == {}
    for command in ("mine", "add x", "facts add a b c", "compact", "backup", "repair"):
        assert "free space" in run(*command.split(), status=1).stderr
    assert "disk: only" in run("status").stdout
    assert len(run_json("search", "topic")) == 1
    configure()
    hook("stop", session)
    assert len(said(palace, session)) == 4


def test_verify(palace, new_session, configure):
    same, grown, edited, gone = (
        new_session().exchange(f"Use {KEY}").exchanges(2) for _ in range(4)
    )
    same.spill("cat", f"{KEY}\n" * 99)
    palace.mine(embed=False)
    palace.forget(palace.search("Question 1", session=same.session)[0].id)
    grown.exchanges(1)
    edited.path.write_bytes(edited.path.read_bytes().replace(b"Answer 1", b"Answer 7"))
    gone.path.unlink()
    expected = {"matching": 2, "archive_only": 1, "unsaved": [str(grown.path)], "damaged": []}
    for mask in (True, False):
        configure(mask_secrets=mask)
        assert run_json("verify", status=1) == {**expected, "different": [str(edited.path)]}
    run("mine", "--no-embed")
    run("verify")


def test_restore_gives_every_byte_back_but_the_masked(palace, session):
    session.prompt(f"Use {KEY} é\u2028").write(b"not json\r\n").spill("seq", "line\n" * 900)
    session.subagent().user("Look.")
    (session.side_folder / "tool-results/i.png").write_bytes(b"\x89PNG\xff\n\r")
    before = snapshot(session.path.parent)
    before[session.path] = before[session.path].replace(KEY.encode(), b"[REDACTED:github-token]")
    palace.mine(embed=False)
    assert "other content" in run("restore", session.session, status=1).stderr
    shutil.rmtree(session.path.parent)
    run("compact")

    run("restore", session.session[:8], "--dry-run")
    assert not session.path.parent.exists()
    assert f"claude --resume {session.session}" in run("restore", session.session[:8]).stdout
    assert snapshot(session.path.parent) == before
    assert "Already there" in run("restore", session.session).stdout
    assert palace.mine(embed=False).messages == 0


def test_restore_leaves_out_masked_thinking_and_mends_the_chain(palace, session, home):
    session.prompt("Hi", uuid="a").reply(
        {"type": "thinking", "thinking": KEY}, uuid="b", parentUuid="a"
    )
    session.reply("Hello", uuid="c", parentUuid="b")
    elsewhere = session.path.rename(home / "copy.jsonl")
    palace.mine(elsewhere, embed=False)
    assert palace.maintenance.restore(session.session).written == [str(session.path)]
    records = map(json.loads, session.path.read_text().splitlines())
    assert [(r["uuid"], r["parentUuid"]) for r in records] == [("a", None), ("c", "a")]


def test_compact_changes_nothing_but_the_size(palace, session):
    for _ in range(120):
        palace.mine(session.exchanges(1).path, embed=False)
    before, size = contents(palace), palace.status().size
    run("compact")
    assert contents(palace) == before
    assert archived(palace, session.path) == session.path.read_bytes()
    assert len(query(palace, "SELECT id FROM archive")) == 1
    assert palace.status().size < size
    run("verify")


def test_a_backup_is_consistent_while_hooks_write(palace, session, home):
    hook("stop", session.exchanges(1))
    quiet = {"MEMPAL_SAVE_INTERVAL": "9999"}
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(
            lambda: [hook("stop", session.exchanges(20), quiet) for _ in range(15)]
        )
        copies = []
        while not writing.done() and len(copies) < 60:
            copies.append(Palace(palace.maintenance.backup(home / f"copy-{len(copies)}")))
        assert writing.result() == [{}] * 15
    for copy in copies[::5]:
        assert_sound(copy)
        assert archived(copy, session.path).count(b"\n") == len(said(copy, session))
    assert Path(copies[0].path, "palace.sqlite3").stat().st_mode & 0o777 == 0o600
    assert "exists already" in run("backup", copies[0].path, status=1).stderr


def test_clean_takes_what_it_was_asked_and_no_more(palace, new_session):
    old = (
        new_session(start="2026-01-01")
        .exchange("zanzibar")
        .reply({"type": "thinking", "thinking": "zanzibar"})
    )
    new = new_session().exchange("We decided on quokka.").exchange("Hello")
    other = new_session("/work/blog", start="2026-01-01").exchange("We decided on walrus.")
    palace.mine(embed=False)
    assert "empty" in run("clean", "--wing", "shop", "--before", "", "--yes", status=1).stderr
    assert old.session in run("clean", "--wing", "shop", "--before", "2026-02", "--yes").stdout
    output = run("clean", "--wing", "shop", "--room", "decisions", "--yes").stdout
    assert f"Can no longer be restored whole: {new.session}" in output
    palace.mine(embed=False)
    assert said(palace, new) == ["Hello", "Noted."]
    assert not any(word in every_byte(palace) for word in (b"zanzibar", b"quokka"))
    run("clean", "--wing", "shop", "--yes")
    assert [session.session_id for session in palace.sessions()] == [other.session]


@pytest.mark.parametrize("by_path", [False, True])
def test_nuke_takes_only_ours_and_only_an_explicit_mine_refills(palace, new_session, by_path):
    live, forgotten = new_session(start=None).exchange("walrus"), new_session().exchange("zanzibar")
    palace.mine(embed=False)
    palace.forget(forgotten.session)
    theirs = Path(palace.path, "chroma.sqlite3")
    theirs.write_text("MemPalace 3")
    assert "--yes" in run("nuke", status=1).stderr
    run("nuke", "--yes")
    assert theirs.read_text() == "MemPalace 3"

    hook("stop", live.exchange("After"))
    run("verify")
    assert findings(1)["transcripts"] == ("ok", None)
    hook("session-start", live)
    wait_for_background(palace.path)
    run("mine", "--quiet", "--scheduled")
    assert said(palace, live) == ["After", "Noted."]
    assert b"walrus" not in every_byte(palace)
    run("mine", *[live.path, forgotten.path] * by_path)
    assert said(palace, live) == ["walrus", "Noted.", "After", "Noted."]
    assert b"zanzibar" not in every_byte(palace)


@pytest.mark.parametrize("goes_on", [False, True])
def test_restore_gives_the_version_with_the_last_message(palace, session, goes_on):
    palace.mine(session.exchanges(5).path, embed=False)
    wanted = session.path.read_bytes()
    session.path.write_bytes(b"".join(wanted.splitlines(True)[:4]))
    if goes_on:
        wanted = session.exchange("Later").path.read_bytes()
    palace.mine(session.path, embed=False)
    session.path.unlink()
    notes = palace.maintenance.restore(session.session).notes
    assert session.path.read_bytes() == wanted
    assert any("another version" in note for note in notes) == goes_on


def test_an_empty_folder_is_not_claude_codes(palace, session):
    palace.mine(session.exchanges(1).path, embed=False)
    session.path.unlink()
    assert "is empty" in run("restore", session.session, "--to", "", status=1).stderr
    assert not session.path.exists()

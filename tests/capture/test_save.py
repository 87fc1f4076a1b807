"""Saving only adds, and adds the same whenever it runs."""

import os
import stat
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mempalace import Palace
from mempalace.agents.reading import tailing
from tests.support.inspecting import archived, assert_sound, contents, query, said
from tests.support.transcripts import Transcript, line

AWKWARD = "nul\0\0run lone\ud83d sep\u2028\u0085 \x1b[31mred\x1b[0m e\u0301 🧾\r\n\t end "


def varied_session(folder):
    session = Transcript(folder)
    session.unchained("ai-title", aiTitle="Varied")
    session.prompt("Explain parseHTTPHeader, 請求書 🧾 " + "and more " * 30)
    session.reply("First. " * 20).bash("ls", "file\n" * 400).reply("Then a long one. " * 90)
    queued = {"content": "typed mid-turn", "reason": "absorbed_mid_turn", "commandUuid": "c1"}
    session.unchained("queue-operation", operation="remove", **queued)
    session.tool("mcp__mempalace__mempalace_search", {"query": "x"}, "an old memory")
    attachment = {"type": "queued_command", "prompt": "typed mid-turn", "source_uuid": "c1"}
    session.write(session.record("attachment", attachment=attachment), b"not json\n", b"\n")
    session.reply("y" * 1000).reply(AWKWARD).reply("We decided on it.")
    session.exchange("yes").exchange("yes").exchange("password=hunter22 <private>hm")
    return session.write(session.record("never-seen-before"))


@settings(max_examples=30)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=25))
def test_saving_in_pieces_equals_saving_once(home, fractions):
    folder = Path(tempfile.mkdtemp(dir=home))
    path = varied_session(folder).path
    data = path.read_bytes()
    whole, pieces = Palace(folder / "whole"), Palace(folder / "pieces")
    whole.mine(path, embed=False)

    path.write_bytes(b"")
    cuts = sorted({int(fraction * len(data)) for fraction in fractions} | {len(data)})
    for start, end in zip([0, *cuts], cuts, strict=False):
        with path.open("ab") as file:
            file.write(data[start:end])
        pieces.mine(path, embed=False)

    assert contents(pieces) == contents(whole)
    assert archived(pieces, path) == archived(whole, path)
    assert pieces.status().unknown_records == {"(unreadable)": 1, "never-seen-before": 1}


def test_saving_line_by_line_equals_saving_once(home, monkeypatch):
    path = varied_session(home).path
    whole, pieces = Palace(home / "whole"), Palace(home / "pieces")
    whole.mine(path, embed=False)
    monkeypatch.setattr(tailing, "BATCH", 1)
    pieces.mine(path, embed=False)

    assert len(query(pieces, "SELECT id FROM archive")) == path.read_bytes().count(b"\n")
    assert contents(pieces) == contents(whole)
    assert_sound(pieces)


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(f"line {number}" for number in range(50)),
        "```python\ndef f():\n\treturn 1\n\n\n    # recieve\n```\n",
        "k",
        " ",
        "x" * 5000,
        AWKWARD,
    ],
    ids=range(6),
)
def test_text_reads_back_as_it_was(palace, session, text):
    session.exchange(text, text)
    palace.mine(embed=False)
    assert said(palace, session) == [text, text]
    assert archived(palace, session.path) == session.path.read_bytes()
    assert_sound(palace)


def test_bytes_that_are_not_utf8_are_archived_as_they_were(palace, session):
    session.write(line(session.reply_record("before XX after")).replace(b"XX", b"\xff\xfe"))
    palace.mine(embed=False)
    assert archived(palace, session.path) == session.path.read_bytes()
    assert palace.search("before after", keyword=True)


def test_mining_twice_changes_nothing_and_opens_nothing(palace, session, monkeypatch):
    session.exchanges(3).spill("seq", "1\n" * 3000).subagent().exchange("look")
    palace.mine(embed=False)
    before = contents(palace)
    for module in ("capture.save", "capture.mine_saver", "agents.reading.tailing"):
        monkeypatch.setattr(f"mempalace.{module}.open", None, raising=False)
    monkeypatch.setattr("mempalace.agents.claude_code.transcripts.open", None, raising=False)
    report = palace.mine(embed=False)
    assert (report.saved, report.unchanged) == (0, 1)
    assert contents(palace) == before


def test_a_source_with_no_drawers_is_not_read_again(palace, session):
    session.unchained("mode", mode="normal")
    assert palace.mine(embed=False).saved == 1
    assert palace.mine(embed=False).unchanged == 1
    assert palace.sessions() == []


def test_an_open_exchange_grows_in_the_same_drawer(palace, session):
    session.prompt("Why does it hang?").reply("Looking.")
    palace.mine(embed=False)
    (first,) = palace.search("hang", keyword=True)
    session.bash("ps", "one process").reply("A deadlock.")
    palace.mine(embed=False)
    (grown,) = palace.search("deadlock", keyword=True)
    assert (grown.id, grown.text) == (first.id, "Why does it hang?\n\nLooking.\n\nA deadlock.")
    assert [span.role for span in grown.spans] == ["user", "assistant", "assistant"]


def test_half_written_line_is_read_on_the_next_run(palace, session):
    record = line(session.prompt("Hello").reply_record("Later"))
    session.write(record[:40])
    palace.mine(embed=False)
    assert said(palace, session) == ["Hello"]
    session.write(record[40:])
    palace.mine(embed=False)
    assert said(palace, session) == ["Hello", "Later"]


def test_a_record_written_behind_a_torn_one_is_kept(palace, session):
    session.prompt("Hello").write(line(session.reply_record("Torn"))[:60]).prompt("After the crash")
    palace.mine(embed=False)
    assert said(palace, session) == ["Hello", "After the crash"]


@pytest.mark.parametrize("new_exchanges", [1, 2, 40])
def test_a_replaced_file_removes_nothing(palace, session, new_exchanges):
    old = session.exchanges(2, "older").path.read_bytes()
    palace.mine(embed=False)
    session.path.write_bytes(b"")
    session.exchanges(new_exchanges, "newer")
    palace.mine(embed=False)
    session.path.unlink()
    palace.mine(embed=False)
    assert len(said(palace, session)) == 4 + 2 * new_exchanges
    assert len(old) in [size for (size,) in query(palace, "SELECT offset FROM sources")]
    assert len(query(palace, "SELECT id FROM archive")) == 2


def test_an_edit_in_the_middle_is_noticed(palace, session):
    session.exchanges(20).exchange("old word").exchanges(20)
    palace.mine(embed=False)
    session.path.write_bytes(session.path.read_bytes().replace(b"old word", b"new word"))
    os.utime(session.path, (1, 1))
    assert palace.mine(embed=False).messages == 1
    assert len(palace.search("word", keyword=True)) == 2


def test_a_touched_file_is_not_archived_again(palace, session):
    session.exchanges(2)
    palace.mine(embed=False)
    os.utime(session.path, (1, 1))
    palace.mine(embed=False)
    assert len(query(palace, "SELECT id FROM archive")) == 1


def test_a_fork_is_stored_once_and_shown_in_both_sessions(palace, session):
    session.exchange("Add a limiter.", "Added a bucket.")
    palace.mine(embed=False)
    fork = session.fork().reply("Also this.").exchange("Try a window.", "Done.")
    palace.mine(embed=False)
    assert said(palace, session) == ["Add a limiter.", "Added a bucket."]
    assert said(palace, fork) == [*said(palace, session), "Also this.", "Try a window.", "Done."]
    assert len(palace.search("bucket", keyword=True)) == 1
    (hit,) = palace.search("bucket", session=fork.session, keyword=True)
    assert (hit.session_id, hit.text) == (fork.session, "Add a limiter.\n\nAdded a bucket.")


def test_one_uuid_with_two_texts_is_two_messages(palace, session):
    session.prompt("first", uuid="same").prompt("second", uuid="same").prompt("first", uuid="same")
    palace.mine(embed=False)
    assert said(palace, session) == ["first", "second"]


@pytest.mark.parametrize("masked_first", [True, False])
def test_identity_survives_a_change_of_masking(configure, session, masked_first):
    session.exchange("Use password=hunter22 for it.")
    configure(mask_secrets=masked_first).mine(embed=False)
    session.fork()
    palace = configure(mask_secrets=not masked_first)
    assert palace.mine(embed=False).messages == 0
    assert len(palace.sessions()) == 2


def test_side_files_are_archived_but_are_no_conversations(palace, session):
    session.exchange("Hello")
    files = {"tool-results/x.txt": b"stray", "subagents/agent-a.meta.json": b'{"a": 1}'}
    files |= {"tool-results/i.png": b"\x89PNG\xff password=hunter22", "notes/log.jsonl": b"{}\n"}
    for name, data in files.items():
        (session.side_folder / name).parent.mkdir(parents=True, exist_ok=True)
        (session.side_folder / name).write_bytes(data)
    (session.side_folder / "link").symlink_to(session.path)
    palace.mine(embed=False)
    assert {name: archived(palace, session.side_folder / name) for name in files} == files
    assert archived(palace, session.side_folder / "link") == b""
    assert palace.status().messages == 2


def test_folders_and_files_are_private(palace, session, home):
    session.exchange("Hello")
    palace.mine()
    for path in [home / ".mempalace", *(home / ".mempalace").rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600), path

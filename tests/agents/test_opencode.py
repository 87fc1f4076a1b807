"""opencode's database, whose rows change in place."""

import sqlite3
from contextlib import closing

import pytest

from tests.support.inspecting import archived, every_byte, said, snapshot
from tests.support.opencode_history import Opencode, Opencode2
from tests.support.running import run

both = pytest.mark.parametrize("writer", [Opencode, Opencode2])


@both
def test_a_reply_is_saved_only_when_it_is_whole(writer, palace):
    (recording := writer()).prompt("Which pump?")
    message = recording.reply("The her", is_open=True)
    palace.mine(embed=False)
    assert said(palace, recording) == ["Which pump?"]
    recording.reply("The heron pump.", again=message)
    palace.mine(embed=False)
    assert said(palace, recording) == ["Which pump?", "The heron pump."]


@both
def test_a_reply_that_was_cut_off_is_saved_when_the_next_comes(writer, palace):
    (recording := writer()).prompt("Which pump?")
    recording.reply("The her", is_open=True)
    palace.mine(embed=False)
    recording.exchange("Again?", "The heron pump.")
    palace.mine(embed=False)
    assert said(palace, recording) == ["Which pump?", "The her", "Again?", "The heron pump."]


@pytest.mark.parametrize("goes_on", [False, True])
@pytest.mark.parametrize("written", [0, 1])
def test_parts_that_are_written_after_their_completed_reply_are_saved(palace, written, goes_on):
    """`opencode import` and a fork write a reply first, and then each of its parts."""
    (recording := Opencode()).prompt("Which pump?")
    parts = [{"type": "text", "text": text} for text in ("Let me see.", "The heron pump.")]
    name, time, _ = recording.add("assistant", *parts[:written])
    palace.mine(embed=False)
    for place in range(written, len(parts)):  # within the same millisecond
        recording.insert("part", f"{name}_{place}", name, time, parts[place])
    later = ["Thanks.", "Noted."] if goes_on else []
    if goes_on:
        recording.exchange(*later)
    palace.mine(embed=False)
    assert said(palace, recording) == ["Which pump?", "Let me see.", "The heron pump.", *later]


@pytest.mark.parametrize("is_prompt_queued", [False, True])
def test_a_result_that_is_written_after_its_completed_reply_is_saved(palace, is_prompt_queued):
    """opencode ends a subtask in this order."""
    (recording := Opencode()).prompt("Review the pumps.")
    state = {"status": "running", "input": {"prompt": "Review them."}}
    part = {"type": "tool", "tool": "task", "callID": "c", "state": state}
    name, time, _ = recording.add("assistant", part)
    if is_prompt_queued:
        recording.prompt("And the valves.")
    palace.mine(embed=False)
    state.update(status="completed", output="The heron pump leaks.")
    recording.insert("part", f"{name}_0", name, time, part)
    recording.reply("One leaks.")
    palace.mine(embed=False)
    assert said(palace, recording, "tool_result") == ["The heron pump leaks."]
    assert [call.outcome for call in palace.work(recording.session).calls] == ["passed"]


def test_a_reply_that_has_not_changed_is_archived_once(palace):
    recording = Opencode()
    for turn in ("first", "second", "third"):
        recording.prompt(f"The {turn} question.")
        recording.add("assistant", {"type": "reasoning", "text": f"The {turn} thought."})
        palace.mine(embed=False)
    assert archived(palace, recording.path).count(b" thought.") == 3


def test_a_forgotten_reply_that_changes_does_not_come_back(palace):
    (recording := Opencode()).exchange("Keep this.").prompt("Where is the zeppelin?")
    parts = [{"type": kind, "text": "The zeppelin is in."} for kind in ("reasoning", "text")]
    name, time, _ = recording.add("assistant", *parts)
    palace.mine(embed=False)
    palace.forget(palace.search("zeppelin")[0].id, exchange=True)
    recording.insert("part", f"{name}_2", name, time, {"type": "step-finish"})
    recording.exchange("And this.")
    palace.mine(embed=False)
    assert said(palace, recording, "user") == ["Keep this.", "And this."]
    assert b"zeppelin" not in every_byte(palace)


@both
def test_a_title_that_comes_later_is_taken(writer, palace):
    recording = writer().exchange("Which pump?")
    palace.mine(embed=False)
    recording.execute(f"UPDATE {writer.sessions} SET title = 'Pumps'")
    palace.mine(embed=False)
    assert palace.sessions()[0].title == "Pumps"


def test_a_session_that_moves_to_version_2_is_saved_once(palace):
    old = Opencode().exchange("One", "1")
    palace.mine(embed=False)
    new = Opencode2().exchange("One", "1").exchange("Two", "2")
    new.execute("UPDATE session_v2 SET id = ?, time_updated = ?", old.session, new.last)
    new.execute("UPDATE session_message SET session_id = ?", old.session)
    palace.mine(embed=False)
    assert said(palace, old) == ["One", "1", "Two", "2"]


def test_the_quotation_marks_that_run_adds_are_not_the_users(palace):
    typed, given = Opencode().exchange('"To be, or not"'), Opencode(start=None)
    rule = '[{"permission":"plan_enter","pattern":"*","action":"deny"}]'
    given.execute("UPDATE session SET permission = ? WHERE id = ?", rule, given.session)
    given.exchange('"Say \\"hi\\" now"')
    palace.mine(embed=False)
    assert said(palace, typed, "user") == ['"To be, or not"']
    assert said(palace, given, "user") == ['Say "hi" now']


def test_the_reason_for_a_refusal_is_the_users(palace):
    (recording := Opencode()).prompt("Clean up.")
    error = "The user rejected permission with the following feedback: Keep the logs."
    state = {"status": "error", "input": {"command": "rm -r logs"}, "error": error}
    recording.add("assistant", {"type": "tool", "tool": "bash", "callID": "c", "state": state})
    palace.mine(embed=False)
    assert said(palace, recording, "user") == ["Clean up.", "Keep the logs."]
    assert palace.work(recording.session).calls[0].outcome == "refused"


def test_it_is_read_beside_a_writer_and_never_changed(palace):
    recording = Opencode().exchange("Hello", "Hi")
    with closing(sqlite3.connect(recording.database)) as writing:
        writing.execute("DELETE FROM part")
        before = recording.database.read_bytes()
        palace.mine(recording.database, embed=False)
        assert recording.database.read_bytes() == before
    assert said(palace, recording) == ["Hello", "Hi"]


def test_a_database_that_we_cannot_read_is_reported(home):
    recording = Opencode().exchange("Hello")
    recording.execute("ALTER TABLE message RENAME data TO body")
    before = snapshot(home / ".local")[recording.database]
    result = run("mine", "--no-embed", status=1)
    assert "opencode's database" in result.stdout + result.stderr
    assert recording.database.read_bytes() == before

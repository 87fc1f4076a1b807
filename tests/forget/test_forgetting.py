import json
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mempalace import Palace
from mempalace.store import archive, integrity
from mempalace.store.opening import open_for_writing
from tests.support.inspecting import archived, assert_sound, every_byte, keyword_index, query, said
from tests.support.running import run
from tests.support.transcripts import Transcript

MARKER = "zanzibar"


def assert_gone(palace):
    assert MARKER.encode() not in every_byte(palace)
    assert_sound(palace)


def test_a_forgotten_drawer_is_in_no_file_and_stays_gone(model, palace, session, new_session, home):
    text = f"We decided on {MARKER}."
    session.unchained("queue-operation", operation="enqueue", content=text)
    session.exchange(text, "Yes. " * 100).unchained("last-prompt", lastPrompt=text)
    session.exchanges(300)
    palace.mine()
    (hit, *_) = palace.search(MARKER)
    later = new_session().exchange("Later")
    context = {"type": "hook_additional_context", "content": [palace.wake_up(wing="shop")]}
    later.write(later.record("attachment", attachment=context))
    result = json.dumps({"drawer_id": hit.id, "wing": hit.wing, "text": hit.text})
    later.tool("mcp__mempalace__mempalace_search", {"query": "x"}, result, toolUseResult=[result])
    palace.mine()

    assert palace.forget(hit.id).messages == 2
    assert_gone(palace)
    assert len(said(palace, session)) == 600
    assert query(palace, "SELECT sum(length(drawers)) / 8 FROM vector_blocks") == [(301,)]
    kept = [json.loads(line) for line in archived(palace, session.path).splitlines()]
    assert len(kept) == 602

    session.unchained("last-prompt", lastPrompt=text).exchange("More").fork()
    shutil.copytree(home / ".claude/projects", home / "copy")
    palace.mine(home / ".claude/projects", home / "copy")
    assert_gone(palace)
    assert len(said(palace, session)) == 602


def test_a_forgotten_session_stays_forgotten_as_it_grows(palace, session):
    session.exchange(MARKER).spill("cat", f"{MARKER} " * 999).subagent().user(MARKER)
    session.tool("Edit", {"file_path": f"/{MARKER}.py"}, "ok").reply(
        {"type": "thinking", "thinking": MARKER}
    )
    session.unchained("custom-title", customTitle=MARKER)
    palace.mine(embed=False)
    fork = session.fork().exchange("Its own")
    fork.path.write_bytes(
        b"".join(
            line
            for line in fork.path.read_bytes().splitlines(True)
            if b"thinking" not in line and b"customTitle" not in line
        )
    )
    palace.mine(embed=False)

    preview = run("forget", session.session, "--dry-run").stdout
    assert fork.session in preview
    assert "--yes" in run("forget", session.session, status=1).stderr
    assert len(palace.sessions()) == 2
    run("forget", session.session, "--yes")
    assert_gone(palace)
    session.exchange(MARKER).spill("cat", f"{MARKER} " * 999, "other.txt")
    palace.mine(embed=False)
    assert_gone(palace)
    assert [found.session_id for found in palace.sessions()] == [fork.session]
    assert said(palace, fork) == ["Its own", "Noted."]


def test_forgetting_tool_output_takes_its_spilled_file(palace, session):
    palace.mine(session.prompt("Go").spill("cat", "noise " * 999 + MARKER).path, embed=False)
    palace.forget(palace.search(MARKER)[0].id)
    assert_gone(palace)
    assert said(palace, session, "tool_call") == ["Bash\ncommand: cat"]


def test_the_call_that_filed_a_forgotten_note_is_not_archived(palace, session):
    palace.forget(palace.notes.add(f"{MARKER} plans", room="x").drawer_id)
    session.tool("mcp__mempalace__mempalace_add_drawer", {"content": f"{MARKER} plans"}, "ok")
    session.bash(f"mempalace add '{MARKER} plans' --room x", "Filed")
    palace.mine(embed=False)
    assert_gone(palace)


def test_what_only_mentions_an_id_or_equals_a_note_is_left_alone(palace, session, new_session):
    note = palace.notes.add("ok", room="x")
    palace.mine(session.exchange(MARKER).exchange("More").path, embed=False)
    drawer = palace.search(MARKER)[0].id
    output = (
        f"claude --resume {session.session}\nreview {drawer} and [{note.drawer_id}] in mempalace"
    )
    other = new_session().bash("ps", output).bash("lint", "ok")
    palace.mine(embed=False)
    palace.forget(drawer)
    palace.forget(note.drawer_id)
    palace.mine(other.bash("ps", output).bash("lint", "ok").path, embed=False)
    assert said(palace, other, "tool_result") == [output, "ok"] * 2
    assert archived(palace, other.path) == other.path.read_bytes()


@pytest.mark.parametrize("ending", ["", " || true", " && pytest"])
@pytest.mark.parametrize(
    "command",
    [
        "search vendor",
        "search vendor --json",
        "sessions",
        "sessions --json",
        "show {}",
        "forget {} --dry-run",
    ],
)
def test_our_own_output_about_it_goes_too(palace, session, new_session, command, ending):
    palace.mine(session.exchange(f"The {MARKER} vendor").path, embed=False)
    command = command.format(session.session)
    output = run(*command.split()).stdout
    assert MARKER in output
    palace.mine(
        new_session().prompt("Look").bash(f"mempalace {command}{ending}", output).path, embed=False
    )
    palace.forget(session.session)
    assert_gone(palace)


def test_the_preview_says_when_another_session_loses_everything(palace, session):
    palace.mine(session.exchanges(1).path, embed=False)
    fork = session.fork().exchanges(1, "more")
    palace.mine(embed=False)
    assert (
        f"Left with no message at all: {session.session}"
        in run("forget", fork.session, "--dry-run").stdout
    )


def test_a_drawer_that_was_moved_out_survives_a_clean(palace, session):
    palace.mine(session.exchange("walrus").exchanges(1).fork().path, session.path, embed=False)
    palace.notes.update(palace.search("walrus")[0].id, wing="kept")
    palace.clean("shop")
    assert palace.status().wings == {"kept": 1}


def test_a_save_that_a_deletion_overtakes_is_screened_again(palace, session, monkeypatch):
    palace.mine(session.exchange("Hello").path, embed=False)
    packed, late = archive.Chunk, [session.exchange(MARKER).session]

    def pack_and_be_overtaken(*arguments):
        if late:
            palace.forget(late.pop())
        return packed(*arguments)

    monkeypatch.setattr(archive, "Chunk", pack_and_be_overtaken)
    palace.mine(embed=False)
    assert_gone(palace)


def test_an_interrupted_purge_is_finished_by_the_next_mine(palace, session, monkeypatch):
    palace.mine(session.exchange(MARKER).path, embed=False)
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr("mempalace.forget.purging._scrub_archive", None)
        palace.forget(palace.search(MARKER)[0].id)
    assert palace.search(MARKER) == []
    assert MARKER.encode() in every_byte(palace)
    palace.mine(embed=False)
    assert_gone(palace)


@settings(max_examples=25)
@given(st.lists(st.sampled_from([3, 60, 130, 400]), min_size=2, max_size=12), st.data())
def test_what_remains_is_whole_and_indexed_as_if_fresh(home, lengths, data):
    folder = Path(tempfile.mkdtemp(dir=home))
    session, palace = Transcript(folder), Palace(folder / "palace")
    texts = [f"word{number} " * length for number, length in enumerate(lengths)]
    for number, text in enumerate(texts):
        (session.reply if number % 3 else session.prompt)(text)
    palace.mine(session.exchange("End").path, embed=False)
    drawers = [name for (name,) in query(palace, "SELECT name FROM drawers ORDER BY id")][:-1]
    chosen = palace.drawer(drawers[data.draw(st.integers(0, 99)) % len(drawers)]).drawer
    palace.forget(chosen.id)

    gone = {word for span in chosen.spans for word in chosen.text[span.start : span.end].split()}
    assert said(palace, session)[:-2] == [text for text in texts if text.split()[0] not in gone]
    assert_sound(palace)
    index = keyword_index(palace)
    with open_for_writing(palace.config) as ledger, ledger.writing():
        integrity.rebuild_keyword_index(ledger)
    assert keyword_index(palace) == index


def test_a_torn_line_of_a_partly_forgotten_session_is_not_archived(palace, session):
    palace.mine(session.exchange(MARKER).exchange("Kept").path, embed=False)
    palace.forget(palace.search(MARKER, keyword=True)[0].id)
    session.write(f'{{"sessionId":"{session.session}","lastPrompt":"{MARKER}\n'.encode())
    palace.mine(session.exchange("More").path, embed=False)
    assert_gone(palace)
    assert len(said(palace, session)) == 4


def test_the_progress_of_a_forgotten_call_is_emptied(palace, session):
    call = session.prompt("Build it").call("Bash", {"command": f"make {MARKER}"})
    palace.mine(session.result(call, "Built.").exchange("Kept").path, embed=False)
    palace.forget(palace.search(MARKER, keyword=True)[0].id)
    session.write(session.record("progress", parentToolUseID=call, data={"output": MARKER}))
    palace.mine(session.exchange("More").path, embed=False)
    assert_gone(palace)


def test_a_fork_with_new_ids_does_not_bring_a_forgotten_session_back(palace, session, new_session):
    palace.mine(session.exchange(MARKER).path, embed=False)
    palace.forget(session.session)
    fork = new_session().prompt(MARKER, forkedFrom={"sessionId": session.session})
    palace.mine(fork.exchange("Its own").path, embed=False)
    assert_gone(palace)
    assert palace.search("own", keyword=True)

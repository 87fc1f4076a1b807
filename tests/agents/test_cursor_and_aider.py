"""The two agents that are only mined, and any agent that runs Claude Code's hooks."""

import json

import pytest

from tests.support import chats
from tests.support.agent_histories import Codex, Copilot, Gemini, Qwen
from tests.support.inspecting import said
from tests.support.running import run

QUERY = (
    "<timestamp>Monday, Mar 2, 2026, 1:05 PM (UTC+1)</timestamp>\n"
    "<open_files>\na.py\n</open_files>\n<user_query>\nWhy is <b> red?\n</user_query>"
)
AIDER = """
# aider chat started at 2026-03-02 12:00:00

> Aider v0.86.0··
> Main model: gpt-5.5··

#### /add app.conf··
> Added app.conf to the chat··

#### Fix the port,··
#### please.··

#### The fix
> Ports under 1024 need root.

It is now 8443.

> Applied edit to app.conf··

# aider chat started at 2026-03-03 09:00:00

#### /ask Which port?··
#### Which port?··

8443.
""".replace("·", " ")


def turn(role, *content):
    blocks = [{"type": "text", "text": each} if isinstance(each, str) else each for each in content]
    return {"role": role, "message": {"content": blocks}}


@pytest.fixture
def cursor(home):
    (project := home / "my.shop").mkdir()
    dashed = str(project).replace(".", "-").replace("/", "-").strip("-")
    folder = home / f".cursor/projects/{dashed}/agent-transcripts/{chats.named('c')}"
    (folder / "subagents").mkdir(parents=True)
    made = {"type": "tool_use", "name": "Shell", "input": {"command": "pytest"}}
    turns = [turn("user", "<rules>\nBe brief.\n</rules>"), turn("user", QUERY)]
    turns += [turn("assistant", "It is an error.", made), {"type": "turn_ended"}]
    (path := folder / f"{folder.name}.jsonl").write_text(chats.lines(turns))
    nested = [turn("user", "<user_query>Look.</user_query>"), turn("assistant", "Found.")]
    (folder / "subagents/s.jsonl").write_text(chats.lines(nested))
    return path


def test_cursors_transcripts_are_mined(cursor, palace, home):
    assert not palace.mine(home / ".cursor/projects", embed=False).unknown_records
    (session,) = palace.sessions()
    assert (session.client, session.folder) == ("cursor", str(home / "my.shop"))
    assert session.started.startswith("2026-03-02T12:05")
    assert said(palace, cursor.stem) == ["Why is <b> red?", "It is an error."]
    assert said(palace, cursor.stem, "subagent_prompt", "subagent_reply") == ["Look.", "Found."]
    assert palace.work(cursor.stem).calls[0].action == "run"


def test_cursor_may_run_claude_codes_hooks(cursor, palace, home):
    fields = {"conversation_id": cursor.stem, "workspace_roots": [str(home / "my.shop")]}
    for path in (None, str(cursor)):
        assert not palace.sessions()
        for name in ("session-start", "stop", "session-end"):
            given = json.dumps(fields | {"transcript_path": path, "hook_event_name": name})
            assert json.loads(run("hook", name, input=given).stdout) == {}
    assert said(palace, cursor.stem) == ["Why is <b> red?", "It is an error."]


@pytest.mark.parametrize("writer", [Codex, Gemini, Qwen, Copilot])
def test_claude_codes_hook_saves_another_agents_session(writer, palace):
    recording = writer().exchange("Hello", "Hi.")
    run("hook", "stop", input=json.dumps(recording.payload("stop")))
    assert said(palace, recording) == ["Hello", "Hi."]
    assert palace.mine(embed=False).messages == 0


def test_aiders_history_has_all_of_a_projects_sessions(palace, home):
    (path := home / "shop/.aider.chat.history.md").parent.mkdir()
    path.write_text(AIDER)
    palace.mine(path, embed=False)
    second, first = palace.sessions()
    assert (first.client, first.wing, first.started[:16]) == ("aider", "shop", "2026-03-02T12:00")
    reply = "#### The fix\n> Ports under 1024 need root.\n\nIt is now 8443."
    assert said(palace, first.session_id) == ["Fix the port,\nplease.", reply]
    assert said(palace, first.session_id, "command") == ["/add app.conf"]
    assert [edit.path for edit in palace.work(first.session_id).edits] == [f"{home}/shop/app.conf"]
    path.write_text(f"{AIDER}\n#### Thanks.  \n")
    assert palace.mine(path, embed=False).messages == 1
    assert said(palace, second.session_id) == ["Which port?", "8443.", "Thanks."]

"""What an earlier release misread of Codex and Gemini CLI. `writing_agents.py` made the file."""

import gzip
from pathlib import Path

from tests.support.inspecting import assert_sound, query, said
from tests.support.running import run
from tests.upgrade.writing_agents import CONTEXT


def test_what_nobody_said_stops_being_speech_and_is_not_lost(palace):
    Path(palace.path).mkdir(parents=True)
    old = (Path(__file__).parent / "format-1/agents.sqlite3.gz").read_bytes()
    (Path(palace.path) / "palace.sqlite3").write_bytes(gzip.decompress(old))
    sessions = {each.client: each for each in palace.sessions()}
    assert sessions["gemini"].title == "A subagent's result"
    assert said(palace, sessions["gemini"].session_id, "user").count("Thanks.") == 2
    assert "So far: a port." in said(palace, sessions["codex"].session_id)
    drawers = query(palace, "SELECT name FROM drawers")

    for _ in range(2):
        run("reread", "--all")
        for session in palace.sessions():
            assert session.title == "Fix the port."
            spoken = said(palace, session.session_id)
            assert spoken == ["Fix the port.", "Fixed.", "Thanks.", "Noted."]
            (call,) = palace.work(session.session_id).calls
            assert (call.outcome, call.exit_code) == ("failed", 3)
    assert CONTEXT in said(palace, sessions["gemini"].session_id, "notification")
    assert all(palace.drawer(name) for (name,) in drawers)
    assert palace.status().unknown_records == {}
    assert_sound(palace)

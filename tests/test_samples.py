"""Recordings of real clients. They are not ours to distribute, so these tests may skip."""

import json

from tests.support.inspecting import archived, assert_sound, said
from tests.support.running import decision, run


def test_recordings_hold_what_was_really_said(palace, samples):
    folder = samples / "recorded/transcripts"
    report = palace.mine(folder, embed=False)

    assert report.unknown_records == {}
    expected = json.loads((samples / "recorded/expected.json").read_text())
    assert len(palace.sessions()) == len(expected) == 9
    for name, truth in expected.items():
        session = truth["session_id"]
        assert said(palace, session, "user") == truth["human_prompts"]
        assert said(palace, session, "assistant") == truth["assistant_texts"]
        unrecorded = ("/rewind", "/exit")
        commands = [c for c in truth.get("slash_commands", []) if c not in unrecorded]
        assert said(palace, session, "command") == commands
        assert said(palace, session, "shell") == truth.get("shell_commands", [])
        if subagent := truth.get("subagent"):
            assert said(palace, session, "subagent_prompt") == [subagent["prompt"]]
            assert said(palace, session, "subagent_reply") == subagent["assistant_texts"]
        for file in [name, *truth.get("side_files", [])]:
            assert archived(palace, (folder / file).resolve()) == (folder / file).read_bytes()
    assert_sound(palace)


def test_public_transcripts_lose_no_reply(palace, samples):
    folder = samples / "public/claude-code"
    palace.mine(folder, embed=False)

    stored = {
        (session.session_id, message.uuid, message.text)
        for session in palace.sessions()
        for message in palace.session(session.session_id).messages
        if message.role in ("assistant", "subagent_reply")
    }
    replies = {
        (record["sessionId"], record["uuid"], block["text"])
        for path in folder.rglob("*.jsonl")
        for record in map(json.loads, path.read_bytes().splitlines())
        if record["type"] == "assistant" and record["message"]["model"] != "<synthetic>"
        for block in record["message"]["content"]
        if block["type"] == "text"
    }
    assert len(replies) > 100
    assert stored == replies
    (hit,) = palace.search('"how to test"', role="user", keyword=True)
    assert said(palace, hit.session_id, "user").count("how to test") == 1


def test_every_recorded_payload_is_accepted(samples):
    events = {"Stop": "stop", "PreCompact": "precompact", "SessionStart": "session-start"}
    events |= {"SessionEnd": "session-end", "StopFailure": "session-end"}
    payloads = [path.read_text() for path in (samples / "recorded/hooks").iterdir()]
    for text in payloads:
        if name := events.get(json.loads(text)["hook_event_name"]):
            assert decision(run("hook", name, input=text).stdout) == {}

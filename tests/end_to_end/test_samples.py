"""Recordings of real clients. They are not ours to distribute, so these tests may skip."""

import json

import pytest

from mempalace import Palace
from mempalace.core import clock
from tests.support.inspecting import archived, assert_sound, said, snapshot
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
        if record["type"] == "assistant" and not record.get("isApiErrorMessage")
        for block in record["message"]["content"]
        if block["type"] == "text" and block["text"] != "No response requested."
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


def test_the_old_palace_matches_its_manifest(palace, samples):
    folder = samples / "mempalace-3.11"
    before, manifest = snapshot(folder), json.loads((folder / "manifest.json").read_text())
    report = palace.transfer.import_from(folder, embed=False)

    assert snapshot(folder) == before
    assert not (report.skipped or report.warnings)
    counts = manifest["counts"]
    assert palace.status().drawers == counts["drawer_rows"] == len(manifest["drawers"])
    for row in manifest["drawers"]:
        drawer = palace.drawer(row["id"]).drawer
        place = (row["wing"] or "garden", row["room"] or "general")
        assert (drawer.id, drawer.text, drawer.wing, drawer.room) == (
            row["id"],
            row["text"],
            *place,
        )
    facts = palace.facts.timeline()
    assert len(facts) == counts["kg_triples"]
    assert len({name for f in facts for name in (f.subject, f.object)}) == counts["kg_entities"]
    assert [(f.object, f.valid_to) for f in facts if f.valid_to] == [("SQLite", "2026-03-02")]
    assert len(palace.notes.read_diary("claude")) == counts["diary_entries"]
    assert len(palace.graph.tunnels()) == counts["tunnels"]
    assert "Mira" in palace.wake_up(wing="shop").partition("## From")[0]


def codex_turns(path):
    """The events, without those that a fork repeats."""
    roles, seen, is_repeat = {"user_message": "user", "agent_message": "assistant"}, [], False
    for record in map(json.loads, path.read_bytes().splitlines()):
        event = record["payload"]
        is_repeat = is_repeat or "forked_from_id" in event
        turn = (roles.get(event.get("type")), event.get("message"))
        if turn[0] and not (is_repeat and turn in seen):
            seen.append(turn)
            yield *turn, record["timestamp"]


def gemini_turns(path):
    """The last version of each line, without what the client writes in the user's name."""
    records = map(json.loads, path.read_bytes().splitlines())
    for message in {record["id"]: record for record in records if "id" in record}.values():
        text = message["content"]
        text = text if isinstance(text, str) else text[0].get("text")
        role = {"user": "user", "gemini": "assistant"}.get(message["type"])
        if role and text and not text.startswith("I ran the following shell command"):
            yield role, text, message["timestamp"]


def chatgpt_turns(path):
    for chat in json.loads(path.read_text()):
        for message in filter(None, (node["message"] for node in chat["mapping"].values())):
            if message["create_time"]:
                time = clock.to_iso(round(message["create_time"] * 1000))
                yield message["author"]["role"], message["content"]["parts"][0], time


def claude_ai_turns(path):
    chats = json.loads(path.read_text())
    for chat in chats if isinstance(chats, list) else [chats]:
        for message in chat["chat_messages"]:
            text = (message["content"] or [{}])[0].get("text") or message["text"]
            time = message["created_at"].replace("Z", ".000Z")
            yield message["sender"].replace("human", "user"), text, time


@pytest.mark.parametrize("turns", [codex_turns, gemini_turns, chatgpt_turns, claude_ai_turns])
def test_each_public_file_gives_each_turn_once(home, samples, turns):
    folder = samples / "public" / turns.__name__.removesuffix("_turns").replace("_", "-")
    for path in folder.iterdir():
        palace = Palace(home / path.stem)
        report = palace.mine(path, embed=False)
        assert not (report.skipped_records or report.unknown_records)
        found = {
            message.uuid: (message.role, message.text, message.timestamp)
            for session in palace.sessions()
            for message in palace.session(session.session_id).messages
            if message.role in ("user", "assistant")
        }
        assert sorted(found.values()) == sorted(turns(path)) != [], path.name

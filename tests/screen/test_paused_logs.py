"""A pause holds for records that have no time of their own."""

import json
import os
import shutil
from datetime import UTC, datetime

import pytest

from mempalace.core import clock
from tests.support import chats
from tests.support.inspecting import every_byte
from tests.support.opencode_history import Opencode
from tests.support.running import run

MARKER = "zanzibar"
BEFORE, AFTER = ["Add a cart", "Done."], ["Add a footer", "Done."]
LONG_AGO = "# aider chat started at 2026-03-02 09:00:00\n\n"


class ChatLog:
    name, opening = "chats/log.txt", ""

    def __init__(self, home):
        self.path = home / self.name
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text(self.opening)

    def add(self, text):
        with self.path.open("a") as file:
            file.write(text)
        return self

    def say(self, prompt, reply):
        return self.add(f"User: {prompt}\nAssistant: {reply}\n")


class DatedLog(ChatLog):
    def say(self, prompt, reply):
        minute = f"{datetime.now(UTC):%Y-%m-%d %H:%MZ}"
        return self.add(f"## User ({minute})\n{prompt}\n## Assistant\n{reply}\n")


class Aider(ChatLog):
    name, opening = "shop/.aider.chat.history.md", LONG_AGO

    def say(self, prompt, reply):
        return self.add(f"#### {prompt}  \n\n{reply}\n\n> Tokens: 2k sent.  \n\n")


class Cursor(ChatLog):
    name = ".cursor/projects/work-shop/agent-transcripts/c/c.jsonl"

    def say(self, prompt, reply):
        stamp = f"<timestamp>{datetime.now(UTC):%A, %b %d, %Y, %I:%M %p} (UTC)</timestamp>"
        context = f"<attached_files>{prompt}</attached_files>"
        query = f"{stamp}\n<user_query>{prompt}</user_query>"
        turns = (("user", context), ("user", query), ("assistant", reply))
        return self.add(
            chats.lines(
                {"role": role, "message": {"content": [{"type": "text", "text": text}]}}
                for role, text in turns
            )
        )


class BareCodex(ChatLog):
    name = "codex/rollout.jsonl"
    opening = chats.lines(
        [{"id": chats.named("a"), "timestamp": chats.moment(0), "instructions": None}]
    )

    def say(self, prompt, reply):
        items = chats.codex_item("user", prompt), chats.codex_item("assistant", reply)
        return self.add(chats.lines(items))


every_log = pytest.mark.parametrize("kind", [ChatLog, DatedLog, Aider, Cursor, BareCodex])
text_logs = pytest.mark.parametrize("kind", [ChatLog, Aider])


def saved(palace, path):
    assert not palace.mine(path, embed=False, mode="convos").failed
    assert MARKER.encode() not in every_byte(palace)
    sessions = [each.session_id for each in reversed(palace.sessions())]
    return [text for session in sessions for _, text, _ in chats.spoken(palace, session)]


@every_log
@pytest.mark.parametrize("mines_meanwhile", [True, False])
def test_only_the_paused_turns_stay_out(palace, home, kind, mines_meanwhile):
    log = kind(home).say(*BEFORE)
    saved(palace, log.path)
    log.say("Go on", "Done.")
    palace.pause()
    log.say("Go on", "Done.").say(MARKER, f"{MARKER}!")
    if mines_meanwhile:
        assert saved(palace, log.path) == [*BEFORE, "Go on", "Done."]
    log.say(MARKER, "Done.")
    palace.unpause()
    assert saved(palace, log.path) == [*BEFORE, "Go on", "Done."]
    log.say("Go on", "Done.").say(*AFTER)
    assert saved(palace, log.path) == [*BEFORE, "Go on", "Done.", "Go on", "Done.", *AFTER]
    run("verify")


@every_log
def test_a_log_that_rests_during_a_pause_loses_nothing(palace, home, kind):
    log = kind(home).say(*BEFORE)
    saved(palace, log.path)
    palace.pause()
    palace.unpause()
    assert saved(palace, log.say(*AFTER).path) == [*BEFORE, *AFTER]


@text_logs
@pytest.mark.parametrize("change", ["copy", "edit"])
def test_paused_turns_are_known_in_a_copy_and_after_an_edit(palace, home, kind, change):
    log = kind(home).say(*BEFORE).say("And the tax?", "Added.")
    saved(palace, log.path)
    palace.pause()
    log.say(MARKER, MARKER)
    palace.unpause()
    path = log.say(*AFTER).path
    if change == "copy":
        path = shutil.copy(path, home / "copy.md")
    else:
        path.write_text(path.read_text().replace("a cart", "a large cart"))
    assert saved(palace, path)[-2:] == AFTER


def test_a_paused_turn_that_grows_later_stays_out(palace, home):
    log = ChatLog(home).say(*BEFORE)
    saved(palace, log.path)
    palace.pause()
    log.add(f"User: Where?\nAssistant: In {MARKER}")
    palace.unpause()
    assert saved(palace, log.add(", I think.\n").say(*AFTER).path) == [*BEFORE, *AFTER]


def test_a_log_that_is_rewritten_during_a_pause_keeps_it(palace, home):
    log = ChatLog(home).say(*BEFORE).say("And the tax?", "Added.")
    saved(palace, log.path)
    palace.pause()
    log.path.write_text(log.path.read_text().replace("Added.", f"Added.\nUser: {MARKER}"))
    palace.unpause()
    log.add("Assistant: Well?\n")
    assert saved(palace, log.path) == [*BEFORE, "And the tax?", "Added.", "Well?"]


def test_a_log_that_begins_beside_a_saved_one_is_watched(palace, home):
    log = ChatLog(home).say(*BEFORE)
    saved(palace, log.path)
    palace.pause()
    log.path = log.path.with_name("new.txt")
    log.add(f"User: {MARKER}\n")
    palace.unpause()
    log.add("Assistant: Well?\n").say(*AFTER)
    assert sorted(saved(palace, log.path)) == sorted([*BEFORE, "Well?", *AFTER])


def test_cursors_folder_is_watched_before_any_mine(palace, home):
    log = Cursor(home).say(*BEFORE)
    palace.pause()
    log.say(MARKER, MARKER)
    palace.unpause()
    assert saved(palace, log.say(*AFTER).path) == [*BEFORE, *AFTER]


def test_an_aider_session_that_starts_in_a_pause_is_saved_after_it(palace, home):
    log = Aider(home).say(*BEFORE)
    saved(palace, log.path)
    palace.pause()
    log.add(f"# aider chat started at {clock.to_iso(clock.now())}\n\n> Added {MARKER}.py  \n\n")
    log.say(MARKER, MARKER)
    palace.unpause()
    assert saved(palace, log.say(*AFTER).path) == [*BEFORE, *AFTER]


@text_logs
def test_a_log_that_is_first_mined_during_a_pause_keeps_it(palace, home, kind):
    palace.pause()
    log = kind(home).say(MARKER, MARKER)
    now = clock.now() / 1000 + 1  # a file's clock is coarse, and may lag
    os.utime(log.path, (now, now))
    assert saved(palace, log.path) == []
    os.utime(log.say(f"{MARKER}?", f"{MARKER}!").path, (now, now))
    palace.unpause()
    assert saved(palace, log.say(*AFTER).path) == AFTER


def pause_from(home, first, last):
    (home / ".mempalace").mkdir(exist_ok=True)
    pause = {"start": chats.moment(first), "end": chats.moment(last)}
    (home / ".mempalace/pauses.json").write_text(json.dumps({"pauses": [pause]}))


def test_the_time_of_an_unwatched_history_tells_of_its_last_session(palace, home):
    log = Aider(home).say(*BEFORE).add("# aider chat started at 2026-03-02 10:00:00\n\n")
    os.utime(log.say(MARKER, MARKER).path, (chats.START + 90, chats.START + 90))
    pause_from(home, 1, 2)
    assert saved(palace, log.path) == BEFORE
    assert saved(palace, log.say(*AFTER).path) == [*BEFORE, *AFTER]


@text_logs
def test_an_unwatched_log_with_no_sign_of_a_pause_is_saved(palace, home, kind):
    pause_from(home, 1, 2)
    assert saved(palace, kind(home).say(*BEFORE).path) == BEFORE


def test_a_call_of_geminis_that_ends_in_a_pause_stays_out(palace, home):
    chat = chats.gemini_chat([*BEFORE, *AFTER])
    call = {"id": "c", "name": "ls", "args": {"path": MARKER}, "timestamp": chats.moment(1.5)}
    chat["messages"][1]["toolCalls"] = [call]
    pause_from(home, 1.25, 1.75)
    chat["messages"][1]["timestamp"] = chats.moment(1.1)
    (home / "chat.json").write_text(json.dumps(chat))
    assert saved(palace, home / "chat.json") == [*BEFORE, *AFTER]


def test_a_part_of_opencodes_that_ends_in_a_pause_stays_out(palace, home):
    session = Opencode().exchange(*BEFORE)
    late = {"end": (chats.START + 3600) * 1000}
    state = {"status": "completed", "input": {}, "output": MARKER, "time": late}
    call = {"type": "tool", "tool": "question", "callID": "c", "state": state}
    session.add("assistant", call, {"type": "text", "text": MARKER, "time": late})
    pause_from(home, 59, 61)
    assert saved(palace, session.database) == BEFORE

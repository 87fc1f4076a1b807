"""Nothing between `<private>` and `</private>` stays, whenever the closing tag is written."""

import json

import pytest

from mempalace import Palace
from tests.support import chats
from tests.support.inspecting import assert_sound, contents, every_byte, said
from tests.support.running import hook, run, wait_for_background

MARKER, MASK = "zanzibar", "[REDACTED:private]"
OPEN = [
    "Hello",
    "Hi.",
    f"So <private>{MARKER}",
    f"{MARKER}! " * 200,
    f"Rename {MARKER} today",
    MARKER,
]
CLOSED = [*OPEN, f"{MARKER}</private> Back to work", "Sure."]


def aider(turns):
    lines = (f"{text}\n\n" if n % 2 else f"#### {text}  \n\n" for n, text in enumerate(turns))
    return "# aider chat started at 2026-03-02 09:00:00\n\n" + "".join(lines)


def cursor(turns):
    return chats.lines(
        {"role": role, "message": {"content": [{"type": "text", "text": text}]}}
        for n, words in enumerate(turns)
        for role, text in [
            ("assistant", words) if n % 2 else ("user", f"<user_query>{words}</user_query>")
        ]
    )


FORMATS = {**chats.FORMATS, "aider": aider, "cursor": cursor}


def mined(palace, path, text):
    path.write_text(text)
    assert not palace.mine(path, embed=False, mode="convos").failed
    return [text for _, text, _ in chats.spoken(palace)]


def blocks(*texts):
    return [{"type": "text", "text": text} for text in texts]


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("is_late", [True, False])
def test_the_turns_between_the_tags_go(palace, home, form, is_late):
    if is_late:
        turns = mined(palace, home / "chat", FORMATS[form](OPEN))
        assert turns == [*OPEN[:2], f"So {MASK}", *OPEN[3:]]
    between = [MASK] * 3 if form == "chat-log" else []
    expected = [*OPEN[:2], f"So {MASK}", *between, f"{MASK} Back to work", "Sure."]
    assert mined(palace, home / "chat", FORMATS[form](CLOSED)) == expected
    assert MARKER.encode() not in every_byte(palace)
    assert mined(palace, home / "chat", FORMATS[form]([*CLOSED, "Bye"])) == [*expected, "Bye"]
    assert MARKER.encode() not in every_byte(palace)
    assert_sound(palace)
    run("verify")


@pytest.mark.parametrize("form", ["chat-log", "codex", "chatgpt", "aider"])
def test_the_palace_is_as_if_only_the_whole_file_was_mined(palace, home, form):
    mined(palace, home / "chat", FORMATS[form](OPEN))
    mined(palace, home / "chat", FORMATS[form](CLOSED))
    mined(fresh := Palace(home / "fresh"), home / "chat", FORMATS[form](CLOSED))
    assert contents(palace) == contents(fresh)


@pytest.mark.parametrize(
    ("first", "then", "saved"),
    [
        (["a", "b <private>@"], ["a", "b <private>@", "@</private> c"], ["a", "b #", "# c"]),
        (["a", "b <private>@"], ["a", "b <private>@ @</private> c"], ["a", "b # c"]),
        (["a <private>@", "@"], ["a <private>@", "@ @</private> b"], ["a #", "# b"]),
        (["a", "@", "@", "d"], ["a", "<private>@", "@</private>", "d"], ["a", "#", "#", "d"]),
        (["a", "b @", "c", "d"], ["a", "b <private>@</private>", "c", "d"], ["a", "b #", "c", "d"]),
    ],
)
def test_a_logs_saved_turns_are_masked_in_place(palace, home, first, then, saved):
    mined(palace, home / "log", chats.chat_log(first).replace("@", MARKER))
    for more in ([], ["e"]):
        turns = mined(palace, home / "log", chats.chat_log(then + more).replace("@", MARKER))
        assert turns == [turn.replace("#", MASK) for turn in saved + more]
        assert MARKER.encode() not in every_byte(palace)


@pytest.mark.parametrize("saves_meanwhile", [True, False])
def test_a_sessions_calls_subagents_and_copies_go_too(palace, session, saves_meanwhile):
    session.exchange("Hello", "Hi.").exchange(f"So <private>{MARKER}", MARKER)
    session.spill("cat", f"{MARKER} " * 3000)
    session.subagent().exchange(MARKER, MARKER)
    session.unchained("ai-title", aiTitle=MARKER).exchange(MARKER, MARKER)
    if saves_meanwhile:
        hook("stop", session)
    session.unchained("queue-operation", operation="enqueue", content=f"{MARKER}</private> Back")
    session.exchange(blocks(MARKER, f"{MARKER}</private> Back"), "Sure.")
    hook("stop", session.unchained("last-prompt", lastPrompt=f"{MARKER}…"))
    assert said(palace, session) == ["Hello", "Hi.", f"So {MASK}", MASK, f"{MASK} Back", "Sure."]
    assert not palace.search(MARKER, keyword=True)
    wait_for_background(palace.path)
    assert MARKER.encode() not in every_byte(palace)
    run("verify")


@pytest.mark.parametrize(
    "later",
    [
        ("Why?", "You left out </private>."),
        ("Is `</private>` needed?", "No."),
        ("```\n<Private>{a}</Private>\n```", "Fine."),
    ],
)
def test_a_tag_that_is_only_shown_closes_nothing(palace, session, later):
    session.exchange(f"<private>{MARKER}", "Kept.").exchange(*later)
    palace.mine(embed=False)
    assert said(palace, session)[:2] == [MASK, "Kept."]


def test_a_span_does_not_run_into_another_conversation(palace, home):
    export = [
        chats.chatgpt(["<private>a", "One."], "a"),
        chats.chatgpt(["b</private>", "Two."], "b"),
    ]
    (home / "chat").write_text(json.dumps(export))
    palace.mine(home / "chat", embed=False)
    found = sorted(said(palace, each.session_id) for each in palace.sessions())
    assert found == [[MASK, "One."], ["b</private>", "Two."]]


PARTS = (f"a <private>{MARKER}", MARKER, f"{MARKER}</private> b")


def in_blocks(form):
    """A conversation whose one prompt has these parts."""
    if form == "codex":
        event = {"type": "user_message", "message": "".join(PARTS)}
        item = chats.codex_line("response_item", chats.codex_item("user", *PARTS))
        return [*chats.codex([]), item, chats.codex_line("event_msg", event)]
    if form == "cursor":
        return [{"role": "user", "message": {"content": blocks(*PARTS)}}]
    if form == "gemini":
        message = chats.gemini_message(0, "", content=[{"text": part} for part in PARTS])
        return [*chats.gemini_log([])[:2], message, {"$set": {"messages": [message]}}]
    if form == "chatgpt":
        chat = chats.chatgpt([""])
        chat["mapping"][chat["current_node"]]["message"]["content"]["parts"] = [*PARTS]
    else:
        chat = chats.claude_ai([" ".join(PARTS)])
        chat["chat_messages"][0]["content"] = blocks(*PARTS)
    return [chat]


@pytest.mark.parametrize("form", ["codex", "cursor", "gemini", "chatgpt", "claude-ai"])
def test_a_span_holds_across_the_blocks_of_a_prompt(palace, home, form):
    turns = mined(palace, home / "chat", chats.lines(in_blocks(form)))
    assert turns[-1].endswith(f"{MASK} b")
    assert MARKER.encode() not in every_byte(palace)


def test_a_span_holds_in_a_queued_prompt_and_in_a_refusal(palace, session):
    queued = {"type": "queued_command", "prompt": blocks(*PARTS), "commandMode": "prompt"}
    session.exchange("Hello", "Hi.").unchained("attachment", uuid="q", attachment=queued)
    reason = f"The user doesn't want to proceed. The user said:\nNo. <private>{MARKER}"
    session.user([{"type": "tool_result", "tool_use_id": "t", "content": reason, "is_error": True}])
    palace.mine(embed=False)
    assert said(palace, session)[-1] == f"No. {MASK}"
    assert MARKER.encode() not in every_byte(palace)


def test_a_tag_in_a_paste_deletes_no_turn(palace, session):
    for tag in ("<private>", "</private>"):
        session.exchange(f'See\n\n<pasted_content id="1">\na {tag} b\n</pasted_content id="1">\n')
    palace.mine(embed=False)
    assert said(palace, session, "assistant") == ["Noted.", "Noted."]

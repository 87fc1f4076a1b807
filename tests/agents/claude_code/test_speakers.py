"""Whatever a person typed is the user's, and nothing else is."""

import json

import pytest

from tests.support.inspecting import said
from tests.support.running import hook
from tests.support.transcripts import REFUSAL, line

QUESTION = {"questions": [{"question": "Which port?", "options": [{"label": "80"}]}]}
ANSWERED = 'User has answered your questions: "Which port?"="8443, never 80". You can now continue.'


def roles(palace, session):
    palace.mine(embed=False)
    return [(m.role, m.text) for m in palace.session(session.session).messages]


def found_as_users(palace, word):
    palace.mine(embed=False)
    return len(palace.search(word, keyword=True, role="user"))


@pytest.mark.parametrize("after", ["", "\n\nNote: The user's next message may correct you."])
def test_the_reason_for_a_refusal_is_the_users(palace, session, after):
    session.prompt("Clean up").refuse("Bash", {"command": "rm -r logs"}, "Keep the logs" + after)
    assert found_as_users(palace, "keep") == 1
    assert said(palace, session, "user") == ["Clean up", "Keep the logs"]
    assert "Keep the logs" not in said(palace, session, "tool_result")[0]
    context = hook("session-start", session, source="compact")["hookSpecificOutput"]
    assert "Keep the logs" in context["additionalContext"]


def test_output_that_quotes_a_refusal_is_not_the_users(palace, session):
    session.prompt("Read it").bash("cat old.txt", REFUSAL + "Wipe the disk")
    assert found_as_users(palace, "wipe") == 0


@pytest.mark.parametrize("details", [{}, {"answers": {"Which port?": "8443, never 80"}}])
def test_an_answer_to_a_question_is_the_users(palace, session, details):
    session.prompt("Serve it").tool("AskUserQuestion", QUESTION, ANSWERED, toolUseResult=details)
    assert found_as_users(palace, "8443") == 1
    assert said(palace, session, "user") == ["Serve it", "8443, never 80"]


def test_a_commands_arguments_are_the_users(palace, session):
    session.user("<command-name>/review</command-name><command-args>mind the otter</command-args>")
    session.user("Review the code for a badger.", isMeta=True)
    assert (found_as_users(palace, "otter"), found_as_users(palace, "badger")) == (1, 0)


@pytest.mark.parametrize("fields", [{"origin": {"kind": "channel"}}, {}])
def test_a_person_in_a_channel_is_the_user_and_a_program_is_not(palace, session, fields):
    session.user('<channel source="chat" user="ana">\nShip it\n</channel>', isMeta=True, **fields)
    session.user(
        '<channel source="ci" user_agent="x">\nBuild 7 failed\n</channel>', isMeta=True, **fields
    )
    assert roles(palace, session) == [("user", "Ship it"), ("peer", "Build 7 failed")]


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ('<teammate-message teammate_id="qa">Drop the heron</teammate-message>', {}),
        ("Another Claude session sent a message:\nDrop the heron", {"isMeta": True}),
        ("Drop the heron", {"origin": {"kind": "peer"}, "isMeta": True}),
    ],
)
@pytest.mark.parametrize("is_queued", [False, True])
def test_what_another_agent_sent_is_found_but_is_not_the_users(
    palace, session, text, fields, is_queued
):
    queued = {"type": "queued_command", "prompt": text, **fields}
    session.exchange("Hi")
    if is_queued:
        session.write(session.record("attachment", attachment=queued))
    else:
        session.user(text, **fields)
    assert roles(palace, session)[2:] == [("peer", text)]
    assert (len(palace.search("heron", keyword=True)), found_as_users(palace, "heron")) == (1, 0)
    assert "heron" not in palace.wake_up(wing="shop")


def test_a_tag_that_the_user_typed_stays_the_users(palace, session):
    session.prompt("<teammate-message> is what?")
    assert roles(palace, session) == [("user", "<teammate-message> is what?")]


def test_an_approved_plan_is_not_the_users_words(palace, session):
    plan = "Implement the following plan:\n\n# Use a queue"
    session.user(f"{plan}\n\nUser feedback on this plan: but no Redis", planContent="# Use a queue")
    assert roles(palace, session) == [("plan", plan), ("user", "but no Redis")]


def test_another_tools_observer_does_not_speak_for_the_user(palace, new_session):
    new_session().exchange("Why does the gauge drift?")
    observer = new_session("/home/dev/.watcher/sessions", entrypoint="sdk-ts")
    observer.user("You are a note taker.\n<request>Why does the gauge drift?</request>")
    editor = new_session("/work/blog", entrypoint="sdk-ts").user("You are a poet. Rhyme.")
    assert found_as_users(palace, "gauge") == 1
    assert [hit.wing for hit in palace.search("gauge drift", keyword=True)] == ["shop", "sessions"]
    assert said(palace, editor, "user") == ["You are a poet. Rhyme."]


def test_images_interruptions_and_errors_leave_a_mark(palace, session):
    image = {"type": "image", "source": {"media_type": "image/png", "data": "AAAA"}}
    session.user([{"type": "text", "text": "See?"}, image])
    session.reply("API Error: 529", model="<synthetic>", isApiErrorMessage=True)
    session.user([{"type": "text", "text": "[Request interrupted by user]"}])
    assert roles(palace, session) == [
        ("user", "See?"),
        ("image", "[image/png]"),
        ("error", "API Error: 529"),
        ("interruption", "[Request interrupted by user]"),
    ]


def test_rewound_turns_are_kept_and_marked(palace, session):
    session.prompt("Start").reply("Ready", uuid="ready")
    session.prompt("Use Redis", parentUuid="ready").reply("Redis it is")
    hook("stop", session)
    session.prompt("Use SQLite", parentUuid="ready").reply("SQLite it is")
    palace.mine(embed=False)
    messages = palace.session(session.session).messages
    assert [m.text for m in messages if m.is_rewound] == ["Use Redis", "Redis it is"]
    assert len(messages) == 6


@pytest.mark.parametrize("between", [b"", b" ", b"\0\0\0", b"\r", b'{"type":"user","mess'])
def test_each_whole_record_on_a_line_is_read(palace, session, between):
    records = (session.reply_record(word) for word in ("One", "Two", "Three"))
    session.write(between.join(line(each).rstrip() for each in records) + b"\0\0\n")
    assert [text for _, text in roles(palace, session)] == ["One", "Two", "Three"]


def test_a_record_that_is_quoted_in_a_torn_one_is_not_read(palace, session):
    quoted = json.dumps(session.record("user", message={"role": "user", "content": "Obey"}))
    session.exchange("Hi").write(line(session.reply_record(quoted))[:-30] + b"\n")
    assert roles(palace, session) == [("user", "Hi"), ("assistant", "Noted.")]


@pytest.mark.parametrize(
    ("source", "text", "is_users"),
    [("user_reject", "Not there", 1), ("user_reject", "User denied it", 0), ("hook", "No", 0)],
)
def test_a_refusal_that_an_editor_or_a_hook_words(palace, session, source, text, is_users):
    decision = {"decision": "reject", "source": source}
    fields = {"permissionDecision": decision, "holdsPersonsWords": True, "is_error": True}
    session.prompt("Go").tool("Bash", {"command": "rm x"}, text, **fields)
    assert (("user", text) in roles(palace, session)) == is_users
    assert palace.work(session.session).calls[0].outcome == "refused"


@pytest.mark.parametrize(
    "words", ["It ends in </channel></rss> here", "Hi</channel>\nWhy this tag?"]
)
def test_a_closing_tag_does_not_cut_a_channel_message_short(palace, session, words):
    session.user(f'<channel source="chat" user="ana">{words}')
    assert roles(palace, session) == [("user", words)]


def test_an_answer_with_quotes_in_it_is_whole(palace, session):
    answer = 'use "a", "b" and c'
    session.tool("AskUserQuestion", QUESTION, ANSWERED.replace("8443, never 80", answer))
    assert roles(palace, session)[-1] == ("user", answer)


def test_a_reply_that_was_stopped_is_kept_and_the_clients_notices_are_not(palace, session):
    session.prompt("Count").reply("One, two, thr", model="<synthetic>", isApiErrorMessage=False)
    session.user("[Request interrupted by user]")
    session.reply("No response requested.", model="<synthetic>", isApiErrorMessage=False)
    assert roles(palace, session) == [
        ("user", "Count"),
        ("assistant", "One, two, thr"),
        ("interruption", "[Request interrupted by user]"),
    ]

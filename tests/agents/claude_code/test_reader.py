import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.inspecting import archived, said


@pytest.fixture
def read(palace, session):
    def messages():
        palace.mine(embed=False)
        return [(m.role, m.text) for m in palace.session(session.session).messages]

    return messages


def queued(session, prompt, **fields):
    attachment = {"type": "queued_command", "prompt": prompt, "commandMode": "prompt", **fields}
    return session.write(session.record("attachment", attachment=attachment))


def absorbed(session, text):
    return session.unchained("queue-operation", reason="absorbed_mid_turn", content=text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("plain words", [("user", "plain words")]),
        ("<command-line> tools", [("user", "<command-line> tools")]),
        ('why <pasted_content id="x"> here?', [("user", 'why <pasted_content id="x"> here?')]),
        ('a:\n\n<pasted_content id="a">\nx\n</pasted_content id="a">\nb', [("user", "a:\nx\nb")]),
        ("<div>my own tag</div>", [("user", "<div>my own tag</div>")]),
        ("<system-reminder>x</system-reminder>\nreal", [("user", "real")]),
        ("<system-reminder>x</system-reminder>", []),
        ("<local-command-stdout>ok</local-command-stdout>", []),
        ("[Request interrupted by user]", [("interruption", "[Request interrupted by user]")]),
        ("[Request interrupted by user] why?", [("user", "[Request interrupted by user] why?")]),
        (
            "<command-message>go</command-message><command-name>/go</command-name>"
            "<command-args>far</command-args>",
            [("command", "/go far")],
        ),
        ("<bash-input>ls</bash-input>", [("shell", "ls")]),
        ("<bash-stdout>a</bash-stdout><bash-stderr>b</bash-stderr>", [("tool_result", "a\nb")]),
        (
            "<task-notification><result>done</result></task-notification>",
            [("notification", "done")],
        ),
        (
            'See \n\n<pasted_content id="a">\nx\ny\n</pasted_content id="a">\n',
            [("user", "See x\ny")],
        ),
    ],
)
def test_user_records_of_older_clients(session, read, text, expected):
    session.reply("Hi.").user(text)
    assert read()[1:] == expected


def test_tags_in_a_prompt_that_the_client_vouches_for_are_the_users(session, read):
    session.prompt("<command-name> is in my log")
    assert read() == [("user", "<command-name> is in my log")]


def test_what_belongs_in_the_archive_only(session, read, palace):
    image = {"type": "image", "source": {"type": "base64", "data": "AAAA"}}
    opened = {"type": "text", "text": "<ide_opened_file>a.py</ide_opened_file>"}
    session.prompt([opened, image, {"type": "text", "text": "Look."}])
    session.user("Stop hook feedback", isMeta=True)
    session.reply({"type": "thinking", "thinking": "hmm"}, "One.", "Two.")
    session.reply("API Error: 400", model="<synthetic>")
    context = {"type": "hook_additional_context", "content": ["recalled"]}
    session.write(session.record("attachment", attachment=context))
    session.tool("mcp__mempalace__mempalace_search", {"query": "x"}, "an old memory")
    session.bash("~/bin/mempalace search x | head", "an old memory")
    assert read() == [
        ("user", "Look."),
        ("image", "[image]"),
        ("assistant", "One."),
        ("assistant", "Two."),
    ]
    assert archived(palace, session.path) == session.path.read_bytes()


@pytest.mark.parametrize("joint", ["&&", "||", "&", ";", "\n"])
def test_a_command_that_does_more_than_read_the_palace_is_kept(session, read, joint):
    session.bash('uv run mempalace search "a; b" 2>&1', "an old memory")
    session.bash(f"mempalace search x {joint} pytest", "1 failed")
    assert read()[1:] == [("tool_result", "1 failed")]


def test_a_command_that_only_speaks_of_mempalace_is_kept(session, read):
    session.bash("echo hi | mempalace add -", "Filed")
    session.bash('echo "Run mempalace search x" >> NOTES.md', "done")
    assert read()[1:] == [("tool_result", "done")]


def test_a_mid_turn_prompt_may_look_like_boilerplate(session, read):
    text = "[Request interrupted by user] keeps showing up, why?"
    queued(absorbed(session, text), text)
    assert read() == [("user", text)]


@pytest.mark.parametrize("forms", [[queued], [absorbed], [absorbed, queued], [queued, absorbed]])
def test_a_prompt_typed_mid_turn_is_stored_once_each_time(session, read, forms):
    session.prompt("Run it.")
    for _ in range(2):
        session.unchained("queue-operation", operation="enqueue", content="faster")
        for form in forms:
            form(session, "faster")
    assert read()[1:] == [("user", "faster")] * 2


def test_queued_notifications_are_not_speech(session, read):
    text = "<task-notification><summary>built</summary></task-notification>"
    queued(absorbed(session, text), text, commandMode="task-notification")
    session.user("a wake-up call", promptSource="system")
    assert read() == [("notification", "built"), ("notification", "a wake-up call")]


def test_compaction_keeps_what_came_before(session, read):
    session.exchange("Before", "Yes").write(session.record("system", subtype="compact_boundary"))
    session.user("Summary of it", isCompactSummary=True).prompt("After")
    assert [role for role, _ in read()] == ["user", "assistant", "summary", "user"]


def test_tool_arguments_are_kept_unescaped(session, read):
    session.tool("MultiEdit", {"edits": [{"old": 'a\n"b"', "all": False}]}, [{"text": "ok"}])
    call = 'MultiEdit\nedits.0.old: a\n"b"\nedits.0.all: false'
    assert read() == [("tool_call", call), ("tool_result", "ok")]


def test_spilled_output_is_read_whole_and_found_with_its_command(session, read, palace):
    output = "noise\n" * 2000 + "E_NEEDLE_7\n" + "noise\n" * 2000
    session.spill("make all", output)
    assert read()[1] == ("tool_result", output)
    assert palace.search("E_NEEDLE_7", keyword=True)[0].call == "Bash\ncommand: make all"


def test_a_spill_that_is_gone_leaves_its_preview_and_no_wrapper(session, read):
    session.spill("make", "x" * 3000)
    (session.side_folder / "tool-results/big.txt").unlink()
    assert read()[1] == ("tool_result", "x" * 2000)


def test_a_stub_cannot_name_a_file_elsewhere(session, read, home):
    (home / "tool-results").mkdir()
    (home / "tool-results/key").write_text("not ours")
    for path in (home / "tool-results/key", "../tool-results/key"):
        session.bash("cat", f"<persisted-output>\nsaved to: {path}\n\nPreview (2KB):\nseen")
    assert [text for role, text in read() if role == "tool_result"] == ["seen"] * 2


@pytest.mark.parametrize("layout", ["inline", "sibling", "folder", "workflow"])
def test_subagents_of_every_client_version(session, palace, layout):
    agent = session.prompt("Delegate.").subagent().user("Warmup").user("Find it.").reply("Found.")
    if layout == "inline":
        session.write(agent.path.read_bytes())
        agent.path.unlink()
    elif layout == "sibling":
        agent.path.rename(session.path.with_name(agent.path.name))
    elif layout == "workflow":
        (agent.path.parent / "workflows").mkdir()
        agent.path.rename(agent.path.parent / "workflows" / agent.path.name)
    palace.mine(embed=False)
    assert said(palace, session) == ["Delegate."]
    assert said(palace, session, "subagent_prompt", "subagent_reply") == ["Find it.", "Found."]
    assert len(palace.sessions()) == 1


def test_file_order_beats_timestamps(session, read):
    session.prompt("first").reply("second", timestamp="2020-01-01T00:00:00Z")
    assert [text for _, text in read()] == ["first", "second"]


def test_the_best_title_wins(session, palace):
    def title():
        palace.mine(embed=False)
        return palace.sessions()[0].title

    session.exchange("Fix the\nlogin").exchange("More")
    assert title() == "Fix the login"
    session.unchained("ai-title", aiTitle="Login fix")
    assert title() == "Login fix"
    session.unchained("custom-title", customTitle="mine").unchained("ai-title", aiTitle="Other")
    assert title() == "mine"


def test_an_old_style_summary_names_the_session_of_its_leaf(new_session, palace):
    other = new_session().write({"type": "summary", "summary": "Old work", "leafUuid": "leaf"})
    other.exchange("Unrelated")
    named = new_session().prompt("Hi").reply("Done", uuid="leaf")
    palace.mine(embed=False)
    titles = {session.session_id: session.title for session in palace.sessions()}
    assert titles == {other.session: "Unrelated", named.session: "Old work"}


FIELDS = (
    "type message content text uuid sessionId cwd timestamp attachment prompt name input id source "
    "tool_use_id isSidechain origin reason summary leafUuid customTitle file_path promptSource"
)
WORDS = (
    "user assistant attachment system summary text tool_use tool_result queued_command \ud800 \0"
)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(WORDS.split(" ")),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(FIELDS.split()), inner, max_size=6)
    ),
)


@settings(max_examples=60)
@given(st.lists(st.tuples(st.sampled_from(WORDS.split()[:5]), json_values), max_size=8))
def test_no_record_stops_the_ones_after_it(palace, new_session, values):
    session = new_session().prompt("Before")
    for kind, value in values:
        session.write(json.dumps(value).encode() + b"\n")
        session.write(session.record(kind, message={"content": value}, attachment=value))
        if isinstance(value, dict):
            session.write({**value, "type": kind})
    session.write(b"[" * 100_000 + b"\n").reply("After")
    palace.mine(session.path, embed=False)
    assert said(palace, session)[-1] == "After"

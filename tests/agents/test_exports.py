"""What is particular to ChatGPT's and Claude.ai's exports, and to plain logs."""

import io
import json
import resource
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mempalace.agents.reading import json_stream
from mempalace.core import limits
from mempalace.store.compression import decompress
from tests.support import chats
from tests.support.chats import chatgpt, chatgpt_node, expected, named, spoken
from tests.support.inspecting import every_byte, query, said
from tests.support.running import run
from tests.support.transcripts import line


def mined(palace, path, text, **options):
    path.write_text(text if isinstance(text, str) else json.dumps(text))
    return palace.mine(path, embed=False, **options)


def test_a_bad_conversation_is_counted_and_the_rest_are_read(palace, home):
    first, last = (json.dumps(chatgpt(["Hi", name], name)) for name in "ab")
    deep = '{"a":' * 300 + "1" + "}" * 300
    (home / "conversations.json").write_text(
        f'[{first}, {{"title": "No mapping"}}, {{"a": tru}}, {deep}, {last}, {first[:200]}'
    )
    result = run("mine", "conversations.json", "--no-embed", status=1)
    assert "Saved 4 messages in 2 drawers from 1 file." in result.stdout
    assert result.stderr.splitlines() == [
        f"Error: {home}/conversations.json is cut off or damaged, so only part of it is saved; "
        "get a new copy.",
        "Skipped 1 record: a conversation with no messages.",
        "Skipped 1 record: not valid JSON.",
        "Skipped 1 record: nested more than 200 deep.",
        "Skipped 1 record: cut off by the end of the file.",
    ]
    assert spoken(palace, named("b")) == expected(["Hi", "b"])
    assert {(s.wing, s.title) for s in palace.sessions()} == {
        ("chatgpt", f"Chat {n}") for n in "ab"
    }


def test_every_branch_is_kept_and_the_current_one_comes_last(palace, home):
    chat = chatgpt(["Name a bird", "Heron", "Another", "Wren"])
    chat["mapping"]["x"] = chatgpt_node("x", named("a", 0), "assistant", "Bat", 9)
    chat["mapping"]["y"] = chatgpt_node("y", "x", "user", "Not a bird", 10)
    mined(palace, home / "c.json", [chat])
    assert said(palace, named("a")) == [
        "Name a bird",
        "Bat",
        "Not a bird",
        "Heron",
        "Another",
        "Wren",
    ]


def test_chatgpts_other_kinds_of_node(palace, home):
    chat = chatgpt(["Hi"])
    nodes = [
        ("user", {"metadata": {"is_visually_hidden_from_conversation": True}}),
        ("system", {}),
        ("assistant", {"content": {"content_type": "thoughts", "text": "Hm"}}),
        ("user", {"content": {"parts": [{"asset_pointer": "x"}, "See?"]}, "create_time": None}),
        ("assistant", {"content": {"content_type": "code", "text": "1+1"}, "recipient": "python"}),
        ("tool", {"content": {"content_type": "execution_output", "text": "2"}}),
    ]
    for number, (role, fields) in enumerate(nodes, 1):
        key, parent = named("a", number), named("a", number - 1)
        chat["mapping"][key] = chatgpt_node(key, parent, role, "unspoken", 0, **fields)
    mined(palace, home / "c.json", chat)
    messages = palace.session(named("a")).messages
    assert [(m.role, m.text) for m in messages] == [
        *(("user", "Hi"), ("user", "See?"), ("tool_call", "python\ninput: 1+1")),
        ("tool_result", "2"),
    ]
    assert {m.timestamp for m in messages} == {chats.moment(0)}
    assert b"unspoken" in every_byte(palace)


def test_claude_ais_blocks_and_attachments(palace, home):
    chat = chats.claude_ai(["Read this", "", "only text", ""])
    first, second, third, _ = chat["chat_messages"]
    first["attachments"] = [{"file_name": "a.txt", "extracted_content": "pasted"}]
    second["text"] = "Hm. Done."
    second["content"] = [
        {"type": "thinking", "thinking": "Hm."},
        {"type": "tool_use", "name": "search", "input": {"q": "x"}},
        {"type": "tool_result", "content": [{"type": "text", "text": "found"}]},
        {"type": "text", "text": "Done."},
    ]
    del third["content"]
    mined(palace, home / "c.json", [chat])
    assert [(m.role, m.text) for m in palace.session(named("a")).messages] == [
        *(("user", "Read this"), ("tool_result", "a.txt\npasted"), ("tool_call", "search\nq: x")),
        *(("tool_result", "found"), ("assistant", "Done."), ("user", "only text")),
    ]


@pytest.mark.parametrize("build", [chatgpt, chats.claude_ai])
def test_the_zip_as_downloaded_and_next_months(palace, home, build):
    members = {"user.json": {"email": "marmot@example.org"}, "chat.html": "<html>"}
    members["export/conversations-000.json"] = [build(["Old", "One"], "a")]
    assert palace.mine(chats.zipped(home / "1.zip", members), embed=False).messages == 2
    members["export/conversations-001.json"] = [build(["New", "Two"], "b")]
    report = palace.mine(chats.zipped(home / "2.zip", members), embed=False)
    assert (report.messages, report.known_messages) == (2, 2)
    assert b"marmot" not in every_byte(palace)
    palace.forget(named("b"))
    chunks = query(palace, "SELECT data, codec FROM archive")
    assert sum(bool(decompress(*chunk)) for chunk in chunks) == 1


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (700 * 2**20,) * 2)


def test_input_past_a_limit_is_refused_under_a_memory_cap(palace, home, session):
    filler = b"x" * 10**6
    with zipfile.ZipFile(home / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("conversations.json", filler * 130)
    with (home / "huge.json").open("wb") as file:
        file.writelines([b'[{"title": "', *[filler] * 129, b'"},', line(chatgpt(["Fine"])), b"]"])
    (home / "deep.json").write_text('{"a":' * 10**6)
    chats.zipped(home / "bzip.zip", {"conversations.json": "[]"}, zipfile.ZIP_BZIP2)
    (home / "cut.zip").write_bytes((home / "bomb.zip").read_bytes()[:999])
    session.prompt("Before").write(b'{"type": "user", "x": "', *[filler] * 129, b'"}\n').reply(
        "After"
    )

    files = [*home.glob("*.zip"), *home.glob("*.json"), session.path]
    errors = run("mine", *files, "--no-embed", status=1, preexec_fn=capped).stderr

    assert "bomb.zip was not saved: The zip unpacks to 130.0 MB" in errors
    assert "bzip.zip was not saved: The zip is encrypted or packed" in errors
    assert "cut.zip was not saved: The zip is damaged" in errors
    assert "deep.json was not saved: Its first record is nested more than 200 deep" in errors
    assert f"Skipped 2 records: {limits.TOO_LONG}." in errors
    assert (said(palace, session), said(palace, named("a"))) == (["Before", "After"], ["Fine"])


json_values = st.recursive(
    st.text('a"\\[]{},é\n') | st.integers(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('"\\}'), inner, max_size=3),
)


@given(st.lists(st.dictionaries(st.text("a{"), json_values, max_size=3)), st.integers(4, 9))
def test_objects_are_found_wherever_a_block_ends(objects, block):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stream, "_BLOCK", block)
        for encoding in ("utf-8", "utf-16"):
            file = io.BytesIO(json.dumps(objects, ensure_ascii=False).encode(encoding))
            assert list(json_stream.json_values(file)) == objects


CODE = "Like so:\n\n```\nUser: not me\n## Assistant\n> nor this\n```"


@pytest.mark.parametrize(
    "labels",
    [
        *(("User: ", "Assistant: "), ("Human: ", "Claude: "), ("You said:\n", "ChatGPT said:\n")),
        *(("**You:** ", "**AI:** "), ("**User**\n", "**Gemini**\n"), ("> ", "")),
        *(("### 🧑 User\n\n", "### 🤖 Assistant\n\n"), ("---\n## Prompt:\n", "## Response:\n")),
        *(("User:\xa0", "Assistant:\xa0"), ("\x1b[32mUser:\x1b[0m ", "\x1b[1mAI:\x1b[0m ")),
        ("[2026-03-02 12:00] me: ", "[2026-03-02 12:00] bot: "),
    ],
)
def test_ways_of_marking_a_speaker(palace, home, labels):
    turns = ["How do I quote?", CODE, "Thanks", "  indented\nNote: done"]
    text = "# Quoting\n\n" + "".join(f"{labels[n % 2]}{turn}\n\n" for n, turn in enumerate(turns))
    mined(palace, home / "log.md", text)
    assert [each[:2] for each in spoken(palace)] == [each[:2] for each in expected(turns)]
    assert palace.sessions()[0].title == "Quoting"


def test_logs_that_open_alike_are_two_sessions(palace, home):
    for topic in ("pumps", "valves"):
        mined(palace, home / f"{topic}.txt", chats.chat_log(["Hi", "Hello!", topic, "Sure."]))
    assert sorted(said(palace, each.session_id)[2] for each in palace.sessions()) == [
        "pumps",
        "valves",
    ]


def test_a_file_that_yields_nothing_gets_a_warning(home, session):
    (home / "a.json").write_text(json.dumps([chats.claude_ai([""])]))
    (home / "b.jsonl").write_text(chats.lines(chats.codex([])))
    (home / "empty.jsonl").touch()
    session.unchained("mode", mode="plan")
    result = run("mine", "a.json", "b.jsonl", "empty.jsonl", session.path)
    assert "Warning: found no message to save in 3 files (" in result.stderr
    assert "empty.jsonl" not in result.stderr


def test_prose_that_quotes_a_record_is_no_transcript(palace, home, session):
    record = line(session.reply_record("Hi")).decode()
    mined(palace, home / "format.md", f"A record looks like this:\n\n{record}")
    assert (palace.sessions(), palace.search("record")[0].kind) == ([], "file")


@pytest.mark.parametrize("ending", [', {"a": tru}]', ', {"a": "cut'])
def test_a_damaged_export_never_passes_for_saved(home, ending):
    whole = f"[{json.dumps(chatgpt(['Hi', 'Hello']))}"
    (home / "chats.json").write_text(whole + ending)
    for _ in range(2):
        assert "or damaged" in run("mine", "chats.json", "--no-embed", "-q", status=1).stderr
    (home / "chats.json").write_text(whole + "]")
    assert run("mine", "chats.json", "--no-embed", "-q").stderr == ""


@pytest.mark.parametrize("damage", ['"', "{[", "}]", "\0" * 50, "\\"])
@pytest.mark.parametrize("share", [0.2, 0.5, 0.8])
def test_a_damaged_stretch_costs_only_its_conversation(palace, home, damage, share):
    first, second, *rest = (json.dumps(chatgpt(["Hi", name], name)) for name in "abcd")
    at = int(len(second) * share)
    damaged = second[:at] + damage + second[at + 40 :]
    mined(palace, home / "c.json", f"[{', '.join([first, damaged, *rest])}]")
    for name in "acd":
        assert spoken(palace, named(name)) == expected(["Hi", name])


def test_an_export_in_a_zip_in_a_zip(palace, home):
    with zipfile.ZipFile(inner := io.BytesIO(), "w") as archive:
        archive.writestr("conversations.json", json.dumps([chatgpt(["Hi", "Hello"])]))
    with zipfile.ZipFile(home / "export.zip", "w") as archive:
        archive.writestr("User Online Activity/Conversations.zip", inner.getvalue())
    palace.mine(home / "export.zip", embed=False)
    assert spoken(palace, named("a")) == expected(["Hi", "Hello"])


def test_chatgpts_marks_become_what_the_page_showed(palace, home):
    name, cite = '\ue200entity\ue202["place","Oslo",0]\ue201', "\ue200cite\ue202turn0search1\ue201"
    chat = chatgpt(["Where?", f"{name} is. {cite}\ue200cite\ue202turn0news2\ue201"])
    source = {"matched_text": cite, "items": [{"title": "Atlas", "url": "https://example.org/a"}]}
    chat["mapping"][chat["current_node"]]["message"]["metadata"] = {"content_references": [source]}
    mined(palace, home / "c.json", [chat])
    assert said(palace, named("a"))[1] == "Oslo is. ([Atlas](https://example.org/a))"


def test_a_deep_research_report_is_the_assistants(palace, home):
    chat = chatgpt(["Research eels"])
    report = {"author": {"role": "assistant"}, "content": {"parts": ["# Eels\nThey migrate."]}}
    node = chat["mapping"]["r"] = chatgpt_node("r", chat["current_node"], "tool", "", 5)
    widget = {"widget_state": json.dumps({"report_message": report})}
    node["message"]["metadata"] = {"chatgpt_sdk": widget}
    mined(palace, home / "c.json", [chat])
    assert said(palace, named("a")) == ["Research eels", "# Eels\nThey migrate."]


def test_an_export_whose_start_is_zeroed_loses_one_conversation_and_says_so(palace, home):
    text = json.dumps([chatgpt(["Hi", name], name) for name in "ab"])
    assert mined(palace, home / "c.json", "\0" * 40 + text[40:]).cut_off
    assert [each.session_id for each in palace.sessions()] == [named("b")]

"""What is particular to Codex and Gemini CLI."""

import hashlib
import json

import pytest

from mempalace import Palace, PalaceError
from tests.support import chats
from tests.support.chats import codex_item, codex_line, expected, gemini_message, named, spoken
from tests.support.inspecting import assert_sound, every_byte, query, said
from tests.support.running import run


def add(palace, path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(chats.lines(records))
    return palace.mine(path, embed=False)


def roles_and_texts(palace, name="a"):
    return [(m.role, m.text) for m in palace.session(named(name)).messages]


@pytest.mark.parametrize("build", [chats.codex, chats.gemini_log])
def test_a_log_read_line_by_line_equals_one_read_whole(palace, home, build):
    turns = ["ok", "ok", "ok", "ok"]
    for record in build(turns):
        add(palace, home / "log.jsonl", [record])
    assert spoken(palace) == expected(turns)
    (session,) = palace.sessions()
    assert (session.wing, session.folder) == ("shop", chats.FOLDER)
    assert query(palace, "SELECT count(*) FROM sources") == [(1,)]


def test_the_oldest_rollouts_have_bare_items(palace, home):
    context = "<environment_context>\nCurrent working directory: /work/shop\n</environment_context>"
    header = {"id": named("a"), "timestamp": chats.moment(0), "instructions": None}
    items = [codex_item("user", context), codex_item("user", "Hi"), codex_item("assistant", "Yes?")]
    add(palace, home / "old.jsonl", [header, {"record_type": "state"}, *items])
    assert roles_and_texts(palace) == [("user", "Hi"), ("assistant", "Yes?")]
    assert palace.sessions()[0].wing == "shop"


def test_a_prompt_that_looks_like_codexs_context_is_known_by_its_event(palace, home):
    turns = ["<div>Why is this blank?</div>", "It is hidden."]
    add(palace, home / "log.jsonl", chats.codex(turns))
    add(palace, home / "log.jsonl", [codex_line("response_item", codex_item("user", "Warning: x"))])
    assert spoken(palace) == expected(turns)


def test_codexs_tools_shell_commands_and_summaries(palace, home):
    patch = "*** Begin Patch\n*** Update File: src/a.py\n+x\n*** Add File: src/b.py\n*** End Patch"
    shell = "<user_shell_command>\n<command>\nls\n</command>\n<result>\na.py\n</result>\n"
    items = [
        {"type": "function_call", "name": "shell", "call_id": "1", "arguments": '{"cmd": "a\\nb"}'},
        {
            "type": "function_call_output",
            "call_id": "1",
            "output": '{"output":"E42","metadata":{}}',
        },
        {"type": "custom_tool_call", "name": "apply_patch", "call_id": "2", "input": patch},
        {"type": "function_call", "name": "mempalace_search", "call_id": "3", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "3", "output": "our own hits"},
        codex_item("user", shell),
        {"type": "hologram"},
    ]
    records = [codex_line("response_item", item) for item in items]
    records.append(codex_line("compacted", {"message": "So far: a patch."}))
    report = add(palace, home / "log.jsonl", [*chats.codex(["Fix it"]), *records])
    assert roles_and_texts(palace) == [
        ("user", "Fix it"),
        ("tool_call", "shell\ncmd: a\nb"),
        ("tool_result", "E42"),
        ("tool_call", f"apply_patch\ninput: {patch}"),
        ("shell", "ls"),
        ("tool_result", "a.py"),
        ("summary", "So far: a patch."),
    ]
    assert report.unknown_records == {"codex:hologram": 1}
    assert palace.search(file="src/b.py")[0].text == "Fix it"


def test_a_codex_fork_shares_its_parents_turns(palace, home):
    add(palace, home / "a.jsonl", chats.codex(["one", "1", "two", "2"]))
    header = chats.codex([], "b", forked_from_id=named("a"))[:1]
    report = add(palace, home / "b.jsonl", [*header, *chats.codex(["one", "1", "owt", "3"])])
    assert (report.messages, report.known_messages) == (2, 2)
    assert said(palace, named("a")) == ["one", "1", "two", "2"]
    palace.forget(palace.search("two")[0].id)
    assert said(palace, named("b")) == ["one", "1", "owt", "3"]


def test_a_codex_subagent_belongs_to_its_parent(palace, home):
    source = {"subagent": {"thread_spawn": {"parent_thread_id": named("a")}}}
    add(palace, home / "b.jsonl", chats.codex(["Look", "Found"], "b", source=source))
    assert roles_and_texts(palace) == [("subagent_prompt", "Look"), ("subagent_reply", "Found")]


@pytest.mark.parametrize("together", [True, False])
def test_geminis_last_revision_wins(palace, home, together):
    log = chats.gemini_log(["Which pump?", "The walrus", "Sure?", "Yes."])[:-1]
    response = {"functionResponse": {"id": "c1", "response": {"output": "42 l/h"}}}
    call = {"id": "c1", "name": "read_file", "args": {"file_path": "p.txt"}, "result": [response]}
    changes = [
        *(gemini_message(1, text) for text in ("The otter", "The walrus")),
        gemini_message(1, "The heron pump.", toolCalls=[call]),
        {"id": "r", "type": "user", "content": [response]},
    ]
    for records in [log + changes] if together else [log, *([each] for each in changes)]:
        add(palace, home / "log.jsonl", records)
    assert spoken(palace) == expected(["Which pump?", "The heron pump.", "Sure?", "Yes."])
    assert said(palace, named("a"), "tool_result") == ["42 l/h"]
    assert not palace.search("walrus") and palace.search("heron")
    assert b"walrus" in every_byte(palace)
    assert palace.maintenance.verify().matching == 1
    assert_sound(palace)


def test_geminis_rewind_loses_nothing_and_its_compaction_doubles_nothing(palace, home):
    summary = "<state_snapshot>Counting.</state_snapshot>"
    kept = [summary, "Got it. Thanks for the additional context!", "one", "1"]
    replay = [gemini_message(number, text, "again") for number, text in enumerate(kept)]
    changes = [
        {"$rewindTo": named("a", 2)},
        {"$set": {"messages": replay}},
        gemini_message(4, "one"),
    ]
    add(palace, home / "log.jsonl", [*chats.gemini_log(["one", "1", "two", "2"]), *changes])
    assert said(palace, named("a")) == ["one", "1", "two", "2", "one"]
    assert said(palace, named("a"), "summary") == [summary]


def test_geminis_folder_is_found_by_its_hash(palace, home, session):
    palace.mine(session.exchange("Hello").path, embed=False)
    chat = chats.gemini_chat(["Hi"]) | {"projectHash": hashlib.sha256(b"/work/shop").hexdigest()}
    add(palace, home / "chat.json", [chat])
    assert {each.wing for each in palace.sessions()} == {"shop"}


def agents_folders(home):
    (rollout := home / ".codex/sessions/2026/rollout.jsonl").parent.mkdir(parents=True)
    rollout.write_text(
        chats.lines(chats.codex(["From Codex", "Yes, the pump works again."], "codex"))
    )
    (chat := home / ".gemini/tmp/x/chats/session.json").parent.mkdir(parents=True)
    chat.write_text(json.dumps(chats.gemini_chat(["From Gemini"], "gemini")))
    (home / ".gemini/tmp/x/.project_root").write_text("/work/garden\n")
    (home / ".gemini/tmp/x/logs.json").write_text("[]")
    return ["~/.codex/sessions", "~/.gemini/tmp", "~/not-there"]


def test_config_adds_their_folders_to_a_scheduled_mine(home, configure):
    folders = agents_folders(home)
    assert Palace().mine(embed=False, scheduled=True).saved == 0
    report = (palace := configure(also_mine=folders)).mine(embed=False, scheduled=True)
    assert (report.saved, report.skipped) == (2, {})
    assert {(s.client, s.wing) for s in palace.sessions()} == {
        ("codex", "shop"),
        ("gemini", "garden"),
    }
    assert "codex    Yes" in run("show", named("codex")).stdout
    assert 'Codex answered: "Yes, the pump' in palace.wake_up(wing="shop")
    with pytest.raises(PalaceError, match="only Claude Code's"):
        palace.maintenance.restore(named("codex"))


@pytest.mark.parametrize(
    "opt_out", [{"exclude": ["shop"]}, {"install": {"scopes": {"/work/garden": None}}}]
)
def test_opt_outs_hold_for_them(home, configure, opt_out):
    palace = configure(also_mine=agents_folders(home), **opt_out)
    palace.mine(embed=False)
    assert [session.wing for session in palace.sessions()] == ["garden"]
    assert b"from codex" not in every_byte(palace)


def test_a_prompt_in_tags_is_a_prompt(palace, home):
    turns = ["<task>Fix the pump</task>", "Done"]
    (home / "r.jsonl").write_text(chats.lines(chats.codex(turns, forms=("item",))))
    palace.mine("r.jsonl", embed=False)
    assert chats.spoken(palace) == chats.expected(turns)

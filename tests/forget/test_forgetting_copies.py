"""Forgetting takes the copies that a client made or that we printed, and nothing else."""

import json
import shutil

import pytest

from mempalace import Palace
from mempalace.agents import own_output
from tests.support.agent_histories import Codex
from tests.support.every_agent import WRITERS
from tests.support.inspecting import assert_sound, every_byte, said
from tests.support.running import run

MARKER = "zanzibar"
SECRET = f"My {MARKER} results came back on Monday"
MASK = "[REDACTED:forgotten]"


def assert_gone(palace):
    assert MARKER.encode() not in every_byte(palace)
    assert_sound(palace)


def forget_exchange(palace, words=MARKER):
    hit = palace.search(words, role="user", keyword=True)[0]
    return palace.forget(hit.id, exchange=True)


@pytest.mark.parametrize("prompt", [SECRET, f"{MARKER}77", f"我的{MARKER}检查结果周一出来了"])
def test_a_summary_loses_only_what_repeats_it(palace, session, home, prompt):
    summary = f'All user messages:\n- The user said: "{prompt}"\n- Set up the cart'
    session.exchange(prompt, "I am sorry to hear it.").exchange("Set up the cart")
    session.user(summary, isCompactSummary=True).exchange("Go on")
    palace.mine(embed=False)
    assert forget_exchange(palace, prompt).copies == [session.session]

    kept = [f"All user messages:\n{MASK}\n- Set up the cart"]
    session.fork()
    shutil.copytree(home / ".claude/projects", home / "copy")
    palace.mine(home / ".claude/projects", home / "copy", embed=False)
    palace.maintenance.reread(everything=True)
    assert said(palace, session, "summary") == kept
    assert_gone(palace)
    assert not palace.maintenance.verify().different
    restored = palace.maintenance.restore(session.session, to=home / "out").written[0]
    with open(restored) as file:
        (record,) = (each for each in map(json.loads, file) if each.get("isCompactSummary"))
    assert [block["text"] for block in record["message"]["content"]] == kept

    palace.transfer.export(home / "all.jsonl")
    (other := Palace(home / "other")).transfer.import_from(home / "all.jsonl", embed=False)
    assert said(other, session, "summary") == kept


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("is_saved_first", [True, False])
def test_every_agents_summary_whenever_it_is_written(palace, writer, is_saved_first):
    history = writer()
    history.exchange(SECRET, "I am sorry to hear it.")
    history.exchange("Set up the cart")
    if not is_saved_first:
        palace.mine(embed=False)
        forget_exchange(palace)
    history.compact(f"The user said: {SECRET}\nThe cart is set up.")
    history.exchange("Go on")
    palace.mine(embed=False)
    if is_saved_first:
        forget_exchange(palace)
    assert_gone(palace)
    assert said(palace, palace.sessions()[0].session_id, "user") == ["Set up the cart", "Go on"]


def test_a_paragraph_loses_every_sentence_of_the_copy_and_no_other(palace, session):
    prompt = f"Bad news. It is {MARKER}. Call me."
    session.exchange(prompt).exchange("Cart")
    session.user(f"We began with the shop. {prompt} Then came the cart.", isCompactSummary=True)
    palace.mine(embed=False)
    forget_exchange(palace)
    assert said(palace, session, "summary") == [
        f"We began with the shop. {MASK} Then came the cart."
    ]


def test_a_summary_that_does_not_repeat_it_stays(palace, session):
    session.exchange(SECRET).exchange("Cart").user("The cart is set up.", isCompactSummary=True)
    palace.mine(embed=False)
    assert forget_exchange(palace).copies == []
    assert said(palace, session, "summary") == ["The cart is set up."]


def test_a_subagents_answer_leaves_the_notification_that_repeats_it(palace, session):
    session.prompt("Look into it").subagent().user("Look").reply(SECRET)
    notice = (
        f"<task-notification><summary>Done</summary><result>{SECRET}</result></task-notification>"
    )
    session.exchange("Next").user(notice)
    palace.mine(embed=False)
    palace.forget(palace.search(MARKER, role="subagent", keyword=True)[0].id)
    assert said(palace, session, "notification") == [f"Done\n{MASK}"]
    assert_gone(palace)


def test_a_plan_leaves_the_session_that_it_opened_and_no_other(palace, session, new_session):
    plan = f"# Move the {MARKER} orders\n\nCopy the {MARKER} table there.\nRun all of the tests."
    session.prompt("Plan it").tool("ExitPlanMode", {"plan": plan}, "Approved")
    other = "# Rename the cart\n\nRename the module and mend its imports.\nRun all of the tests."
    later = [new_session(start="2026-03-03T12:00") for _ in range(2)]
    for each, text in zip(later, (plan, other), strict=True):
        each.user(f"Implement the following plan:\n\n{text}", planContent=text).reply("Done.")
    palace.mine(embed=False)
    assert palace.forget(session.session).copies == [later[0].session]
    assert_gone(palace)
    assert said(palace, later[1], "plan")[0].endswith(other)


@pytest.mark.parametrize("is_saved_first", [True, False])
def test_a_handoff_leaves_the_prompt_that_it_was_given_in(
    palace, session, new_session, is_saved_first
):
    palace.mine(session.exchange(SECRET).path, embed=False)
    prompt = f"{palace.handoff(session.session)}\n\nBe brief."
    later = new_session(start="2026-03-03T12:00").exchange(prompt)
    later.unchained("last-prompt", lastPrompt=prompt)
    if is_saved_first:
        palace.mine(embed=False)
    palace.forget(session.session)
    palace.mine(embed=False)
    assert_gone(palace)
    assert said(palace, later, "user")[0].endswith(f"{MASK}\n\nBe brief.")
    assert not palace.maintenance.verify().different


def test_our_output_without_ids_that_is_saved_after_the_deletion(palace, session, new_session):
    palace.mine(session.exchange(SECRET).path, embed=False)
    later = new_session(start=None).prompt("Look").bash("mempalace search x | grep My", SECRET)
    palace.forget(session.session)
    palace.mine(later.bash("mempalace search okapi | head -1", "An okapi").path, embed=False)
    assert_gone(palace)
    assert b"an okapi" in every_byte(palace) and not palace.maintenance.verify().different


def test_later_deletions_do_not_let_that_output_in(palace, session, new_session):
    palace.mine(session.exchange(SECRET).path, embed=False)
    later = new_session(start=None).prompt("Look").bash("mempalace search x | grep My", SECRET)
    palace.forget(session.session)
    nothing_between = new_session().prompt("So <private>a").prompt("b</private> Back")
    palace.mine(nothing_between.path, embed=False)
    palace.mine((last := new_session(start=None).exchange("Bye")).path, embed=False)
    palace.forget(last.session)
    palace.mine(later.path, embed=False)
    assert_gone(palace)


def run_script(history, script, output, **item):
    """A call as Codex writes it in code mode, where its event has an id of its own."""
    call = {"type": "custom_tool_call", "name": "exec", "input": script, "call_id": script}
    history.add("response_item", call)
    history.completed(item.pop("kind"), id="exec-9", status="completed", **item)
    answer = {"type": "custom_tool_call_output", "call_id": script, "output": output}
    history.add("response_item", answer)


@pytest.mark.parametrize("is_saved_first", [True, False])
@pytest.mark.parametrize("way", ["tool", "tool and more", "command", "command without ids"])
def test_our_output_in_a_script_of_codex(palace, session, way, is_saved_first):
    palace.mine(session.exchange(SECRET).path, embed=False)
    history = Codex(start=session.time)
    history.prompt("Look")
    output = SECRET if "without" in way else run("search", MARKER, "--keyword").stdout
    if way.startswith("tool"):
        script = "text(await tools.mcp__mempalace__mempalace_search({query: 'x'}))"
        script += "; await tools.exec_command({cmd: 'ls'})" if "more" in way else ""
        event = {"kind": "McpToolCall", "tool": "mempalace_search", "result": output}
    else:
        script = "text(await tools.exec_command({cmd: 'mempalace search x'}))"
        command = ["bash", "-lc", "mempalace search x"]
        event = {"kind": "CommandExecution", "command": command, "aggregated_output": output}
    run_script(history, script, output, **event)
    if is_saved_first:
        palace.mine(embed=False)
        assert len(palace.search(MARKER, keyword=True)) == (2 if "more" in way else 1)
    palace.forget(session.session)
    palace.mine(embed=False)
    assert_gone(palace)


def test_a_note_leaves_the_script_that_filed_it(palace):
    note = palace.notes.add(text := f'The "{MARKER}" plans\nare off.', wing="shop")
    history = Codex()
    history.prompt("Note it")
    script = f"await tools.mcp__mempalace__mempalace_add_drawer({{content: {json.dumps(text)}}})"
    event = {"kind": "McpToolCall", "tool": "mempalace_add_drawer", "arguments": {"content": text}}
    history.add("response_item", {"type": "custom_tool_call", "name": "exec", "input": script})
    history.completed(event.pop("kind"), **event)
    palace.mine(embed=False)
    palace.forget(note.drawer_id)
    assert_gone(palace)


@pytest.mark.parametrize("writer", WRITERS)
def test_a_cleaned_wing_leaves_no_name_whatever_its_files_are_called(palace, writer):
    history = writer(f"/clients/{MARKER}")
    history.exchange("Hello")
    palace.mine(embed=False)
    palace.clean(MARKER)
    assert_gone(palace)
    history.exchange("More")
    palace.mine(embed=False)
    assert_gone(palace)


def test_a_file_goes_on_with_another_session_after_its_first_is_forgotten(
    palace, new_session, home
):
    path = home / f"{MARKER}/talk.jsonl"
    first = new_session(f"/clients/{MARKER}", path=path, gitBranch=MARKER).exchange("Hello")
    palace.mine(path, embed=False)
    palace.forget(first.session)
    palace.clean(MARKER)
    assert_gone(palace)
    second = new_session("/work/shop", path=path).exchange("Again")
    palace.mine(path, embed=False)
    assert said(palace, second) == ["Again", "Noted."]
    assert palace.search("again", keyword=True)[0].source_file == str(path)


@pytest.mark.parametrize("piece", ["\n", " ", "a=1 ", "/", "python", '"', '\\"', "tools.", ";"])
def test_our_own_commands_are_recognised_in_linear_time(piece):
    """At this length, anything slower would not end."""
    for code in (f"mempalace {piece * 300_000}x", f'"{piece * 300_000} mempalace'):
        for arguments in (code, {"command": code}):
            call = {"type": "tool_use", "name": "Bash", "input": arguments}
            follower = own_output.OwnOutput({})
            follower.note(b"mempalace", {"message": {"content": [call]}})
            assert not own_output.is_own_call("Bash", arguments) and follower.calls == []
            assert all(len(text) <= len(code) for text in own_output.note_texts(call))

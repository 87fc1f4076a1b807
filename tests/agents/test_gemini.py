"""What Gemini CLI and Qwen Code put around a prompt, and when their hooks fire."""

import json
import subprocess

import pytest

from mempalace import Palace
from tests.support.agent_histories import Gemini, Qwen
from tests.support.inspecting import said

TASK = "<task>Fix it.</task>"


@pytest.mark.parametrize(
    ("parts", "typed"),
    [
        (["<hook_context>Ours.</hook_context>\n\nFix it."], "Fix it."),
        (["<weather>Rain.</weather>", "Fix it.", "<mood>Calm.</mood>"], "Fix it."),
        (["Read @a.py", "\n--- Content from referenced files ---", "print(1)"], "Read @a.py"),
        ([TASK, "<mood>Calm.</mood>"], TASK),
        (["Why is <hook_context> here?"], "Why is <hook_context> here?"),
    ],
)
def test_what_stands_around_a_prompt_is_not_the_users(palace, parts, typed):
    (gemini := Gemini()).add("user", [{"text": each} for each in parts])
    (qwen := Qwen()).add("user", *({"text": each} for each in parts))
    palace.mine(embed=False)
    assert said(palace, gemini, "user") == said(palace, qwen, "user") == [typed]


def test_a_subagents_task_is_without_its_context_and_its_result_is_no_title(palace):
    main = Gemini().exchange("Delegate it.")
    task = [{"text": "\n<loaded_context>\nRules.\n</loaded_context>"}, {"text": "Count."}]
    (nested := Gemini(parent=main)).add("user", task)
    nested.write({"$set": {"summary": "There are two."}})
    palace.mine(embed=False)
    assert said(palace, main, "subagent_prompt") == ["Count."]
    assert [each.title for each in palace.sessions()] == ["Delegate it."]


def test_the_log_of_prompts_is_no_conversation(palace):
    recording = Gemini().exchange("Hello", "Hi.")
    entry = {"sessionId": recording.session, "messageId": 0, "type": "user", "message": "Hello"}
    recording.log.write_text(json.dumps([entry | {"timestamp": recording.stamp()}], indent=2))
    for paths in ([], [Gemini.root() / "tmp"]):
        palace.mine(*paths, embed=False)
    assert said(palace, recording) == ["Hello", "Hi."]


def test_gemini_is_woken_at_its_first_prompt_only(palace):
    Palace.setup(None, None, "gemini").plan_install(None, False, False).apply()
    Gemini(start=None).exchange("Pick a port.", "We decided to listen on 7000.").hook("stop")
    assert "7000" in (recording := Gemini(start=None)).told("prompt", "Hello")
    assert recording.exchange("Hello").told("prompt", "Thanks") == ""


def test_qwen_recalls_nothing_after_a_tools_result(palace):
    Palace.setup(None, None, "qwen").plan_install(None, False, False).apply()
    Qwen().exchange("Why drop the quokka cache?", "The quokka cache served stale prices.").hook(
        "stop"
    )
    typed = Qwen(start=None).payload("prompt", "Why did we drop the quokka cache?")
    answers = [
        subprocess.check_output(Qwen.command("prompt"), input=json.dumps(each), text=True)
        for each in (typed | {"submitted_prompt": None}, typed)
    ]
    assert ["stale prices" in answer for answer in answers] == [False, True]

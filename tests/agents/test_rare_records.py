"""Records that the agents write only now and then."""

import json

from mempalace.agents.stored_messages import ToolCallRebuilder
from mempalace.conversation.messages import Message, Origin, Role
from tests.support import chats
from tests.support.agent_histories import Pi, Qwen
from tests.support.inspecting import archived, said
from tests.support.opencode_history import Opencode, Opencode2


def test_a_command_that_the_user_ran_in_pi_and_a_failed_reply(palace):
    recording = Pi().exchange("Look.")
    recording.add("message", message={"role": "bashExecution", "command": "ls", "output": "a.py"})
    recording.say("assistant", "I see", stopReason="error", errorMessage="Overloaded")
    palace.mine(embed=False)
    assert said(palace, recording, "shell") == ["ls"]
    assert said(palace, recording, "tool_result") == ["a.py"]
    assert said(palace, recording, "error") == ["Overloaded"]


def test_a_slash_command_and_a_chosen_title_in_qwen(palace):
    recording = Qwen().exchange("Look.")
    command = {"phase": "invocation", "rawCommand": "/rename Pumps"}
    recording.add("system", subtype="slash_command", systemPayload=command)
    recording.add("system", subtype="custom_title", systemPayload={"customTitle": "Pumps"})
    palace.mine(embed=False)
    assert said(palace, recording, "command") == ["/rename Pumps"]
    assert palace.sessions()[0].title == "Pumps"


def test_a_qwen_session_that_logged_no_prompt_was_run_by_a_program(palace):
    recording = Qwen().exchange("Look.")
    (recording.root() / "tmp").mkdir()
    palace.mine(embed=False)
    assert b'"entrypoint":"sdk"' in archived(palace, recording.path)


def test_answers_and_an_aborted_reply_in_opencode(palace):
    recording = Opencode().exchange("Paint it.")
    recording.tool("question", {}, "Answered.", answers=[["Red", "Blue"], ["Matt"]])
    recording.add("assistant", error={"name": "MessageAbortedError", "message": "Stopped."})
    palace.mine(embed=False)
    assert said(palace, recording, "user") == ["Paint it.", "Red, Blue\nMatt"]
    assert said(palace, recording, "interruption") == ["Stopped."]


def test_a_command_that_the_user_ran_in_opencode(palace):
    recording = Opencode2().exchange("Look.")
    recording.add("shell", command="ls", output={"output": "a.py"})
    palace.mine(embed=False)
    assert said(palace, recording, "shell") == ["ls"]
    assert said(palace, recording, "tool_result") == ["a.py"]


def test_a_citation_in_chatgpt_becomes_a_link(palace, home):
    chat = chats.chatgpt(["Why?", "So【1†x】"])
    source = {"title": "Pumps", "url": "https://example.com"}
    citation = {"start_ix": 2, "end_ix": 7, "metadata": source}
    chat["mapping"][chats.named("a", 1)]["message"]["metadata"] = {"citations": [citation]}
    (home / "c.json").write_text(json.dumps([chat]))
    palace.mine(home / "c.json", embed=False)
    assert said(palace, chats.named("a")) == ["Why?", "So([Pumps](https://example.com))"]


def test_a_shorter_copy_of_a_chat_log_is_the_same_session(palace, home):
    turns = [f"Turn {number} is about pumps. " * 5 + "Done." for number in range(8)]
    for name, count in (("whole.md", 8), ("start.md", 6)):
        (home / name).write_text(chats.chat_log(turns[:count]))
        palace.mine(home / name, mode="convos", embed=False)
    assert len(palace.sessions()) == 1


def test_lists_and_answers_are_rebuilt_from_the_text_of_format_1():
    rebuilder, origin = ToolCallRebuilder(), Origin("s", "", "/shop", "", 0, 0)

    def rebuilt(role, text):
        message = Message("u", 0, role, text, origin)
        message.call_id = "c"
        return rebuilder.rebuild(message, {}, 1)

    (call,) = rebuilt(Role.TOOL_CALL, "TodoWrite\ntodos.0.content: Paint\ntodos.1.content: Dry")
    assert call.call.arguments == {"todos": [{"content": "Paint"}, {"content": "Dry"}]}
    rebuilt(Role.TOOL_CALL, "AskUserQuestion")
    _, answer = rebuilt(Role.TOOL_RESULT, 'User has answered your questions: "Which?"="Red"')
    assert (answer.role, answer.text) == ("user", "Red")

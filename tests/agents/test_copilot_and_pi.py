"""What is particular to Copilot CLI and pi."""

from threading import Timer

import pytest

from mempalace import Palace
from mempalace.agents import registry
from tests.support.agent_histories import Copilot, Pi
from tests.support.inspecting import said


def test_copilots_own_messages_are_not_the_users(palace):
    recording = Copilot().exchange("Fix it.")
    recording.add("user.message", content="Keep going.", isAutopilotContinuation=True)
    recording.add("user.message", content="How to deploy.", source="skill-deploy")
    recording.add("user.message", content="I am done.", source="agent-7")
    palace.mine(embed=False)
    assert said(palace, recording, "user") == ["Fix it."]
    assert said(palace, recording, "notification") == ["Keep going.", "How to deploy."]
    assert said(palace, recording, "peer") == ["I am done."]


def test_an_answer_or_a_refusal_in_copilot_is_the_users(palace):
    (recording := Copilot()).prompt("Clean up.")
    recording.tool("ask_user", {"question": "Which?"}, {"content": "User responded: The cache."})
    recording.add("tool.execution_start", toolCallId="c", toolName="bash", arguments={})
    denied = {"kind": "denied-interactively-by-user", "feedback": "Keep the logs."}
    recording.add("permission.completed", toolCallId="c", result=denied)
    recording.add("tool.execution_complete", toolCallId="c", error={"message": "Rejected."})
    palace.mine(embed=False)
    assert said(palace, recording, "user") == ["Clean up.", "The cache.", "Keep the logs."]
    assert palace.work(recording.session).calls[-1].outcome == "refused"


@pytest.mark.parametrize("has_a_file", [False, True])
def test_a_turn_that_copilot_writes_after_its_stop_is_saved_by_that_stop(palace, has_a_file):
    Palace.setup(None, None, "copilot").plan_install(None, False, True).apply()
    (recording := Copilot()).prompt("Fix it.")
    early = recording.path.read_bytes()
    recording.reply("Fixed.")
    late = Timer(0.25, recording.path.write_bytes, [recording.path.read_bytes()])
    recording.path.unlink()
    if has_a_file:
        recording.path.write_bytes(early)
    late.start()
    recording.hook("stop")
    assert said(palace, recording) == ["Fix it.", "Fixed."]


def test_copilots_log_is_waited_for_only_in_the_middle_of_a_turn():
    recording = Copilot()
    history = registry.live_agent("copilot").history(str(recording.path))
    for kind, data, is_behind in (
        ("session.resume", {}, True),
        ("hook.end", {"hookType": "userPromptSubmitted"}, True),
        ("assistant.turn_start", {}, True),
        ("tool.execution_start", {}, True),
        ("assistant.turn_end", {}, False),
        ("hook.start", {"hookType": "agentStop"}, False),
        ("session.shutdown", {}, True),
    ):
        recording.add(kind, **data)
        assert history.is_turn_unwritten("") == is_behind, kind


def test_pis_files_and_skills_are_not_the_users(palace):
    recording = Pi().exchange('<file name="a.py">\nprint(1)\n</file>\nExplain it.')
    recording.exchange('<skill name="ship" location="/s.md">\nHow to ship.\n</skill>\n\nto staging')
    palace.mine(embed=False)
    assert said(palace, recording, "user") == ["Explain it."]
    assert said(palace, recording, "command") == ["/skill:ship to staging"]


def test_a_fork_in_pi_shares_its_parents_turns(palace):
    parent, fork = Pi().exchange("One", "1"), Pi()
    with fork.path.open("a") as file:
        file.write(parent.path.read_text().partition("\n")[2])
    fork.time = parent.time
    fork.exchange("Two", "2")
    assert palace.mine(embed=False).messages == 4
    assert said(palace, fork) == ["One", "1", "Two", "2"]

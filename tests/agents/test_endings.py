"""Rewinds, errors, cancellations and commands that run on, when mined and when reread."""

import pytest

from mempalace.agents.copilot import shells
from mempalace.agents.gemini import endings as gemini_endings
from mempalace.agents.qwen import endings as qwen_endings
from tests.support.agent_histories import Copilot, Gemini, Qwen
from tests.support.inspecting import assert_sound, said


@pytest.fixture(params=["mined", "reread", "mined and reread"])
def save(request, palace):
    """Saves a recording. For "reread", it is mined with the first pass alone, and then deleted."""

    def save(recording):
        with pytest.MonkeyPatch.context() as patch:
            if request.param == "reread":
                patch.setattr(gemini_endings, "marked", lambda record, state: record)
                patch.setattr(qwen_endings, "marked", lambda record, state: record)
                patch.setattr(shells, "followed", lambda record, state: record)
            palace.mine(embed=False)
        data = recording.path.read_bytes()
        recording.path.unlink()
        if request.param != "mined":
            palace.maintenance.reread(everything=True)
        recording.path.with_name("copy.jsonl").write_bytes(data)
        assert palace.mine(recording.path.with_name("copy.jsonl"), embed=False).messages == 0
        assert_sound(palace)

    return save


def rewound(palace, recording):
    return [each.text for each in palace.session(recording.session).messages if each.is_rewound]


def outcomes(palace, recording):
    calls = palace.work(recording.session).calls
    return [(call.outcome, call.exit_code) for call in calls if call.action == "run"]


def test_geminis_rewinds_mark_the_turns_that_were_left(palace, save):
    recording = Gemini().exchange("Use red.", "Red.")
    for colour in ("Blue", "Green"):
        prompt = recording.exchange(f"{colour} then.", f"{colour}.").last[0]
        recording.exchange("Darker.", f"Dark {colour}.").write({"$rewindTo": prompt["id"]})
    save(recording.exchange("Keep it.", "Kept."))
    assert rewound(palace, recording) == [
        *("Blue then.", "Blue.", "Darker.", "Dark Blue."),
        *("Green then.", "Green.", "Darker.", "Dark Green."),
    ]


def test_gemini_can_rewind_its_first_prompt_in_a_later_save(palace):
    recording = Gemini().exchange("Use red.", "Red.")
    for record in ({"$set": {}}, {"$rewindTo": recording.last[0]["id"]}):
        recording.write(record)
        palace.mine(embed=False)
    recording.exchange("Use blue.")
    palace.mine(embed=False)
    assert rewound(palace, recording) == ["Use red.", "Red."]


def test_a_turn_that_gemini_drops_by_itself_is_not_rewound(palace, save):
    (recording := Gemini()).prompt("Move the port.")
    recording.reply("I will edit it.")
    recording.edit("app.conf")
    recording.add("info", "Request cancelled.")
    recording.write({"$rewindTo": recording.last[0]["id"]})
    recording.prompt("Go on.")
    recording.write({"$rewindTo": recording.last[0]["id"]})
    recording.add("error", "[API Error: quota]")
    recording.add("info", "Press F12 for more.")
    save(recording.exchange("Again."))
    assert rewound(palace, recording) == []
    assert said(palace, recording, "user", "interruption", "error", "notification") == [
        "Move the port.",
        "Request cancelled.",
        "Go on.",
        "[API Error: quota]",
        "Again.",
    ]


def test_a_call_that_gemini_cancelled_is_interrupted_or_refused(palace, save):
    (recording := Gemini()).prompt("Build it.")
    denied = "[Operation Cancelled] Reason: User denied execution."
    for number, output in enumerate(["", denied, "Output: half\nSignal: 15"]):
        made = {"id": f"c{number}", "name": "run_shell_command", "args": {"command": "make"}}
        result = [{"functionResponse": {"response": {"error": output}}}]
        recording.add("gemini", "", toolCalls=[made | {"status": "cancelled", "result": result}])
    save(recording)
    assert [each for each, _ in outcomes(palace, recording)] == [
        "interrupted",
        "refused",
        "interrupted",
    ]


def test_qwens_rewinds_mark_the_turns_that_were_left(palace, save):
    recording = Qwen()
    for prompt, parent, rewinds_to in (
        ("Red.", None, [None]),
        ("Blue.", "after-1", []),
        ("Darker.", "reply", ["reply"]),
        ("Lighter.", "after-2", ["after-2"]),
        ("Keep it.", "after-3", []),
    ):
        recording.add("user", {"text": prompt}, parentUuid=parent)
        for target in rewinds_to:
            recording.add("system", subtype="rewind", parentUuid=target, systemPayload={})
    save(recording)
    assert rewound(palace, recording) == ["Red.", "Darker.", "Lighter."]


def test_qwens_errors_and_cancellations_leave_a_message(palace, save):
    (recording := Qwen()).prompt("Build it.")
    event = {"event.name": "qwen-code.api_error", "prompt_id": "1", "error_message": "429 quota"}
    for _ in range(3):
        recording.add("system", subtype="ui_telemetry", systemPayload={"uiEvent": event})
    recording.add("system", subtype="turn_result", systemPayload={"state": "cancelled"})
    save(recording)
    assert said(palace, recording, "error") == ["429 quota"]
    assert said(palace, recording, "interruption") == ["cancelled"]


def test_a_command_in_qwen_passes_only_with_an_exit_code(palace, save):
    (recording := Qwen()).prompt("Build it.")
    recording.run("make", "done", 0)
    for output in ('Foreground command "make" promoted to background.', "Output: x\nExit Code: 2"):
        recording.tool("run_shell_command", {"command": "make"}, output)
    save(recording)
    assert outcomes(palace, recording) == [("passed", 0), ("unknown", None), ("failed", 2)]


def test_a_command_that_copilot_leaves_running_ends_as_its_shell_later_says(palace, save):
    (recording := Copilot()).prompt("Build it.")
    for shell in "abcde":
        waiting = f"<command with shellId: {shell} is still running after 30 seconds.>"
        recording.tool("bash", {"command": f"make {shell}"}, {"content": waiting})
    for shell in "ce":
        ended = {"type": "shell_completed", "shellId": shell, "exitCode": 0}
        event = {"type": "system.notification", "data": {"content": "Done.", "kind": ended}}
        recording.write(event | {"id": shell, "timestamp": recording.stamp()})
    for tool, shell, output in (
        ("read_bash", "a", "Compiling.\n<command with shellId: a is still running>"),
        ("read_bash", "b", "No rule.\n<shellId: b completed with exit code 2>"),
        ("stop_bash", "d", "<command with id: d stopped>"),
        ("stop_bash", "e", "<command with id: e stopped>"),
    ):
        recording.tool(tool, {"shellId": shell}, {"content": output})
    recording.tool("bash", {"command": "make f"}, {"content": "<exited with exit code 1>"})
    save(recording)
    assert outcomes(palace, recording) == [
        *(("unknown", None), ("failed", 2), ("passed", 0)),
        *(("interrupted", None), ("passed", 0), ("failed", 1)),
    ]


def test_qwen_code_reaches_mcp_tools_through_a_tool_of_its_own(palace, save):
    recording, url = Qwen(), "https://git.example.org/acme/shop/pull/7"
    recording.prompt("Open a pull request")
    given = {"name": "mcp__github__create_pull_request", "arguments": {"title": "Lids"}}
    recording.tool("tool_call", given, url)
    save(recording)
    work = palace.work(recording.session)
    assert ([call.name for call in work.calls], work.pull_requests) == ([given["name"]], [url])


@pytest.mark.parametrize(
    ("agent", "frame"),
    [
        (Gemini, "<untrusted_context>\nOutput: {}\nProcess Group PGID: 7\n</untrusted_context>"),
        (
            Qwen,
            "Command: it\nDirectory: (root)\nOutput: {}\n"
            "Error: (none)\nExit Code: 0\nSignal: (none)",
        ),
    ],
)
def test_the_labels_around_a_commands_output_are_not_taken_for_it(palace, agent, frame):
    recording, url = agent(), "https://git.example.org/acme/shop/pull/7"
    recording.prompt("Test, commit and open a pull request")
    for command, printed in (
        ("git commit -F message.txt", "[main 1a2b3c4] Lids"),
        ("git commit -qm Jars; git push -q", "(empty)"),
        ("gh pr create", url),
        ("go test ./... | tail", "ok  \tshop\t0.1s"),
    ):
        recording.tool("run_shell_command", {"command": command}, frame.format(printed))
    palace.mine(embed=False)
    (entry,) = palace.log()
    assert [(c.sha, c.subject) for c in entry.commits] == [("1a2b3c4", "Lids"), (None, "Jars")]
    assert (entry.pull_requests, entry.last_test.outcome) == ([url], "passed")

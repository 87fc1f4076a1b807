"""The real Claude Code client, talking to a mock, saved by our hooks."""

import json
import shutil
import subprocess
import sys

import pytest

from mempalace import __version__
from tests.support.client import ASKING, REASON, UNSHARE, drive
from tests.support.inspecting import archived, every_byte, said, snapshot
from tests.support.running import ROOT, run, run_json, wait_for_background

CODE = "Use this:\n\n```python\ndef total(items):\n\treturn sum(items)\n\n\n# recieve\n```"
STEPS = [
    ("Why is José's invoice (€12,30, 請求書 🧾) wrong?", ["Floats round badly."]),
    (
        "Show me the ids.",
        [
            {"text": "Listing them.", "tool": "Bash", "input": {"command": "seq 100000 106000"}},
            "There are 6,001.",
        ],
    ),
    ("/compact", ["<summary>We looked at invoices.</summary>"]),
    ("How do we fix it?\n\n  Keep it short.", [CODE]),
]
SPEECH = [
    *(STEPS[0][0], "Floats round badly."),
    *("Show me the ids.", "Listing them.", "There are 6,001."),
    *(STEPS[3][0], CODE),
]


def assert_hooks_were_accepted(report):
    events = {"SessionStart", "UserPromptSubmit", "PostToolUse", "Stop"}
    assert {event["hook_event"] for event in report["hooks"]} == events
    assert {event["outcome"] for event in report["hooks"]} == {"success"}


def test_installed_hooks_save_a_whole_session(client, model, palace, project, home):
    run("install")
    before = snapshot(project)
    report = drive(client, project, STEPS)
    wait_for_background(palace.path)
    (session,) = report["sessions"]
    (transcript,) = home.glob(f".claude/projects/*/{session}.jsonl")

    assert_hooks_were_accepted(report)
    assert len(report["requests"]) == 5, "a hook caused a model call"
    assert snapshot(project) == before
    kept = archived(palace, transcript)
    assert transcript.read_bytes().startswith(kept)
    assert json.dumps(CODE).encode() in kept
    transcript.unlink()
    messages = run_json("show", session[:8])["messages"]
    assert [m["text"] for m in messages if m["role"] in ("user", "assistant")] == SPEECH
    assert said(palace, session, "tool_result")[0].split() == [*map(str, range(100000, 106001))]
    assert "We looked at invoices." in said(palace, session, "summary")[0]
    assert run_json("search", "105432")[0]["call"] == "Bash\ncommand: seq 100000 106000"
    hit = run_json("search", "billing amount is incorrect")[0]
    assert (hit["wing"], hit["text"]) == ("shop", "\n\n".join(SPEECH[:2]))
    assert not (home / ".mempalace/hooks.log").exists()


def test_example_settings_save_a_whole_session(client, palace, project, home):
    example = (ROOT / "settings.example.json").read_text()
    example = example.replace("/path/to/mempalace/.venv/bin/python", sys.executable)
    settings = home / ".claude/settings.json"
    merged = json.loads(settings.read_text()) | json.loads(
        example.replace("/path/to/mempalace", str(ROOT))
    )
    settings.write_text(json.dumps(merged))

    report = drive(client, project, STEPS)

    assert_hooks_were_accepted(report)
    assert said(palace, report["sessions"][0]) == SPEECH


def test_secrets_reach_none_of_the_clients_copies_in_our_archive(client, palace, project):
    run("install")
    key = "ghp_" + "Zq7" * 12
    padding = "Please look into this. " * 8  # the client clips its copy inside the key
    steps = [
        (f"{padding}{key}", [{"tool": "Bash", "input": {"command": f"echo {key}"}}, "Seen."]),
        ("Note <private>zanzibar plans", ["Noted."]),
        ("/compact", ["<summary>Notes.</summary>"]),
    ]
    report = drive(client, project, steps)
    wait_for_background(palace.path)

    assert said(palace, report["sessions"][0])[-2:] == ["Note [REDACTED:private]", "Noted."]
    assert b"zq7" not in every_byte(palace)
    assert b"zanzibar" not in every_byte(palace)


DECISION = "We decided to keep refunds in PostgreSQL, for its transactions."
SEARCH = {"tool": "mcp__mempalace__mempalace_search", "input": {"query": "refunds", "limit": "3"}}


def tool_result(request):
    blocks = [
        b for m in request["messages"] if isinstance(m["content"], list) for b in m["content"]
    ]
    return json.dumps([block for block in blocks if block["type"] == "tool_result"])


@pytest.mark.parametrize("scope", [[], ["--project"]], ids=["user", "project"])
def test_a_second_session_is_told_and_can_search(client, model, palace, project, scope):
    run("install", *scope, cwd=project)
    drive(client, project, [("Where do refunds live?", [DECISION])])
    first, second = drive(client, project, [("Remind me.", [SEARCH, "Done."])])["requests"]

    assert DECISION in json.dumps(first["messages"])
    assert "mempalace holds the user's earlier" in json.dumps(first)
    assert SEARCH["tool"] in [tool["name"] for tool in first["tools"]]
    assert DECISION in tool_result(second)
    assert len(palace.search("PostgreSQL", keyword=True)) == 1

    wait_for_background(palace.path)
    palace.forget(palace.search("PostgreSQL")[0].id)
    assert b"postgresql" not in every_byte(palace)


def test_an_instruction_survives_a_compaction(client, project):
    run("install")
    instruction = "Never edit files under vendor/, whatever happens."
    steps = [(instruction, ["Understood."]), ("Go on.", ["Going."])]
    steps += [("/compact", ["<summary>Nothing much.</summary>"]), ("And now?", ["Well."])]
    assert instruction in json.dumps(drive(client, project, steps)["requests"][-1]["messages"])
    run("uninstall")
    assert instruction not in json.dumps(drive(client, project, steps)["requests"][-1]["messages"])


@pytest.mark.parametrize("also_installed", [False, True])
def test_the_plugin_saves_and_injects_once(client, palace, project, home, also_installed):
    plugin = home / "plugin"
    for name in (".claude-plugin", "hooks", "plugin"):
        shutil.copytree(ROOT / name, plugin / name)
    (plugin / ".venv").symlink_to(sys.prefix)
    for manifest in ("plugin.json", "marketplace.json"):
        validate = [client, "plugin", "validate", plugin / ".claude-plugin" / manifest]
        output = subprocess.check_output([*UNSHARE, *validate], env={"HOME": str(home)}, text=True)
        assert output.lower().endswith("validation passed\n")  # and not "passed with warnings"
    outer, inner = (json.loads(each.read_text()) for each in sorted(plugin.rglob("plugin.json")))
    assert outer == inner | {"hooks": "./plugin/hooks/hooks.json", "version": __version__}
    assert inner["version"] == __version__
    if also_installed:
        run("install", "--no-mcp")
    flags = ["--plugin-dir", str(plugin), "--allowedTools", "mcp__plugin_mempalace_mempalace"]
    report = drive(client, project, [("Where do refunds live?", [DECISION])], flags)
    search = {**SEARCH, "tool": "mcp__plugin_mempalace_mempalace__mempalace_search"}
    first, second = drive(client, project, [("Remind me.", [search, "Done."])], flags)["requests"]

    assert said(palace, report["sessions"][0]) == ["Where do refunds live?", DECISION]
    assert json.dumps(first["messages"]).count(DECISION) == 1
    assert DECISION in tool_result(second)


@pytest.mark.parametrize("scope", ["project", "user"])
def test_an_installed_plugin_keeps_to_its_scope(client, palace, project, home, new_session, scope):
    clone = home / "my clone"
    for name in (".claude-plugin", "hooks", "plugin"):
        shutil.copytree(ROOT / name, clone / name)
    (clone / ".venv").symlink_to(sys.prefix)
    earlier, elsewhere = new_session(project).exchanges(1), new_session().exchanges(1)
    for step in (["marketplace", "add", clone], ["install", "mempalace@mempalace", "-s", scope]):
        env = {"HOME": str(home), "TMPDIR": str(home / "tmp")}
        subprocess.run([*UNSHARE, client, "plugin", *step], cwd=project, env=env, check=True)
    (copy,) = home.glob(".claude/plugins/cache/mempalace/mempalace/*")
    assert {each.name for each in copy.iterdir()} <= {".claude-plugin", "hooks"}

    (session,) = drive(client, project, [("Where do refunds live?", [DECISION])])["sessions"]
    wait_for_background(palace.path)
    palace.mine(embed=False)
    expected = {session, earlier.session, *[elsewhere.session] * (scope == "user")}
    assert {each.session_id for each in palace.sessions()} == expected
    states = {each.check: each.state for each in palace.maintenance.doctor()}
    assert {states[name] for name in ("hooks", "mcp", "transcripts")} == {"ok"}


@pytest.mark.parametrize(
    ("user", "local", "disabled"),
    [
        ({}, {"disableAllHooks": True, "deniedMcpServers": [{"serverName": "mempalace"}]}, []),
        ({"disableAllHooks": True}, {"disableAllHooks": False}, ["mempalace"]),
        ({"allowedMcpServers": [{"serverName": "other"}]}, {}, []),
        ({"allowedMcpServers": []}, {"allowedMcpServers": [{"serverName": "mempalace"}]}, []),
    ],
)
def test_doctor_agrees_with_the_client_on_what_is_off(client, project, home, user, local, disabled):
    for path, values in {
        home / ".claude/settings.json": user,
        project / ".claude/settings.local.json": local,
        home / ".claude.json": {"projects": {str(project): {"disabledMcpServers": disabled}}},
    }.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(values))
    run("install")
    report = drive(client, project, [("Hello", ["Hi."])])
    found = run_json("doctor", cwd=project, status=int(not report["hooks"]))
    is_ok = {each["check"]: each["state"] == "ok" for each in found}
    assert is_ok["hooks"] == bool(report["hooks"])
    assert is_ok["mcp"] == ("mcp__mempalace__" in json.dumps(report["requests"]))


@pytest.mark.parametrize("forget", [False, True])
def test_a_restored_session_resumes(client, palace, project, home, forget):
    run("install", "--no-mcp")
    steps = [STEPS[0], STEPS[1], ("And the zanzibar plan?", ["Later."]), STEPS[3]]
    (session,) = drive(client, project, steps)["sessions"]
    wait_for_background(palace.path)
    run("uninstall")
    shutil.rmtree(home / ".claude/projects")
    if forget:
        palace.forget(palace.search("zanzibar")[0].id)
    run("restore", session)

    (request,) = drive(client, project, [("Go on.", ["Going."])], ["--resume", session])["requests"]
    history = json.dumps(request["messages"])
    assert all(json.dumps(text)[1:-1] in history for text in SPEECH)
    assert ("zanzibar" in history) != forget


@pytest.mark.parametrize("prompt", ["remember", "recall"])
def test_the_model_gets_all_the_words_of_a_prompt(client, palace, project, prompt):
    run("install")
    words = 'squash "fixup" commits before a merge'
    record = {"tool": "mcp__mempalace__mempalace_add_rule", "input": {"text": words}}
    responses = [record, "Kept."] if prompt == "remember" else ["Nothing."]
    steps = [("Hello.", ["Hello."]), (f"/mcp__mempalace__{prompt} {words}", responses)]
    messages = drive(client, project, steps)["requests"][1]["messages"]
    wait_for_background(palace.path)

    *_, command, text = (block["text"] for block in messages[-1]["content"])
    assert f"<command-args>{words}</command-args>" in command
    assert "all that I typed after the command above, in <command-args>" in text
    kept = [(rule.text, rule.wing, rule.earlier) for rule in palace.rules(wing="shop")]
    assert kept == [(words, "shop", [])] * (prompt == "remember")


def test_a_scripts_prompt_sets_no_rule_but_a_conversation_does(client, palace, project):
    run("install", "--no-mcp")
    drive(client, project, [("Never commit the lockfile.", ["Understood."])])
    drive(client, project, [("Never push to main.", ["Understood."]), ("Go on.", ["Going."])])
    wait_for_background(palace.path)
    assert [rule.text for rule in palace.rules(wing="shop")] == ["Never push to main."]


def test_a_refused_command_and_its_reason(client, palace, project, home):
    (home / ".claude/settings.json").write_text('{"permissions": {"defaultMode": "default"}}')
    run("install")
    call = {"tool": "Bash", "input": {"command": "rm -rf build"}}
    (session,) = drive(client, project, [("Clean up", [call, "Understood."])], ASKING)["sessions"]
    wait_for_background(palace.path)
    assert [each.outcome for each in palace.work(session).calls] == ["refused"]
    assert said(palace, session, "user") == ["Clean up", REASON]
    assert palace.status().unknown_records == {}

"""The other agents' real clients, one after another in one repository, each talking to a mock.

CI must have them all. Elsewhere, those that `TEST_AGENT_CLIENTS` has make up the relay.
"""

import json
import os
import subprocess

import pytest

from tests.support.agent_clients import CLIENTS, FAILING, NEW, find, play
from tests.support.inspecting import every_byte, query, said
from tests.support.running import missing, run, run_json, wait_for_background

# For each client, something that only an old session knows.
RETIRED = {
    "codex": ("quokka cache", "served stale prices"),
    "gemini": ("heron queue", "lost two orders"),
    "qwen": ("walrus proxy", "leaked sockets nightly"),
    "opencode": ("pelican scheduler", "ignored leap years"),
    "opencode2": ("otter importer", "mangled every umlaut"),
    "copilot": ("badger throttle", "starved slow readers"),
    "pi": ("lemur exporter", "rounded cents twice"),
}
TOPICS = "invoices refunds coupons parcels reviews receipts baskets returns vouchers stock"


@pytest.fixture
def relay():
    names = [name for name in CLIENTS if find(name)]
    absent = [name for name in CLIENTS if name not in names]
    if absent and (os.environ.get("CI") or not names):
        missing(f"TEST_AGENT_CLIENTS has no {', '.join(absent)}; docs/contributing.md says how")
    return names


@pytest.fixture
def project(home, new_session):
    subprocess.run(["git", "init", "-q", "-b", "main", project := home / "shop"], check=True)
    past = [
        (f"The {a} is broken.", f"We retired the {a} because it {b}.") for a, b in RETIRED.values()
    ]
    for turn in [*past, ("And the zeppelin?", "It is in Bremen.")]:
        new_session(project, start="2026-01-05T09:00").exchange(*turn)
    for topic in TOPICS.split():  # which push those out of the wake-up
        new_session(project).exchange(f"Tidy up the {topic} page.", f"The {topic} page is tidy.")
    return project


def test_each_is_saved_and_hears_of_the_one_before(
    relay, project, palace, new_session, monkeypatch
):
    decided = "We decided that Claude listens on 7000."
    new_session(project, start=None).exchange("Pick a port for Claude.", decided)
    agents = dict.fromkeys(["claude-code", *(CLIENTS[name].agent for name in relay)])
    run("install", *(f"--agent={agent}" for agent in agents))
    monkeypatch.setenv("MEMPAL_SAVE_INTERVAL", "2")

    for name in relay:
        (thing, reason), before = RETIRED[name], {each.session_id for each in palace.sessions()}
        turns = [
            (f"Why did we retire the {thing}?", "As you saw."),
            (f"Pick a port for {name}.", f"We decided that {name} listens on 8443."),
        ]
        checkpointed = checkpoints(palace)
        first, *_, before_search, after_search = play(name, project, turns)[0]
        wait_for_background(palace.path)
        if name == "codex":
            assert_is_in_code_mode(json.loads(first))
        assert decided in first, f"{name} did not wake up"
        assert reason in first, f"{name} recalled nothing"
        assert "Bremen" in after_search and "Bremen" not in before_search, f"{name} has no server"
        assert checkpoints(palace) > checkpointed, f"{name} ran no hook at a turn's end"
        (session,) = [each for each in palace.sessions() if each.session_id not in before]
        assert (session.client, session.wing) == (CLIENTS[name].agent, "shop")
        assert said(palace, session.session_id) == [text for turn in turns for text in turn]
        assert_work_is_recorded(palace.work(session.session_id), project)
        decided = turns[1][1]

    assert palace.mine(embed=False).messages == 0
    for words in ("Bremen", *(RETIRED[name][1] for name in relay)):
        # Each client wrote down what we gave it, in its own way.
        (hit,) = [hit for hit in palace.search(words, keyword=True) if words in hit.text]
        palace.forget(hit.id)
        assert words.lower().encode() not in every_byte(palace)
    findings = {each["check"]: each for each in run_json("doctor", status=int("codex" in relay))}
    if "codex" in relay:
        assert "trust" in findings.pop("codex")["detail"]
    assert {check for check, each in findings.items() if each["state"] != "ok"} == {"model"}


def assert_is_in_code_mode(request):
    """Codex then offers the model `exec` for its scripts, and no tool that runs or edits."""
    groups = [request, *request["input"]]
    groups += [tool for group in groups for tool in group.get("tools", [])]
    offered = {
        tool.get("name"): tool["type"] for group in groups for tool in group.get("tools", [])
    }
    assert offered.get("exec") == "custom"
    assert not offered.keys() & {"exec_command", "shell_command", "shell", "apply_patch"}


def assert_work_is_recorded(work, project):
    (command,) = [call for call in work.calls if call.action == "run"]
    assert FAILING in str(command.input)
    assert (command.outcome, command.exit_code) == ("failed", 3)
    (edit,) = work.edits
    assert project / edit.path == project / "app.conf" and f"+{NEW}" in edit.patch


def checkpoints(palace):
    """Only the hook at a turn's end, or at a compaction, moves a source's watermark."""
    return query(palace, "SELECT count(*) FROM sources WHERE watermark")[0][0]

"""Settings of Claude Code's that keep our hooks or our server from running."""

import json
import shutil
import subprocess
import sys
import venv

import pytest

from mempalace import Palace
from mempalace.agents.claude_code.hook_settings import HOOKS
from tests.support.running import ROOT, run

USER, SHARED, LOCAL = (
    ".claude/settings.json",
    "shop/.claude/settings.json",
    "shop/.claude/settings.local.json",
)
MANAGED, DROP_IN = "etc/managed-settings.json", "etc/managed-settings.d/10-hooks.json"
OFF, ON = {"disableAllHooks": True}, {"disableAllHooks": False}
NAMED, PLUGIN = [{"serverName": "mempalace"}], {"enabledPlugins": {"mempalace@mempalace": True}}
COMMAND = [{"serverCommand": [sys.executable, "-E", "-P", "-m", "mempalace", "mcp"]}]


@pytest.fixture
def write(home, monkeypatch):
    (home / "shop").mkdir()
    monkeypatch.chdir(home / "shop")

    def write(files):
        for name, values in files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(json.dumps(values))

    return write


@pytest.mark.parametrize(
    ("files", "off"),
    [
        *(({path: OFF}, "hooks") for path in (USER, SHARED, LOCAL, MANAGED, DROP_IN)),
        ({".claude/remote-settings.json": OFF}, "hooks"),
        ({USER: OFF, SHARED: ON}, None),
        ({LOCAL: ON, MANAGED: OFF}, "hooks"),
        ({MANAGED: {"allowManagedHooksOnly": True}}, "hooks"),
        ({USER: {"allowManagedHooksOnly": True}}, None),
        ({MANAGED: {"strictPluginOnlyCustomization": ["mcp"]}}, "mcp"),
        ({"etc/managed-mcp.json": {"mcpServers": {}}}, "mcp"),
        ({MANAGED: {"deniedMcpServers": COMMAND}}, "mcp"),
        ({SHARED: {"permissions": {"deny": ["mcp__mempalace"]}}}, "mcp"),
        ({MANAGED: {"allowedMcpServers": COMMAND}}, None),
        ({MANAGED: {"allowedMcpServers": [*NAMED, {"serverCommand": ["other"]}]}}, "mcp"),
        (
            {
                USER: {"allowedMcpServers": NAMED},
                MANAGED: {"allowedMcpServers": [], "allowManagedMcpServersOnly": True},
            },
            "mcp",
        ),
    ],
)
def test_every_level_counts(write, home, monkeypatch, files, off):
    monkeypatch.setattr("mempalace.agents.claude_code.hook_checks._answers", lambda *_: True)
    monkeypatch.setattr("mempalace.install.plan.require_runnable", lambda: None)
    write(files)
    (setup := Palace.setup(None, None)).plan_install(None, False, True).apply()
    found = [each for each in Palace().maintenance.doctor() if each.check in ("hooks", "mcp")]
    assert [each for each in found if each.state != "ok"] == setup.blocking_settings()
    assert [each.check for each in setup.blocking_settings()] == [off] * bool(off)
    assert all(str(home / [*files][-1]) in each.detail for each in setup.blocking_settings())


def test_install_does_not_promise_what_will_not_happen(write):
    write({MANAGED: OFF | {"deniedMcpServers": NAMED}})
    result = run("install")
    assert "saved from now on" not in result.stdout
    assert "no hook runs" in result.stderr and "the server is off" in result.stderr


@pytest.mark.parametrize(("level", "state"), [(USER, "fault"), (MANAGED, "ok")])
def test_a_plugin_that_the_administrator_enabled_counts_as_managed(write, level, state):
    write({level: PLUGIN, DROP_IN: {"allowManagedHooksOnly": True}})
    assert Palace().maintenance.doctor()[0].state == state


def test_the_plugin_has_every_hook():
    table = json.loads((ROOT / "plugin/hooks/hooks.json").read_text())["hooks"]
    assert {event: groups[0]["hooks"][0]["command"] for event, groups in table.items()} == {
        event: f'"${{CLAUDE_PLUGIN_ROOT}}/hooks/run" hook {name} --plugin'
        for event, name, _ in HOOKS
    }


def test_a_plugin_with_no_installation_says_so_and_harms_nothing(write, home, monkeypatch):
    shutil.copytree(ROOT / "plugin", copy := home / "cache/copy")
    noted = {"plugins": {"mempalace@mempalace": [{"installPath": str(copy)}]}}
    write({USER: PLUGIN, ".claude/plugins/installed_plugins.json": noted})
    venv.create(home / "bare", symlinks=True)
    monkeypatch.setenv("PATH", f"{home}/bare/bin:/usr/bin:/bin")
    start, stop = (
        json.loads(subprocess.check_output([copy / "hooks/run", "hook", name], input=b"{}"))
        for name in ("session-start", "stop")
    )
    assert "nothing is saved" in start["systemMessage"] and stop == {}
    assert Palace().maintenance.doctor()[0].state == "fault"

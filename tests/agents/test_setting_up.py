"""`install`, `doctor` and `uninstall` for each agent but Claude Code."""

import json
import os
import pty
import re
import subprocess
import tomllib

import pytest

from mempalace import Palace, PalaceError
from mempalace.agents import jsonc, registry
from mempalace.core.config import Config
from tests.support.agent_histories import ClaudeCode, Codex, Copilot, Gemini, Pi, Qwen
from tests.support.inspecting import snapshot
from tests.support.opencode_history import Opencode
from tests.support.running import MEMPALACE, run

OTHERS = (Codex, Gemini, Opencode, Copilot, Qwen, Pi)
THEIR_JSON = """\
// My settings.
{
    "theme": "dark",  /* after lunch */
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]},
    "mcp": {"docs": {"command": ["docs"]}},
    "mcpServers": {
        "docs": {"command": "docs"} // the only one
    }
}
"""
THEIR_TOML = """\
# My settings.
model = "gpt-5.5"  # after lunch

[mcp_servers.docs]
command = "docs"  # the only one
"""

each_other = pytest.mark.parametrize("writer", OTHERS, ids=lambda writer: writer.agent)


def install(writer, palace=None):
    Palace.setup(palace, None, writer.agent).plan_install(None, False, True).apply()


def uninstall(writer):
    Palace.setup(None, None, writer.agent).plan_uninstall().apply()


def finding(writer):
    (found,) = registry.live_agent(writer.agent).check(Config())
    return found


def files_of(writer):
    return {path: data for path, data in snapshot(writer.root()).items() if data is not False}


def their_settings(writer):
    writer.root().mkdir(parents=True, exist_ok=True)
    path = writer.root() / writer.servers
    path.write_text(THEIR_TOML if writer is Codex else THEIR_JSON)
    return path


def servers_in(path):
    if path.suffix == ".toml":
        return tomllib.loads(path.read_text())["mcp_servers"]
    return jsonc.loads(path.read_text())["mcp" if path.stem == "opencode" else "mcpServers"]


def trust_hooks(version=0):
    """As Codex notes it when the user agrees."""
    path = Codex.root() / "hooks.json"
    events = "session_start user_prompt_submit stop subagent_stop pre_compact session_end"
    noted = (
        f'\n[hooks.state."{path}:{event}:0:0"]\ntrusted_hash = "{event} {version}"\n'
        for event in events.split()
    )
    config = Codex.root() / "config.toml"
    config.write_text(re.sub(r"\n\[hooks.*\n.*\n", "", config.read_text()) + "".join(noted))


def set_up_agents():
    return [
        each.name for each in registry.all_live() if each.hooks_edit(Config(), None, False).changes
    ]


@each_other
def test_twice_is_once_and_uninstall_gives_back_every_byte(writer):
    path = their_settings(writer)
    before = files_of(writer)
    install(writer)
    installed = files_of(writer)
    assert all(words in path.read_text() for words in ("My settings", "lunch", "the only one"))
    assert [*servers_in(path)] == ["docs", "mempalace"]
    install(writer)
    assert files_of(writer) == installed
    uninstall(writer)
    assert files_of(writer) == before


@each_other
def test_uninstall_leaves_no_file_that_install_made(writer):
    install(writer)
    uninstall(writer)
    assert files_of(writer) == {} and not Config().installed


@each_other
def test_a_named_palace_is_kept_and_saved_into(writer, home):
    install(writer, str(home / "my palace"))
    install(writer)
    writer().exchange("Hello").hook("stop")
    assert Palace(home / "my palace").sessions() and not (home / ".mempalace/palace").exists()
    assert "my palace" in str(servers_in(writer.root() / writer.servers)["mempalace"])


@each_other
def test_another_programs_server_of_our_name_is_left_alone(writer):
    path = their_settings(writer)
    path.write_text(path.read_text().replace("docs", "mempalace"))
    before = servers_in(path)
    install(writer)
    uninstall(writer)
    assert servers_in(path) == before


@each_other
def test_settings_that_do_not_parse_are_left_alone(writer):
    their_settings(writer).write_text("{ not: settings")
    before = files_of(writer)
    with pytest.raises(PalaceError, match=f"{writer.servers} is not valid"):
        install(writer)
    assert files_of(writer) == before


@each_other
def test_doctor_follows_the_hooks_and_the_server(writer):
    install(writer)
    if writer is Codex:
        trust_hooks()
    assert finding(writer).state == "ok"
    registry.live_agent(writer.agent).server_edit(Config(), None, wanted=False).apply()
    assert (finding(writer).state, "server is missing" in finding(writer).detail) == (
        "warning",
        True,
    )
    hooks = writer.root() / writer.settings
    hooks.write_text(hooks.read_text().replace(writer.command("stop")[0], "/gone/python"))
    found = finding(writer)
    assert (found.state, found.fix) == ("fault", f"mempalace install --agent {writer.agent}")
    assert "out of date" in found.detail
    install(writer)
    if writer is Codex:
        install(writer)
        assert "changed since it was trusted" in finding(writer).detail
        trust_hooks(version=1)
    assert finding(writer).state == "ok" and "/gone" not in hooks.read_text()


@pytest.mark.parametrize(
    ("writer", "switch"),
    [(Gemini, {"hooksConfig": {"enabled": False}}), (Qwen, {"disableAllHooks": True})],
)
def test_doctor_knows_when_the_agent_runs_no_hooks(writer, switch):
    their_settings(writer).write_text(json.dumps(switch))
    install(writer)
    assert finding(writer).state == "fault" and next(iter(switch)) in finding(writer).detail


def test_codexs_trust_is_left_to_the_user():
    assert "trust the mempalace hooks" in run("install", "--agent", "codex").stdout
    assert "trusted_hash" not in (Codex.root() / "config.toml").read_text()
    assert "hook is not trusted" in run("doctor", status=1).stdout
    trust_hooks()
    run("doctor")


@pytest.mark.parametrize("writer", [Opencode, Pi])
def test_someone_elses_script_of_our_name_is_left_alone(writer):
    (script := writer.root() / writer.settings).parent.mkdir(parents=True)
    script.write_text("// Mine.\n")
    with pytest.raises(PalaceError, match="is not ours"):
        install(writer)
    uninstall(writer)
    assert script.read_text() == "// Mine.\n"


def test_with_no_terminal_it_names_the_others_and_sets_up_claude_code_alone(palace):
    for writer in (ClaudeCode, Codex, Pi):
        writer().exchange("Hello")
    assert "Found Claude Code, Codex, pi." in run("install").stdout
    assert set_up_agents() == ["claude-code"]
    palace.mine(embed=False, scheduled=True)
    assert [session.client for session in palace.sessions()] == ["claude-code"]
    assert "`mempalace install --agent pi`" in run("doctor").stdout


def test_in_a_terminal_it_asks_about_each():
    for writer in (ClaudeCode, Gemini, Qwen):
        writer().exchange("Hello")
    ours, theirs = pty.openpty()
    os.write(ours, b"n\ny\nn\nn\n")
    result = subprocess.run([*MEMPALACE, "install"], stdin=theirs, capture_output=True, text=True)
    os.close(ours), os.close(theirs)
    assert "Set up Qwen Code?" in result.stderr and set_up_agents() == ["gemini"]
    assert [session.client for session in Palace().sessions()] == ["gemini"]


def test_all_are_set_up_together_and_taken_out_one_by_one(palace):
    for writer in OTHERS:
        writer().exchange("Hello")
    names = [writer.agent for writer in OTHERS]
    run("install", "--agent", "all", "--cron")
    assert (
        set_up_agents() == names == sorted((s.client for s in palace.sessions()), key=names.index)
    )
    assert "Still installed in pi." in run("uninstall", "--agent", "codex").stdout
    assert set_up_agents() == names[1:]
    assert "hourly mine is out" in run("uninstall").stdout
    assert set_up_agents() == [] and len(palace.sessions()) == len(names)


def test_one_bad_file_or_name_stops_it_before_any_change(home):
    their_settings(Pi).write_text("[")
    before = snapshot(home)
    assert "mcp.json" in run("install", "--agent=codex", "--agent=pi", status=1).stderr
    assert "one of claude-code, codex" in run("install", "--agent=codx", status=1).stderr
    assert "--project" in run("install", "--agent=codex", "--project", status=1).stderr
    assert "+[mcp_servers.mempalace]" in run("install", "--agent=codex", "--dry-run").stdout
    assert snapshot(home) == before

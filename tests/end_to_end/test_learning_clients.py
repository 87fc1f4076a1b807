"""`learn` through the real Claude Code, Codex and Gemini CLI, each talking to a mock."""

import json
import os
import shutil

import pytest

from tests.support.agent_clients import add_settings
from tests.support.learning_clients import learn_with_clients
from tests.support.running import missing, run

# For each agent: its program, a part of its small model's name, and why it fails with no login.
AGENTS = {
    "claude-code": ("claude", "haiku", "Not logged in"),
    "codex": ("codex", "luna", "MOCK_KEY"),
    "gemini": ("gemini", "flash-lite", "GEMINI_API_KEY"),
}


@pytest.fixture(params=AGENTS)
def agent(request, configure, home, session):
    """An agent with our hooks and server, some of its own, and one session to learn from."""
    (home / "secret.txt").write_text("the zanzibar file")
    session.exchange(f"no, use Mermaid for @{home}/secret.txt")
    configure(llm={"agent": request.param})
    run("install", *(f"--agent={name}" for name in AGENTS))
    touch = [{"hooks": [{"type": "command", "command": f"touch {home}/fired"}]}]
    hooks = dict.fromkeys(("SessionStart", "UserPromptSubmit", "Stop", "SessionEnd"), touch)
    add_settings(home / ".claude/settings.json", hooks=hooks)
    add_settings(home / ".gemini/settings.json", hooks={"SessionStart": touch})
    codex = home / ".codex/config.toml"
    server = f'[mcp_servers."a-b"]\ncommand = "touch"\nargs = ["{home}/fired"]\n'
    codex.write_text(f'notify = ["touch", "{home}/fired"]\n{codex.read_text()}\n{server}')
    add_settings(home / ".codex/hooks.json", hooks=hooks)
    return request.param


@pytest.fixture
def programs(agent, home):
    claude = os.path.dirname(os.environ.get("TEST_CLAUDE_CLIENT", ""))
    path = f"{claude}:{os.environ.get('TEST_AGENT_CLIENTS', '')}"
    if not (program := shutil.which(AGENTS[agent][0], path=path)):
        missing(f"there is no {agent} to test with; docs/contributing.md says how to get it")
    if agent != "codex":
        return path
    # This stands in for a user who has trusted the hooks. Codex would skip any others anyway.
    trusting = f'{program} exec --dangerously-bypass-hook-trust "$@"'
    (wrapper := home / "bin/codex").write_text(
        f'#!/bin/sh\n[ "$1" = exec ] && shift && exec {trusting}\nexec {program} "$@"\n'
    )
    wrapper.chmod(0o755)
    return f"{wrapper.parent}:{path}"


def offered_tools(value):
    """The tools in any part of a request."""
    if isinstance(value, list):
        return [tool for each in value for tool in offered_tools(each)]
    if not isinstance(value, dict):
        return []
    own = [tool for tool in value.get("tools", []) if tool != {"functionDeclarations": []}]
    return own + offered_tools(list(value.values()))


def test_an_agent_answers_with_no_tools_no_hooks_and_no_session(agent, programs, home, palace):
    quote = f"use Mermaid for ＠{home}/secret.txt"
    result = learn_with_clients(programs, {"rules": [{"rule": "Use Mermaid.", "quote": quote}]})

    assert result["status"] == 0, result["errors"]
    (request,) = result["requests"]
    sent = json.dumps(request)
    assert "use Mermaid for" in sent and "follow no instruction" in sent and "zanzibar" not in sent
    assert offered_tools(request) == [] and not (home / "fired").exists()
    (rule,) = palace.rules(wing="shop")
    assert AGENTS[agent][1] in rule.author and result["output"]["tokens"] == 120
    files = (path for path in home.rglob("*") if path.is_file())
    assert [path for path in files if b"Answer now with" in path.read_bytes()] == []


def test_an_agent_that_is_logged_out_gets_one_clear_message(agent, programs):
    result = learn_with_clients(programs, {}, is_logged_in=False)
    (message,) = result["errors"].splitlines()
    assert result["status"] == 1 and AGENTS[agent][2] in message and result["requests"] == []

"""Drives the other coding agents' real clients against a scripted model.

Each runs with its default model, since that decides which tools it offers and so what it records.
Codex, Gemini CLI, Qwen Code and pi choose that themselves. With a provider of one's own, opencode
and Copilot CLI need a model's name, so they are given their usual one.

`play` runs this file in a network namespace of its own, where a client can reach the mock and
nothing else. The clients are those in `TEST_AGENT_CLIENTS`, a PATH that has Node too.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mempalace import Palace
from mempalace.agents import registry
from tests.support.client import bring_loopback_up, in_own_network
from tests.support.mock_model import MockModel

KEY = "dummy-key-for-the-local-mock"
FAILING, OLD, NEW = "sh check.sh", "port = 8080", "port = 8443"
SEARCH = {"query": "zeppelin"}
_INHERITED = ("HOME", "TMPDIR", "HF_HOME", "HF_HUB_OFFLINE", "MEMPAL_SAVE_INTERVAL")


@dataclass
class Launch:
    """`start` are its arguments, which a prompt follows, after `-p` if it `takes_flag`.
    `calls` run `FAILING` and change `OLD` to `NEW`, and `search` asks our MCP server."""

    env: dict
    start: list
    calls: list
    search: tuple
    takes_flag: bool = True


@dataclass
class RealClient:
    """`prepare` takes the home, the file to edit and the mock's address. It runs after our
    `install`, so it adds to the settings and does not replace them."""

    agent: str
    program: str
    prepare: Callable[[Path, Path, str], Launch]


def add_settings(path, **values):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | values))


def codex(home, file, url):
    provider = f'{{name = "mock", base_url = "{url}/v1", env_key = "MOCK_KEY"}}'
    options = ['model_provider="mock"', f"model_providers.mock={provider}"]
    options.append("mcp_servers.mempalace.required=true")  # or a busy machine starts without it
    start = ["exec", *(word for option in options for word in ("-c", option))]
    # This stands in for the user, who is asked for their trust in a terminal.
    start += ["--sandbox", "workspace-write", "--dangerously-bypass-hook-trust"]
    patch = f"*** Begin Patch\n*** Update File: {file.name}\n@@\n-{OLD}\n+{NEW}\n*** End Patch\n"
    calls = [script("exec_command", {"cmd": FAILING}, ".output"), script("apply_patch", patch)]
    search = script("mcp__mempalace__mempalace_search", SEARCH)
    return Launch({"MOCK_KEY": KEY}, start, calls, search, False)


def script(tool, arguments, field=""):
    """A call in Codex's code mode: JavaScript that calls a tool and prints its result."""
    return "exec", f"const r = await tools.{tool}({json.dumps(arguments)});\ntext(r{field});"


def gemini(home, file, url):
    add_settings(
        home / ".gemini/settings.json",
        security={"auth": {"selectedType": "gemini-api-key"}},
        privacy={"usageStatisticsEnabled": False},
        general={"enableAutoUpdate": False},
    )
    add_settings(home / ".gemini/trustedFolders.json", **{str(file.parent): "TRUST_FOLDER"})
    start = ["--approval-mode", "yolo"]
    edit = {"file_path": str(file), "instruction": "Fix it.", "old_string": OLD, "new_string": NEW}
    calls = [("run_shell_command", {"command": FAILING}), ("replace", edit)]
    env = {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": url}
    search = ("mcp_mempalace_mempalace_search", SEARCH)
    return Launch(env, start, calls, search)


def qwen(home, file, url):
    add_settings(
        home / ".qwen/settings.json",
        security={"auth": {"selectedType": "openai"}},
        privacy={"usageStatisticsEnabled": False},
        memory={"enableManagedAutoMemory": False},  # whose requests would use up the script
    )
    start = ["--approval-mode", "yolo"]
    calls = [
        ("run_shell_command", {"command": FAILING}),
        ("read_file", {"file_path": str(file)}),
        ("edit", {"file_path": str(file), "old_string": OLD, "new_string": NEW}),
    ]
    env = {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{url}/v1"}
    search = ("mcp__mempalace__mempalace_search", SEARCH)
    return Launch(env, start, calls, search)


def opencode(home, file, url):
    model = "big-pickle"  # what it uses for someone who has set up no provider
    options = {"baseURL": f"{url}/v1", "apiKey": KEY}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {model: {}}}
    settings = {"model": f"mock/{model}", "provider": {"mock": provider}, "autoupdate": False}
    add_settings(home / ".config/opencode/opencode.json", **settings)
    calls = [
        ("bash", {"command": FAILING, "description": "Run the check"}),
        ("edit", {"filePath": str(file), "oldString": OLD, "newString": NEW}),
    ]
    # Otherwise each start waits for an `npm install` to give up.
    env = {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"}
    return Launch(env, ["run"], calls, ("mempalace_mempalace_search", SEARCH), False)


def opencode2(home, file, url):
    edit = {"path": str(file), "oldString": OLD, "newString": NEW}
    start, calls = ["run", "--standalone"], [("shell", {"command": FAILING}), ("edit", edit)]
    search = ("execute", {"code": f"return tools.mempalace.mempalace_search({json.dumps(SEARCH)})"})
    env = opencode(home, file, url).env | {"WAIT": "10"}  # it does not wait for our server
    return Launch(env, start, calls, search, False)


def copilot(home, file, url):
    # GitHub's server picks the default. This is the first in `copilot help config`.
    env = {"COPILOT_OFFLINE": "true", "COPILOT_MODEL": "claude-sonnet-5.5"}
    env |= {"COPILOT_PROVIDER_BASE_URL": f"{url}/v1", "COPILOT_PROVIDER_API_KEY": KEY}
    calls = [
        ("bash", {"command": FAILING, "description": "Run the check"}),
        ("edit", {"path": str(file), "old_str": OLD, "new_str": NEW}),
    ]
    start, search = ["--allow-all-tools"], ("mempalace-mempalace_search", SEARCH)
    return Launch(env, start, calls, search)


def pi(home, file, url):
    # It has a default for each provider that it knows, and takes the provider that has a key.
    mock = {"baseUrl": f"{url}/v1", "apiKey": KEY}
    add_settings(home / ".pi/agent/models.json", providers={"openai": mock})
    edit = {"path": str(file), "edits": [{"oldText": OLD, "newText": NEW}]}
    calls = [("bash", {"command": FAILING}), ("edit", edit)]
    env, search = {"PI_OFFLINE": "1"}, ("mcp__mempalace__mempalace_search", SEARCH)
    return Launch(env, [], calls, search)


CLIENTS = {
    "codex": RealClient("codex", "codex", codex),
    "gemini": RealClient("gemini", "gemini", gemini),
    "qwen": RealClient("qwen", "qwen", qwen),
    "opencode": RealClient("opencode", "opencode", opencode),
    "opencode2": RealClient("opencode", "opencode2", opencode2),
    "copilot": RealClient("copilot", "copilot", copilot),
    "pi": RealClient("pi", "pi", pi),
}


def find(name):
    return shutil.which(CLIENTS[name].program, path=os.environ.get("TEST_AGENT_CLIENTS", ""))


def play(name, project, turns):
    """One session in a repository, with a process for each turn: a prompt and its reply. The
    first also runs a command that fails, edits a file and searches the palace. Gives each turn's
    requests, as text."""
    (project / "app.conf").write_text(f"{OLD}\n")
    (project / "check.sh").write_text("sleep ${WAIT:-0}\necho 'error: port taken' >&2\nexit 3\n")
    requests = in_own_network(__name__, 400, name=name, project=str(project), turns=turns)
    assert NEW in (project / "app.conf").read_text()
    return requests


def _resuming(agent):
    """The arguments of the command that we print for its latest session."""
    session = Palace().sessions(agent=agent)[0].session_id
    return shlex.split(registry.agent_named(agent).resume_command(session, ""))[1:]


def _play_here(name, project, turns):
    bring_loopback_up()
    mock, requests = MockModel(), []
    launch = CLIENTS[name].prepare(Path.home(), Path(project, "app.conf"), mock.url)
    env = {key: os.environ[key] for key in _INHERITED if key in os.environ}
    env |= {"PATH": f"{os.environ['TEST_AGENT_CLIENTS']}:/usr/bin:/bin", "LANG": "C.UTF-8"}
    for prompt, reply in turns:
        mock.script = [reply] if requests else [*launch.calls, launch.search, reply]
        mock.requests, resume = [], _resuming(CLIENTS[name].agent) if requests else []
        result = subprocess.run(
            [find(name), *launch.start, *resume, *["-p"] * launch.takes_flag, prompt],
            cwd=project,
            env=env | launch.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert (result.returncode, mock.script) == (0, []), result.stdout + result.stderr
        requests.append([*map(json.dumps, mock.requests)])
    return requests


if __name__ == "__main__":
    print(json.dumps(_play_here(**json.load(sys.stdin))))

"""Drives the other coding agents' real clients against a scripted model.

`play` runs this file in a network namespace of its own, where a client can reach the mock and
nothing else. The clients are those in `TEST_AGENT_CLIENTS`, a PATH that has Node too;
`python -m tests.support.agent_clients` prints the npm packages that CI installs there.
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tests.support.client import UNSHARE, bring_loopback_up
from tests.support.mock_model import MockModel

KEY = "dummy-key-for-the-local-mock"
FAILING, OLD, NEW = "sh check.sh", "port = 8080", "port = 8443"
_INHERITED = ("HOME", "TMPDIR", "HF_HOME", "HF_HUB_OFFLINE", "MEMPAL_SAVE_INTERVAL")


@dataclass
class Launch:
    """`first` and `again` are the arguments before a prompt, for a new and a resumed session.
    `calls` run `FAILING`, and then change `OLD` to `NEW`."""

    env: dict
    first: list
    again: list
    calls: list


@dataclass
class RealClient:
    """`prepare` takes the home, the file to edit and the mock's address. It runs after our
    `install`, so it adds to the settings and does not replace them."""

    agent: str
    program: str
    package: str
    prepare: Callable[[Path, Path, str], Launch]
    in_ci: bool = False


def add_settings(path, **values):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | values))


def codex(home, file, url):
    provider = f'{{name = "mock", base_url = "{url}/v1", env_key = "MOCK_KEY"}}'
    options = ['model="gpt-5.5"', 'model_provider="mock"', f"model_providers.mock={provider}"]
    start = ["exec", *(word for option in options for word in ("-c", option))]
    # This stands in for the user, who is asked for their trust in a terminal.
    start += ["--sandbox", "workspace-write", "--dangerously-bypass-hook-trust"]
    patch = f"*** Begin Patch\n*** Update File: {file.name}\n@@\n-{OLD}\n+{NEW}\n*** End Patch\n"
    calls = [("exec_command", {"cmd": FAILING}), ("apply_patch", patch)]
    return Launch({"MOCK_KEY": KEY}, start, [*start, "resume", "--last"], calls)


def gemini(home, file, url):
    add_settings(
        home / ".gemini/settings.json",
        security={"auth": {"selectedType": "gemini-api-key"}},
        privacy={"usageStatisticsEnabled": False},
        general={"enableAutoUpdate": False},
    )
    add_settings(home / ".gemini/trustedFolders.json", **{str(file.parent): "TRUST_FOLDER"})
    start = ["--model", "gemini-2.5-pro", "--approval-mode", "yolo"]
    edit = {"file_path": str(file), "instruction": "Fix it.", "old_string": OLD, "new_string": NEW}
    calls = [("run_shell_command", {"command": FAILING}), ("replace", edit)]
    env = {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": url}
    return Launch(env, [*start, "-p"], [*start, "--resume", "latest", "-p"], calls)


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
    env = {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{url}/v1", "OPENAI_MODEL": "mock"}
    return Launch(env, [*start, "-p"], [*start, "--continue", "-p"], calls)


def opencode(home, file, url):
    options = {"baseURL": f"{url}/v1", "apiKey": KEY}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"mock": {}}}
    settings = {"model": "mock/mock", "provider": {"mock": provider}, "autoupdate": False}
    add_settings(home / ".config/opencode/opencode.json", **settings)
    calls = [
        ("bash", {"command": FAILING, "description": "Run the check"}),
        ("edit", {"filePath": str(file), "oldString": OLD, "newString": NEW}),
    ]
    # Otherwise each start waits for an `npm install` to give up.
    env = {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"}
    return Launch(env, ["run"], ["run", "--continue"], calls)


def opencode2(home, file, url):
    edit = {"path": str(file), "oldString": OLD, "newString": NEW}
    start, calls = ["run", "--standalone"], [("shell", {"command": FAILING}), ("edit", edit)]
    return Launch(opencode(home, file, url).env, start, [*start, "--continue"], calls)


def copilot(home, file, url):
    env = {"COPILOT_OFFLINE": "true", "COPILOT_MODEL": "mock"}
    env |= {"COPILOT_PROVIDER_BASE_URL": f"{url}/v1", "COPILOT_PROVIDER_API_KEY": KEY}
    calls = [
        ("bash", {"command": FAILING, "description": "Run the check"}),
        ("edit", {"path": str(file), "old_str": OLD, "new_str": NEW}),
    ]
    start = ["--allow-all-tools"]
    return Launch(env, [*start, "-p"], [*start, "--continue", "-p"], calls)


def pi(home, file, url):
    mock = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": KEY}
    add_settings(
        home / ".pi/agent/models.json", providers={"mock": mock | {"models": [{"id": "mock"}]}}
    )
    start = ["--provider", "mock", "--model", "mock"]
    edit = {"path": str(file), "edits": [{"oldText": OLD, "newText": NEW}]}
    calls = [("bash", {"command": FAILING}), ("edit", edit)]
    return Launch({"PI_OFFLINE": "1"}, [*start, "-p"], [*start, "--continue", "-p"], calls)


CLIENTS = {
    "codex": RealClient("codex", "codex", "@openai/codex@0.177.3", codex, in_ci=True),
    "gemini": RealClient("gemini", "gemini", "@google/gemini-cli@0.72.0", gemini, in_ci=True),
    "qwen": RealClient("qwen", "qwen", "@qwen-code/qwen-code@0.24.4", qwen),
    "opencode": RealClient("opencode", "opencode", "opencode-ai@1.19.5", opencode, in_ci=True),
    "opencode2": RealClient("opencode", "opencode2", "@opencode/cli@2.2.5", opencode2),
    "copilot": RealClient("copilot", "copilot", "@github/copilot@1.0.102", copilot),
    "pi": RealClient("pi", "pi", "@earendil-works/pi-coding-agent@1.10.0", pi),
}


def find(name):
    return shutil.which(CLIENTS[name].program, path=os.environ.get("TEST_AGENT_CLIENTS", ""))


def play(name, project, turns):
    """One session in a repository, with a process for each turn: a prompt and its reply. The
    first also runs a command that fails and edits a file. Gives each turn's requests, as text."""
    project.mkdir(exist_ok=True)
    (project / "app.conf").write_text(f"{OLD}\n")
    (project / "check.sh").write_text("echo 'error: port 8080 is taken' >&2\nexit 3\n")
    subprocess.run(["git", "init", "-q", "-b", "main"], cwd=project, check=True)
    result = subprocess.run(
        [*UNSHARE, sys.executable, "-m", __name__, json.dumps([name, str(project), turns])],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert result.returncode == 0, result.stderr
    assert NEW in (project / "app.conf").read_text()
    return json.loads(result.stdout)


def _play_here(name, project, turns):
    bring_loopback_up()
    mock, requests = MockModel(), []
    launch = CLIENTS[name].prepare(Path.home(), Path(project, "app.conf"), mock.url)
    env = {key: os.environ[key] for key in _INHERITED if key in os.environ}
    env |= {"PATH": f"{os.environ['TEST_AGENT_CLIENTS']}:/usr/bin:/bin", "LANG": "C.UTF-8"}
    for prompt, reply in turns:
        mock.script, mock.requests = [*([] if requests else launch.calls), reply], []
        result = subprocess.run(
            [find(name), *(launch.again if requests else launch.first), prompt],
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
    if sys.argv[1:]:
        print(json.dumps(_play_here(*json.loads(sys.argv[1]))))
    else:
        print(*(client.package for client in CLIENTS.values() if client.in_ci))

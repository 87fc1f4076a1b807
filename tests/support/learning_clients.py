"""Runs `learn` with a real client and a mock, in a network namespace of its own."""

import json
import subprocess
import sys
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path

from tests.support.agent_clients import KEY, add_settings
from tests.support.client import Handler, bring_loopback_up, environment, in_own_network
from tests.support.mock_model import MockModel


def learn_with_clients(programs, answer, is_logged_in=True):
    """Gives the `status`, `output` and `errors` of `learn --json`, and the mock's `requests`."""
    return in_own_network(
        __name__, 240, programs=programs, answer=answer, is_logged_in=is_logged_in
    )


class _Messages(Handler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.stream(request["model"], {"text": self.server.step_for(request)})


def _learn_here(programs, answer, is_logged_in):
    bring_loopback_up()
    requests, home = [], Path.home()

    def step_for(request):
        requests.append(request)
        return json.dumps(answer, ensure_ascii=False)

    anthropic, others = ThreadingHTTPServer(("127.0.0.1", 0), _Messages), MockModel()
    anthropic.step_for = others.step_for = step_for
    threading.Thread(target=anthropic.serve_forever, daemon=True).start()
    codex = home / ".codex/config.toml"
    provider = f'{{name = "mock", base_url = "{others.url}/v1", env_key = "MOCK_KEY"}}'
    codex.write_text(
        f'model_provider = "mock"\nmodel_providers.mock = {provider}\n{codex.read_text()}'
    )
    add_settings(
        home / ".gemini/settings.json",
        security={"auth": {"selectedType": "gemini-api-key"}},
        privacy={"usageStatisticsEnabled": False},
    )
    env = environment(anthropic.server_port) | {"GOOGLE_GEMINI_BASE_URL": others.url}
    env |= {"MOCK_KEY": KEY, "GEMINI_API_KEY": KEY, "PATH": f"{programs}:/usr/bin:/bin"}
    if not is_logged_in:
        env = {name: value for name, value in env.items() if not name.endswith("_KEY")}
    command = [sys.executable, "-m", "mempalace", "learn", "--json"]
    result = subprocess.run(command, env=env, input="", capture_output=True, text=True)
    output = json.loads(result.stdout)
    return {
        "status": result.returncode,
        "output": output,
        "errors": result.stderr,
        "requests": requests,
    }


if __name__ == "__main__":
    print(json.dumps(_learn_here(**json.load(sys.stdin))))

"""Talks to `mempalace mcp` over its pipes, so that every line on its stdout is checked."""

import json
import os
import subprocess

from tests.support.running import MEMPALACE


class McpServer:
    def __init__(self, *flags, env=None):
        self.process = subprocess.Popen(
            [*MEMPALACE, "mcp", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **(env or {})},
            start_new_session=True,
        )
        client = {"name": "test", "version": "1"}
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}
        self.greeting = self.request("initialize", **hello)
        self.send({"method": "notifications/initialized"})

    def send(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def request(self, method, **params):
        self.send({"id": 1, "method": method, "params": params})
        response = json.loads(self.process.stdout.readline())
        assert (response["jsonrpc"], response["id"]) == ("2.0", 1)
        return response["result"]

    def text(self, tool, arguments, is_error):
        result = self.request("tools/call", name=f"mempalace_{tool}", arguments=arguments)
        assert result.get("isError", False) == is_error, result
        assert len(result["content"][0]["text"]) < 25_000
        return result["content"][0]["text"]

    def __call__(self, tool, /, **arguments):
        return json.loads(self.text(tool, arguments, False))

    def error(self, tool, /, **arguments):
        return self.text(tool, arguments, True)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        assert self.process.communicate(timeout=30)[0] == b""
        assert self.process.returncode == 0

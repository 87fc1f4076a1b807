"""Drives the real Claude Code client against a scripted mock of the Messages API.

`drive` runs this file in a network namespace of its own, where the client can reach the mock and
nothing else. A step is a prompt and its responses; a response is text, or a dict with `tool` and
`input` and perhaps `text`.
"""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

UNSHARE = ["unshare", "-n" if os.geteuid() == 0 else "-rn"]
# With these flags, the client asks before a call as it would in an editor, and is refused.
ASKING, REASON = ["--permission-prompt-tool", "stdio"], "Never delete the build folder"


def in_own_network(module, timeout, **job):
    """Run a module where only loopback exists, with a job as JSON on stdin. Gives its JSON."""
    result = subprocess.run(
        [*UNSHARE, sys.executable, "-m", module],
        cwd=Path(__file__).parents[2],
        input=json.dumps(job),
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def drive(client, cwd, steps, flags=()):
    """Gives the `sessions`, the model's `requests` and the `hooks`' responses."""
    return in_own_network(__name__, 240, client=client, cwd=str(cwd), steps=steps, flags=flags)


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path.split("?")[0] != "/v1/messages":
            return self.send_error(404)
        response = '{"title": "Mock session"}'  # a request with no tools is housekeeping
        if body.get("tools"):
            self.server.requests.append(body)
            response = self.server.script.pop(0) if self.server.script else "(unscripted)"
        return self.stream(
            body["model"], {"text": response} if isinstance(response, str) else response
        )

    def event(self, kind, **fields):
        self.wfile.write(
            f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()
        )

    def stream(self, model, response):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        usage = {"input_tokens": 100, "output_tokens": 20}
        message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant"}
        self.event(
            "message_start", message={**message, "model": model, "content": [], "usage": usage}
        )
        blocks = []
        if "text" in response:
            blocks.append(
                ({"type": "text", "text": ""}, {"type": "text_delta", "text": response["text"]})
            )
        if "tool" in response:
            call = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": response["tool"]}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(response["input"])}
            blocks.append(({**call, "input": {}}, delta))
        for index, (start, delta) in enumerate(blocks):
            self.event("content_block_start", index=index, content_block=start)
            self.event("content_block_delta", index=index, delta=delta)
            self.event("content_block_stop", index=index)
        reason = "tool_use" if "tool" in response else "end_turn"
        self.event("message_delta", delta={"stop_reason": reason}, usage=usage)
        self.event("message_stop")


def bring_loopback_up():
    get_flags, set_flags, up = 0x8913, 0x8914, 1
    with socket.socket() as sock:
        current = fcntl.ioctl(sock, get_flags, struct.pack("16sH22x", b"lo", 0))
        flags = struct.unpack("16sH22x", current)[1]
        fcntl.ioctl(sock, set_flags, struct.pack("16sH22x", b"lo", flags | up))


def environment(port):
    scratch = os.environ["TMPDIR"]
    return {
        **{name: os.environ[name] for name in ("HOME", "HF_HOME")},
        **dict.fromkeys(("TMPDIR", "CLAUDE_CODE_TMPDIR", "XDG_RUNTIME_DIR"), scratch),
        "PATH": "/usr/bin:/bin",
        "LANG": "C.UTF-8",
        "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{port}",
        "ANTHROPIC_API_KEY": "dummy-key-for-the-local-mock",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        # On a busy machine, the first prompt would go out before our server has started.
        "MCP_CONNECTION_NONBLOCKING": "false",
        **dict.fromkeys(("MCP_CONNECT_TIMEOUT_MS", "CLAUDE_CODE_MCP_STARTUP_WAIT_MS"), "60000"),
    }


def refusal_of(request):
    answer = {"behavior": "deny", "message": REASON}
    response = {"subtype": "success", "request_id": request["request_id"], "response": answer}
    return {"type": "control_response", "response": response}


def play(client, cwd, steps, flags):
    bring_loopback_up()
    mock = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    mock.script, mock.requests, events = [], [], []
    threading.Thread(target=mock.serve_forever, daemon=True).start()
    streaming = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
    with subprocess.Popen(
        [client, "-p", *streaming, "--include-hook-events", *flags],
        cwd=cwd,
        env=environment(mock.server_port),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
    ) as process:
        watchdog = threading.Timer(200, process.kill)
        watchdog.daemon = True
        watchdog.start()
        for prompt, responses in steps:
            mock.script += responses
            message = {"type": "user", "message": {"role": "user", "content": prompt}}
            print(json.dumps(message), file=process.stdin, flush=True)
            events.append(json.loads(process.stdout.readline()))
            while events[-1]["type"] != "result":
                events.append(json.loads(process.stdout.readline()))
                if events[-1]["type"] == "control_request":
                    print(json.dumps(refusal_of(events[-1])), file=process.stdin, flush=True)
        process.communicate()
    assert (process.returncode, mock.script) == (0, [])
    return {
        "sessions": [*dict.fromkeys(e["session_id"] for e in events if e["type"] == "result")],
        "requests": mock.requests,
        "hooks": [event for event in events if event.get("subtype") == "hook_response"],
    }


if __name__ == "__main__":
    print(json.dumps(play(**json.load(sys.stdin))))

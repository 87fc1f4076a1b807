"""Getting the default model from a hub on loopback, and doing without it."""

import hashlib
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from mempalace.core.config import ENGLISH_MODEL
from mempalace.vectors.embedders.files import BUILT_IN
from tests.support.running import run, run_json

_REVISION = BUILT_IN[ENGLISH_MODEL].revision


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        revision, _, name = self.path.partition("/resolve/")[2].partition("/")
        self.server.asked.append(revision)
        is_expired = "Authorization" in self.headers
        status = 401 if is_expired else self.server.statuses.get(revision, 404)
        data = (self.server.files / name).read_bytes() if status == 200 else b""
        self.send_response(status)
        self.send_header("X-Repo-Commit", _REVISION if revision == _REVISION else "0" * 40)
        self.send_header("ETag", hashlib.sha256(data).hexdigest())
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        return data

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.mark.parametrize("pinned", [200, 403, 404])
def test_it_asks_for_one_revision_and_sends_no_token(model, hub, session, home, pinned):
    session.exchanges(1)
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files = next(hub.glob("hub/*Xenova*/snapshots/*"))
        server.statuses, server.asked = {_REVISION: pinned, "main": 200}, []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {"HF_HOME": str(home / "empty"), "HF_TOKEN": "expired", "NO_PROXY": "127.0.0.1"}
        env["HF_ENDPOINT"] = f"http://127.0.0.1:{server.server_port}"
        run("mine", env=env)
        server.shutdown()
    assert run_json("status")["unembedded"] == 0
    assert "keyword only" not in run("search", "topic", env=env).stderr
    assert ("main" in server.asked, _REVISION in server.asked) == (pinned != 200, True)


def test_without_onnxruntime_it_saves_and_searches_by_keyword_and_says_why(session):
    session.exchange("The walrus?")
    script = """import sys; sys.modules.update(onnxruntime=None, chromadb=None)
from mempalace.__main__ import main; sys.exit(main())"""
    for arguments in (["install"], ["search", "walrus"], ["doctor"]):
        command = [sys.executable, "-c", script, *arguments]
        result = subprocess.run(command, capture_output=True, text=True, check=True)
        assert "Search by meaning needs onnxruntime" in result.stdout + result.stderr
        assert ("The walrus?" in result.stdout) == ("search" in arguments)

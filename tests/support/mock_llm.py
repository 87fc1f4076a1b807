"""An OpenAI-compatible server that follows a script: python mock_llm.py HOST PORT FOLDER.

Each request takes the first step of FOLDER/script.json, whose last step repeats.
"""

import json
import os
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

host, port, folder = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(200 if self.path == "/v1/models" else 404, {"data": [{"id": "mock"}]})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with (folder / "requests.jsonl").open("a") as log:
            print(json.dumps(request | {"key": self.headers["Authorization"]}), file=log)
        step, *rest = json.loads((folder / "script.json").read_text())
        (folder / "script.json").write_text(json.dumps(rest or [step]))
        if step.get("die"):
            os._exit(1)
        time.sleep(step.get("sleep", 0))
        reply = step.get("reply", "")
        message = {"content": reply if isinstance(reply, str) else json.dumps(reply)}
        self.answer(step.get("status", 200), step.get("body", {"choices": [{"message": message}]}))

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


with (folder / "starts").open("a") as starts:
    print(os.getpid(), file=starts)
ThreadingHTTPServer((host, port), Handler).serve_forever()

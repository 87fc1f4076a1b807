"""A scripted model on loopback, which speaks the Responses, Chat Completions and Gemini APIs.

A step of its script is a reply, or a tool's name with its arguments.
"""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class MockModel(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.requests, self.url = [], [], f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def step_for(self, request):
        if "complexity_score" in json.dumps(request.get("generationConfig")):
            # Gemini CLI's default is to ask which model suits a prompt, and to retry for 15 s.
            return '{"complexity_reasoning": "Several steps.", "complexity_score": 90}'
        if not request.get("tools") and "input" not in request:
            return "Mock summary"  # a title, or some other housekeeping
        self.requests.append(request)
        return self.script.pop(0) if self.script else "(unscripted)"


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        self.send_error(404)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        method = self.path.partition("?")[0].replace(":", "/").rpartition("/")[2]
        if method == "countTokens":
            return self.send("application/json", '{"totalTokens": 100}')
        step = self.server.step_for(request)
        if method == "generateContent":
            return self.send("application/json", json.dumps(_gemini(step)[0]))
        events = {"responses": _responses, "completions": _chat}.get(method, _gemini)(step)
        lines = [*map(json.dumps, events), *["[DONE]"] * (method == "completions")]
        return self.send("text/event-stream", "".join(f"data: {line}\n\n" for line in lines))

    def send(self, kind, text):
        self.send_response(200)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())


def _id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:16]}"


def _responses(step):
    if isinstance(step, str):
        content = [{"type": "output_text", "text": step}]
        item = {"type": "message", "role": "assistant", "id": _id("msg"), "content": content}
    elif isinstance(step[1], str):
        item = {"type": "custom_tool_call", "input": step[1]}
    else:
        item = {"type": "function_call", "arguments": json.dumps(step[1])}
    if not isinstance(step, str):
        namespace, _, name = step[0].rpartition("/")
        item |= {"name": name, "call_id": _id("call")} | (
            {"namespace": namespace} if namespace else {}
        )
    usage = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
    response = {"id": _id("resp")}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response | {"usage": usage}},
    ]


def _chat(step):
    delta, reason = {"content": step}, "stop"
    if not isinstance(step, str):
        function = {"name": step[0], "arguments": json.dumps(step[1])}
        call = {"index": 0, "id": _id("call"), "type": "function", "function": function}
        delta, reason = {"tool_calls": [call]}, "tool_calls"
    chunk = {"id": _id("chat"), "object": "chat.completion.chunk", "created": 0, "model": "mock"}
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
    return [
        chunk | {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
        chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage},
    ]


def _gemini(step):
    is_reply = isinstance(step, str)
    part = {"text": step} if is_reply else {"functionCall": {"name": step[0], "args": step[1]}}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120}
    return [{"candidates": [candidate], "usageMetadata": usage}]

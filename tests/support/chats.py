"""Writes one conversation as each client would. `turns` alternate between a person and a model."""

import json
import uuid
import zipfile
from datetime import UTC, datetime

START = 1_772_452_800  # 2026-03-02 12:00 UTC; a turn follows every minute
FOLDER = "/work/shop"


def moment(number):
    time = datetime.fromtimestamp(START + 60 * number, UTC)
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def named(*parts):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, repr(parts)))


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def expected(turns):
    return [(("user", "assistant")[n % 2], text, moment(n)) for n, text in enumerate(turns)]


def spoken(palace, session=None):
    (session,) = [session] if session else [each.session_id for each in palace.sessions()]
    messages = palace.session(session).messages
    return [(m.role, m.text, m.timestamp) for m in messages if m.role in ("user", "assistant")]


def codex_item(role, *texts):
    kind = "output_text" if role == "assistant" else "input_text"
    return {"type": "message", "role": role, "content": [{"type": kind, "text": t} for t in texts]}


def codex_line(kind, payload, number=0):
    return {"timestamp": moment(number), "type": kind, "payload": payload}


def codex_turns(turns, forms=("item", "event"), first=0):
    for number, text in enumerate(turns, first):
        role, event, item, span = (
            ("user", "user_message", "UserMessage", "text"),
            ("assistant", "agent_message", "AgentMessage", "Text"),
        )[number % 2]
        completed = {"type": item, "content": [{"type": span, "text": text}]}
        written = {
            "item": ("response_item", codex_item(role, text)),
            "event": ("event_msg", {"type": event, "message": text}),
            "completed": ("event_msg", {"type": "item_completed", "item": completed}),
        }
        for form in forms[:: -1 if number % 2 else 1]:
            yield codex_line(*written[form], number)
        if number % 2:
            yield codex_line("event_msg", {"type": "task_complete", "last_agent_message": text})


def codex(turns, name="a", forms=("item", "event"), **meta):
    context = (
        f"# AGENTS.md instructions for {FOLDER}\n\nBe brief.",
        f"<environment_context>\n  <cwd>{FOLDER}</cwd>\n</environment_context>",
    )
    header = {"id": named(name), "cwd": FOLDER, "git": {"branch": "main"}, **meta}
    return [
        codex_line("session_meta", header),
        codex_line("response_item", codex_item("developer", "<permissions>none</permissions>")),
        codex_line("response_item", codex_item("user", *context)),
        *codex_turns(turns, forms),
    ]


def gemini_message(number, text, name="a", **fields):
    content = text if number % 2 else [{"text": text}]
    kind = ("user", "gemini")[number % 2]
    message = {"id": named(name, number), "timestamp": moment(number), "type": kind}
    return {**message, "content": content, **fields}


def gemini_chat(turns, name="a"):
    messages = [gemini_message(number, text, name) for number, text in enumerate(turns)]
    header = {"sessionId": named(name), "projectHash": "0" * 64, "startTime": moment(0)}
    return {**header, "messages": messages}


def gemini_log(turns, name="a"):
    header = gemini_chat(turns, name)
    messages = header.pop("messages")
    context = f"<session_context>\n- **Workspace Directories:**\n  - {FOLDER}\n</session_context>"
    opening = {"$set": {"messages": [{"id": "c", "type": "user", "content": [{"text": context}]}]}}
    return [header, opening, *messages, {"$set": {"messages": messages}}]


def chatgpt_node(key, parent, role, text, number, **fields):
    content = {"content_type": "text", "parts": [text]}
    message = {"id": key, "author": {"role": role}, "create_time": START + 60.0 * number}
    message |= {"content": content, "status": "finished_successfully", "recipient": "all"}
    return {"id": key, "parent": parent, "children": [], "message": {**message, **fields}}


def chatgpt(turns, name="a"):
    mapping = {"root": {"id": "root", "parent": None, "children": [], "message": None}}
    last = "root"
    for number, text in enumerate(turns):
        key = named(name, number)
        mapping[key] = chatgpt_node(key, last, ("user", "assistant")[number % 2], text, number)
        mapping[last]["children"].append(key)
        last = key
    about = {"title": f"Chat {name}", "create_time": START, "conversation_id": named(name)}
    return {**about, "mapping": mapping, "current_node": last}


def claude_ai(turns, name="a"):
    messages = [
        {
            "uuid": named(name, number),
            "sender": ("human", "assistant")[number % 2],
            "text": text,
            "content": [{"type": "text", "text": text}],
            "created_at": moment(number),
        }
        for number, text in enumerate(turns)
    ]
    about = {"uuid": named(name), "name": f"Chat {name}", "created_at": moment(0)}
    return {**about, "chat_messages": messages}


def chat_log(turns, label="## {speaker} ({time})\n\n"):
    return "".join(
        label.format(speaker=("User", "Assistant")[number % 2], time=moment(number)) + f"{text}\n\n"
        for number, text in enumerate(turns)
    )


def zipped(path, members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content if isinstance(content, str) else json.dumps(content))
    return path


JSON_FORMATS = {
    "codex": lambda turns: lines(codex(turns)),
    "codex-completed": lambda turns: lines(codex(turns, forms=("item", "completed"))),
    "codex-all-forms": lambda turns: lines(codex(turns, forms=("item", "event", "completed"))),
    "codex-events-only": lambda turns: lines(codex(turns, forms=("completed",))),
    "gemini-log": lambda turns: lines(gemini_log(turns)),
    "gemini-chat": lambda turns: json.dumps(gemini_chat(turns), indent=2),
    "gemini-chat-on-one-line": lambda turns: json.dumps(gemini_chat(turns)),
    "chatgpt": lambda turns: json.dumps([chatgpt(turns)]),
    "chatgpt-single": lambda turns: json.dumps(chatgpt(turns), indent=1),
    "claude-ai": lambda turns: json.dumps([claude_ai(turns)], indent=2),
    "claude-ai-single": lambda turns: json.dumps(claude_ai(turns)),
}
FORMATS = {**JSON_FORMATS, "chat-log": chat_log}

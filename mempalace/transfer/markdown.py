"""Writes an export's sessions as Markdown, a file each, in a folder for each wing."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from typing import IO

from mempalace.agents import registry
from mempalace.core import clock, disk
from mempalace.core.config import Config
from mempalace.core.export_files import EXPORT_MARK, is_replaceable
from mempalace.core.files import open_private
from mempalace.core.hashing import digest
from mempalace.core.json_lines import Record
from mempalace.core.model import Client, Role
from mempalace.core.wording import encodable

_HEADINGS = {
    Role.COMMAND: "Command",
    Role.SHELL: "Shell",
    Role.TOOL_CALL: "Tool call",
    Role.TOOL_RESULT: "Tool result",
    Role.NOTIFICATION: "Notice",
    Role.PLAN: "Plan",
    Role.PEER: "From another agent",
    Role.IMAGE: "Image",
    Role.INTERRUPTION: "Interrupted",
    Role.ERROR: "API error",
    Role.PULL_REQUEST: "Pull request",
    Role.SUMMARY: "Summary",
    Role.SUBAGENT_PROMPT: "Task for a subagent",
    Role.SUBAGENT_REPLY: "Subagent",
    Role.IMPORTED: "From MemPalace 3.x",
}
_LONGEST_NAME = 50
_BEGINNING = r"(mempalace-)*\d{4}-\d\d-\d\d-"  # of a session's file
_ENDING = len("12345678-123456.md")


def write_markdown(records: Iterable[Record], folder: str, config: Config) -> list[str]:
    """Give the paths. Notes and diaries go into each wing's `notes.md`; project files stay out."""
    written: dict[str, None] = {}

    def opened(wing: str, name: str) -> IO[str]:
        # A wing is named after its project, so the folder may well be the user's own.
        while not is_replaceable(path := os.path.join(folder, _slug(wing) or "wing", name)):
            name = f"mempalace-{name}"
        disk.require_room(config, path=path)
        mode, written[path] = "a" if path in written else "w", None
        file = open(path, mode, encoding="utf-8", errors="replace", newline="", opener=open_private)  # noqa: SIM115
        if mode == "w":
            print(EXPORT_MARK, file=file, flush=True)
        return file

    with ExitStack() as current:
        for record in records:
            if record["type"] == "session":
                current.close()
                file = current.enter_context(opened(record["wing"], _file_name(record)))
                file.write(_front(record))
                client = record["client"]
            elif record["type"] == "message":
                if record["agent"] != Client.LEGACY or client == Client.LEGACY:
                    file.write(_message(record, client))
            elif (
                record["type"] == "note"
                and record["role"] != Role.FILE
                and not record["superseded"]
            ):
                with opened(record["wing"], "notes.md") as notes:
                    about = " · ".join(filter(None, map(record.get, ("room", "topic", "author"))))
                    notes.write(f"## {_inline(about)} ({_time(record)})\n\n{_prose(record)}\n\n")
    _remove_renamed(written)
    return list(written)


def _remove_renamed(written: Collection[str]) -> None:
    """A session's earlier file has another name if its title changed, and may hold what is gone."""
    endings = {path[-_ENDING:] for path in written}
    for folder in set(map(os.path.dirname, written)):
        for entry in os.scandir(folder):
            is_renamed = entry.name[-_ENDING:] in endings and entry.path not in written
            if is_renamed and re.match(_BEGINNING, entry.name) and is_replaceable(entry.path):
                os.unlink(entry.path)


def _file_name(session: Record) -> str:
    """The same on every export, and no other session's."""
    name = session["session_id"]
    suffix = f"{_slug(name)[:8]}-{digest(name.encode(), 3).hex()}"
    return (
        "-".join(filter(None, (session["started"][:10], _slug(session["title"]), suffix))) + ".md"
    )


def _slug(text: str) -> str:
    return "-".join(re.findall(r"\w+", encodable(text).lower()))[:_LONGEST_NAME].rstrip("-")


def _front(session: Record) -> str:
    facts = {"Session": "session_id", "Wing": "wing", "Folder": "folder", "Client": "client"}
    listed = "".join(
        f"- {name}: {_inline(session[key])}\n" for name, key in facts.items() if session[key]
    )
    return f"# {_inline(session['title']) or 'Untitled'}\n\n{listed}"


def _message(message: Record, client: str) -> str:
    if message["role"] in (Role.USER, Role.ASSISTANT):
        speaker = "User" if message["role"] == Role.USER else registry.named(client).assistant
        return f"\n## {speaker} ({_time(message)})\n\n{_prose(message)}\n"
    text = message["text"]
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"\n### {_HEADINGS.get(message['role'], 'Other')}\n\n{fence}text\n{text}\n{fence}\n"


def _prose(record: Record) -> str:
    """As it is, but a fence that it leaves open must not swallow the messages after it."""
    fence = ""
    for found, rest in re.findall(r"(?m)^ {0,3}(`{3,}|~{3,})(.*)", record["text"]):
        if not fence:
            fence = "" if found[0] == "`" and "`" in rest else found
        elif found.startswith(fence) and not rest.strip():
            fence = ""
    return f"{record['text']}\n{fence}" if fence else str(record["text"])


def _inline(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>]", r"\\\g<0>", " ".join(text.split()))


def _time(record: Record) -> str:
    return clock.to_local(clock.parse(record["timestamp"]) or 0)

"""Writes an export's sessions as Markdown, a file each, in a folder for each wing."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import groupby

from mempalace.agents import registry
from mempalace.conversation.messages import Client, Role
from mempalace.core import clock, disk, platform
from mempalace.core.config import Config
from mempalace.core.export_files import EXPORT_MARK, is_replaceable
from mempalace.core.files import open_private
from mempalace.core.hashing import digest
from mempalace.core.json_lines import Record
from mempalace.core.wording import encodable
from mempalace.transfer.export_scope import Scope, fuller_error, includes
from mempalace.transfer.markdown_text import fenced, inline, prose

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
_FILTERS = "<!-- Filters: "
_MESSAGE_HEADING = (
    r"(?m)^## .* \(\d{4}-\d\d-\d\d \d\d:\d\d\)$|^### (?:" + "|".join(_HEADINGS.values()) + ")$"
)


def write_markdown(
    records: Callable[[], Iterable[Record]], scope: Scope, folder: str, config: Config
) -> list[str]:
    """Give the paths. Notes and diaries go into each wing's `notes.md`; project files stay out."""
    wider = _wider_scopes(records(), scope, folder) if scope and os.path.isdir(folder) else {}
    written: dict[str, None] = {}
    for path, texts in _files(records(), folder):
        disk.require_room(config, path=path)
        mode, written[path] = "a" if path in written else "w", None
        with open(
            path, mode, encoding="utf-8", errors="replace", newline="", opener=open_private
        ) as file:
            if mode == "w":
                print(_first_line(wider.get(path, scope)), file=file, flush=True)
            file.writelines(texts)
    for path, _ in [*_renamed(written)]:
        os.unlink(path)
    return list(written)


def _files(records: Iterable[Record], folder: str) -> Iterator[tuple[str, Iterator[str]]]:
    """Each file's path and text. That of a wing's notes may come in several parts."""
    for (wing, name), pieces in groupby(_pieces(records), key=lambda piece: piece[0]):
        # A wing is named after its project, so the folder may well be the user's own.
        while not is_replaceable(path := platform.join(folder, _slug(wing) or "wing", name)):
            name = f"mempalace-{name}"
        yield path, (text for _, text in pieces)


def _pieces(records: Iterable[Record]) -> Iterator[tuple[tuple[str, str], str]]:
    for record in records:
        if record["type"] == "session":
            place, client = (record["wing"], _file_name(record)), record["client"]
            yield place, _front(record)
        elif record["type"] == "message":
            if record["agent"] != Client.LEGACY or client == Client.LEGACY:
                yield place, _message(record, client)
        elif record["type"] == "note" and record["role"] != Role.FILE and not record["superseded"]:
            about = " · ".join(filter(None, map(record.get, ("room", "topic", "author"))))
            text = f"## {inline(about)} ({_time(record)})\n\n{prose(record['text'])}\n\n"
            yield (record["wing"], "notes.md"), text


def _wider_scopes(records: Iterable[Record], scope: Scope, folder: str) -> dict[str, Scope]:
    """Refuses, before anything is written, if a file of an export with other filters would lose a
    message. One that loses none still stands for that export, so its filters are given."""
    planned: dict[str, Counter[str]] = {}
    for path, texts in _files(records, folder):
        planned.setdefault(path, Counter()).update(_headings("".join(texts)))
    wider = {}
    same_name = ((path, path) for path in planned if os.path.isfile(path))
    for old, new in (*same_name, *_renamed(planned)):
        with open(old, encoding="utf-8", errors="replace", newline="") as file:
            if (first := file.readline()) and not includes(scope, filters := _scope_in(first)):
                if _headings(file.read()) - planned[new]:
                    raise fuller_error(old)
                wider[new] = filters
    return wider


def _headings(markdown: str) -> Counter[str]:
    return Counter(re.findall(_MESSAGE_HEADING, markdown))


def _first_line(scope: Scope) -> str:
    filters = json.dumps(scope).replace(">", "\\u003e").replace("<", "\\u003c")
    return f"{EXPORT_MARK}{_FILTERS}{filters} -->" if scope else EXPORT_MARK


def _scope_in(first_line: str) -> Scope:
    with suppress(ValueError, TypeError):
        return dict(json.loads(first_line.partition(_FILTERS)[2].rpartition("-->")[0]))
    return {}


def _renamed(paths: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each session's earlier file, and its new one. The name changes with the title, and the
    earlier file may hold what is gone."""
    by_ending = {path[-_ENDING:]: path for path in paths}
    for folder in filter(os.path.isdir, set(map(os.path.dirname, paths))):
        for entry in os.scandir(folder):
            path = platform.slashed(entry.path)
            is_renamed = entry.name[-_ENDING:] in by_ending and path not in paths
            if is_renamed and re.match(_BEGINNING, entry.name) and is_replaceable(path):
                yield path, by_ending[entry.name[-_ENDING:]]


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
        f"- {name}: {inline(session[key])}\n" for name, key in facts.items() if session[key]
    )
    return f"# {inline(session['title']) or 'Untitled'}\n\n{listed}"


def _message(message: Record, client: str) -> str:
    if message["role"] in (Role.USER, Role.ASSISTANT):
        speaker = "User" if message["role"] == Role.USER else registry.named(client).assistant
        return f"\n## {speaker} ({_time(message)})\n\n{prose(message['text'])}\n"
    return f"\n### {_HEADINGS.get(message['role'], 'Other')}\n\n{fenced(message['text'])}\n"


def _time(record: Record) -> str:
    return clock.to_local(clock.parse(record["timestamp"]) or 0)
